"""`rekey` with bounds."""

import polars as pl
import pytest

import veu
from veu import Plan, VeuError


def create_plan(key, **options):
    columns = {"id": {"action": "rekey", **options}}
    return Plan.from_dict({"version": 1, "tables": {"data": {"columns": columns}}}).pin_key(key)


@pytest.mark.parametrize(
    "bounds", [(1, 500), (1, 100), (-250, 1010), (-1020, -990), (1003, 1006), (12, 9990)]
)
def test_rekey_permutes_inside_and_outside_bounds_separately(key, bounds):
    rows, plan = pl.DataFrame({"id": [None, *range(-9999, 10000)]}), create_plan(key, bounds=bounds)
    masked = veu.mask(rows, plan, key)
    assert masked.sort("id").equals(rows)
    is_inside = rows["id"].is_between(*bounds)
    assert masked["id"].is_between(*bounds).equals(is_inside)
    assert (masked["id"] != rows["id"]).filter(is_inside).mean() > 0.9
    assert veu.unmask(masked, plan, key).equals(rows)


@pytest.mark.parametrize(
    ("lowest", "dtype"),
    [(2**31 - 50, pl.Int32), (2**63 - 50, pl.Int64), (10**19 - 60, pl.UInt64), (-(2**63), pl.Int64)],
)
def test_rekey_is_reversible_with_narrow_bounds_on_large_ids(key, lowest, dtype):
    rows = pl.DataFrame({"id": pl.Series([lowest + offset for offset in range(50)], dtype=dtype)})
    plan = create_plan(key, bounds=[lowest, lowest + 55])
    masked = veu.mask(rows, plan, key)
    assert all(lowest <= value <= lowest + 55 for value in masked["id"])
    assert not masked.equals(rows)
    assert veu.unmask(masked, plan, key).equals(rows)


def test_bounds_preserve_surrogates_that_were_already_in_range(key):
    rows = pl.DataFrame({"id": [*map(str, range(1, 501)), "A-17", "0042", "", None]})
    unbounded = veu.mask(rows, create_plan(key), key)["id"]
    bounded = veu.mask(rows, create_plan(key, bounds=[1, 500]), key)["id"]
    is_out_of_range = (unbounded.head(500).cast(pl.Int64) > 500).to_list() + [False] * 4
    assert bounded.ne_missing(unbounded).to_list() == is_out_of_range


def test_rekey_rejects_reversed_bounds(key):
    with pytest.raises(VeuError, match="Give the lowest id first"):
        veu.mask(pl.DataFrame({"id": [1]}), create_plan(key, bounds=[9, 1]), key)
