"""Names and numbers outside the cells: in headers, file names, sheet names, table names and title rows."""

import json
import shlex
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from click.testing import CliRunner

import veu
from veu.cli import app
from veu.detect.personal_labels import find_identifying_labels

ROWS = "day,total\n2024-03-01,4\n2024-03-02,5\n"
ROSTER = "day,total,Denise Albright\n2024-03-01,4,late\n2024-03-02,5,early\n"


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(line, exit_code=0):
    result = CliRunner().invoke(app, shlex.split(line))
    if isinstance(result.exception, veu.VeuError):  # `main` prints it and exits with status 2.
        assert exit_code == 2, result.exception
        return result.output + str(result.exception)
    assert result.exit_code == exit_code, (result.output, result.exception)
    return result.output


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize(
    "label",
    [
        *("Denise Albright", "ALBRIGHT_DENISE", "laudo_joao_pereira_2024", "MariaSouza", "Hours (J. Smith)"),
        *(
            "김하준",
            "이서연_급여",
            "Sent to dka21@mail.example",
            "recibo_529.982.247-25",
            "laudo_52998224725",
        ),
        *("010-4821-7730", "patient_48213", "prontuario 883421", "Denise%20Albright"),
    ],
)
def test_one_personal_label_is_found(label):
    assert find_identifying_labels([["day", "total", "region", "status", label]]) == {label}


@pytest.mark.parametrize(
    "label",
    [
        *("Sao Paulo", "João Pessoa", "Virginia Beach", "Market Price", "Max Price", "Glasgow Coma Scale"),
        *("April Sales", "Grant Date", "Rose Gold", "Kaplan Meier", "이수율", "구성원", "2024-03-01"),
        *(
            "export_20240301123000",
            "export_1709251200123",
            "part-00001",
            "patients_48213",
            "patient_20240301",
        ),
    ],
)
def test_ordinary_label_is_not_found(label):
    assert not find_identifying_labels([["day", "total", label]])


def test_siblings_decide_ambiguous_labels():
    assert find_identifying_labels([["day", "Ana", "Bruno", "Carla"]]) == {"Ana", "Bruno", "Carla"}
    assert not find_identifying_labels([["year", "Georgia", "Virginia", "Texas", "Ohio", "Nevada"]])
    towns = ["ano", "Recife", "João Pessoa", "Carlos Barbosa", "Belo Horizonte", "Porto Alegre", "Curitiba"]
    assert not find_identifying_labels([towns])


def test_personal_header_stops_run_and_is_never_printed():
    write_files({"roster.csv": ROSTER})
    outputs = [
        run_command("mask roster.csv copy.csv", 2),
        run_command("mask roster.csv --preview", 2),
        run_command("scan roster.csv --write-plan plan.toml"),
        run_command("scan roster.csv --json"),
        Path("plan.toml").read_text(encoding="utf-8"),
        run_command("mask roster.csv copy.csv --plan plan.toml", 2),
    ]
    assert all("<column 3>" in output and "Albright" not in output for output in outputs)
    assert not Path("copy.csv").exists()
    assert "still covers" in run_command("scan roster.csv --check plan.toml")


def test_plan_drops_personal_header_by_position():
    write_files({"roster.csv": ROSTER})
    plan = veu.scan("roster.csv").plan.with_rules({"roster": {"<column 3>": veu.actions.remove.Drop()}})
    plan.save("plan.toml")
    assert "Albright" not in run_command("mask roster.csv copy.csv --plan plan.toml")
    assert Path("copy.csv").read_text() == ROWS
    assert veu.mask(pl.read_csv("roster.csv"), plan).columns == ["day", "total"]


def test_keep_names_accepts_header():
    write_files({"roster.csv": ROSTER})
    run_command("mask roster.csv copy.csv --keep-names")
    run_command("scan roster.csv --keep-names --write-plan plan.toml")
    run_command("mask roster.csv planned.csv --plan plan.toml")
    assert Path("copy.csv").read_text() == Path("planned.csv").read_text() == ROSTER


def test_python_interface_hides_personal_header():
    roster = pl.read_csv(ROSTER.encode())
    scan = veu.scan(roster)
    assert "Albright" not in repr(scan) + json.dumps(scan.to_dict()) + scan.plan.to_toml()
    for plan in (None, scan.plan, veu.scan(roster.drop("Denise Albright")).plan):
        with pytest.raises(veu.VeuError, match="<column 3>") as caught:
            veu.mask(roster, plan)
        assert "Albright" not in str(caught.value)


def test_personal_struct_field_stops_run():
    roster = pl.DataFrame({"day": [1], "hours": [{"total": 3, "Denise Albright": 2}]})
    assert "Albright" not in repr(veu.scan(roster))
    with pytest.raises(veu.VeuError, match="<field 2 of column 2>"):
        veu.mask(roster)
    assert veu.mask(roster, veu.scan(roster, keep_names=True).plan).equals(roster)


def test_personal_json_key_is_replaced():
    row = {"day": "2024-03-01", "total": 4, "region": "north", "Approved by dka21@mail.example": "yes"}
    write_files({"log.jsonl": (json.dumps(row) + "\n") * 3})
    output = run_command("scan log.jsonl") + run_command("mask log.jsonl copy.jsonl")
    assert "dka21" not in output + Path("copy.jsonl").read_text()


@pytest.mark.parametrize(
    "name", ["Denise Albright.csv", "Denise Albright/exams.csv", "2024/albright_denise.csv"]
)
def test_personal_file_name_stops_run_and_is_never_printed(name):
    write_files({f"in/{name}": ROWS, "in/summary.csv": ROWS, "in/totals.csv": ROWS})
    outputs = [
        run_command("mask in out", 2),
        run_command("scan in --write-plan plan.toml"),
        Path("plan.toml").read_text(encoding="utf-8"),
        run_command("mask in out --plan plan.toml", 2),
    ]
    assert all("<table 1>" in output and "albright" not in output.lower() for output in outputs)
    run_command("mask in out --plan plan.toml --keep-names")
    assert Path("out", name).read_text() == ROWS


