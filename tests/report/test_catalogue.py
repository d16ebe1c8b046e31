import re
from dataclasses import replace
from pathlib import Path
from string import Formatter

import msgspec
import polars as pl
import pytest

import veu
from veu.actions import get_actions
from veu.i18n import LANGUAGES, Message, Translator, load_catalogue, negotiate_language
from veu.kinds import Category, get_all_kinds

SOURCE = Path(veu.__file__).parent
FILES = sorted(path.stem for path in (SOURCE / "i18n").glob("*.toml"))
ENGLISH_IN_CODE = ("kinds.kind.", "actions.help.")


def iterate_messages(entry, key):
    if not any(isinstance(item, dict) for item in entry.values()):
        yield key, entry
        return
    for name, inner in entry.items():
        yield from iterate_messages(inner, f"{key}.{name}")


def find_placeholders(text):
    """Return the placeholder names in `text`. A singular form may omit `count`."""
    forms = [text] if isinstance(text, str) else text
    results = [{name for _, name, _, _ in Formatter().parse(form) if name} for form in forms]
    assert results[-1] - {"count"} <= results[0] <= results[-1]
    return results[-1]


@pytest.mark.parametrize("file", FILES)
def test_languages_have_same_keys_and_placeholders(file):
    for key, entry in iterate_messages(load_catalogue(file), file):
        if key.startswith(ENGLISH_IN_CODE):
            entry = {"en": key, **entry}
        assert sorted(entry) == sorted(LANGUAGES), key
        assert (
            find_placeholders(entry["en"]) == find_placeholders(entry["pt"]) == find_placeholders(entry["ko"])
        ), key


def test_evidence_catalogue_matches_keys_in_source():
    keys = {
        key
        for path in SOURCE.rglob("*.py")
        for key in re.findall(r'"(evidence\.\w+)"', path.read_text("utf-8"))
    }
    assert keys == {f"evidence.{name}" for name in load_catalogue("evidence")}


def test_catalogues_have_no_unknown_kinds_or_actions():
    kinds, actions = load_catalogue("kinds"), load_catalogue("actions")
    assert set(kinds["category"]) == set(Category)
    assert set(kinds["kind"]) <= set(get_all_kinds())
    assert set(actions["name"]) == set(actions["description"]) <= set(get_actions())
    for name in set(actions["help"]) - {"any"}:
        assert set(actions["help"][name]) <= {
            item.name for item in msgspec.structs.fields(get_actions()[name])
        }


def test_unknown_kind_or_action_falls_back_to_english():
    class Reverse:
        """Backwards."""

    korean, cpf = Translator("ko"), get_all_kinds()["cpf"]
    assert korean.kind(cpf) == "브라질 납세자번호(CPF)"
    assert korean.kind(replace(cpf, name="nif", label="tax number")) == "tax number"
    assert (korean.action("reverse"), korean.description(Reverse)) == ("Reverse", "Backwards.")
    assert korean.option_description("reverse", "step", "How far") == "How far"


def test_scan_evidence_translates_to_each_language():
    (finding,) = veu.scan(pl.DataFrame({"email": ["ana@gmail.com", "rui@gmail.com"]})).findings["data"]
    assert [Translator(item).say(finding.reason) for item in LANGUAGES] == [
        "header says e-mail address; 2 of 2 values match e-mail address",
        "o cabeçalho diz endereço de e-mail; 2 de 2 valores têm formato de endereço de e-mail",
        "열 이름이 가리키는 종류: 이메일 주소; 값 2개 중 2개가 이메일 주소 형식임",
    ]


def test_translation_preserves_braces_in_column_name():
    joins = Message("evidence.join", column="{table}", table="{0.__class__}")
    assert Translator("pt").say(Message.join_parts([joins])) == "liga-se a {table} em {0.__class__}"


@pytest.mark.parametrize(
    ("requested", "language"),
    [
        ("pt-BR,pt;q=0.9,en;q=0.8", "pt"),
        ("de, en;q=0.3, ko-KR;q=0.7", "ko"),
        ("ko_KR.UTF-8", "ko"),
        ("kok-IN", "en"),
        ("pt;q=0", "en"),
        (";q=,,*", "en"),
        (None, "en"),
    ],
)
def test_negotiation_selects_best_language(requested, language):
    assert negotiate_language(requested) == language


def test_number_formats_follow_language():
    assert [Translator(item).number(1234567.891, 1) for item in LANGUAGES] == [
        "1,234,567.9",
        "1.234.567,9",
        "1,234,567.9",
    ]
    fractions = (0, 1e-6, 0.1234, 1 - 1e-6, 1)
    assert [Translator("pt").percent(fraction) for fraction in fractions] == [
        "0%",
        "<0,1%",
        "12,3%",
        ">99,9%",
        "100%",
    ]
