"""Fuzz targets. `READERS` maps a file name to a builder of valid content, a mutator and a consumer."""

import gzip
import json
import resource
import shutil
import time
import traceback
import warnings
from functools import partial
from pathlib import Path
from random import Random

import mutators
import polars as pl

import veu
import veu.link
from veu.actions.generate.modelfile import GeneratorModel
from veu.detect.classifiers import load
from veu.dp.budget import Budget
from veu.io import TableTransform, open_source
from veu.linkage.encodings import Encodings
from veu.linkage.schema import Schema
from veu.pipeline.loop import copy_source
from veu.pipeline.mask import open_mask_job
from veu.planning.compiled_plan import MaskOptions

TESTS = Path(__file__).parents[1]
KEY = veu.Key(bytes(32))
MAX_SECONDS, MAX_MEGABYTES = 5, 500
SECRET = "Quixabeira"
"""A cell value that no error message may contain."""
ROWS = [
    {
        "name": f"Ana {SECRET}",
        "cpf": "529.982.247-25",
        "born": "17/03/1985",
        "note": 'said "olá", twice',
        "paid": 12.5,
    },
    {"name": "홍길동", "cpf": None, "born": "02/11/1972", "note": f"{SECRET}\nline", "paid": 7},
] * 3
PLAN_WITH_ALL_OPTIONS = """version = 1
locale = "pt_BR"
[tables.t.layout]
encoding = "utf-8"
delimiter = ","
title_rows = 0
header = true
[tables.t.columns]
name = { action = "replace", kind = "full_name", width = 24, unique = true }
cpf = { action = "partial", kind = ["cpf", "cnpj"], first = 3, last = 2 }
born = { action = "shift", person = "cpf", days = 30, dates = "dmy" }
note = { action = "hash", length = 12 }
paid = { action = "generalize", band = 10 }
[profiles.partner]
k = 2
quasi = ["paid"]
[profiles.partner.tables.t]
note = { action = "generalize", prefix = 3 }
"""


def mask_source(source, destination, plan=None, *options):
    with open_mask_job(source, plan, KEY, *options) as job:
        job.mask(destination, overwrite=True, progress=lambda *_: None)


def copy_file(path):
    """Read every row of `path`, and write the rows in the same format and as CSV."""
    with open_source(path) as source:
        for table in source.tables:
            table.sample(100)
        transforms = {table.name: TableTransform() for table in source.tables}
        for name in ["copy.xlsx"] if path.stem == "book" else [f"copy-{path.name}", "copy.csv"]:
            copy_source(
                source,
                source.create_sink(str(name), overwrite=True),
                transforms,
                progress=lambda *_: None,
            )


def build_table_file(name):
    pl.DataFrame(ROWS).write_csv("rows.csv")
    columns = dict.fromkeys(ROWS[0], "copy")
    mask_source("rows.csv", name, veu.Plan.from_dict({"version": 1, "tables": {"t": {"columns": columns}}}))
    return Path(name).read_bytes()


def use_plan(path):
    pl.DataFrame(ROWS).write_csv("rows.csv")
    plan = veu.Plan.load(path)
    assert plan.fingerprint
    mask_source(
        "rows.csv", "copy.csv", plan, MaskOptions(Random(path.read_bytes()).choice([None, "partner"]))
    )


def use_schema(path):
    veu.link.encode(
        TESTS / "linkage/v1/people.csv", Schema.load(path), veu.Key(bytes(32), "linkage"), id="id"
    )


def use_encodings(path):
    encodings = Encodings.load(path)
    assert len(encodings.handles) == len(encodings.filters) >= encodings.sparse_count


def use_detector(path):
    probabilities = load(path).probabilities(pl.Series(["Ana Paula", "Rua Azul, 12", "", "홍길동"]))
    assert abs(probabilities.sum(axis=1) - 1).max() < 0.01


def use_budget(path):
    statement = Budget(path).spend("a count", 0.125)
    assert str(statement)
    assert 0.125 <= statement.spent[0] <= statement.limit[0] < 10**300


def build_small_model(name):
    model = GeneratorModel.load(TESTS / f"generator/v1/{name}.model")
    GeneratorModel(model.kind, "\n".join(model.values.sample(300, seed=0)), b"").save(
        Path("valid.model"), overwrite=True
    )
    return Path("valid.model").read_bytes()


def use_model(path):
    model = GeneratorModel.load(path)
    rule = {"action": "generate", "kind": model.kind, "model": str(path), "fingerprint": model.fingerprint}
    values = [
        f"Ana {SECRET}",
        "홍길동",
        "Rua Azul, 12",
        "서울특별시 중구 세종대로 110",
        "(11) 98765-4321",
        "010-1234-5678",
    ]
    plan = veu.Plan.from_dict({"version": 1, "tables": {"t": {"columns": {"value": rule}}}})
    assert not veu.mask(pl.DataFrame({"value": values}), plan, KEY)["value"].is_in(values).any()


