import tomllib

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veu
from veu import Plan, VeuError
from veu.actions.keep import Keep
from veu.plan import TablePlan

HEAD = "version = 1\n[tables.t.columns]\n"
FRAME = pl.DataFrame({"cpf": ["529.982.247-25"], "age": [40]})


@pytest.fixture
def load_plan(tmp_path):
    def load_plan(text, encoding="utf-8"):
        (tmp_path / "veu.toml").write_bytes(text.encode(encoding))
        return Plan.load(tmp_path / "veu.toml")

    return load_plan


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + 'cpf = { acton = "replace" }', 'column "cpf": unknown key "acton". Did you mean "action"'),
        (HEAD + 'cpf = { action = "replce" }', 'no action "replce". Did you mean "replace"'),
        (HEAD + 'cpf = { action = "replace", knd = "cpf" }', 'unknown key "knd". Did you mean "kind"'),
        (HEAD + 'cpf = { action = "replace", kind = "cpff" }', 'no kind "cpff". Did you mean "cpf"'),
        (HEAD + 'cpf = { action = "replace", kind = [] }', "empty list"),
        (HEAD + 'cpf = { action = "hash", length = 2 }', ">= 8 for `length`"),
        (HEAD + 'cpf = { action = "shift" }', "required field `person`"),
        (HEAD + "cpf = 3", "a rule looks like"),
        (HEAD + "cpf = {", "not valid TOML"),
        ("version = 1\n[tables.t.colums]", 'unknown key "colums". Did you mean "columns"'),
        ('version = 1\nlocal = "pt_BR"\n[tables]', 'Did you mean "locale"'),
        (HEAD + '[tables.t.layout]\nencodng = "cp949"', 'Did you mean "encoding"'),
        ("version = 3\nnews = true", "Upgrade veu"),
        ("version = 0\n[tables]", ">= 1 for `version`"),
        ("", "required field `version`"),
    ],
)
def test_load_rejects_invalid_plan_with_location(load_plan, text, message):
    with pytest.raises(VeuError, match=message):
        load_plan(text)


def test_validation_lists_all_problems(load_plan):
    with pytest.raises(VeuError, match=r'(?s)column "a".*column "b"'):
        load_plan(HEAD + 'a = "kep"\nb = "dorp"')
    with pytest.raises(
        VeuError, match=r'(?s)"cpf": the plan has no rule.*"CPF": is in the plan but not in the source'
    ):
        veu.mask(FRAME, load_plan(HEAD + 'CPF = "blank"\nage = "keep"'))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('"replace"', 'no stand-ins for kind "other"'),
        ('{ action = "constant", value = "x" }', "does not suit"),
        ('{ action = "shift", person = "id" }', 'names the column "id"'),
        ('"generalize"', "exactly one of"),
        ('"drop"', "every column is dropped"),
    ],
)
def test_mask_rejects_rule_incompatible_with_column(load_plan, rule, message):
    with pytest.raises(VeuError, match=message):
        veu.mask(FRAME, load_plan(f'{HEAD}cpf = "drop"\nage = {rule}'))


def test_load_accepts_crlf_and_byte_order_mark(load_plan):
    plan = veu.scan(FRAME).plan
    assert load_plan(plan.to_toml().replace("\n", "\r\n"), "utf-8-sig") == plan
    with pytest.raises(VeuError, match="UTF-8"):
        load_plan(plan.to_toml(), "utf-16")


@given(st.text(), st.lists(st.text(), unique=True, max_size=4), st.text())
def test_to_toml_round_trips_arbitrary_names_and_notes(table, columns, note):
    plan = Plan({table: TablePlan(dict.fromkeys(columns, Keep()), notes=dict.fromkeys(columns, note))})
    assert Plan.from_dict(tomllib.loads(plan.to_toml())) == plan
