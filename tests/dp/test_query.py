import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from veu import VeuError
from veu.dp.bounding import bound_contributions
from veu.dp.privacy import Bounds, Privacy
from veu.dp.query import Query, QueryEvaluator

NEARLY_EXACT = Privacy(1e4, 1e-9)
GROUP_COUNT = 1500


def run_query(rows, statistic, privacy=NEARLY_EXACT, **options):
    contributions = QueryEvaluator(Query(statistic, "id", privacy, **options))
    return contributions.compute_result(
        map(contributions.prepare_batch, pl.DataFrame(rows).iter_slices(5000))
    )


@pytest.fixture(scope="module")
def many_groups():
    """Each group has the same 40 values, and each value is another person's."""
    ids = np.arange(GROUP_COUNT * 40)
    return {"id": ids + 1, "group": ids // 40, "x": ids % 40}


@pytest.mark.parametrize("privacy", [Privacy(1), Privacy(1, 1e-6, "gaussian")], ids=str)
@pytest.mark.parametrize(
    ("statistic", "expected"), [("count", 40), ("sum", 780), ("mean", 19.5), ("histogram", 20)]
)
def test_intervals_reach_nominal_coverage(many_groups, privacy, statistic, expected):
    """This fails by chance less than once in a billion runs."""
    value_options = {} if statistic == "count" else {"column": "x", "bounds": Bounds(0, 40), "bins": 2}
    answer = run_query(
        many_groups, statistic, privacy, by={"group": tuple(map(str, range(GROUP_COUNT)))}, **value_options
    )
    covered_count = ((answer["low"] <= expected) & (expected <= answer["high"])).sum()
    assert covered_count >= stats.binom.ppf(1e-10, len(answer), 0.95)
    if statistic != "mean":  # A mean's interval is conservative, and may always cover.
        assert covered_count < len(answer)


@pytest.mark.parametrize(
    ("statistic", "options", "scale"),
    [
        ("count", {"rows_each": 3, "groups_each": 2}, 6),
        ("sum", {"column": "x", "bounds": Bounds(-100, 50), "rows_each": 2}, 200),
    ],
)
def test_noise_scales_with_sensitivity(many_groups, statistic, options, scale):
    answer = run_query(
        many_groups, statistic, Privacy(1), by={"group": tuple(map(str, range(GROUP_COUNT)))}, **options
    )
    error = (answer[statistic] - answer[statistic].median()).abs().mean()
    assert error == pytest.approx(scale, rel=8 / math.sqrt(GROUP_COUNT))


@pytest.mark.parametrize(("rows_each", "groups_each"), [(1, 1), (1, 3), (4, 1), (4, 3)])
def test_contribution_of_one_person_is_bounded(rows_each, groups_each):
    id_variants = ["012.345.678-90", "1234567890", "01234567890.0", " 01234567890"]
    rows = {"id": id_variants * 50, "group": [str(row // 20) for row in range(200)]}
    caps = {"rows_each": rows_each, "groups_each": groups_each}
    counts = run_query(rows, "count", by={"group": tuple("0123456789")}, **caps)["count"]
    assert sorted(counts, reverse=True) == [rows_each] * groups_each + [0] * (10 - groups_each)
    assert run_query(rows, "count", **caps)["count"].item() == rows_each


def test_bounding_samples_rows_at_random():
    rows = {"id": list(range(1, 3001)) * 2, "x": [0] * 3000 + [1] * 3000}
    for caps in ({}, {"rows_each": 1, "by": {"x": ("0", "1")}}):
        answer = run_query(rows, "sum", column="x", bounds=Bounds(0, 1), **caps)
        assert answer["sum"].sum() == pytest.approx(1500, abs=200)


def test_undeclared_groups_require_many_people():
    rows = {"id": [*range(1, 401), *[999] * 400], "uf": ["SP"] * 200 + [" RJ"] * 200 + ["AC"] * 400}
    assert run_query(rows, "count", Privacy(2, 1e-12), by={"uf": None}, rows_each=400)["uf"].to_list() == [
        "RJ",
        "SP",
    ]
    declared = run_query(rows, "count", by={"uf": ("SP", "RR")})
    assert declared.select("uf", "count").rows() == [("SP", 200), ("RR", 0)]
    assert run_query({"id": [1], "uf": ["AC"]}, "count", Privacy(1, 1e-12), by={"uf": None}).is_empty()


def test_query_accepts_any_cell_value():
    cells = ["10", "2,5", "R$ 1.000,00", "1e400", "NaN", "inf", "ten", "", None, "-3"]
    rows = {"id": [*map(str, range(9)), None], "x": cells}
    assert run_query(rows, "sum", column="x", bounds=Bounds(0, 100))["sum"].item() == pytest.approx(
        112.5, abs=0.5
    )
    histogram = run_query(rows, "histogram", column="x", bounds=Bounds(0, 20), bins=2)
    assert histogram.select("from", "to", "count").rows() == [(0, 10, 1), (10, 20, 2)]
    empty_result = run_query({"id": [None], "x": ["a"]}, "mean", column="x", bounds=Bounds(0, 1))
    assert 0 <= empty_result["mean"].item() <= 1


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        ("sum", {"column": "x"}, "needs a column and its bounds"),
        ("count", {"column": "x"}, "takes no column"),
        ("count", {"by": {"uf": None}}, "requires a delta"),
        ("count", {"rows_each": 0}, "must be from 1"),
    ],
)
def test_incomplete_query_is_rejected(statistic, options, message):
    with pytest.raises(VeuError, match=message):
        Query(statistic, "id", Privacy(1), **options)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3))), st.integers(1, 3), st.integers(1, 3))
def test_bounding_keeps_maximum_rows_when_hashes_nearly_collide(pairs, rows_each, groups_each):
    rows = pl.DataFrame(
        [(person, group << 3) for person, group in pairs],
        {"person": pl.UInt64, "group": pl.UInt64},
        orient="row",
    )
    before, after = Counter(rows.rows()), Counter(bound_contributions(rows, rows_each, groups_each).rows())
    assert all(count == min(before[pair], rows_each) for pair, count in after.items())
    groups_before, groups_after = (Counter(person for person, _ in counts) for counts in (before, after))
    assert groups_after == {person: min(count, groups_each) for person, count in groups_before.items()}
