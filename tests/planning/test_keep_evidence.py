"""Opaque codes, derived columns and labels among names, from the scan to the masked copy."""

import datetime
import hashlib
import random
import sqlite3
import string
import uuid
from contextlib import closing

import polars as pl
import pytest

import veu
from veu.kinds.name_labels import is_name_label

GIVEN = "Robert Linda Marcus Susan Daniel Helen Peter Laura".split()
FAMILY = "Smith Johnson Martin Robinson Walker".split()
NAMES = [f"{given} {family}" for given in GIVEN for family in FAMILY]
SOUNDEX = {"Smith": "S530", "Johnson": "J525", "Martin": "M635", "Robinson": "R152", "Walker": "W426"}
METAPHONE = {"Smith": "SM0", "Johnson": "JNSN", "Martin": "MRTN", "Robinson": "RBNSN", "Walker": "WLKR"}
BIRTHS = [datetime.date(1950, 1, 5) + datetime.timedelta(433 * index) for index in range(len(NAMES))]
EMAILS = [name.lower().replace(" ", ".") + "@mail.example" for name in NAMES]
KEY = veu.Key(bytes(range(32)))


def generate_values(generate_value):
    rng = random.Random(1)
    return [str(generate_value(rng)) for _ in NAMES]


def generate_token(rng):
    return "".join(rng.choices(string.ascii_letters + string.digits, k=24))


def mask_columns(columns):
    return veu.mask(pl.DataFrame(columns).cast(pl.String), key=KEY)


def test_mask_permutes_codes_and_keeps_explained_columns():
    kept = {
        "id": [str(index) for index in range(5001, 5041)],
        "visit_id": generate_values(lambda rng: uuid.UUID(int=rng.getrandbits(128), version=4)),
        "salary": generate_values(lambda rng: rng.randrange(10**6, 10**7)),
        "seen": generate_values(lambda rng: rng.randrange(16 * 10**8, 17 * 10**8)),
        "sku": generate_values(lambda rng: f"KT-{rng.randrange(10**5)}-B"),
        "reading": generate_values(lambda rng: f"{rng.randrange(90, 180)}/{rng.randrange(50, 99)}"),
        "ward": generate_values(lambda rng: rng.choice(["W-1041", "W-7730", "W-2958"])),
    }
    codes = {
        "aux": generate_values(generate_token),
        "billing": generate_values(lambda rng: "cus_" + generate_token(rng)[:14]),
        "locator": generate_values(lambda rng: "".join(rng.choices(string.ascii_uppercase, k=6))),
        "livro": generate_values(lambda rng: f"{rng.randrange(10**6):06}"),
    }
    masked = mask_columns(kept | {"name": NAMES} | codes)
    assert masked.select(*kept).to_dict(as_series=False) == kept
    for name, values in codes.items():
        assert not set(values) & set(masked[name]), name
        assert list(map(len, values)) == list(map(len, masked[name]))


def test_mask_permutes_code_that_repeats_per_person():
    codes = generate_values(lambda rng: f"{rng.randrange(10**6)}Q{rng.randrange(10)}")
    masked = mask_columns({"name": NAMES * 3, "aux": codes * 3})
    assert not set(codes) & set(masked["aux"])
    assert masked["aux"].n_unique() == len(codes)


def test_mask_permutes_token_keys_of_linked_tables_only(tmp_path):
    tokens = generate_values(generate_token)
    with closing(sqlite3.connect(tmp_path / "in.db")) as database, database:
        database.executescript("""
            CREATE TABLE people (id integer PRIMARY KEY, name text);
            CREATE TABLE carts (id integer PRIMARY KEY, a integer REFERENCES people(id));
            CREATE TABLE links (k varchar(24) PRIMARY KEY, b integer REFERENCES carts(id));
            CREATE TABLE builds (k text PRIMARY KEY);
        """)
        for index, (name, token) in enumerate(zip(NAMES, tokens, strict=True)):
            database.execute("INSERT INTO people VALUES (?, ?)", (index, name))
            database.execute("INSERT INTO carts VALUES (?, ?)", (index, index))
            database.execute("INSERT INTO links VALUES (?, ?)", (token, index))
            database.execute("INSERT INTO builds VALUES (?)", (token[::-1],))
    tables = veu.scan(tmp_path / "in.db").plan.tables
    assert tables["links"].columns["k"].kind == "opaque_code"
    for table, column in (("builds", "k"), ("links", "b"), ("carts", "id")):
        assert tables[table].columns[column].preserves_values


