import base64
import dataclasses
import datetime
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyspark.errors import PythonException
from pyspark.sql import functions as sql

import veu
import veu.spark
from veu import link
from veu.actions import get_actions
from veu.actions.generate import Generate
from veu.io.table import sample_evenly
from veu.linkage.encodings import format_handles
from veu.plan import TablePlan
from veu.spark.table import SparkTable

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
HOSPITAL = pl.read_csv(EXAMPLES / "hospital.csv", infer_schema=False)
CUSTOMERS = pl.read_csv(EXAMPLES / "customers.csv", infer_schema=False)


def build_plan(**columns):
    return veu.Plan.from_dict({"version": 1, "tables": {"data": {"columns": columns}}})


def to_spark(spark, rows):
    return spark.createDataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest()))


def test_mask_matches_local_result_for_any_partitioning(spark, key):
    rows = pl.concat([HOSPITAL, CUSTOMERS.drop("id")], how="diagonal").with_row_index("n").cast({"n": int})
    df, scan = to_spark(spark, rows), veu.scan(rows)
    expected = veu.mask(rows, scan.plan, key)
    assert not expected["name"].head(200).eq(rows["name"].head(200)).any()
    assert veu.spark.scan(df).to_dict() == scan.to_dict()
    assert pl.DataFrame(veu.spark.mask(df, key=key).toArrow()).equals(expected)
    for partitioned in (df.coalesce(1), df.repartition(5), df.repartition(3, "cpf")):
        assert pl.DataFrame(veu.spark.mask(partitioned, scan.plan, key).toArrow()).sort("n").equals(expected)
    assert veu.spark.mask(df.limit(0), scan.plan, key).collect() == []


def test_value_index_finds_names_from_other_partitions(spark, key):
    names = HOSPITAL["name"].head(60)
    rows = pl.DataFrame({"n": range(60), "name": names, "note": "lives with " + names.reverse()})
    plan = build_plan(n="keep", name={"action": "replace", "kind": "full_name"}, note="keep")
    masked = pl.DataFrame(veu.spark.mask(to_spark(spark, rows).repartition(4), plan, key).toArrow()).sort("n")
    assert not masked["note"].eq(rows["note"]).any()
    assert masked.equals(veu.mask(rows, plan, key))


def test_value_index_over_broadcast_limit_stops_run(spark, key, monkeypatch):
    monkeypatch.setenv("VEU_MAX_BROADCAST_MIB", "0")
    rows = pl.DataFrame({"name": ["Sara Booker"], "note": ["lives with Sara Booker"]})
    plan = build_plan(name={"action": "replace", "kind": "full_name"}, note="keep")
    with pytest.raises(veu.VeuError, match="broadcast limit is 0 MiB"):
        veu.spark.mask(to_spark(spark, rows), plan, key)


def test_scan_matches_local_sample_and_detects_rare_values(spark):
    rare = "CASE WHEN id % 1000 = 3 THEN concat('ana', id, '@gmail.com') ELSE '' END AS x"
    df = spark.range(0, 20_011, numPartitions=3).selectExpr("id", rare, "CAST(NULL AS STRING) AS y")
    rows = pl.DataFrame(df.toArrow())
    assert SparkTable(df).sample(2000).equals(sample_evenly(rows, 2000))
    scan = veu.spark.scan(df)
    assert scan.to_dict() == veu.scan(rows).to_dict()
    assert scan.plan.tables["data"].columns["x"].kind == "email"


