"""Default settings do not leak data or weaken file permissions."""

import stat
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import veu
import veu.link
from veu.actions.noise import Noise
from veu.files import write_atomically
from veu.io import Layout
from veu.pipeline.dp.noise import compute_noise_costs, scan_for_noise
from veu.pipeline.mask import open_mask_job

V1 = Path(__file__).parents[1] / "fixtures/v1"
PEOPLE = ["Ana Paula Silva", "João Pereira Lima", "Carla Souza"]


def mask_source(source, destination, plan=None):
    with open_mask_job(source, plan, veu.Key.generate()) as job:
        job.mask(destination, overwrite=False, progress=lambda *_: None)


def test_mask_does_not_keep_pii_in_appended_table(tmp_path):
    products = "".join(f"Caneta azul {number},{number}.5,{number}\n" for number in range(60))
    staff = "Nome,Telefone,CPF do titular\nAna Paula Silva,11987654321,52998224725\nJoão Lima,11987654322,12345678909\n"
    (tmp_path / "two.csv").write_text(f"produto,preco,qtd\n{products}\n{staff}", encoding="utf-8")
    mask_source(tmp_path / "two.csv", tmp_path / "copy.csv")
    copy = (tmp_path / "copy.csv").read_text(encoding="utf-8")
    assert not [value for value in ("Ana Paula", "11987654322", "12345678909") if value in copy]


def test_field_name_list_is_not_an_appended_table():
    fields = pl.DataFrame({"field": ["id", "name", "email", "status", "cpf", "total"], "size": range(6)})
    assert veu.mask(fields).equals(fields)


@pytest.mark.parametrize("people", [PEOPLE, ["김민수", "박지영", "최수진"]])
def test_mask_without_plan_rejects_person_names_as_headers(people, tmp_path):
    rota = pl.DataFrame({"date": ["2024-01-01", "2024-01-02"], **{name: [1, 2] for name in people}})
    rota.write_csv(source := tmp_path / "rota.csv")
    with pytest.raises(veu.VeuError, match="a header, or the name of") as caught:
        mask_source(source, tmp_path / "copy.csv")
    assert people[0] not in str(caught.value)
    with pytest.raises(veu.VeuError, match="a header, or the name of"):
        veu.mask(rota)
    handles = ["0" * 32, "1" * 32]
    ids = pl.DataFrame({"handle": handles, "id": rota["date"]})
    with pytest.raises(veu.VeuError, match="a header, or the name of"):
        veu.link.release(rota, pl.DataFrame({"handle_a": handles, "handle_b": handles}), id="date", ids=ids)
    mask_source(source, tmp_path / "copy.csv", veu.scan(source, keep_names=True).plan)
    assert pl.read_csv(tmp_path / "copy.csv").columns == rota.columns


@pytest.mark.parametrize(
    "names",
    [
        ["ana_silva.csv", "joao_pereira.csv", "carla_souza.csv"],
        [f"{name}/exames.csv" for name in PEOPLE],
        ["laudo_52998224725.csv", "laudo_12345678909.csv"],
    ],
)
def test_mask_without_plan_rejects_personal_file_names(names, tmp_path):
    for name in names:
        (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("id,total\n1,2\n")
    with pytest.raises(veu.VeuError, match="file or directory, has a person"):
        mask_source(tmp_path / "source", tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_noise_cost_uses_inferred_person_with_most_rows(tmp_path):
    pl.DataFrame({"patient_id": [1, 1, 1, 2, 3], "days": 4}).write_csv(source := tmp_path / "visits.csv")
    plan = scan_for_noise(source, None, "days", Noise(bounds=(0, 30), epsilon=0.5), Layout()).plan
    with open_mask_job(source, plan, veu.Key.generate()) as job:
        assert [loss.epsilon for loss in compute_noise_costs(job.source, job.compiled.tables)] == [1.5]


def test_link_release_replaces_source_row_keys():
    rows = pl.DataFrame({"id": ["a", "b"], "visit_id": ["90211", "90212"], "days": [4, 5]})
    ids = pl.DataFrame({"handle": ["h1", "h2"], "id": ["a", "b"]})
    released = veu.link.release(
        rows, pl.DataFrame({"handle_a": ["h1", "h2"], "handle_b": "h3"}), id="id", ids=ids
    )
    assert released["days"].to_list() == [4, 5]
    assert released["visit_id"].to_list() != ["90211", "90212"]


def test_overwrite_preserves_file_permissions(tmp_path):
    (path := tmp_path / "copy.csv").touch(0o600)
    with write_atomically(path, overwrite=True) as temporary_path:
        temporary_path.write_text("new")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_unmask_output_is_readable_only_by_owner(tmp_path):
    options = ["--plan", V1 / "people.toml", "--key-file", V1 / "masking.key"]
    command = [
        sys.executable,
        "-m",
        "veu",
        "unmask",
        V1 / "people.masked.csv",
        tmp_path / "real.csv",
        *options,
    ]
    subprocess.run(command, check=True, capture_output=True, umask=0o022)
    assert stat.S_IMODE((tmp_path / "real.csv").stat().st_mode) == 0o600


def test_mask_supports_over_1000_columns():
    """Polars interprets an iterator of over 1,000 columns as rows."""
    wide = pl.DataFrame({f"q{number}": [number] for number in range(1001)})
    plan = veu.Plan.from_dict(
        {"version": 1, "tables": {"t": {"columns": dict.fromkeys(wide.columns, "copy")}}}
    )
    key = veu.Key.generate()
    assert veu.unmask(veu.mask(wide.to_arrow(), plan, key), plan, key).equals(wide.to_arrow())
