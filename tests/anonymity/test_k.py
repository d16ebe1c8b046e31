"""`mask --k`, verified by counting the output independently of veu's own code."""

import datetime as dt
import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veu
from veu.anonymity import recoding
from veu.pipeline.mask import open_mask_job
from veu.plan import Anonymity
from veu.planning.anonymity import read_hierarchy
from veu.planning.compiled_plan import MaskOptions

TOWNS = ["Campinas", "Santos", "Niterói", "Macaé", "Olinda", "Recife"]


def build_people(count=300, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "age": random.integers(18, 90, count),
            "sex": random.choice(["F", "M"], count),
            "city": random.choice(TOWNS, count),
            "diagnosis": random.choice(["C50", "E11", "I10", "J45"], count, p=[0.7, 0.1, 0.1, 0.1]),
            "paid": random.permutation(count),
        }
    )


def build_plan(**rules):
    return veu.Plan.from_dict({"version": 1, "tables": {"t": {"columns": rules}}})


def anonymize_table(table, k, **options):
    """Anonymize `table` with all of its columns as quasi-identifiers."""
    plan = build_plan(row="copy", **dict.fromkeys(table.columns, "copy"))
    return veu.mask(table.with_row_index("row"), plan, k=k, quasi=table.columns, **options).drop("row")


def compute_min_group_size(table, columns, distinct_column=None):
    return (
        table.group_by(columns)
        .agg(n=pl.col(distinct_column).n_unique() if distinct_column else pl.len())["n"]
        .min()
    )


def contains_value(label, value):
    if label == "*" or label == value or str(label) == str(value):
        return True
    if label.startswith("{"):
        return any(
            contains_value(member, "?" if value is None else value) for member in label[1:-1].split(", ")
        )
    if "~" not in label or isinstance(value, str):
        return False
    low, high = map(float, label.split("~"))
    return low <= value <= high


def mask_file(source, output, key, **options):
    with open_mask_job(source, None, key, MaskOptions(anonymity=Anonymity(**options))) as job:
        return job.mask(output, overwrite=False, progress=lambda rows, fraction: None)


@given(
    st.lists(
        st.tuples(st.none() | st.integers(-5, 40), st.sampled_from([None, *TOWNS]), st.integers(0, 1)),
        min_size=6,
        max_size=60,
    ),
    st.integers(2, 6),
)
def test_groups_have_k_rows_and_labels_contain_originals(rows, k):
    table = pl.DataFrame(rows, {"a": pl.Int64, "b": pl.String, "c": pl.Int8}, orient="row")
    output = anonymize_table(table, k)
    assert compute_min_group_size(output, output.columns) >= k
    for name in table.columns:
        assert all(map(contains_value, output[name], table[name], strict=True))


def test_mask_generalizes_only_detected_quasi_identifiers():
    table = build_people()
    output = veu.mask(table, k=5)
    assert compute_min_group_size(output, ["age", "sex", "city"]) >= 5
    assert output["diagnosis", "paid"].equals(table["diagnosis", "paid"])
    assert output["sex"].equals(table["sex"]), "Splitting by sex costs nothing here."


def test_outlier_generalizes_only_k_rows():
    output = anonymize_table(pl.DataFrame({"city": ["Santos"] * 500 + ["Olinda"] * 500 + ["Macaé"]}), 5)
    assert (~output["city"].is_in(TOWNS)).sum() == 5


def test_mask_preserves_already_anonymous_table():
    table = pl.DataFrame({"age": [30, 40] * 10, "born": [dt.date(1990, 1, 1)] * 20})
    assert anonymize_table(table, 10).equals(table)