TYPES = {
    "id": "id",
    "tiny": "CAST(id AS TINYINT)",
    "ratio": "CAST(IF(id = 2, 'NaN', '1.5') AS FLOAT)",
    "paid": "id % 2 = 0",
    "void": "NULL",
    "balance": "CAST(id / 7 AS DECIMAL(38, 18))",
    "cpf": "CAST(52998224725 AS DECIMAL(11, 0))",
    "cpf titular": "IF(id = 1, NULL, 12345678909)",
    "birth_date": "date_add(DATE'1985-03-17', CAST(id AS INT))",
    "nascimento": "TIMESTAMP'2017-10-15 23:30:00.123456' + make_dt_interval(CAST(id AS INT))",
    "dob": "TIMESTAMP_NTZ'1985-03-17 01:02:03'",
    "created": "TIMESTAMP'1500-01-01 00:00:00'",
    "opens": "TIME'10:11:12.5'",
    "took": "make_dt_interval(0, CAST(id AS INT))",
    "photo": "unhex(sha2(CAST(id AS STRING), 256))",
    "a.b `c` 이름": "concat('ana', id, '@gmail.com') COLLATE UTF8_LCASE",
    "*": "concat('rui', id, '@gmail.com')",
    "": "'x'",
    "ID": "id + 1",
    "contact": "IF(id = 3, NULL, named_struct('email', concat('eva', id, '@uol.com.br'), 'n', id, "
    "'phones', array('(11) 98765-4321', NULL)))",
    "people": "array(named_struct('cpf', '529.982.247-25', 'born', DATE'1990-01-02'))",
    "emails": "map('home', concat('leo', id, '@gmail.com'), 'work', NULL)",
    "by_owner": "map(concat('bia', id, '@gmail.com'), array(array(id)))",
    "payload": "to_json(named_struct('email', concat('max', id, '@gmail.com'), 'n', id))",
}


def test_mask_supports_all_arrow_types_and_column_names(spark, key):
    df = spark.range(0, 30, numPartitions=2).selectExpr(*TYPES.values(), "id + 2").toDF(*TYPES, "id")
    # PySpark cannot collect a null struct whose members are declared not null.
    table = df.toDF(*map(str, range(len(df.columns))))
    table = table.select(*(sql.col(f.name).cast(f.dataType) for f in table.schema.toNullable())).toArrow()
    table = table.rename_columns(df.columns)
    masked, expected = veu.spark.mask(df, key=key), veu.mask(table, key=key)
    assert masked.dtypes == df.dtypes
    assert not masked.schema["ID"].nullable
    result = masked.toArrow()
    for name, new, expected_column, old in zip(df.columns, result, expected, table, strict=True):
        assert str(new.to_pylist()) == str(expected_column.to_pylist()), name
        if name in ("cpf", "cpf titular", "birth_date", "nascimento", "dob", "photo", "*", "people"):
            assert new != old, name
    assert not any(domain in str(result.to_pylist()) for domain in ("@gmail", "@uol"))


def test_mask_supports_spark_only_types(spark, key):
    from pyspark.ml.functions import array_to_vector

    variant = 'parse_json(concat(\'{"email":"ana\', id, \'@gmail.com","n":1}\'))'
    point = "st_geomfromwkb(X'0101000000000000000000F03F0000000000000040')"
    df = spark.range(0, 20, numPartitions=1).select(
        *map(
            sql.expr,
            [
                f"{variant} AS document",
                f"IF(id = 1, NULL, named_struct('v', array({variant}), 'V', map('k', {variant}))) AS deep",
                "INTERVAL '1-2' YEAR TO MONTH AS term",
                "array(INTERVAL 3 YEARS) AS terms",
                "named_struct('a', 1, 'a', 2) AS twice",
                f"st_setsrid({point}, 4326) AS place",
            ],
        ),
        array_to_vector(sql.array(sql.lit(1.5))).alias("vector"),
    )
    masked = veu.spark.mask(df, key=key)
    assert masked.dtypes == df.dtypes

    def collect_as_text(frame):
        frame = frame.withColumn("place", sql.hex(sql.st_asbinary("place")))
        return pl.DataFrame(frame.select(*(sql.col(name).cast("string") for name in frame.columns)).toArrow())

    old, new = collect_as_text(df), collect_as_text(masked)
    assert new["document"].equals(veu.mask(old.select("document"), key=key)["document"])
    assert "@example" in new["deep"][0] and "@gmail" not in str(new["deep"].to_list())
    assert new["deep"][1] is None
    assert new.drop("document", "deep", "place").equals(old.drop("document", "deep", "place"))

    df = df.select("place", sql.expr("make_interval(1, 2, 3, 4, 5, 6, 7.5)").alias("wait"))
    kept = veu.spark.mask(df, build_plan(place={"action": "copy"}, wait={"action": "keep"}), key)
    assert kept.dtypes == df.dtypes and collect_as_text(kept).equals(collect_as_text(df))


