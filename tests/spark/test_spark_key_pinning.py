"""A plan's key_fingerprint on Spark."""

import pytest

import veu
from veu import Key, Plan, VeuError

PLAN = Plan.from_dict({"version": 1, "tables": {"data": {"columns": {"id": "rekey"}}}})


def test_spark_verifies_pinned_key_on_driver(spark, key):
    rows, pinned = spark.range(100, 103), PLAN.pin_key(key)
    for function, wrong_key in [
        (veu.spark.mask, None),
        (veu.spark.mask, Key.generate()),
        (veu.spark.unmask, Key.generate()),
    ]:
        with pytest.raises(VeuError, match="pins a key"):
            function(rows, pinned, wrong_key)
    assert veu.spark.unmask(veu.spark.mask(rows, pinned, key), pinned, key).collect() == rows.collect()
