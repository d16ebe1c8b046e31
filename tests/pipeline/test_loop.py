"""The copy loop, the compiled plan and the result of a mask job."""

import polars as pl
import pyarrow.parquet as pq
import pytest

import veu
from veu.io import Table, TableTransform, open_source
from veu.io.table import Batch, LazyBatch
from veu.pipeline.loop import copy_source
from veu.pipeline.mask import open_mask_job
from veu.pipeline.report import build_mask_report
from veu.plan import Anonymity
from veu.planning import profiling
from veu.planning.compiled_plan import MaskOptions


def copy_file(path, destination, transform):
    with open_source(path) as source:
        sink = source.create_sink(str(destination), overwrite=False)
        return copy_source(source, sink, {source.tables[0].name: transform})


def write_people(path):
    pl.DataFrame(
        {
            "email": [f"user{index}@example.com" for index in range(60)],
            "age": [20 + index % 30 for index in range(60)],
            "status": ["open"] * 59 + ["ask bob@example.org"],
        }
    ).write_csv(path)
    return path


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_parquet_output_is_independent_of_unformatted_value_sizes(tmp_path, monkeypatch, extension):
    monkeypatch.setattr("veu.io.formats.csv.table.CHUNK_BYTES", 1000)
    monkeypatch.setattr("veu.io.formats.parquet.table._BATCH_BYTES", 3200)
    transform = TableTransform(
        lambda rows: rows.with_columns(pay=pl.lit("0")), unformatted=frozenset(["pay"])
    )
    outputs = []
    for digit_count in (3, 200):
        path, output = tmp_path / f"{digit_count}.{extension}", tmp_path / f"{digit_count}.out.parquet"
        rows = pl.DataFrame({"id": range(250), "pay": [f"{index:0{digit_count}}" for index in range(250)]})
        getattr(rows, f"write_{extension}")(path)
        assert copy_file(path, output, transform) == 250
        assert pl.read_parquet(output)["id"].cast(int).to_list() == list(range(250))
        metadata = pq.read_metadata(output)
        assert [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)] == [
            100,
            100,
            50,
        ]
        outputs.append(output.read_bytes())
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("extension", ["csv", "parquet", "json", "xlsx"])
def test_copy_rejects_transform_that_drops_rows(tmp_path, extension):
    path = write_people(tmp_path / "people.csv")
    with pytest.raises(ValueError, match="returned 1 rows; expected 60"):
        copy_file(path, tmp_path / f"copy.{extension}", TableTransform(lambda rows: rows.head(1)))
    assert list(tmp_path.iterdir()) == [path]


def test_table_needs_only_read_batches():
    class Numbers(Table):
        name, schema = "numbers", pl.Schema({"n": pl.Int64()})

        def read_batches(self):
            yield LazyBatch(lambda: Batch(pl.DataFrame({"n": range(100)})), 1)

    table = Numbers()
    shuffled = pl.concat(table.shuffle_rows(bytes(32)).read_frames())["n"].to_list()
    assert shuffled != sorted(shuffled) == list(range(100))
    assert table.sample(2)["n"].to_list() == [0, 99]
    assert table.head(2)["n"].to_list() == [0, 1]


def test_each_run_of_a_job_returns_its_own_counts(tmp_path):
    columns = {"email": "copy", "age": "keep", "status": "keep"}
    plan = veu.Plan.from_dict({"version": 1, "tables": {"people": {"columns": columns}}})
    with open_mask_job(write_people(tmp_path / "people.csv"), plan, None) as job:
        results = [
            job.mask(tmp_path / "copy.csv", overwrite=True, progress=lambda *_: None) for _ in range(2)
        ]
    for result in results:
        assert (result.row_count, result.tables["people"].counts.redacted_cells) == (60, {"status": 1})


def test_mask_with_k_and_report_profiles_the_source_once(tmp_path, monkeypatch):
    sampled_names, sample_table = [], profiling._sample_table
    monkeypatch.setattr(
        profiling,
        "_sample_table",
        lambda table, detector: sampled_names.append(table.name) or sample_table(table, detector),
    )
    options = MaskOptions(anonymity=Anonymity(k=5))
    with open_mask_job(write_people(tmp_path / "people.csv"), None, None, options) as job:
        result = job.mask(tmp_path / "copy.csv", overwrite=False, progress=lambda *_: None)
        report = build_mask_report(job, result, tmp_path / "copy.csv", key_kept=False)
    assert report.tables[0].risk.k >= 5
    assert sampled_names == ["people", "copy"]