def test_every_action_matches_local_values_and_types(spark, key):
    rules, cells = {"id": {"action": "keep"}}, {"id": ["7", "8"]}
    for name, action in get_actions().items():
        for index, (options, value) in enumerate(action.examples if action.is_deterministic else ()):
            rules[f"{name}{index}"], cells[f"{name}{index}"] = {"action": name, **options}, [value, None]
    typed = {
        "age": ({"action": "generalize", "band": 10}, 37),
        "day": ({"action": "shift", "person": "id"}, datetime.date(2024, 3, 17)),
        "order": ({"action": "rekey"}, 1047),
        "secret": ({"action": "encrypt"}, 1.5),
        "s.cpf": ({"action": "hash"}, None),
        "s.n[]": ({"action": "partial"}, None),
    }
    rules |= {name: rule for name, (rule, _) in typed.items()}
    cells |= {name: [value, None] for name, (_, value) in typed.items() if value}
    rows, plan = pl.DataFrame(cells | {"s": [{"cpf": 52998224725, "n": [12345]}, None]}), build_plan(**rules)
    masked = veu.spark.mask(to_spark(spark, rows).repartition(2), plan, key)
    result, expected = pl.DataFrame(masked.toArrow()).sort("id"), veu.mask(rows, plan, key)
    assert result.schema == expected.schema and result.equals(expected)

    with pytest.warns(UserWarning, match="cannot be reversed"):
        restored = pl.DataFrame(veu.spark.unmask(masked, plan, key).toArrow()).sort("id")
    assert restored.select("order", "encrypt0").equals(rows.select("order", "encrypt0"))


def test_generate_works_without_model_file_on_executors(spark, key, tmp_path, monkeypatch):
    rows = pl.read_csv(EXAMPLES / "deliveries.csv", columns=["recipient"], n_rows=50)
    model = Path(shutil.copy(EXAMPLES / "recipients.model", tmp_path))
    # Executors have other working directories, where this relative path does not exist.
    monkeypatch.chdir(tmp_path)
    rule = Generate(**Generate.examples[0][0] | {"model": model.name})
    plan = veu.Plan({"data": TablePlan({"recipient": rule})})
    df, expected = to_spark(spark, rows), veu.mask(rows, plan, key)
    assert not expected.equals(veu.mask(rows, key=key))
    masked = veu.spark.mask(df, plan, key)
    assert veu.spark.audit(masked, df, plan=plan, quasi=[]) == veu.audit(expected, rows, plan=plan, quasi=[])
    model.unlink()
    assert pl.DataFrame(masked.toArrow()).equals(expected)


def test_noise_is_drawn_once(spark, key):
    plan = build_plan(id={"action": "noise", "bounds": [0, 1000], "epsilon": 1.0})
    masked = veu.spark.mask(spark.range(0, 50, numPartitions=1), plan, key)
    assert masked.collect() == masked.collect() != spark.range(50).collect()


def test_mask_without_key_is_stable_per_call(spark):
    df, plan = to_spark(spark, CUSTOMERS.select("cpf")).coalesce(1), veu.scan(CUSTOMERS.select("cpf")).plan
    first = veu.spark.mask(df, plan)
    assert first.collect() == first.collect() != veu.spark.mask(df, plan).collect()


