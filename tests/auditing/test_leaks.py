import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veu
from veu.auditing.significance import is_significant
from veu.pipeline.mask import open_mask_job
from veu.text.substring_hashes import SubstringHasher


def count_leaks(copy, original, **options):
    """Return the number of leaking cells by column of the copy and column of the original."""
    result = veu.audit(copy, original, **options)
    cells = {
        (finding.column, finding.original_column): finding.leaks
        for table in result.tables
        for finding in table.survivals
        if finding.leaks
    }
    assert result.leaks == sum(cells.values())
    return cells


def set_cells(table, **cells):
    return table.with_columns(table[name].clone().scatter(row, value) for name, (row, value) in cells.items())


def shuffle_rows(table):
    return table.sample(fraction=1, shuffle=True, seed=1)


def test_audit_separates_leaks_from_surrogate_collisions(customers, key):
    original = customers(70_000)
    copy = veu.mask(original, key=key)
    leaky = set_cells(
        copy, email=(41_000, original["email"][7]), cpf=(9, original["cpf"][60_000].replace(".", ""))
    )
    findings = {
        finding.column: finding
        for finding in veu.audit(leaky, original).tables[0].survivals
        if finding.column == finding.original_column
    }
    assert {name: finding.rows for name, finding in findings.items() if finding.leaks} == {
        "email": (41_001,),
        "cpf": (10,),
    }
    assert findings["name"].coincidences == copy["name"].is_in(original["name"].implode()).sum() > 5
    assert findings["cpf"].coincidences == copy["cpf"].is_in(original["cpf"].implode()).sum() > 0


@pytest.mark.parametrize(
    "arrange",
    [
        lambda rows: rows,
        shuffle_rows,
        lambda rows: shuffle_rows(rows).drop("id", "balance", "city", "status"),
    ],
    ids=["in order", "shuffled", "with nothing to pair rows by"],
)
def test_audit_detects_unmasked_columns(original, copy, arrange):
    assert count_leaks(arrange(copy), original) == {}
    personal = ["name", "email", "cpf", "phone", "address", "birth_date"]
    for unmasked in (personal[:3], personal[3:]):
        leaky = arrange(copy.with_columns(original.select(unmasked)))
        assert count_leaks(leaky, original) == {(name, name): 1500 for name in unmasked}


@pytest.mark.parametrize("arrange", [lambda rows: rows, shuffle_rows], ids=["in order", "shuffled"])
def test_audit_detects_single_values_in_original_rows(original, copy, arrange):
    cells = {name: (row, original[name][row]) for row, name in enumerate(["name", "cpf", "phone", "address"])}
    assert count_leaks(arrange(set_cells(copy, **cells)), original) == {(name, name): 1 for name in cells}


@pytest.mark.parametrize("offset", [0, 700], ids=["own row", "another row"])
def test_audit_detects_moved_and_reformatted_values(original, copy, offset):
    def get_value(name, row):
        return original[name][row + offset]

    leaky = set_cells(
        copy,
        status=(3, get_value("name", 3).upper()),
        city=(4, f"ligar para {re.sub('[^0-9]', '', get_value('phone', 4))} hoje"),
        balance=(5, get_value("cpf", 5).replace(".", " ").replace("-", "/")),
        address=(6, f"{copy['address'][6]} <{get_value('email', 6).title()}>"),
        email=(7, get_value("name", 7)),
    )
    assert count_leaks(leaky, original) == {
        ("status", "name"): 1,
        ("city", "phone"): 1,
        ("balance", "cpf"): 1,
        ("address", "email"): 1,
        ("email", "name"): 1,
    }


def test_audit_detects_leaks_in_added_columns(original, copy):
    extra = copy.with_columns(
        x=original["cpf"].str.replace_all("[.-]", "").cast(pl.Int64), y=original["name"].reverse()
    )
    assert count_leaks(extra, original) == {("x", "cpf"): 1500, ("y", "name"): 1500}


def test_audit_detects_split_names_and_ignores_eponymous_towns(key):
    original = pl.DataFrame(
        {
            "first_name": ["Mary", "John", "Susan", "Peter", "Alice", "Henry"],
            "last_name": ["York", "Miller", "Clarke", "Hughes", "Turner", "Watson"],
            "city": ["York", "Leeds", "Bath", "York", "Leeds", "Bath"],
            "status": ["open", "shut"] * 3,
        }
    )
    copy = veu.mask(original, key=key)
    assert count_leaks(copy, original) == {}
    assert count_leaks(set_cells(copy, status=(0, "ask Susan Clarke")), original) == {
        ("status", "first_name + last_name"): 1
    }
    assert count_leaks(set_cells(copy, status=(1, "Miller")), original) == {("status", "last_name"): 1}


def test_audit_detects_korean_name_with_particle(key):
    original = pl.DataFrame(
        {
            "성명": ["김하늘", "이도윤", "박서준", "최지우"],
            "주소": ["서울특별시 강남구", "부산광역시 해운대구 센텀로 45"] * 2,
            "등급": ["일반", "우수"] * 2,
        }
    )
    copy = veu.mask(original, key=key)
    assert copy["주소"][0] == original["주소"][0] and count_leaks(copy, original) == {}
    assert count_leaks(set_cells(copy, 등급=(1, "이도윤님 요청")), original) == {("등급", "성명"): 1}