def test_partition_is_independent_of_round_size(monkeypatch):
    whole = anonymize_table(build_people()["age", "city"], 4)
    monkeypatch.setattr("veu.anonymity.partition._CACHED_POINTS", 20)
    assert anonymize_table(build_people()["age", "city"], 4).equals(whole)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["9", "10", "200", "1000"], ["9~10", "200~1000"]),
        (["950", "1.200", "7.000,50", "8.000"], ["950~1.200", "7.000,50~8.000"]),
        (["1.25", "1.500", "30.5", "31"], ["1.25~1.500", "30.5~31"]),
        (["31/12/1999", "01/01/2000", "05/06/2020", "04/07/2020"], ["1999-12-31~2000-01-01", "2020-06-05~2020-07-04"]),
        ([dt.date(2000, 1, day) for day in (1, 2, 20, 21)], ["2000-01-01~2000-01-02", "2000-01-20~2000-01-21"]),
        (["01/02/2000", "01/13/2000", "03/01/2020", "03/02/2020"], ["2000-01-02~2000-01-13", "2020-03-01~2020-03-02"]),
        (["31121999", "01012000", "05062020", "04072020"], ["1999-12-31~2000-01-01", "2020-06-05~2020-07-04"]),
        (["Clerk, Senior", "Cook", "x", "y"], ["{Clerk,Senior, Cook}", "{x, y}"]),
        (["1", "2", "3", "unknown"], ["1~2", "{unknown, 3}"]),
        (["9 anos", "10 anos", "만 37세", "41 years"], ["9~10", "37~41"]),
        (["Recife", "RECIFE ", "A+", "A-"], ["Recife", "{A+, A-}"]),
        (["a", "b", "c", "d"], ["{a, b}", "{c, d}"]),
    ],
)  # fmt: skip
def test_mask_formats_ranges_and_sets(values, labels):
    assert anonymize_table(pl.DataFrame({"x": values}), 2)["x"].to_list() == [labels[0]] * 2 + [labels[1]] * 2


def test_postal_codes_generalize_to_original_prefixes():
    table = pl.DataFrame({"cep": ["01310-100", "01310-200", "20040-020", "21941-901"]})
    kept, replaced = (
        veu.mask(table, build_plan(cep={"action": action, "kind": "cep"}), k=2, quasi=["cep"])[
            "cep"
        ].to_list()
        for action in ("copy", "replace")
    )
    assert kept == ["01310-***"] * 2 + ["2****-***"] * 2
    assert replaced == ["013**-***"] * 2 + ["2****-***"] * 2


def test_hierarchy_supplies_group_labels(tmp_path):
    lines = [
        "cidade;estado;região",
        *map(";".join, zip(TOWNS, ["SP", "SP", "RJ", "RJ", "PE", "PE"], "SSSSNN", strict=True)),
    ]
    (tmp_path / "h.csv").write_text("\r\n".join(lines), encoding="cp1252")
    hierarchies = {"city": read_hierarchy(tmp_path / "h.csv")}
    table = pl.DataFrame({"city": ["SANTOS", "Niterói", "Olinda", "Recife "]})
    assert anonymize_table(table, 2, hierarchies=hierarchies)["city"].to_list() == ["S", "S", "PE", "PE"]
    with pytest.raises(veu.VeuError, match="lacks 1 of its values, such as that of row 2") as error:
        anonymize_table(pl.DataFrame({"city": ["Santos", "Xique-Xique"]}), 2, hierarchies=hierarchies)
    assert "Xique" not in str(error.value)


def test_hierarchy_tolerates_inconsistent_rows(tmp_path):
    lines = [
        ",Niterói,RJ,Sul",
        ",Macaé,rj ,Sul",
        ",Bom Jesus,PI,Norte",
        ",Bom Jesus,PB,Norte",
        ",Patos,PB,NORTE",
    ]
    (tmp_path / "h.csv").write_text("\n".join(lines), encoding="utf-8")
    table = pl.DataFrame({"city": ["NITEROI", "Macae", "Bom  Jesus", "Patos"]})
    output = anonymize_table(table, 2, hierarchies={"data.city": read_hierarchy(tmp_path / "h.csv")})
    assert output["city"].to_list() == ["RJ", "RJ", "Norte", "Norte"]


