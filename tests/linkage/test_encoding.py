"""Normalization, schemas, Bloom filters and their file formats."""

import unicodedata
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from veu import Key, VeuError, link
from veu.linkage.encodings import format_handles
from veu.linkage.exposure import measure_exposure
from veu.linkage.normalization import normalize_values
from veu.linkage.similarities import compute_dice
from veu.text.dates import DateConvention

V1 = Path(__file__).parent / "v1"


def get_filters_in_source_order(encoded):
    rows = encoded.ids["handle"].replace_strict(
        format_handles(encoded.encodings.handles), range(len(encoded.ids))
    )
    return encoded.encodings.filters[rows.to_numpy()]


@pytest.fixture
def filters(schema, link_key):
    def encode_records(*records):
        rows = pl.DataFrame(list(records), list(schema.fields), orient="row").with_row_index("id")
        return get_filters_in_source_order(link.encode(rows, schema, link_key, id="id"))

    return encode_records


@pytest.mark.parametrize(
    ("tokeniser", "variants", "expected"),
    [
        ("name", ["João da Conceição", " JOAO  CONCEICAO", "João de Conceição"], "joao conceicao"),
        ("name", ["Ana D'Ávila-Reis", "ana d’avila reis"], "ana davila reis"),
        ("name", ["Do"], "do"),
        (
            "name",
            ["홍길동", "홍 길동", unicodedata.normalize("NFD", "홍길동")],
            unicodedata.normalize("NFD", "홍길동"),
        ),
        ("name", [None, "", " ", "N/A", "없음", "--"], ""),
        (
            "date",
            ["1985-03-07", "7/3/1985", "19850307", "31113", "7 de março de 1985", "1985년 3월 7일"],
            "19850307",
        ),
        ("date", ["1953-01-81", "81/01/1953"], "19530181"),
        ("date", ["0000-00-00", "unknown", None], ""),
        ("code", ["012.345.678-90", "1234567890"], "1234567890"),
        ("category", ["Feminino", "F", "female", "여"], "f"),
    ],
)
def test_normalization_maps_variants_to_one_value(tokeniser, variants, expected):
    for subset in (variants, *([variant] for variant in variants)):
        assert set(normalize_values(pl.Series(subset, dtype=pl.String), tokeniser, DateConvention())) == {
            expected
        }


def test_similar_records_have_similar_filters(filters):
    ana, swapped, mistyped, other, korean, korean_typo, korean_other = filters(
        ("Ana", "Ribeiro", "1985-03-07", "Patos"),
        ("Ribeiro", "Ana", "1985-03-07", "Patos"),
        ("Ana", "Ribero", "1985-03-07", "Patos"),
        ("Luiz", "Gomes", "1962-11-30", "Recife"),
        ("길동", "홍", None, None),
        ("갈등", "홍", None, None),
        ("민수", "홍", None, None),
    )
    assert compute_dice(ana, swapped) == 1
    assert compute_dice(ana, mistyped) > 0.88
    assert compute_dice(ana, other) < 0.45
    assert compute_dice(korean, korean_typo) > compute_dice(korean, korean_other) + 0.05


def test_encode_handles_different_columns_and_date_formats(link_key):
    schema = link.Schema({"name": link.Field("name", 20, 14), "born": link.Field("date", 14)})
    a = pl.DataFrame(
        {"id": [1, 2], "name": ["Ana Lima", "Rui"], "born": [date(1985, 3, 7), date(1990, 1, 25)]}
    )
    b = pl.DataFrame(
        {"n": [1, 2], "first": ["ANA", "RUI"], "last": ["LIMA", "N/A"], "dob": ["3/7/1985", "1/25/1990"]}
    )
    encoded_b = link.encode(b, schema, link_key, id="n", columns={"name": ["last", "first"], "born": "dob"})
    assert np.array_equal(
        get_filters_in_source_order(link.encode(a, schema, link_key, id="id")),
        get_filters_in_source_order(encoded_b),
    )


def test_encode_tolerates_header_variants_and_empty_rows(people, schema, link_key):
    table = people.generate_tables(5, 0)[0]
    irregular = pl.concat([table, table.clear(2)]).rename({"id": "ID ", "birth_date": "Birth Date"})
    expected, actual = (link.encode(source, schema, link_key, id="id") for source in (table, irregular))
    assert np.array_equal(get_filters_in_source_order(expected), get_filters_in_source_order(actual))


def test_encode_gives_sparse_record_empty_filter(filters):
    actual = filters(("Ana", "Lima", None, None), (None, "Lima", "N/A", ""), (None, None, None, None))
    assert actual.any(axis=1).tolist() == [True, False, False]


def test_encode_shuffles_records_under_new_handles(people, schema, link_key):
    table, _ = people.generate_tables(300, 0)
    first, second = (link.encode(table, schema, link_key, id="id") for _ in range(2))
    assert first.ids["id"].to_list() == [str(number) for number in range(300)]
    assert not set(first.ids["handle"]) & set(second.ids["handle"])
    assert abs(np.corrcoef(first.ids["handle"].rank(), range(300))[0, 1]) < 0.2
    assert np.array_equal(get_filters_in_source_order(first), get_filters_in_source_order(second))
    with_other_key = link.encode(table, schema, Key(bytes(32), "linkage"), id="id")
    assert (
        compute_dice(get_filters_in_source_order(first), get_filters_in_source_order(with_other_key)).max()
        < 0.5
    )


