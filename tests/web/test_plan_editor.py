"""Action forms and the plan editor."""

import json
import re
import sqlite3
from contextlib import closing
from importlib.resources import files

import msgspec
import polars as pl
import pytest

from veu import Plan, VeuError
from veu.actions import get_actions
from veu.actions.generalize import Generalize
from veu.actions.keep import Keep
from veu.actions.rekey import Rekey
from veu.i18n import load_catalogue
from veu.plan.reading import read_rule
from veu.planning.foreign_keys import ColumnRef
from veu.web.forms import get_form_options, get_offered_actions, parse_form
from veu.web.plan_editor import PlanEditor, PreviewPair


@pytest.mark.parametrize("name", get_offered_actions())
def test_form_round_trips_rule(name):
    action = get_offered_actions()[name]
    assert [option.name for option in get_form_options(action)] == list(action.__struct_fields__)
    for options, _ in action.examples:
        rule = read_rule({"action": name, "kind": ["cpf", "cnpj"]} | options)
        form = {
            option.name: option.format_inputs(msgspec.to_builtins(rule))
            for option in get_form_options(action)
        }
        unchecked_names = [
            option.name
            for option in get_form_options(action)
            if option.control == "checkbox" and form[option.name] == [""]
        ]
        submitted_form = {field: values for field, values in form.items() if field not in unchecked_names}
        assert read_rule({"action": name} | parse_form(action, submitted_form)) == rule


def test_offered_actions_exclude_json_and_file_readers():
    assert set(get_actions()) - set(get_offered_actions()) == {"json", "generate"}


def test_templates_use_only_catalogue_keys():
    source = "".join(path.read_text("utf-8") for path in files("veu.web").joinpath("templates").iterdir())
    keys = re.findall(r"""say\(["']([\w.]*\w)["'](?! ~)""", source)
    assert len(keys) > 80
    for key in keys:
        entry = load_catalogue("ui")
        for step in key.split("."):
            entry = entry[step]


def test_initial_generalize_options_match_column(tmp_path, key):
    rows = {"age": ["37", "52"], "born": ["17/03/1985", "02/11/1972"], "code": ["AB-1234", "CD-9876"]}
    pl.DataFrame(rows).write_csv(path := tmp_path / "people.csv")
    editor, previews = PlanEditor.open(path, key), []
    for column_ref in (ColumnRef("people", name) for name in rows):
        updated_editor = editor.with_rule(
            column_ref, msgspec.convert(editor.get_initial_options(column_ref, Generalize), Generalize)
        )
        previews.append(updated_editor.get_examples(column_ref)[0].after)
    assert previews == ["30-39", "1985", "AB-1***"]


def test_editor_exposes_identifier_when_generalization_is_ineffective(tmp_path, key):
    pl.DataFrame({"cpf": ["N/A", "52998224725", "12345678909"]}).write_csv(path := tmp_path / "people.csv")
    editor, cpf = PlanEditor.open(path, key), ColumnRef("people", "cpf")
    rules = [Generalize(prefix=11), Generalize(band=1.0), Generalize(prefix=3)]
    assert [editor.with_rule(cpf, rule).exposed_columns for rule in rules] == [[cpf], [cpf], []]


def test_editor_lists_nested_paths_and_exposes_them_under_parent_rule(tmp_path, key):
    documents = [{"id": number, "contacts": [{"email": f"ana{number}@mail.example"}]} for number in range(5)]
    (path := tmp_path / "people.jsonl").write_text("\n".join(map(json.dumps, documents)))
    editor, email = PlanEditor.open(path, key), ColumnRef("people", "contacts[].email")
    assert editor.list_columns("people") == [ColumnRef("people", "id"), email]
    assert editor.get_examples(email)[0].before == "ana0@mail.example" != editor.get_examples(email)[0].after
    assert (editor.exposed_columns, editor.with_rule(email, Keep()).exposed_columns) == ([], [email])
    whole = Plan.from_dict({"version": 1, "tables": {"other": {"columns": {"$": "copy"}}}})
    assert PlanEditor.open(path, key, whole).exposed_columns == [email]


def test_editor_updates_foreign_key_group_after_database_is_closed(tmp_path, key):
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as database:
        database.executescript(
            """CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (a INTEGER REFERENCES a);
            INSERT INTO a VALUES (1047); INSERT INTO b VALUES (1047)"""
        )
    parent, child = ColumnRef("a", "id"), ColumnRef("b", "a")
    editor = PlanEditor.open(path, key)
    path.unlink()
    rekeyed = editor.with_rule(child, Rekey())
    assert rekeyed.get_examples(parent) == rekeyed.get_examples(child) != [PreviewPair("1047", "1047")]
    assert rekeyed.with_rule(parent, Keep()).get_examples(child) == [PreviewPair("1047", "1047")]
    with pytest.raises(VeuError, match="cannot hold"):
        editor.with_rule(parent, Generalize(band=10))
