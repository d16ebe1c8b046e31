"""Header rows above columns that hold only words."""

from veu.io.header_detection import is_header


def test_is_header_accepts_uppercase_word_next_to_uppercase_identifier():
    assert is_header(["CUST_NM", "GRADE"], [["김민수", "우수"], ["이서연", "일반"]])


def test_is_header_rejects_uppercase_data():
    assert not is_header(["KIM", "GOLD"], [["김민수", "우수"], ["이서연", "일반"]])
    assert not is_header(["ON_HOLD", "SMITH"], [["우수", "JONES"], ["일반", "BROWN"]])
