import polars as pl
import pytest

import veu


@pytest.mark.parametrize("denominator", [2, 4])
@pytest.mark.parametrize("suffix", ["", " kg"])
def test_mask_keeps_amounts_whose_whole_values_have_no_decimals(denominator, suffix):
    amounts = [f"{index * 37 / denominator:g}" for index in range(300)]
    table = pl.DataFrame(
        {
            "email": [f"user{index}@mail.example" for index in range(300)],
            "v1": [amount + suffix * ("." in amount) for amount in amounts],
        }
    )
    assert veu.mask(table)["v1"].equals(table["v1"])