def test_skipped_and_damaged_files_are_given_by_position():
    write_files({"in/Denise Albright.pdf": "", "in/summary.csv": ROWS})
    for output in (run_command("scan in"), run_command("mask in out")):
        assert "<file 1>: left out" in output
    write_files({"in/recibo_529.982.247-25.json": "{"})
    error = run_command("scan in", 2)
    assert "<table 1>" in error and "529.982" not in error


def test_single_file_name_is_not_printed():
    write_files({"Denise Albright.csv": "email,total\nana@gmail.com,4\n"})
    assert "Albright" not in run_command("mask 'Denise Albright.csv' copy.csv")


def test_file_named_after_value_of_source_stops_run():
    people = "patient_id,name\n" + "".join(f"{483920 + 37 * index},Ana Silva\n" for index in range(30))
    write_files({"in/patients.csv": people, "in/483957.csv": ROWS})
    assert "<table 1>" in run_command("mask in out", 2)


def test_personal_table_name_stops_run():
    with closing(sqlite3.connect("in.db")) as connection:
        connection.executescript("CREATE TABLE denise_albright (total); CREATE TABLE totals (total)")
    error = run_command("mask in.db out.db", 2)
    assert "<table 1>" in error and "albright" not in error + run_command("scan in.db")


@pytest.mark.parametrize("options", ["", "--plan plan.toml"])
def test_personal_sheet_name_is_replaced(options):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Zuleide Bittarelo")):
        for row in (["email", "total"], ["ana@gmail.com", 4], ["rui@gmail.com", 5]):
            sheet.append(row)
    book.save("in.xlsx")
    output = run_command("scan in.xlsx --write-plan plan.toml") + run_command(
        f"mask in.xlsx out.xlsx {options}"
    )
    assert "Bittarelo" not in output + Path("plan.toml").read_text(encoding="utf-8")
    with zipfile.ZipFile("out.xlsx") as archive:
        assert b"Bittarelo" not in archive.read("xl/workbook.xml")
    run_command(f"audit out.xlsx --original in.xlsx {options}")


@pytest.mark.parametrize(
    ("titles", "secrets"),
    [
        ("Titular,Odalys Vantreight\nConta,451238-7\n\n", ["Vantreight", "Odalys", "451238"]),
        ("Account holder,Thaddeus Okwuosa\nAccount number,73920418\n", ["Okwuosa", "73920418"]),
        ("Paciente: Vanderleia Bittarelo\nProntuário: 88342\n\n", ["Bittarelo", "88342"]),
        ("예금주,탁세온\n계좌번호,110-482-991203\n\n", ["탁세온", "991203"]),
        ("Cliente: Odalys Vantreight | Contrato: 7730215\n\n", ["Vantreight", "7730215"]),
        ("Gerado por ovantreight\n\n", ["ovantreight"]),
    ],
)
def test_labelled_title_values_are_replaced(titles, secrets):
    ordinary = "Period,2024-03\nTotal,1523044\nCustomer type,Retail\n"
    rows = "date,type,amount,balance,branch\n" + "2024-03-01,debit,10,91,North\n" * 8
    write_files({"in.csv": ordinary + titles + rows})
    output = run_command("mask in.csv out.csv")
    copy = Path("out.csv").read_text(encoding="utf-8")
    assert not [secret for secret in secrets if secret in copy + output]
    assert copy.startswith(ordinary) and copy.endswith(rows)


@pytest.mark.parametrize(
    ("first_row", "secret"),
    [
        ("Denise Albright,unknown,north", "Albright"),
        ("Denise Albright,pending,name", "Albright"),
        ("Vanderleia Bittarelo,,north", "Bittarelo"),
        ("Thaddeus Okwuosa,phone,email", "Okwuosa"),
    ],
)
def test_first_row_of_headerless_file_is_masked(first_row, secret):
    names = ["Ana Silva", "John Smith", "Mary Johnson", "Carlos Souza", "Paula Lima", "Robert Miller"]
    write_files({"in.csv": first_row + "\n" + "".join(f"{name},{len(name)},south\n" for name in names)})
    output = run_command("scan in.csv") + run_command("mask in.csv out.csv")
    assert secret not in output + Path("out.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("titles", "header"),
    [
        ("Titular,Odalys Vantreight\nConta,451238-7\n\n", "Data,Valor"),
        ("Titular,Odalys Vantreight,\nConta,451238-7,\n,,\n", "Data,Valor,Saldo"),
        ("Employee,Odalys Vantreight,Badge,451238\n\n", "Date,Hours,Overtime,Breaks"),
    ],
)
def test_title_rows_as_wide_as_table_are_redacted(titles, header):
    rows = header + "\n" + "".join(f"2024-03-{day}{',8' * header.count(',')}\n" for day in range(10, 30))
    write_files({"in.csv": titles + rows})
    output = run_command("scan in.csv") + run_command("mask in.csv out.csv")
    copy = Path("out.csv").read_text(encoding="utf-8")
    assert "Vantreight" not in copy + output and "451238" not in copy + output
    assert copy.endswith(rows)


@pytest.mark.parametrize("name", ["Leopold Vantreight", "patient_48213"])
def test_report_does_not_print_personal_file_name(name):
    write_files({f"{name}.csv": "email,total\nana@gmail.com,4\n"})
    output = run_command(f"mask '{name}.csv' copy.csv --json") + run_command(f"audit '{name}.csv'")
    assert name not in output
