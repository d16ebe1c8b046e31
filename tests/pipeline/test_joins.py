"""Columns that join without a foreign key share a rule, and those that overlap by chance do not."""

import random
import sqlite3
from contextlib import closing

import polars as pl
import pytest

import veu
from veu.actions.hash import Hash
from veu.actions.keep import Keep
from veu.actions.remove import Blank
from veu.pipeline.mask import open_mask_job
from veu.plan import Anonymity, Join, Profile
from veu.planning.compiled_plan import MaskOptions
from veu.planning.foreign_keys import ColumnRef
from veu.web.plan_editor import PlanEditor

KEY = veu.Key(bytes(range(32)))
SPARSE = random.Random(1).sample(range(1000, 9999), 40)
LOGINS = [given + family for given in "jkmt" for family in ("smith", "lee", "park", "souza", "holt")]
JOIN = Join("visits.csv", "subject", "people.csv", "mrn")


def write_source(tmp_path, parent, child):
    (source := tmp_path / "source").mkdir()
    pl.DataFrame(parent).write_csv(source / "people.csv")
    pl.DataFrame(child).with_columns(fee=2.5).write_csv(source / "visits.csv")
    return source


def draw_values(values, count=90):
    return random.Random(2).choices(list(values), k=count)


def mask_source(source, plan=None, options=None, name="copy"):
    with open_mask_job(source, plan, KEY, options) as job:
        return job.mask(source.with_name(name), overwrite=False, progress=lambda *_: None)


def infer_plan(source):
    with open_mask_job(source, None, KEY) as job:
        return job.scan.plan


def read_join(directory, parent="mrn", child="subject"):
    """Return the index of the parent row of each child row, or None."""
    people, visits = (
        pl.read_csv(directory / name, infer_schema=False) for name in ("people.csv", "visits.csv")
    )
    indices = {value.lstrip("0"): index for index, value in enumerate(people[parent])}
    return [indices.get(value.lstrip("0")) for value in visits[child]]


