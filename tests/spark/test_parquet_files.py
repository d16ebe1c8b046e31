"""Spark reads a masked copy of a Parquet file that Spark wrote."""

import subprocess
import sys

import pytest

import veu

QUERY = """
SELECT id, concat('ann', id, '@example.com') AS email, valid_to, timestamp_ntz'2020-01-02 03:04:05' AS local,
    array(named_struct('at', valid_to)) AS history, map('at', valid_to) AS events, st_geomfromwkb(wkb) AS shape,
    st_geogfromwkb(wkb) AS site
FROM VALUES (1, timestamp'0001-01-01 00:00:00'), (2, timestamp'1500-06-07 08:09:10'), (3, NULL),
    (4, timestamp'1969-12-31 23:59:59.999999'), (5, timestamp'9999-12-31 23:59:59.999999') AS t(id, valid_to),
    VALUES (x'0101000000000000000000F03F0000000000000040') AS s(wkb)
"""


@pytest.mark.parametrize("calendar", ["CORRECTED", "LEGACY"])
def test_spark_reads_int96_and_spatial_columns_of_the_copy(spark, tmp_path, calendar):
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", calendar)
    try:
        spark.sql(QUERY).coalesce(1).write.parquet(str(tmp_path / "in"))
    finally:
        spark.conf.unset("spark.sql.parquet.int96RebaseModeInWrite")
    (path,) = (tmp_path / "in").glob("*.parquet")
    original = spark.read.parquet(str(path))
    rules = {name: {"action": "copy"} for name in original.columns} | {"email": {"action": "blank"}}
    plan = veu.Plan.from_dict({"version": 1, "tables": {path.stem: {"columns": rules}}})
    plan.save(tmp_path / "plan.toml")
    arguments = ["mask", path, tmp_path / "out.parquet", "--plan", tmp_path / "plan.toml"]
    subprocess.run([sys.executable, "-m", "veu", *arguments], check=True)

    copy = spark.read.parquet(str(tmp_path / "out.parquet"))
    assert copy.schema == original.schema
    cells = [f"string({name})" for name in ("id", "valid_to", "local", "history", "events")]
    cells += ["st_asbinary(shape)", "st_asbinary(site)"]
    assert copy.selectExpr(*cells).collect() == original.selectExpr(*cells).collect()
    assert not copy.where("email LIKE 'ann%'").count()