def test_mask_rejects_invalid_input_eagerly(spark, key):
    with pytest.raises(veu.VeuError, match="Expected a Spark DataFrame"):
        veu.spark.mask(CUSTOMERS)
    with pytest.raises(veu.VeuError, match='column "id": the plan has no rule'):
        veu.spark.mask(spark.range(3), build_plan(other={"action": "keep"}), key)
    with pytest.raises(veu.VeuError, match="linkage key"):
        veu.spark.mask(spark.range(3), build_plan(id={"action": "keep"}), veu.Key.generate("linkage"))
    nurses = ["Maria da Silva", "Ana Paula Souza", "José Carlos Lima", "Pedro Santos"]
    with pytest.raises(veu.VeuError, match="a header, or the name of"):
        veu.spark.mask(spark.createDataFrame([(1, 2, 3, 4)], nurses))
    with pytest.raises(veu.VeuError, match="A stream cannot be sampled"):
        veu.spark.mask(spark.readStream.format("rate").load())


@pytest.fixture(scope="module")
def visits(key):
    """Return an original, and a copy that leaks three of its values."""
    rng = np.random.default_rng(0)
    rows = pl.concat([HOSPITAL, HOSPITAL[:100]]).with_columns(
        visit=np.arange(300),
        email=pl.format("pessoa{}@gmail.com", "id"),
        ward=rng.choice(["A", "B", "C"], 300),
        days=rng.integers(1, 9, 300),
        status=pl.Series(["sent", "lost"] * 150),
    )
    copy = veu.mask(rows, key=key)
    for row, column, value in ((3, "name", rows["name"][3]), (150, "email", rows["email"][150])):
        copy[row, column] = value
    copy[299, "status"] = rows["email"][299]
    return rows, copy


@pytest.mark.parametrize("person", [[], ["id"]])
def test_audit_matches_local_risk(spark, visits, person):
    options = {"quasi": ["city", "ward"], "sensitive": ["days" if person else "status"], "person": person}
    expected = veu.audit(visits[1], **options)
    assert expected.tables[0].risk.classes > 10 and any(
        finding.stray for finding in expected.tables[0].identifiers
    )
    assert veu.spark.audit(to_spark(spark, visits[1]), **options) == expected


def test_audit_detects_leaks_in_one_or_many_partitions(spark, visits):
    original, copy = (to_spark(spark, table) for table in visits)
    expected = veu.audit(visits[1], visits[0], quasi=[])
    assert expected.leaks == 3
    assert veu.spark.audit(copy, original, quasi=[]) == expected

    def get_leaks(audit):
        return {
            (finding.column, finding.original_column, finding.leaks)
            for finding in audit.tables[0].survivals
            if finding.leaks
        }

    partitioned = veu.spark.audit(to_spark(spark, visits[1].reverse()), original, quasi=[], share_rows=100)
    assert partitioned.leaks == 3 and get_leaks(partitioned) == get_leaks(expected)
    assert partitioned.tables[0].identifiers == expected.tables[0].identifiers
    assert partitioned.tables[0].utility.rows_before == 300

    rekeyed = to_spark(spark, visits[1].with_columns(pl.col("visit").reverse()))
    with pytest.raises(veu.VeuError, match="cannot be paired"):
        veu.spark.audit(rekeyed, original, quasi=[], share_rows=100)


@pytest.fixture(scope="module")
def owners():
    """Return two owners' tables, in which ids below 700 are the same people, with a schema and a key."""
    people = runpy.run_path(str(Path(__file__).parents[1] / "linkage/conftest.py"))["PersonGenerator"]()
    a, b = people.generate_tables(1200, 700)
    return a, b, link.schema(a), veu.Key(bytes(range(32)), "linkage")


def collect_pairs(df):
    return set(map(tuple, df.collect()))


