"""End-to-end tests of the command line, run in a subprocess."""

import csv
import json
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/customers.csv"
COMMAND = [sys.executable, "-m", "veu"]
MARKER = "Zebulom"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, key):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE, "customers.csv")
    key.save("veu.key")


def run_veu(arguments, status=0, **options):
    result = subprocess.run([*COMMAND, *arguments.split()], capture_output=True, text=True, **options)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    assert "internal error" not in result.stderr
    return result


def read_rows(name):
    with Path(name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def list_new_files():
    return {path.name for path in Path().iterdir()} - {"customers.csv", "veu.key"}


def test_mask_without_options_exposes_no_original_value():
    result = run_veu("mask customers.csv safe.csv")
    assert "generated and discarded" in result.stdout
    assert "pseudonymised" in result.stdout
    kept, all_output = ["id", "cidade", "plano"], Path("safe.csv").read_text() + result.stdout + result.stderr
    for old, new in zip(read_rows("customers.csv"), read_rows("safe.csv"), strict=True):
        assert [old[name] for name in kept] == [new[name] for name in kept]
        assert not any(value in all_output for name, value in old.items() if value and name not in kept)


def test_mask_with_plan_and_key_is_reproducible_across_formats():
    run_veu("scan customers.csv --write-plan veu.toml")
    assert not any(row["cpf"] in Path("veu.toml").read_text() for row in read_rows("customers.csv"))
    run_veu("mask customers.csv a.csv --key-file veu.key")
    run_veu("mask customers.csv b.parquet --key-file veu.key --plan veu.toml")
    piped = run_veu("mask - - --key-file veu.key --plan veu.toml", input=EXAMPLE.read_text())
    assert piped.stdout == Path("a.csv").read_text()
    assert pl.read_parquet("b.parquet").equals(pl.read_csv("a.csv", infer_schema=False))

    result = run_veu("unmask a.csv back.csv --plan veu.toml --key-file veu.key")
    assert "cannot reverse nome, email, endereco, nascimento, observacoes" in result.stdout
    assert [row["cpf"] for row in read_rows("back.csv")] == [row["cpf"] for row in read_rows("customers.csv")]


def test_scan_json_preserves_column_order():
    (table,) = json.loads(run_veu("scan customers.csv --json").stdout)["tables"]
    assert [column["name"] for column in table["columns"]] == list(read_rows("customers.csv")[0])
    cpf = table["columns"][2]
    assert (cpf["kind"], cpf["category"], cpf["action"]) == ("cpf", "national_id", "replace")
    assert 0.9 <= cpf["confidence"] <= 1


def test_scan_check_detects_new_and_newly_personal_columns():
    run_veu("scan customers.csv --write-plan veu.toml")
    run_veu("scan customers.csv --check veu.toml")
    table = pl.read_csv("customers.csv", infer_schema=False)
    table.with_columns(plano=pl.col("email"), extra=1).write_csv("later.csv")
    changes = run_veu("scan later.csv --check veu.toml", status=1).stdout
    assert 'column "extra": the plan has no rule' in changes
    assert 'column "plano": is kept, but now holds e-mail' in changes
    run_veu("mask later.csv safe.csv --plan veu.toml", status=2)
    assert "safe.csv" not in list_new_files()


def test_preview_prints_surrogates_without_writing():
    output = run_veu("mask customers.csv safe.csv --preview").stdout
    assert "@example.com" in output
    assert "529.982.247-25" not in output
    assert not list_new_files()


def test_mask_replaces_first_row_of_headerless_file():
    Path("list.csv").write_text(
        "Marta Nogueira Lima\nJoão Pereira\nAna Paula Silva\nCarlos Souza\nRita Alves\n"
    )
    run_veu("mask list.csv safe.csv")
    assert "Marta Nogueira" not in Path("safe.csv").read_text()


def test_mask_preserves_joins_within_directory():
    Path("in").mkdir()
    numbers = [f"20{number:06}" for number in range(7, 900, 31)]
    pl.DataFrame({"prontuario": numbers, "cpf": "529.982.247-25"}).write_csv("in/pacientes.csv")
    pl.DataFrame({"ref": list(map(int, numbers)), "valor": 10}).write_parquet("in/contas.parquet")
    Path("in/notes.docx").write_text(MARKER)
    assert "notes.docx: left out" in run_veu("mask in out").stderr
    patients = pl.read_csv("out/pacientes.csv")["prontuario"].to_list()
    assert patients == pl.read_parquet("out/contas.parquet")["ref"].to_list() != list(map(int, numbers))
    assert len(list(Path("out").iterdir())) == 2


def test_scan_escapes_markup_in_headers():
    Path("odd.csv").write_text("[bold red]x[/],\x1b[2Jcpf\n1,529.982.247-25\n2,529.982.247-25\n")
    output = run_veu("scan odd.csv").stdout
    assert "[bold red]x[/]" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("", "mask absent.csv safe.csv", "absent.csv: cannot be read"),
        ("", "mask bad.csv safe.csv", "bad.csv: is empty"),
        (f'nome,uf\nAna,SP\n"{MARKER},RJ\n', "mask bad.csv safe.csv", "line 3"),
        (f"nome,uf\nAna,SP\nEva,SP\n{MARKER},RJ,x\n", "mask bad.csv safe.csv", "line 4"),
        ("", "mask customers.csv ./customers.csv --overwrite", "source itself"),
        ("a\n", "mask customers.csv bad.csv", "--overwrite"),
        ("", "mask customers.csv", "name the copy"),
        ("", "keygen veu.key", "never overwritten"),
        ("", "scan customers.csv --write-plan veu.key --overwrite", "never overwritten"),
        ("", "scan customers.csv --write-plan customers.csv --overwrite", "inputs"),
        (MARKER, "mask customers.csv safe.csv --key-file bad.csv", "not a veu key"),
    ],
)
def test_bad_input_reports_error_and_changes_no_file(content, arguments, message):
    Path("bad.csv").write_text(content)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run_veu(arguments, status=2)
    assert message in result.stderr
    assert MARKER not in result.stdout + result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_full_disk_leaves_no_partial_output():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    assert (
        "safe.csv: cannot be written"
        in run_veu("mask customers.csv safe.csv", 2, preexec_fn=limit_file_size).stderr
    )
    assert not list_new_files()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_no_partial_output(number):
    header, body = EXAMPLE.read_text().split("\n", 1)
    Path("customers.csv").write_text(f"{header}\n{body * 100_000}")
    with subprocess.Popen(
        [*COMMAND, "mask", "customers.csv", "safe.csv"], stderr=subprocess.PIPE, text=True
    ) as run:
        while not list_new_files() and run.poll() is None:
            time.sleep(0.005)
        run.send_signal(number)
        assert run.communicate()[1] == "veu: interrupted. No partial output was kept.\n"
    assert run.returncode == 128 + number
    assert not list_new_files()


def test_cli_import_defers_heavy_dependencies():
    code = "import sys, veu.cli; print(*{'polars', 'numpy', 'pyarrow'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "\n"
    )


def test_trained_detector_works_in_classify_and_scan():
    Path("classes").mkdir()
    words = [a + b + c for a in "bdfg" for b in "aeiou" for c in "lmnrst"]
    Path("classes/person_name.txt").write_text("".join(f"Ana {word} Silva\n" for word in words))
    Path("classes/product.txt").write_text("".join(f"parafuso {word} 10mm\n" for word in words))
    run_veu("detector train classes my.npz")
    assert (
        run_veu("detector classify --detector my.npz", input="Ana Lu Silva\nparafuso 8mm\n").stdout
        == "person_name\nproduct\n"
    )
    run_veu("scan customers.csv --detector my.npz")
    output = run_veu(
        "detector classify --among person_name,street_address", input="홍길동\nRua Augusta, 15\n"
    ).stdout
    assert output == "person_name\nstreet_address\n"