def test_mask_changes_derived_columns():
    unix_times = [str((date - datetime.date(1970, 1, 1)).days * 86_400) for date in BIRTHS]
    derived = {
        "aa": ["".join(word[0] for word in name.split()) for name in NAMES],
        "bb": [SOUNDEX[name.split()[1]] for name in NAMES],
        "cc": [METAPHONE[name.split()[1]] for name in NAMES],
        "ee": [name.lower()[::-1] for name in NAMES],
        "ff": [hashlib.sha256(email.encode()).hexdigest() for email in EMAILS],
        "gg": [f"{date:%Y%m%d}" for date in BIRTHS],
        "hh": unix_times,
    }
    domains = ["mail.example"] * len(NAMES)
    masked = mask_columns({"name": NAMES, "email": EMAILS, "dob": BIRTHS, "host": domains} | derived)
    for name, values in derived.items():
        assert (masked[name] == pl.Series(values)).mean() < 0.1, name
    assert masked["host"].to_list() == domains
    assert masked["gg"].to_list() == masked["dob"].str.replace_all("-", "").to_list()
    assert (masked["hh"].cast(int) // 86_400).cast(pl.Date).cast(str).to_list() == masked["dob"].to_list()


def test_mask_keeps_labels_among_names():
    labels = ["Front desk", "Unassigned", "경비실", "Grand Total"]
    masked = mask_columns({"name": NAMES + labels, "route": ["North"] * len(NAMES) + labels})
    assert masked["name"].to_list()[-4:] == masked["route"].to_list()[-4:] == labels
    assert not (masked["name"].head(len(NAMES)) == pl.Series(NAMES)).any()
    original = pl.DataFrame({"name": NAMES + labels})
    assert "Front" not in veu.scan(original).plan.to_toml()
    assert not veu.audit(original, veu.mask(original, key=KEY)).leaks


@pytest.mark.parametrize(
    "value", ["Christopher Guest", "Porter", "Neighbor Ann", "김경비", "본인 이영호", "An Do"]
)
def test_value_with_a_name_is_not_a_label(value):
    assert not is_name_label(pl.Series([value]))[0]


@pytest.mark.parametrize(
    ("prefix", "code_format", "suffix"),
    [
        ("농협 ", "302-{0}-{1}-91", ""),
        ("Unimed ", "00{0}{1}76", ""),
        ("국민은행 ", "{0} {1} 317", ""),
        ("간호사 제", "{0}{1}", "호"),
        ("Gol prata ", "BRA{0}", ""),
        ("신한 ", "{0}-****-****-{1}", ""),
        ("https://cdn.example.org/f/", "k3J9xQ{0}mVb7{1}pZ4t", ".jpg"),
        ("insta ", "@lua_{0}", ""),
    ],
)
def test_mask_permutes_code_among_words(prefix, code_format, suffix):
    codes = generate_values(lambda rng: code_format.format(*rng.sample(range(3001, 9999), 2)))
    masked = mask_columns({"name": NAMES, "aux": [prefix + code + suffix for code in codes]})["aux"]
    for code, cell in zip(codes, masked, strict=True):
        assert cell.startswith(prefix)
        assert cell.endswith(suffix)
        assert code not in cell
        assert len(cell) == len(prefix + code + suffix)


def test_mask_keeps_dates_amounts_and_catalogue_codes_among_words():
    formats = {
        "a": "{0}원",
        "b": "limite R$ {0}",
        "c": "pago em {1:%d/%m/%Y}",
        "d": "{1:%Y%m%d} 입금",
        "e": "rodou {0} km",
        "f": "saldo {0},50",
        "box": "{1:%d}x{1:%m}x{1:%y} cm",
        "produto": "Filtro {0}",
    }
    kept = {
        name: [
            template.format(100_003 + 7919 * index, datetime.date(2024, 1, 1) + datetime.timedelta(index))
            for index in range(len(NAMES))
        ]
        for name, template in formats.items()
    }
    kept["id"] = [str(index) for index in range(700_001, 700_041)]
    kept["g"] = [f"Pedido {key}" for key in kept["id"]]
    kept["h"] = generate_values(lambda rng: rng.choice(["481516 Azul", "234299 Verde", "771203 Roxo"]))
    assert (
        mask_columns({"id": kept["id"], "name": NAMES} | kept).select(*kept).to_dict(as_series=False) == kept
    )


@pytest.mark.parametrize(
    "template",
    [
        "{0:%Y%m%d}~{1:%Y%m%d}",
        "{0:%Y.%m.%d} - {1:%Y.%m.%d}",
        "{0:%Y-%m-%d}/{1:%Y-%m-%d}",
        "{0:%d/%m/%Y}-{1:%d/%m/%Y}",
        "{0:%j}*{1:%d}*{1:%y}",
        "{0:%j}x{1:%d}x{1:%y}cm",
    ],
)
def test_mask_keeps_date_ranges_and_dimensions(template):
    starts = [datetime.date(2023, 1, 1) + datetime.timedelta(9 * index) for index in range(len(NAMES))]
    values = [template.format(start, start + datetime.timedelta(400)) for start in starts]
    assert mask_columns({"name": NAMES, "aux": values})["aux"].to_list() == values


@pytest.mark.parametrize("header", ["stripe_customer", "customer", "cliente"])
def test_scan_classifies_tokens_under_name_header_as_codes(header):
    tokens = generate_values(lambda rng: "cus_" + generate_token(rng)[:14])
    scan = veu.scan(pl.DataFrame({"birthday": BIRTHS, header: tokens}))
    assert scan.to_dict()["tables"][0]["columns"][1]["kind"] == "opaque_code"


@pytest.mark.parametrize(
    ("header", "is_amount"),
    [
        *((header, True) for header in "기본급 실지급 본인부담 소득세 교통비 공급가 comissao".split()),
        *((header, False) for header in "허가 발급번호 장비".split()),
    ],
)
def test_mask_keeps_fixed_length_amounts_by_header(header, is_amount):
    values = generate_values(lambda rng: rng.randrange(2_100_000, 4_900_000))
    assert (mask_columns({"name": NAMES, header: values})[header].to_list() == values) == is_amount


@pytest.mark.parametrize(
    ("word", "is_kept"), [("Armário", True), ("Guichê", True), ("Rua", False), ("Apto", False)]
)
def test_mask_keeps_numbered_labels_except_addresses(word, is_kept):
    values = [f"{word} {number}" for number in range(1, len(NAMES) + 1)]
    assert (mask_columns({"name": NAMES, "aux": values})["aux"].to_list() == values) == is_kept


def test_mask_rounds_coordinates_separated_by_space():
    values = generate_values(lambda rng: f"-23.51{rng.randrange(9999):04} -46.62{rng.randrange(9999):04}")
    assert set(mask_columns({"name": NAMES, "aux": values})["aux"]) == {"-23.5 -46.6"}
