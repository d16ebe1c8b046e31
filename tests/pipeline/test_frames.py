import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import veu

CUSTOMERS = pl.read_csv(
    Path(__file__).parents[2] / "examples/customers.csv", schema_overrides={"cpf": pl.String}
)


def test_mask_preserves_table_type_and_gives_same_surrogates(key):
    expected = veu.mask(CUSTOMERS, key=key)
    assert not set(expected["cpf"]) & set(CUSTOMERS["cpf"])
    for data in (CUSTOMERS.to_pandas(), CUSTOMERS.to_arrow(), CUSTOMERS.to_arrow().to_batches()[0]):
        masked = veu.mask(data, key=key)
        assert type(masked) is type(data)
        assert pl.DataFrame(masked).equals(expected)
        assert pl.DataFrame(data).equals(CUSTOMERS)
    assert veu.mask(CUSTOMERS.to_pandas(), key=key).dtypes.equals(CUSTOMERS.to_pandas().dtypes)


def test_mask_without_key_differs_between_calls():
    assert not veu.mask(CUSTOMERS)["cpf"].equals(veu.mask(CUSTOMERS)["cpf"])


def test_scan_returns_findings_and_default_plan(key):
    scan = veu.scan(CUSTOMERS)
    assert [column["name"] for column in scan.to_dict()["tables"][0]["columns"]] == CUSTOMERS.columns
    assert "street_address" in repr(scan)
    assert veu.mask(CUSTOMERS, scan.plan, key).equals(veu.mask(CUSTOMERS, key=key))


def test_unmask_warns_of_irreversible_columns(key):
    plan = veu.scan(CUSTOMERS).plan
    with pytest.warns(UserWarning, match="nome, email, endereco, nascimento, observacoes"):
        restored = veu.unmask(veu.mask(CUSTOMERS, plan, key), plan, key)
    assert restored.select("cpf", "telefone").equals(CUSTOMERS.select("cpf", "telefone"))


def test_mask_preserves_pandas_dtypes_and_index(key):
    frame = pd.DataFrame(
        {
            "cpf": [52998224725, "123.456.789-09", None],
            "cpf_titular": [52998224725.0, np.nan, 12345678909.0],
            "nome": pd.Categorical(["Ana Paula Silva", "João Lima", None]),
            "nascimento": pd.to_datetime(["1985-03-17", None, "1990-01-01"]),
            "n": pd.array([1, None, 3], "Int8"),
            7: [datetime.time(1), {"a": 1}, 2.5],
            "period": pd.period_range("2020-01", periods=3, freq="M"),
        },
        index=[5, 5, 9],
    )
    masked = veu.mask(frame, key=key)
    pd.testing.assert_frame_equal(masked.iloc[:, 4:], frame.iloc[:, 4:])
    assert list(map(str, masked.dtypes)) == list(map(str, frame.dtypes))
    assert masked.isna().equals(frame.isna())
    assert int(masked["cpf"].iloc[0]) == masked["cpf_titular"].iloc[0] != 52998224725
    assert not set(masked["nome"].cat.categories) & set(frame["nome"].cat.categories)
    assert masked["nascimento"].iloc[0] < frame["nascimento"].iloc[0]


@pytest.mark.parametrize("index", [["email"], ["cpf", "nome"]])
def test_mask_replaces_pandas_index_values(key, index):
    frame = CUSTOMERS.to_pandas()
    pd.testing.assert_frame_equal(
        veu.mask(frame.set_index(index), key=key), veu.mask(frame, key=key).set_index(index)
    )


def test_mask_replaces_columns_with_duplicate_names(key):
    masked = veu.mask(pd.DataFrame([["ana@gmail.com", "bob@gmail.com"]], columns=["email", "email"]), key=key)
    assert list(masked.columns) == ["email", "email"]
    assert all(cell.endswith("@example.com") for cell in masked.iloc[0])


def test_mask_leaves_no_original_in_dtypes_or_buffers(key):
    emails = ["marker.one@gmail.com", "N/A"]
    masked = veu.mask(
        pl.DataFrame({"email": pl.Series(emails, dtype=pl.Enum(emails)), "mail": emails}), key=key
    )
    assert "marker" not in str(masked.schema)
    buffers = masked["mail"].to_arrow(compat_level=pl.CompatLevel.newest()).buffers()
    assert not any(b"marker" in buffer.to_pybytes() for buffer in buffers if buffer)
    table = pa.table({"email": pa.array(emails).dictionary_encode()}, metadata={"first": emails[0]})
    assert "marker" not in veu.mask(table, key=key).to_string(show_metadata=True, preview_cols=1)


def test_mask_detects_sparse_column_missed_by_sample(key):
    cells = [None] * 50_000
    cells[1001:1021:2] = [
        f"{given} Nogueira Lima" for given in "Ana Bruno Carla Davi Eva Fábio Gil Hugo Ivo José".split()
    ]
    assert (
        "Nogueira Lima"
        not in veu.mask(pl.DataFrame({"c9": pl.Series(cells, dtype=pl.String)}), key=key)["c9"]
        .str.join()
        .item()
    )


def test_mask_rejects_lazy_frame():
    with pytest.raises(veu.VeuError, match="collect"):
        veu.mask(CUSTOMERS.lazy())


def test_mask_preserves_keys_of_pandas_dict_cells(key):
    cells = [{"email": "ana@gmail.com", "n": 1}, {"tags": ["a"]}, None]
    first, *rest = veu.mask(pd.DataFrame({"extra": cells}), key=key)["extra"]
    assert (list(first), first["n"], rest) == (["email", "n"], 1, cells[1:])
    assert first["email"].endswith("@example.com")


def test_mask_scrubs_personal_outliers_among_labels(key):
    outliers = ["Marta Nogueira Lima", "21998765432", "(21)9.9876-5432", "9001011234568", "ana@gmail.com"]
    labels = ["ativo", "inativo", "pendente"] * 400
    masked = veu.mask(pl.DataFrame({"situacao": labels + outliers}), key=key)["situacao"].to_list()
    assert masked[:-5] == labels
    assert not set(masked) & set(outliers)


def test_mask_preserves_song_titles(key):
    composers = ["Rita Lee Jones", "Miles Davis", "Caetano Veloso", "Steve Harris", "Bono/The Edge"]
    tracks = pl.DataFrame(
        {
            "title": ["Rita Lee", "Miles Runs The Voodoo Down", "Odara", "The Trooper", "The Fly"],
            "composer": composers,
        }
    )
    assert veu.mask(tracks, key=key)["title"].equals(tracks["title"])