def test_range_contains_original_birth_date():
    born = pl.Series([dt.date(1950, 1, 1) + dt.timedelta(400 * row) for row in range(50)])
    ranges = veu.mask(pl.DataFrame({"birth_date": born}), k=2)["birth_date"]
    low, high = (end.str.to_date() for end in ranges.str.split_exact("~", 1).struct.unnest())
    assert ((low <= born) & (born <= high)).all()


def test_person_columns_can_be_generalized():
    assert (
        compute_min_group_size(veu.mask(build_people(), k=5, person=["age", "city"]), ["age", "sex", "city"])
        >= 5
    )


def test_groups_satisfy_l_diversity():
    assert compute_min_group_size(veu.mask(build_people(), k=3), ["age", "sex", "city"], "diagnosis") == 1
    assert (
        compute_min_group_size(veu.mask(build_people(), k=3, l=3), ["age", "sex", "city"], "diagnosis") >= 3
    )


def test_person_with_many_rows_counts_once():
    visits = build_people(60).with_row_index("patient_id", 1)[np.repeat(np.arange(60), 6)]
    output = veu.mask(visits.with_columns(pl.col("age") + pl.int_range(360) % 2), k=5)
    assert compute_min_group_size(output, ["age", "sex", "city"], "patient_id") >= 5
    assert output.n_unique(["patient_id", "age", "sex", "city"]) == 60


def test_people_with_same_name_count_once():
    names = [f"{given} Silva" for given in ("Ana", "Maria", "João", "José", "Pedro", "Paulo")]
    output = veu.mask(build_people().with_columns(nome=pl.Series(names * 50)), k=4)
    assert compute_min_group_size(output, ["age", "sex", "city"], "nome") >= 4


def test_mask_generalizes_preserved_parts_of_korean_surrogates():
    districts = ["서울특별시 강남구"] * 18 + ["서울특별시 종로구", "서울특별시 중구"]
    table = pl.DataFrame(
        {
            "주민등록번호": [f"{70 + row}0101-1{234560 + row}" for row in range(20)],
            "주소": [f"{district} 테헤란로 {row + 1}" for row, district in enumerate(districts)],
        }
    )
    output = veu.mask(table, k=2)
    assert output["주소"].to_list()[18:] == ["서울특별시 *"] * 2
    assert output["주소"].head(18).str.starts_with("서울특별시 강남구 ").all()
    assert output["주민등록번호"].n_unique() == 20
    assert (output["주민등록번호"].str.head(2) == table["주민등록번호"].str.head(2)).sum() < 5


@pytest.mark.parametrize("extension", ["csv", "parquet", "xlsx", "jsonl"])
def test_mask_anonymizes_every_format(tmp_path, key, extension):
    source, output = tmp_path / f"people.{extension}", tmp_path / "copy.csv"
    getattr(
        build_people(), {"xlsx": "write_excel", "jsonl": "write_ndjson"}.get(extension, f"write_{extension}")
    )(source)
    mask_file(source, tmp_path / f"same.{extension}", key, k=5)
    result = mask_file(source, output, key, k=5)
    assert (
        compute_min_group_size(pl.read_csv(output), ["age", "sex", "city"])
        == next(iter(result.risks.values())).k
        >= 5
    )


def test_mask_groups_documents_with_missing_keys(tmp_path, key):
    documents = [
        {"who": {name: row[name] for name in ("sex", "age", "city")[: 3 - (row["paid"] < 7)]}}
        for row in build_people().to_dicts()
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, documents)))
    mask_file(tmp_path / "a.jsonl", tmp_path / "b.jsonl", key, k=5)
    output = pl.read_ndjson(tmp_path / "b.jsonl", infer_schema_length=None).unnest("who")
    assert compute_min_group_size(output, output.columns) >= 5
    assert output["city"].null_count() == 7
    labels = set(re.findall('"city": (".*")', (tmp_path / "b.jsonl").read_text(encoding="utf-8")))
    assert len(labels) == len(set(map(json.loads, labels))), (
        "A label's escaping must not reveal the value that it replaced."
    )
    mask_file(tmp_path / "a.jsonl", tmp_path / "c.jsonl", key, k=8)
    output = pl.read_ndjson(tmp_path / "c.jsonl", infer_schema_length=None).unnest("who")
    assert compute_min_group_size(output.fill_null(""), output.columns) >= 8
    assert output["city"].is_in(TOWNS).sum() > 100


