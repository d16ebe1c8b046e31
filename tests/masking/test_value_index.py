"""The value index: personal values are found in the kept cells of other rows and tables."""

import base64
import sqlite3
import tempfile
from contextlib import closing
from urllib.parse import quote

import polars as pl
import pytest

import veu
from veu.actions.keep import Keep, Scrub
from veu.actions.remove import Drop
from veu.actions.replace import Replace
from veu.io.memory import table as memory_table
from veu.io.memory.table import MemoryTable
from veu.masking.value_index import storage
from veu.masking.value_index.anchors import hash_value_anchors, hash_values
from veu.pipeline.mask import open_mask_job
from veu.plan import TablePlan
from veu.planning.compiled_plan import compile_plan
from veu.text.normalization import strip_accents

KEY = veu.Key(bytes(range(32)))


def mask_log(people, cells, rule=None, log_table=MemoryTable):
    """Return the masked `people`, given as lists by kind, and the masked `cells` of another table."""
    tables = [MemoryTable(pl.DataFrame(people), "people"), log_table(pl.DataFrame({"cell": cells}), "log")]
    plan = veu.Plan(
        {
            "people": TablePlan({kind: Replace(kind=kind) for kind in people}),
            "log": TablePlan({"cell": rule or Keep()}),
        }
    )
    maskers = compile_plan(plan, tables, KEY).with_value_index(tables).maskers
    masked_people, masked_log = (maskers[table.name].mask(table.rows) for table in tables)
    return masked_people.to_dict(as_series=False), masked_log["cell"].to_list()


@pytest.mark.parametrize(
    "template",
    [
        lambda given, family: f"{given} {family}",
        lambda given, family: f"Depression; lives with sister {given} {family}.",
        lambda given, family: f"{given} {family}'s locker",
        lambda given, family: f"/team/{given}-{family}".lower(),
        lambda given, family: f"cv_{given}_{family}_2021.pdf".lower(),
        lambda given, family: f"Resume{given}{family}.docx",
        lambda given, family: f"{given}{family}".lower(),
        lambda given, family: f"{family}, {given}".upper(),
        lambda given, family: f"{family}/{given} MS".upper(),
        lambda given, family: f"{given} {family} Imports",
        lambda given, family: f"seen by {given[0]}. {family}",
        lambda given, family: f"referred by Dr. {family}",
    ],
)
@pytest.mark.parametrize("is_split", [False, True])
def test_name_gets_own_column_surrogate_in_cell_format(template, is_split):
    people = (
        {"given_name": ["Sara"], "family_name": ["Booker"]} if is_split else {"full_name": ["Sara Booker"]}
    )
    masked, cells = mask_log(people, [template("Sara", "Booker")])
    surrogate = " ".join(values[0] for values in masked.values())
    assert surrogate != "Sara Booker"
    assert cells == [template(*surrogate.split())]


def test_parts_of_long_name_get_corresponding_words():
    cells = ["/corretores/eudoxia-brandao-quaresmal", "com Eudóxia Quaresmal", "QUARESMAL, Eudóxia Brandão"]
    masked, cells = mask_log({"full_name": ["Eudóxia Brandão de Quaresmal"]}, cells)
    given, middle, _, family = masked["full_name"][0].split()
    slug = strip_accents(pl.Series([f"/corretores/{given}-{middle}-{family}".lower()]))[0]
    assert cells == [slug, f"com {given} {family}", f"{family.upper()}, {given} {middle}"]


@pytest.mark.parametrize(
    "template",
    ["{}", "{}님이 수령", "보호자 {}에게 연락", "근로계약서_{}.pdf", "{}이력서.hwp", "동생({})과 거주"],
)
def test_korean_name_keeps_its_particles(template):
    masked, cells = mask_log({"full_name": ["탁세온"]}, [template.format("탁세온")])
    assert cells == [template.format(masked["full_name"][0])]