def test_audit_detects_unmasked_notes_and_embedded_email(original, key):
    notes = pl.format("Cliente ligou de {} e pediu o boleto de {}.", "city", "balance")
    original = set_cells(original.head(200).with_columns(notes=notes), status=(150, "see outsider@gmail.com"))
    copy = veu.mask(original, key=key)
    assert count_leaks(copy, original) == {}
    leaky = copy.with_columns(original["notes"], original["status"])
    assert count_leaks(leaky, original) == {("notes", "notes"): 200, ("status", "status"): 1}


def test_audit_accepts_permutation_of_full_domain(key):
    rng = np.random.default_rng(0)
    original = pl.DataFrame(
        {
            "matricula": np.arange(1, 1000),
            "zip": rng.integers(10_000, 99_999, 999).astype(str),
            "latitude": np.round(rng.uniform(-30, -10, 999), 1),
            "score": rng.integers(100, size=999),
        }
    )
    copy = veu.mask(original, key=key)
    assert copy["matricula"].sort().equals(original["matricula"])
    assert count_leaks(copy, original) == {}
    assert set(count_leaks(copy.with_columns(original["matricula"]), original)) == {
        ("matricula", "matricula")
    }


def test_audit_detects_leaks_in_nested_json(original, key):
    def build_document(row):
        return json.dumps({"contacts": [{"email": row["email"]}], "tier": "gold"})

    original = pl.DataFrame(
        {"id": range(50), "extra": [build_document(row) for row in original.head(50).to_dicts()]}
    )
    copy = veu.mask(original, key=key)
    assert count_leaks(copy, original) == {}
    path = "extra.contacts[].email"
    assert count_leaks(set_cells(copy, extra=(9, original["extra"][9])), original) == {(path, path): 1}


def test_audit_detects_cross_table_name_until_masked(original, tmp_path, key):
    people = original.head(40).select("id", "name", "email")
    firms = ["Padaria Central", "Oficina do Bairro", f"{people['name'][3]} Importados", "Loja Nova"]
    orders = pl.DataFrame({"customer_id": list(range(1, 41)) * 2, "ship_to": firms * 20})
    for directory, table in (("in", people), ("out", veu.mask(people, key=key))):
        (tmp_path / directory).mkdir()
        table.write_csv(tmp_path / directory / "customers.csv")
        orders.write_parquet(tmp_path / directory / "orders.parquet")
    assert count_leaks(tmp_path / "out", tmp_path / "in") == {("ship_to", "name"): 20}

    with open_mask_job(tmp_path / "in", None, key) as job:
        dict(job.preview(78))["orders.parquet"].write_parquet(tmp_path / "out/orders.parquet")
    result = veu.audit(tmp_path / "out", tmp_path / "in")
    (join,) = result.tables[1].utility.joins
    assert (result.leaks, join.column, join.table, join.before, join.after) == (
        0,
        "customer_id",
        "customers.csv",
        80,
        78,
    )


@given(st.text("ab0 1é-김", max_size=40), st.text("abc123", min_size=8, max_size=12))
def test_substring_hash_ignores_position_and_format(context, value):
    value_hasher = SubstringHasher(pl.Series([value]))
    text_hasher = SubstringHasher(pl.Series([context, f"{context} {'.'.join(value.upper())} z{context}"]))
    hashes = [
        text_hasher.hash_ranges(starts, ends)[cells == 1]
        for cells, starts, ends in text_hasher.find_word_runs(
            lambda suffixes: suffixes == value_hasher.suffix_hashes
        )
    ]
    assert value_hasher.hash_ranges(*value_hasher.cell_bounds) in np.concatenate(hashes)


def test_significance_bound_approximates_binomial_tail():
    from scipy.stats import binom

    for count, trials, probability in [(1, 10**6, 1e-9), (3, 8, 0.1), (1100, 10**6, 1e-3), (95, 100, 0.8)]:
        tail = binom.sf(count - 1, trials, probability)
        assert is_significant(count, trials, probability, 1.2 * tail)
        assert not is_significant(count, trials, probability, 0.999 * tail)


def test_audit_flags_private_ips_and_short_postcodes_only_if_unmasked(key):
    numbers = pl.int_range(3000, eager=True)
    original = pl.DataFrame(
        {
            "ip": "192.168.1." + (numbers % 250).cast(pl.String),
            "postcode": (2000 + numbers**2 % 700).cast(pl.String),
        }
    )
    copy = veu.mask(original, key=key)
    assert count_leaks(copy, original) == {}
    assert count_leaks(shuffle_rows(original), original) == {
        ("ip", "ip"): 3000,
        ("postcode", "postcode"): 3000,
    }


def test_audit_detects_renamed_column_in_shuffled_copy(key):
    original = pl.DataFrame({"prontuario": [str(100_000 + 7 * row) for row in range(200)], "sexo": "F"})
    copy = veu.mask(original, key=key).with_columns(aux=shuffle_rows(original)["prontuario"])
    assert count_leaks(copy, original) == {("aux", "prontuario"): 200}