def test_mask_suppresses_quasi_identifier_in_list():
    output = veu.mask(
        build_people().with_columns(parents=pl.concat_list(pl.struct(age=pl.col("age") + 30))), k=5
    )
    assert compute_min_group_size(output, ["age", "sex", "city", "parents"]) >= 5


def test_mask_suppresses_quasi_identifiers_of_small_table(tmp_path, key):
    (tmp_path / "in").mkdir()
    build_people().write_csv(tmp_path / "in/patients.csv")
    build_people(3).write_csv(tmp_path / "in/doctors.csv")
    mask_file(tmp_path / "in", tmp_path / "out", key, k=5)
    doctors = pl.read_csv(tmp_path / "out/doctors.csv")
    assert doctors.null_count().row(0) == (3, 3, 3, 0, 0)


def test_ranges_tolerate_blank_values():
    table = build_people().with_columns(age=pl.when(pl.col("paid") > 20).then("age"))
    output = veu.mask(table, k=5)
    assert "*" not in output["age"]
    assert all(map(contains_value, output["age"], table["age"], strict=True))


def test_l_diversity_ignores_case_and_whitespace():
    table = build_people().with_columns(diagnosis=pl.Series(["B20", "b20 ", "B20", "J45"] * 75))
    output = veu.mask(table, k=2, l=2, sensitive=["diagnosis"]).with_columns(pl.col("diagnosis") == "J45")
    assert compute_min_group_size(output, ["age", "sex", "city"], "diagnosis") == 2


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"k": 301}, "only 300 people"),
        ({"k": 2, "l": 5}, '"diagnosis" has only 4 different values'),
        ({"k": 2, "quasi": ["agee"]}, 'Did you mean "age"'),
        ({"k": 2, "hierarchies": {"City": pl.DataFrame({"a": TOWNS, "b": "BR"})}}, 'Did you mean "city"'),
        ({"k": 2, "quasi": []}, "No quasi-identifier"),
        ({"l": 2, "sensitive": []}, "needs a sensitive column"),
        ({"quasi": ["age"]}, "--k 5"),
        ({"k": 0}, "at least 1"),
        ({"k": 2, "quasi": "age"}, "lists"),
    ],
)
def test_mask_rejects_invalid_or_infeasible_options(options, reason):
    with pytest.raises(veu.VeuError, match=reason):
        veu.mask(build_people(), **options)


def test_mask_discards_output_that_violates_k(tmp_path, key, monkeypatch):
    monkeypatch.setattr(
        recoding, "partition_points", lambda points, demand: np.arange(len(points.weights)) // 4
    )
    build_people().write_csv(tmp_path / "people.csv")
    with pytest.raises(veu.InternalError, match="k = 4"):
        mask_file(tmp_path / "people.csv", tmp_path / "copy.csv", key, k=5)
    assert [path.name for path in tmp_path.iterdir()] == ["people.csv"]


def test_suppressed_column_reports_total_loss(tmp_path, key):
    postcodes = [f"{first}1310-100" for first in range(1, 9)]
    pl.DataFrame({"cep": postcodes, "sex": "F"}).write_csv(tmp_path / "in.csv")
    with open_mask_job(tmp_path / "in.csv", None, key, MaskOptions(anonymity=Anonymity(k=2))) as job:
        result = job.mask(tmp_path / "out.csv", overwrite=False, progress=lambda rows, fraction: None)
    column = result.anonymizers["in"].columns["cep"]
    assert set(pl.read_csv(tmp_path / "out.csv")["cep"]) == {"*"}
    assert (column.suppressed_count, column.loss) == (8, 1)