@pytest.mark.parametrize(
    ("kind", "value", "template"),
    [
        ("username", "dgarcia0", "{}"),
        ("username", "tokonkwo", "{}"),
        ("username", "dorothy.bush", "Changed password for {}."),
        ("username", "jdoe", "edited by {}"),
        ("username", "jessica", "{}"),
        ("username", "길동이", "{}"),
        ("full_name", "Sean O'Brien", "{} called"),
        ("username", "york", "/users/{}/avatar"),
        ("username", "rose", "thanks @{}"),
        ("member_number", "4839201", "scan_{}.tif"),
        ("member_number", "0048392", "merged into {} today"),
        ("member_number", "PAT-004217", "duplicate of {}"),
        ("member_number", "839201774", "{}"),
        ("passport", "FZ482913", "uploads/{}.jpg"),
        ("phone", "31985914576", "wa_{}.ogg"),
        ("street_address", "48 Birchwood Close", "next door to {}"),
        ("full_name", "Xolani Wu", "met {} today"),
        ("member_number", "0000004839", "patient {}"),
        ("full_name", "Ольга Смирнова", "сестра {}"),
    ],
)
def test_value_gets_own_column_surrogate(kind, value, template):
    masked, cells = mask_log({kind: [value]}, [template.format(value)])
    assert masked[kind] != [value]
    assert cells == [template.format(masked[kind][0])]


def test_login_and_name_with_same_letters_get_their_own_surrogates():
    people = {"username": ["dorothy.bush"], "full_name": ["Dorothy Bush"]}
    masked, cells = mask_log(people, ["dorothy.bush", "Dorothy Bush"])
    assert cells == [masked["username"][0], masked["full_name"][0]]


def test_email_local_part_gets_local_part_of_surrogate():
    masked, cells = mask_log(
        {"email": ["qvant84@mail.test", "info@mail.test"]}, ["/home/qvant84", "more info"]
    )
    assert cells == ["/home/" + masked["email"][0].split("@")[0], "more info"]


def test_rare_family_name_is_found_in_file_name():
    masked, cells = mask_log({"full_name": ["Leo Vantreight"]}, ["vantreight_cv.pdf", "Vantreight syndrome"])
    assert cells == [masked["full_name"][0].split()[1].lower() + "_cv.pdf", "Vantreight syndrome"]


def test_bare_number_gets_unformatted_surrogate():
    masked, cells = mask_log({"cpf": ["012.345.678-90"]}, ["1234567890"])
    assert cells == [masked["cpf"][0].replace(".", "").replace("-", "")]


@pytest.mark.parametrize(
    "encode", [lambda text: "/search?q=" + quote(text), lambda text: base64.b64encode(text.encode()).decode()]
)
def test_encoded_name_is_found(encode):
    masked, cells = mask_log({"full_name": ["Thessaly Okonkwo"]}, [encode("for Thessaly Okonkwo")])
    assert cells == [encode(f"for {masked['full_name'][0]}")]


def test_numeric_cell_is_treated_like_its_text():
    masked, cells = mask_log({"member_number": ["839201774"]}, [839201774, 839201999, 12])
    assert cells == [int(masked["member_number"][0]), 839201999, 12]


def test_code_keeps_cell_punctuation():
    masked, cells = mask_log({"member_number": ["PAT-004217"]}, ["pat_004217.pdf"])
    assert cells == [masked["member_number"][0].lower().replace("-", "_") + ".pdf"]


@pytest.mark.parametrize(
    ("people", "cells"),
    [
        (
            {"username": ["admin", "test", "york", "support", "marketing", "orange", "webmaster"]},
            ["admin", "test", "York", "/admin/users", "support", "marketing", "orange", "ask the webmaster"],
        ),
        ({"email": ["sales@a.test", "customer.service@a.test"]}, ["sales", "customer_service"]),
        ({"full_name": ["Ann York", "Tom Baker"]}, ["York", "New York", "baker", "a baker", "Baker Street"]),
        ({"full_name": ["Will Young", "Rose Green"]}, ["How will young people vote", "Green Rose"]),
        ({"full_name": ["Al Bright", "Front Desk"]}, ["albright", "Left at the front desk in Leeds"]),
        ({"full_name": ["이상태", "정상인"]}, ["이 상태로 보관", "비정상인 경우"]),
        ({"full_name": ["Carlos Alberto Gomes"]}, ["Praça Carlos Gomes"]),
        (
            {"member_number": ["205", "48392", "4839201"]},
            [
                "205",
                "48392",
                "4839201",
                "paid $4839201",
                "4839201 kg",
                "48,392.01",
                "order 4839201",
                "room 205",
            ],
        ),
        (
            {"member_number": [str(number) for number in range(100200, 100260)]},
            ["100234", "shipment 100234 arrived", "/products/100234"],
        ),
        ({"member_number": [str(number) for number in range(100200300, 100200360)]}, ["100200330"]),
        ({"member_number": [f"P{number:04}" for number in range(60)]}, ["P0042"]),
        ({"member_number": ["20240115"]}, ["2024-01-15", "backup_20240115.zip"]),
    ],
)
def test_coincidences_are_kept(people, cells):
    assert mask_log(people, cells)[1] == cells