def test_encodings_match_local_filters_and_link_to_local_partner(spark, owners, tmp_path):
    a, b, schema, key = owners
    df = to_spark(spark, a.rename({"surname": "family.name"})).repartition(2)
    assert veu.spark.link.schema(to_spark(spark, a)) == schema
    encoded = veu.spark.link.encode(df, schema, key, id="id", columns={"surname": "family.name"})
    encoded.encodings.write.parquet(str(tmp_path / "a"))
    stored, ids = pl.read_parquet(tmp_path / "a/*.parquet"), pl.DataFrame(encoded.ids.toArrow())
    assert stored.columns == ["handle", "filter", "version", "schema_fingerprint", "key_fingerprint"]
    assert abs(stored.join(ids, on="handle", maintain_order="left")["id"].cast(int).diff()).median() > 100

    local = link.encode(a, schema, key, id="id")
    filters = dict(
        zip(format_handles(local.encodings.handles), map(bytes, local.encodings.filters), strict=True)
    )
    assert dict(stored.join(ids, on="handle").select("id", "filter").iter_rows()) == {
        id: filters[handle] for handle, id in local.ids.iter_rows()
    }

    partner, stored = link.encode(b, schema, key, id="id").encodings, stored.sort("handle")
    equivalent = dataclasses.replace(
        partner,
        handles=np.array([int(handle[1:], 16) for handle in stored["handle"]], np.uint64),
        filters=np.frombuffer(b"".join(stored["filter"]), np.uint64).reshape(len(stored), -1).copy(),
    )
    pairs = collect_pairs(veu.spark.link.match(spark.read.parquet(str(tmp_path / "a")), partner))
    assert len(pairs) > 650 and pairs == set(link.match(equivalent, partner).pairs.iter_rows())


@pytest.mark.parametrize("mode", ["one to one", "many to one", "duplicates"])
def test_blocked_match_approximates_local_links(spark, owners, mode):
    a, b, schema, key = owners
    duplicates = b.head(300).with_columns(pl.col("id") + 10_000)
    a = a if mode == "one to one" else pl.concat([a, duplicates])
    a, b = (link.encode(rows, schema, key, id="id").encodings for rows in (a, b))
    b, many = a if mode == "duplicates" else b, mode == "many to one"
    expected = set(link.match(a, b, many_to_one=many).pairs.iter_rows())
    pairs = veu.spark.link.match(a, b, many_to_one=many, block_records=1000).collect()
    assert len(expected) > 280 and len(set(pairs)) == len(pairs)
    assert len(expected ^ set(map(tuple, pairs))) <= 0.02 * len(expected)
    if mode == "one to one":
        assert all(len(set(handles)) == len(pairs) for handles in zip(*pairs, strict=True))


def test_linkage_rejects_invalid_ids_and_encodings(spark, owners):
    a, _, schema, key = owners
    for message, ids in (('3 records have the same "id"', ["7"] * 4), ('has no "id"', ["1", "2", " ", "4"])):
        with pytest.raises(veu.VeuError, match=message):
            veu.spark.link.encode(
                to_spark(spark, a[:4].with_columns(id=pl.Series(ids))), schema, key, id="id"
            )

    stored = spark.read.parquet(str(Path(__file__).with_name("encodings_v1.parquet")))
    other = link.encode(a[:4], schema, veu.Key.generate("linkage"), id="id").encodings
    for message, invalid in {
        "different keys": stored,
        "contains no encodings": stored.drop("filter"),
        "are corrupt": stored.withColumn("filter", sql.col("filter").substr(1, 127)),
        "newer veu": stored.withColumn("version", sql.lit(2)),
    }.items():
        with pytest.raises(veu.VeuError, match=message):
            veu.spark.link.match(invalid, other)


