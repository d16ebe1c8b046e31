"""The scan, masking and the audit share one set of recognizers."""

import polars as pl
import pytest

import veu
from veu.detect.embedded_pii import contains_pii, find_personal_samples, is_whole_identifier
from veu.kinds import Category
from veu.recognizers import PatternRecognizer, Scope, engine, get_recognizers

KEY = veu.Key.generate()
FILLER = [f"The parcel number {index} was left at the door before noon" for index in range(99)]


def list_spans(values, scope, min_score=0.25):
    matches = engine.list_matches(pl.Series(values), Category.OTHER, scope, min_score=min_score)
    return sorted(matches.rows())


def test_mask_removes_addresses_in_notes_without_personal_columns():
    notes = [
        f"The customer asked us to leave parcel {index} at {16 + index} Maple Grove Ave, Springfield, IL 62704 "
        "before noon"
        for index in range(1, 101)
    ]
    masked = veu.mask(pl.DataFrame({"ticket": range(1, 101), "notes": notes}), key=KEY)
    assert masked["ticket"].to_list() == list(range(1, 101))
    assert not masked["notes"].str.contains("Maple Grove").any()


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Falar com Maria Pereira amanhã", True),
        ("Ask Dr. Raghunathan first", True),
        ("김민수님께 전달", True),
        ("retry with password=hunter22", True),
        ("DOB: 03/17/1985", True),
        ("Pick it up at 12 Elm Street", False),
        ("Supplier 11.222.333/0001-81 was late", False),
    ],
)
def test_scan_flags_column_from_one_cell_only_if_match_is_certain(cell, expected):
    assert find_personal_samples([FILLER, [*FILLER, cell], []]) == [False, expected, False]
    assert contains_pii([FILLER[0], cell]).tolist() == [False, expected]


def test_scope_and_min_score_select_the_matches():
    values = ["nothing", "Maria Pereira, x9@example.com", "card 4111 1111 1111 1112"]
    email, name = (1, "email", "x9@example.com", 1.0), (1, "full_name", "Maria Pereira", 1.0)
    assert list_spans(values, Scope.KEPT, 0.5) == [email]
    assert list_spans(values, Scope.PROSE, 0.5) == [email, name]
    assert [(index, score) for index, _, _, score in list_spans(values, Scope.KEPT)] == [(1, 1.0), (2, 0.25)]


def test_whole_identifier_excludes_values_that_masking_keeps():
    values = ["ana@example.com", "to ana@example.com", "4111 1111 1111 1112"]
    assert is_whole_identifier(values).tolist() == [True, False, False]


def test_added_recognizer_serves_scan_masking_and_audit(monkeypatch):
    badge = PatternRecognizer("member_number", r"(\d){5}", before="(badge|pass) ")
    monkeypatch.setattr(engine, "get_recognizers", lambda: [*get_recognizers(), badge])
    table = pl.DataFrame({"status": ["open", "closed"] * 100 + ["badge 48213"]})
    masked = veu.mask(table, key=KEY)
    assert contains_pii(["badge 48213", "room 48213"]).tolist() == [True, False]
    assert masked["status"][-1].startswith("badge ")
    assert masked["status"][-1] != "badge 48213"
    assert [(finding.column, finding.kind) for finding in veu.audit(table).tables[0].identifiers] == [
        ("status", "member_number")
    ]
