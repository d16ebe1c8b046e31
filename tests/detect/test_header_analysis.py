import pytest

from veu.detect.header_analysis import analyze_header


@pytest.mark.parametrize(
    ("name", "entity", "expected_flags"),
    [
        ("customer_id", "customer", {"is_key", "is_row_id", "is_person_key"}),
        ("idUsuário", "usuário", {"is_key", "is_row_id", "is_person_key"}),
        ("고객번호", "고객", {"is_key", "is_person_key"}),
        ("customer_type", "customer_type", set()),
        ("person.Profissão", "person_profissão", {"is_demographic"}),
        ("job_code", "job", {"is_key"}),
        ("", "", set()),
    ],
)
def test_analyze_header(name, entity, expected_flags):
    header = analyze_header(name)
    assert header.entity == entity
    assert {flag for flag, value in vars(header).items() if value is True} == expected_flags