def make_fixture_reader(path):
    return lambda: (TESTS / path).read_bytes()


def build_nested_json():
    return json.dumps(
        {"meta": {"n": 2}, "data": [{"who": row, "tags": [1, [SECRET]]} for row in ROWS]}, indent=1
    ).encode()


def build_titled_csv():
    return ("sep=;\r\nRelatório de 2024\r\n\r\n" + pl.DataFrame(ROWS[::2]).write_csv(separator=";")).encode(
        "cp1252"
    )


READERS = {
    "plan.toml": (PLAN_WITH_ALL_OPTIONS.encode, mutators.mutate_bytes, use_plan),
    "veu.key": (
        make_fixture_reader("fixtures/v1/masking.key"),
        mutators.mutate_bytes,
        lambda path: veu.Key.load(path).derive("use"),
    ),
    "link.toml": (make_fixture_reader("linkage/v1/link.toml"), mutators.mutate_bytes, use_schema),
    "people.enc": (make_fixture_reader("linkage/v1/people.enc"), mutators.mutate_and_rehash, use_encodings),
    "study.budget": (make_fixture_reader("fixtures/v1/study.budget"), mutators.mutate_cells, use_budget),
    **{
        f"{method}.npz": (
            make_fixture_reader(f"detect/classifiers_v1/{method}.npz"),
            mutators.mutate_arrays,
            use_detector,
        )
        for method in ("ngram", "digram-forest", "digram-mlp")
    },
    **{
        f"{name}.model": (partial(build_small_model, name), mutators.mutate_model, use_model)
        for name in ("names", "addresses", "phones")
    },
    "plain.csv": (lambda: build_table_file("valid.csv"), mutators.mutate_bytes, copy_file),
    "titled.csv": (build_titled_csv, mutators.mutate_bytes, copy_file),
    "scanned.csv": (
        lambda: build_table_file("valid.csv"),
        mutators.mutate_bytes,
        lambda path: mask_source(path, "copy.csv"),
    ),
    "wide.tsv": (
        lambda: build_table_file("valid.tsv").decode().encode("utf-16"),
        mutators.mutate_in_place,
        copy_file,
    ),
    "packed.csv.gz": (
        lambda: gzip.compress(build_table_file("valid.csv"), mtime=0),
        mutators.mutate_in_place,
        copy_file,
    ),
    "lines.jsonl": (lambda: build_table_file("valid.jsonl"), mutators.mutate_bytes, copy_file),
    "nested.json": (build_nested_json, mutators.mutate_bytes, lambda path: mask_source(path, "copy.json")),
    "book.xlsx": (lambda: build_table_file("valid.xlsx"), mutators.mutate_zip, copy_file),
    "book.ods": (make_fixture_reader("io/samples/people.ods"), mutators.mutate_zip, copy_file),
    "book.xls": (make_fixture_reader("io/samples/people.xls"), mutators.mutate_in_place, copy_file),
    "rows.parquet": (lambda: build_table_file("valid.parquet"), mutators.mutate_in_place, copy_file),
}


def fuzz_reader(name, case_count):
    """Run `case_count` mutations of the target `name`, and log failures to the file `faults`.

    This sets resource limits and writes to the working directory, so call it in a child process.
    """
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    warnings.simplefilter("error")
    build_content, mutate, consume = READERS[name]
    path, content = Path(name), build_content()
    path.write_bytes(content)
    consume(path)
    with Path("faults").open("w", buffering=1) as faults:
        for case in range(case_count):
            path.write_bytes(mutate(content, Random(f"{name} {case}")))
            cpu_limit = int(time.process_time()) + 4 * MAX_SECONDS
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_limit, resource.RLIM_INFINITY))
            if fault := _find_fault(consume, path):
                print(f"{shutil.copy(path, f'{case}-{name}')}: {fault}", file=faults)


def _find_fault(consume, path):
    """Return a description of how `consume(path)` misbehaved, or None if it did not."""
    start_seconds, start_megabytes = time.process_time(), _get_peak_megabytes()
    try:
        consume(path)
    except veu.VeuError as error:
        if SECRET in str(error) or "report it" in str(error) or len(str(error)) > 4000:
            return f"invalid message: {str(error)[:200]!r}"
    except BaseException as error:
        last_frame = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if "site-packages" not in frame.filename
        ][-1]
        return f"{type(error).__name__} at {last_frame.filename}:{last_frame.lineno}"
    if time.process_time() - start_seconds > MAX_SECONDS:
        return "time limit exceeded"
    return "memory limit exceeded" if _get_peak_megabytes() - start_megabytes > MAX_MEGABYTES else None


def _get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
