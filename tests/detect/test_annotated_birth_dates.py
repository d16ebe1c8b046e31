"""Birth dates with other text in the same cell."""

import polars as pl
import pytest

import veu

DATES = [f"{index + 1:02}/03/{2000 + index}" for index in range(20)]


@pytest.mark.parametrize("template", ["{} (11 anos)", "11 anos - {}", "{} Lisboa"])
@pytest.mark.parametrize(
    "header", ["nascimento", "Nascimento (idade)", "nasc_idade", "DN", "DOB / Age", "birth_info"]
)
def test_mask_replaces_annotated_birth_dates(header, template):
    masked = veu.mask(pl.DataFrame({header: [template.format(date) for date in DATES]}))
    assert not any(date in cell for date, cell in zip(DATES, masked[header], strict=True))


def test_mask_keeps_other_annotated_dates():
    table = pl.DataFrame({"garantia": [f"{date} (2 anos)" for date in DATES]})
    assert veu.mask(table).equals(table)