def query_database(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


def create_database(tmp_path, script):
    with closing(sqlite3.connect(path := tmp_path / "source.sqlite")) as database:
        database.executescript(script)
    return path


@pytest.fixture
def source(tmp_path):
    return write_source(tmp_path, {"mrn": SPARSE}, {"subject": draw_values(SPARSE)})


@pytest.mark.parametrize(
    ("parent", "values", "child", "references"),
    [
        ("mrn", SPARSE, "subject", SPARSE[:4] * 3),
        ("mrn", [f"{value:06}" for value in SPARSE], "subject", draw_values(SPARSE)),
        ("mrn", SPARSE, "subject", [*SPARSE, 12, 9999]),
        ("mrn", range(5001, 5041), "subject", draw_values(range(5001, 5041))),
        ("mrn", range(1, 41), "patient", draw_values(range(1, 41))),
        ("mrn", [f"P{value}" for value in range(10, 40)], "x", draw_values(["P11", "P25", "P39"])),
        ("username", LOGINS, "actor", draw_values(LOGINS[:6])),
        ("code", SPARSE, "mrn", draw_values(SPARSE[:20])),
        ("mrn", random.Random(3).sample(range(10**5, 10**6), 30_000), "subject", None),
    ],
    ids="sparse padded orphans range header short_code login kept_parent large".split(),
)
def test_mask_preserves_undeclared_join(tmp_path, parent, values, child, references):
    references = references or draw_values(values, 3000)
    source = write_source(tmp_path, {parent: values}, {child: references})
    result = mask_source(source)
    assert result.compiled.plan.joins == (Join("visits.csv", child, "people.csv", parent),)
    assert not result.compiled.tables["visits.csv"].columns[child].preserves_values
    assert read_join(tmp_path / "copy", parent, child) == read_join(source, parent, child)
    assert not result.lost_joins


@pytest.mark.parametrize(
    ("parent", "values", "child", "others"),
    [
        ("mrn", range(1, 201), "quantity", draw_values(range(1, 20))),
        ("mrn", range(1, 101), "score", draw_values(range(1, 101), 500)),
        ("mrn", range(1, 201), "paid", draw_values([0, 1])),
        ("mrn", range(1, 201), "id", range(1, 201)),
        ("mrn", range(1001, 1201), "invoice_no", range(1001, 1201)),
        ("order_id", range(1001, 1201), "mrn", draw_values(range(1001, 1201), 500)),
        ("mrn", range(2001, 2031), "year", draw_values(range(2001, 2031))),
        ("mrn", range(1, 30_001), "views", draw_values(range(1, 9000), 3000)),
        ("username", [*LOGINS, "admin", "editor"], "role", draw_values(["admin", "editor"])),
        (
            "last_name",
            ["Black", "White", "Green", *map(str.title, LOGINS)],
            "colour",
            ["Black", "White", "Green"] * 9,
        ),
    ],
    ids="counter score flag serial offset_serial serial_parent year large role colour".split(),
)
def test_scan_ignores_containment_by_chance(tmp_path, parent, values, child, others):
    assert infer_plan(write_source(tmp_path, {parent: values}, {child: others})).joins == ()


def test_mask_reports_join_lost_by_plan(source):
    infer_plan(source).with_rules({"people.csv": {"mrn": Hash()}}).save(path := source.with_name("veu.toml"))
    plan = veu.Plan.load(path)
    assert plan.joins == (JOIN,)
    (message,) = mask_source(source, plan).lost_joins
    assert 'column "subject" to table "people.csv", column "mrn" is lost' in message


@pytest.mark.parametrize(("rule", "lost_count"), [("keep", 1), ("rekey", 0)])
def test_mask_infers_joins_that_plan_does_not_list(source, rule, lost_count):
    tables = {
        "people.csv": {"columns": {"mrn": {"action": "replace", "kind": "member_number"}}},
        "visits.csv": {"columns": {"subject": rule, "fee": "keep"}},
    }
    plan = veu.Plan.from_dict({"version": 1, "tables": tables})
    assert len(mask_source(source, plan).lost_joins) == lost_count


def test_load_rejects_join_of_unknown_column():
    join = {"table": "t", "column": "bos", "parent_table": "t", "parent_column": "id"}
    tables = {"t": {"columns": {"id": "rekey", "boss": "rekey"}}}
    with pytest.raises(veu.VeuError, match=r'joins: the plan has no column "bos". Did you mean "boss"'):
        veu.Plan.from_dict({"version": 2, "joins": [join], "tables": tables})


@pytest.mark.parametrize(
    ("rule", "child_action"), [(Hash(), "hash"), (Keep(), "replace"), (Blank(), "replace")]
)
def test_profile_rule_reaches_joined_column_unless_revealing_or_erasing(source, rule, child_action):
    plan = infer_plan(source)
    plan.profiles["partner"] = Profile(tables={"people.csv": {"mrn": rule}})
    result = mask_source(source, plan, MaskOptions("partner"))
    assert result.compiled.tables["visits.csv"].columns["subject"].name == child_action
    assert bool(result.lost_joins) == (child_action != rule.name)


def test_k_preserves_join_on_resident_number_and_reports_generalized_one(tmp_path):
    numbers = [f"9001{index + 1:02}-1{value:06}" for index, value in enumerate(SPARSE[:24])]
    codes = [f"0{value}-100" for value in SPARSE[:24]]
    source = write_source(
        tmp_path, {"rrn": numbers, "cep": codes}, {"subject": numbers * 2, "cep": codes * 2}
    )
    result = mask_source(source, options=MaskOptions(anonymity=Anonymity(k=3)))
    assert read_join(tmp_path / "copy", "rrn") == read_join(source, "rrn")
    assert result.lost_joins
    assert all('column "cep" is lost, because --k' in message for message in result.lost_joins)


def test_page_changes_rule_of_joined_column(source):
    editor = PlanEditor.open(source, KEY).with_rule(ColumnRef("visits.csv", "subject"), Hash())
    assert editor.get_rule(ColumnRef("people.csv", "mrn")) == Hash()


def test_unique_constraint_reaches_joined_column(tmp_path):
    source = create_database(
        tmp_path,
        """CREATE TABLE staff(full_name text UNIQUE); CREATE TABLE shifts(who varchar(30));
        INSERT INTO staff VALUES ('Helen Marsh'), ('Oliver Grant'); INSERT INTO shifts SELECT * FROM staff;""",
    )
    mask_source(source, name="copy.sqlite")
    names = query_database(tmp_path / "copy.sqlite", "SELECT who FROM shifts JOIN staff ON who = full_name")
    assert len(names) == 2
    assert not {("Helen Marsh",), ("Oliver Grant",)} & set(names)


def test_range_check_reaches_joined_column(tmp_path):
    rows = ", ".join(f"({value})" for value in range(1010, 2000, 37))
    source = create_database(
        tmp_path,
        f"""CREATE TABLE people(mrn int CHECK (mrn BETWEEN 1000 AND 2000)); CREATE TABLE visits(subject int);
        INSERT INTO people VALUES {rows}; INSERT INTO visits SELECT * FROM people;""",
    )
    mask_source(source, name="copy.sqlite")
    sql = "SELECT count(*) FROM visits JOIN people ON subject = mrn"
    assert query_database(tmp_path / "copy.sqlite", sql) == query_database(source, sql)


def test_scan_searches_database_beyond_sample(tmp_path):
    source = create_database(
        tmp_path,
        """CREATE TABLE people(mrn int); CREATE TABLE visits(subject int);
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
        INSERT INTO people SELECT 100000 + i * 7919 % 899981 FROM n;
        INSERT INTO visits SELECT mrn FROM people WHERE rowid % 2999 = 7;""",
    )
    assert infer_plan(source).joins == (Join("visits", "subject", "people", "mrn"),)


def test_narrow_unique_name_has_only_letters(tmp_path):
    source = create_database(
        tmp_path,
        """CREATE TABLE staff(first_name varchar(12), last_name varchar(12), UNIQUE (first_name, last_name));
        INSERT INTO staff VALUES ('Helen', 'Marsh'), ('Helen', 'Grant'), ('Oliver', 'Grant');""",
    )
    mask_source(source, name="copy.sqlite")
    names = query_database(tmp_path / "copy.sqlite", "SELECT * FROM staff")
    assert all(part.isalpha() and part.istitle() for name in names for part in name)
    assert not {"Helen", "Marsh", "Grant", "Oliver"} & {part for name in names for part in name}
