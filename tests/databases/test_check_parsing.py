"""CHECK expressions, as each engine formats them."""

import pytest

from veu.io.databases.checks import MAX_INTEGER, MIN_INTEGER, CheckConstraint

UNBOUNDED = (MIN_INTEGER, MAX_INTEGER)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("ID between 1 AND 500 -- or 600", (1, 500)),
        ("`id` between -5 and 500", (-5, 500)),
        ("((id >= '-5'::integer) AND (id < '5000000000'::bigint))", (-5, 4_999_999_999)),
        ("((id > (0)::numeric) AND (id <= (500)::numeric))", (1, 500)),
        ("0<[id] and 500>=\"id\" and note <> 'a or b'", (1, 500)),
        ("((id IS NULL) OR ((id > 4) AND (id < 9)))", (5, 8)),
        ("id IS NOT NULL AND id > 4", (5, MAX_INTEGER)),
        ("note IS NULL OR id > 4", UNBOUNDED),
        ("id NOT BETWEEN 1 AND 500", UNBOUNDED),
        ("NOT (id > 4 AND id < 9)", UNBOUNDED),
        ("id < 4 OR id > 9", UNBOUNDED),
        ("length(id) < 4 AND id + 1 < 9 AND id < 5 * 100 AND id < 2.5", UNBOUNDED),
    ],
)
def test_get_bounds_returns_integer_range(sql, expected):
    assert CheckConstraint.parse(sql, ["id", "note"]).get_bounds("id") == expected