def test_spark_docs_examples_run(spark, tmp_path, key):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    key.save(tmp_path / "veu.key")
    veu.Key.generate("linkage").save(tmp_path / "link.key")
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/spark.md").read_text("utf-8"), re.DOTALL))
    namespace = {}
    # The JVM has its own working directory.
    exec(re.sub(r'"(\w+\.(?:csv|key|toml|parquet))"', rf'"{tmp_path}/\1"', code), namespace)
    assert pl.read_parquet(tmp_path / "safe.parquet/*.parquet").equals(veu.mask(CUSTOMERS, key=key))
    assert namespace["result"].compared and not namespace["result"].leaks
    assert 70 <= pl.read_parquet(tmp_path / "pairs.parquet/*.parquet").height <= 90


def read_all_files(directory):
    """Return the concatenated contents of all files under `directory`."""
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())


def test_executor_errors_omit_cell_values(spark, spark_directory, key):
    # Built on the executors, since a literal would be in the query plan.
    df = spark.range(0, 2, numPartitions=1).selectExpr("concat('Marker', id + 4710) AS x")

    def cast_invalid(batches):
        for batch in batches:
            yield batch.cast(pa.schema({"x": pa.int8()}))

    failures = {
        'column "x": cannot be decrypted': veu.spark.unmask(df, build_plan(x={"action": "encrypt"}), key),
        'column "x": holds text that is not UTF-8': veu.spark.mask(
            df.selectExpr("concat(x, CAST(X'E3' AS STRING)) AS x"), build_plan(x={"action": "keep"}), key
        ),
        "ArrowInvalid": SparkTable(df).map_partitions(cast_invalid, "x byte"),
    }
    for message, failing in failures.items():
        with pytest.raises(PythonException, match=message) as caught:
            failing.collect()
        assert "Marker471" not in str(caught.value)
    logs = read_all_files(spark_directory)
    assert b"cannot be decrypted" in logs and b"Marker471" not in logs


def list_representations(secret):
    texts = [secret.hex(), secret.hex().upper(), secret.hex(" "), secret.hex(" ").upper(), repr(secret)[2:-1]]
    for signed in (list(secret), [byte - 256 * (byte > 127) for byte in secret]):
        texts += [separator.join(map(str, signed)) for separator in (",", ", ", " ")]
    texts += [str(int.from_bytes(secret, order)) for order in ("big", "little")]
    encoded = [
        encode(bytes(shift) + secret)[4:-4]
        for shift in range(3)
        for encode in (base64.b64encode, base64.urlsafe_b64encode)
    ]
    return [secret, secret.decode("latin-1").encode(), *encoded, *(text.encode() for text in texts)]


def test_key_is_absent_from_plans_settings_logs_and_files(spark, spark_directory):
    key = veu.Key.generate()
    masked = veu.spark.mask(to_spark(spark, CUSTOMERS), key=key)
    assert pl.DataFrame(masked.toArrow()).equals(veu.mask(CUSTOMERS, key=key))
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()

    execution = masked._jdf.queryExecution()
    java = spark._jvm.org.apache.commons.lang3.SerializationUtils
    contents = {
        "the plans": f"{execution}{execution.analyzed().toJSON()}".encode(),
        "the whole plan object": bytes(java.serialize(execution.sparkPlan())),
        "the settings": f"{spark.sparkContext.getConf().getAll()}{spark.conf.getAll}".encode(),
        "the environment": f"{spark.sparkContext.environment}{spark._jvm.System.getProperties()}".encode(),
        "logs, the event log and temporary files": read_all_files(spark_directory),
    }
    # Verify that the searched bytes include the task's code, the event log and the executors' logs.
    assert b"SplitKey" in contents["the whole plan object"]
    for marker in (
        b"SparkListenerSQLExecutionStart",
        b"CoarseGrainedExecutorBackend",
        b"Executor: Finished task",
    ):
        assert marker in contents["logs, the event log and temporary files"]
    for location, content in contents.items():
        assert not any(representation in content for representation in list_representations(key.secret)), (
            location
        )