def test_schema_is_inferred_from_scan(people, tmp_path):
    table = people.generate_tables(500, 0)[0].with_columns(amount=pl.col("id") * 3.5)
    proposed = link.schema(table)
    assert {name: (field.tokens, field.group) for name, field in proposed.fields.items()} == {
        "given_name": ("name", "name"),
        "surname": ("name", "name"),
        "birth_date": ("date", ""),
        "city": ("text", ""),
    }
    proposed.save(tmp_path / "link.toml")
    assert link.Schema.load(tmp_path / "link.toml") == proposed
    assert not any(name in (tmp_path / "link.toml").read_text() for name in table["surname"])


@pytest.mark.parametrize("fields", [["surname"], ["birth_date"], ["surname", "sex"]])
def test_schema_rejects_low_entropy_fields(people, fields):
    table = people.generate_tables(500, 0)[0].with_columns(sex=pl.Series(["F", "M"] * 250))
    with pytest.raises(VeuError, match="too poor to hide anyone"):
        link.schema(table, fields=fields)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "newer veu"),
        ("version = 1", "", "version"),
        ("weight = 26", "wieght = 26", 'field "name".*wieght'),
        ("weight = 26", "weight = nan", 'field "name".*weight'),
        ('"date"', '"day"', 'field "born".*tokens'),
        ("[fields]", "[fields", "not valid TOML .at line"),
    ],
)
def test_schema_load_rejects_invalid_file(tmp_path, old, new, message):
    (tmp_path / "link.toml").write_text((V1 / "link.toml").read_text().replace(old, new))
    with pytest.raises(VeuError, match=message):
        link.Schema.load(tmp_path / "link.toml")


@pytest.mark.parametrize(
    ("modify_rows", "options", "message"),
    [
        (lambda rows: rows.drop("surname"), {}, 'no column "surname".*--map surname=COLUMN'),
        (lambda rows: rows.drop("id"), {}, 'no column "id"'),
        (
            lambda rows: rows.with_columns(id=pl.Series(["x", "MARK", "MARK"])),
            {},
            'records 2 and 3 have the same "id"',
        ),
        (lambda rows: rows.with_columns(id=pl.Series(["x", " ", "y"])), {}, 'record 2 has no "id"'),
        (lambda rows: rows.clear(), {}, "no records"),
        (lambda rows: rows.with_columns(given_name=None, birth_date=None), {}, "no record has enough"),
        (lambda rows: rows, {"columns": {"surnam": "city"}}, 'Did you mean "surname"'),
        (lambda rows: rows, {"columns": {"given_name": "surname"}}, "mapped more than once"),
    ],
)
def test_encode_rejects_invalid_records(people, schema, link_key, modify_rows, options, message):
    with pytest.raises(VeuError, match=message) as caught:
        link.encode(modify_rows(people.generate_tables(3, 0)[0]), schema, link_key, id="id", **options)
    assert "MARK" not in str(caught.value)


def test_encode_rejects_masking_key(people, schema, key):
    with pytest.raises(VeuError, match="--for linkage"):
        link.encode(people.generate_tables(3, 0)[0], schema, key, id="id")


def test_version_1_encodings_load_and_match_new_encodings(link_key):
    stored = link.Encoded(link.Encodings.load(V1 / "people.enc"), pl.read_csv(V1 / "ids.csv"))
    current = link.encode(V1 / "people.csv", link.Schema.load(V1 / "link.toml"), link_key, id="id")
    current.encodings.validate_compatibility(stored.encodings)
    assert np.array_equal(get_filters_in_source_order(current), get_filters_in_source_order(stored))
    assert stored.encodings.sparse_count == 1


def test_load_detects_every_truncation_and_flipped_byte(tmp_path):
    content, path = (V1 / "people.enc").read_bytes(), tmp_path / "people.enc"
    for offset in range(len(content)):
        path.write_bytes(content[:offset])
        with pytest.raises(VeuError, match="truncated" if offset else "empty"):
            link.Encodings.load(path)
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 0x81]) + content[offset + 1 :])
        with pytest.raises(VeuError, match=r"damaged|not a file of encodings"):
            link.Encodings.load(path)
    path.write_bytes(content.replace(b'"version":1', b'"version":2'))
    with pytest.raises(VeuError, match="newer veu"):
        link.Encodings.load(path)


def test_exposure_matches_worked_example():
    words = np.array([1, 1, 1, 2, 2, 4, 4, 8, 16, 32], np.uint64)
    actual = measure_exposure(np.pad(words[:, None], ((0, 1), (0, 15))))
    assert (actual.commonest_filter, actual.repeated, actual.guessable) == (3, 0.7, 0.5)
    assert min(actual.bit_gini, actual.bit_distance) > 0.98
    uniform = measure_exposure(np.full((1, 16), 2**64 - 1, np.uint64))
    assert (uniform.guessable, uniform.bit_gini, uniform.bit_distance) == pytest.approx((0, 0, 0))