def test_place_that_equals_full_name_is_kept():
    cells = ["Francisco Morato"]
    assert mask_log({"full_name": cells}, cells, Keep(kind="locality"))[1] == cells


def test_sequential_id_is_found_after_label():
    people = {"member_number": [str(number) for number in range(100200, 100260)]}
    masked, cells = mask_log(people, ["/patients/100234/visits"])
    assert cells == [f"/patients/{masked['member_number'][34]}/visits"]


def test_scrub_finds_name_that_no_word_list_has():
    masked, cells = mask_log({"full_name": ["Xolani Mbeki"]}, ["spoke to xolani mbeki again"], Scrub())
    assert cells == [f"spoke to {masked['full_name'][0].lower()} again"]


def test_dropped_column_is_indexed():
    frame = pl.DataFrame({"name": ["Sara Booker", "Tom Lee"], "note": ["none", "sister of Sara Booker"]})
    plan = veu.Plan({"data": TablePlan({"name": Drop(kind="full_name"), "note": Keep()})})
    assert "Booker" not in veu.mask(frame, plan, KEY)["note"][1]


def test_tables_are_not_read_if_no_cell_needs_index():
    class UnreadableTable(MemoryTable):
        def read_batches(self):
            raise AssertionError("The index was built.")

    cells = ["active", "Credit Card", "12345678.90", "2024-01-15 10:30:00", "1234567", None]
    assert mask_log({"full_name": ["Sara Booker"]}, cells, log_table=UnreadableTable)[1] == cells


@pytest.fixture
def household():
    names = [
        f"{given} {family}" for given in ("Sara", "Tom", "Ines") for family in ("Booker", "Okonkwo", "Szabo")
    ]
    notes = [f"lives with {name}; Dr. {name.split()[1]} agrees" for name in reversed(names)]
    plan = veu.Plan({"people": TablePlan({"name": Replace(kind="full_name"), "note": Keep()})})
    return pl.DataFrame({"name": names, "note": notes}), plan


def test_output_is_independent_of_batches_and_row_order(household, monkeypatch):
    frame, plan = household
    expected = veu.mask(frame, plan, KEY)
    assert not expected["note"].str.contains("Booker|Okonkwo|Szabo").any()
    monkeypatch.setattr(memory_table, "_BATCH_ROWS", 2)
    assert veu.mask(frame.reverse(), plan, KEY).reverse().equals(expected)


@pytest.mark.parametrize("file_name", ["people.csv", "people.parquet", "people.sqlite"])
def test_preview_of_any_source_equals_in_memory_result(household, tmp_path, file_name):
    (frame, plan), path = household, tmp_path / file_name
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("CREATE TABLE people (name text, note text)")
            connection.executemany("INSERT INTO people VALUES (?, ?)", frame.rows())
    else:
        (frame.write_csv if path.suffix == ".csv" else frame.write_parquet)(path)
    with open_mask_job(path, plan, KEY) as job:
        ((_, preview),) = job.preview(2)
    assert preview.equals(veu.mask(frame, plan, KEY).head(2))


