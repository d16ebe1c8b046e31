import polars as pl
import pytest

import veu


@pytest.mark.parametrize("particle", ["과", "이랑", "님께", "의"])
def test_audit_finds_korean_name_before_particle(particle):
    notes = ["안정", "안정", f"보호자 탁도훈{particle} 면회"]
    original = pl.DataFrame({"성명": ["탁도훈", "김서연", "박지훈"], "상태": notes})
    copy = original.with_columns(pl.Series("성명", ["이민수", "최유진", "정하늘"]))
    assert veu.audit(copy, original=original).leaks > 0