def test_large_unique_column_of_names_is_rekeyed(tmp_path):
    given, family = (
        [stem + vowel + end for vowel in "aeiou" for end in "klmx"] for stem in ("zorv", "quibt")
    )
    names = [f"{first} {last}".title() for first in given for last in family]
    with closing(sqlite3.connect(tmp_path / "in.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE people (full_name text)")
        connection.execute("CREATE TABLE pages (slug text UNIQUE)")
        connection.executemany("INSERT INTO people VALUES (?)", [(name,) for name in names])
        connection.executemany(
            "INSERT INTO pages VALUES (?)", [(name.lower().replace(" ", "-"),) for name in names]
        )
    assert veu.scan(tmp_path / "in.sqlite").plan.tables["pages"].columns["slug"].name == "rekey"


def test_url_paths_stay_while_names_in_them_change(tmp_path):
    names = ["Maria Souza Lima", "Ana Paula Silva", "Pedro Alves Costa"]
    paths = ["/sobre", "/venda", *("/equipe/" + name.lower().replace(" ", "-") for name in names)]
    pl.DataFrame({"nome_completo": names}).write_csv(tmp_path / "people.csv")
    pl.DataFrame({"caminho": paths}).write_csv(tmp_path / "routes.csv")
    with open_mask_job(tmp_path, None, KEY) as job:
        assert not isinstance(job.compiled.tables["routes.csv"].columns["caminho"], Keep)
        masked = dict(job.preview(9))["routes.csv"]["caminho"]
    assert masked[:2].to_list() == paths[:2]
    assert masked[2:].str.starts_with("/equipe/").all()
    assert not masked[2:].is_in(paths).any()


@pytest.mark.parametrize(
    ("value", "anchor"),
    [
        ("0048-392", "48392"),
        ("Conceição", "conceicao"),
        ("Ольга Ким", "льгаким"),
        ("탁세온", "탁세온"),
        ("abcdefghij klmnopqrst", "efghijklmnopqrst"),
        ("0012", ""),
    ],
)
def test_anchor_hash_equals_hash_of_suffix(value, anchor):
    hashes, _ = hash_value_anchors(pl.Series(["000", value, "", "007 abc"]))
    assert hashes.tolist() == hash_values(pl.Series(["", anchor, "", "abc"])).tolist()


@pytest.mark.parametrize(("last_note", "expected_read_count"), [("Lumix X2", 1), ("for Sara Booker", 2)])
def test_table_is_read_again_only_if_later_batch_has_new_text(monkeypatch, last_note, expected_read_count):
    class CountingTable(MemoryTable):
        read_count = 0

        def read_batches(self):
            self.read_count += 1
            return super().read_batches()

    monkeypatch.setattr(memory_table, "_BATCH_ROWS", 20)
    frame = pl.DataFrame(
        {"name": ["Sara Booker"] + ["Tom Lee"] * 59, "note": ["Lumix X2"] * 59 + [last_note]}
    )
    table = CountingTable(frame, "people")
    plan = veu.Plan({"people": TablePlan({"name": Replace(kind="full_name"), "note": Keep()})})
    compiled = compile_plan(plan, [table], KEY)
    table.read_count = 0
    masked = compiled.with_value_index([table]).maskers["people"].mask(frame)
    assert masked["note"][-1] == last_note.replace("Sara Booker", masked["name"][0])
    assert table.read_count == expected_read_count


def test_index_in_temporary_files_gives_same_output_and_holds_no_original(household, monkeypatch):
    expected, contents, write_mapped_file = veu.mask(*household, KEY), [], storage._write_mapped_file

    def record_file(tables):
        batches = write_mapped_file(tables)
        contents.append(storage.SortedEntries(batches).to_bytes())
        return batches

    monkeypatch.setattr(memory_table, "_BATCH_ROWS", 2)
    monkeypatch.setattr(storage, "_PARTITION_ENTRY_COUNT", 3)
    monkeypatch.setattr(storage, "_write_mapped_file", record_file)
    assert veu.mask(*household, KEY).equals(expected)
    assert len(contents) > 2
    assert not any(name in content for content in contents for name in (b"Booker", b"Okonkwo", b"Szabo"))


def test_unwritable_temporary_directory_stops_run(household, monkeypatch, tmp_path):
    monkeypatch.setattr(storage, "_PARTITION_ENTRY_COUNT", 3)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(veu.VeuError, match=r"^Cannot write the value index .* TMPDIR"):
        veu.mask(*household, KEY)
