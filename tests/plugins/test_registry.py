"""Errors for broken and conflicting plugins, lazy loading, and the order of the built-in kinds."""

from pathlib import Path

import pytest

from veu.kinds import get_all_kinds

RELEASED_KINDS = """
cnh cnpj cns cpf pis email phone pix_random_key pix br_plate rg voter_title free_text binary age sex
locality organization other kr_business_number kr_ci kr_customs_code kr_rrn kr_foreigner_number kr_plate
kr_driving_licence waybill race religion politics trade_union health sex_life biometric criminal_record
birth_date birth_day birth_month card coordinate imei device_id session_id iban ip_address mac_address
full_name given_name family_name cep kr_postcode zip postal_code secret passport document_number
bank_account member_number case_number ssn street_address house_number username
""".split()
PLAN = 'version = 1\n[tables.a.columns]\nmemo = "{}"\n'


@pytest.fixture
def install_distribution(tmp_path):
    """Install `acme 2.1`, whose module has `source` and whose one entry point is `acme:COMPONENT`."""
    (tmp_path / "a.csv").write_text("memo\nwrite to ana@example.com\nno reply\n")

    def install_distribution(group, name, source):
        (directory := tmp_path / "acme-2.1.dist-info").mkdir()
        (directory / "METADATA").write_text("Name: acme\nVersion: 2.1\n")
        (directory / "entry_points.txt").write_text(f"[veu.{group}]\n{name} = acme:COMPONENT\n")
        (tmp_path / "acme.py").write_text(source)

    return install_distribution


@pytest.mark.parametrize(
    ("group", "name", "source", "expected"),
    [
        ("kinds", "badge", "import missing_library", "No module named 'missing_library'"),
        ("kinds", "badge", "from veu_example_plugin import LOCKER as COMPONENT", 'a Kind with name="badge"'),
        ("kinds", "cpf", "", "a name that veu also registers"),
        ("kinds", "locker", "", "veu-example-plugin 1.0.0"),
        ("actions", "shout", "COMPONENT = str", "must be a subclass of Action"),
        ("recognizers", "badge", "COMPONENT = 1", "must be an instance of Recognizer"),
        ("formats", "orc", "COMPONENT = object()", "lacks read, write"),
        ("formats", ".orc", "", "lower-case letters, digits and underscores"),
        ("formats", "csv", "", "a name that veu also registers"),
    ],
)
def test_mask_rejects_invalid_plugin_by_distribution_name(
    install_distribution, run_veu, group, name, source, expected
):
    install_distribution(group, name, source)
    Path("plan.toml").write_text(PLAN.format("shout" if group == "actions" else "keep"))
    message = run_veu(
        "mask a.csv safe.orc --plan plan.toml"
        if group == "formats"
        else "mask a.csv safe.csv --plan plan.toml",
        expected_status=2,
    ).stderr
    assert "acme 2.1" in message
    assert expected in message
    assert not list(Path().glob("safe.*"))


def test_scan_imports_only_the_format_in_use(install_distribution, run_python):
    install_distribution("formats", "orc", "")
    modules = run_python("-c", "import sys, veu; veu.scan('a.csv'); print(*sys.modules)").stdout.split()
    assert "veu.io.formats.csv" in modules
    assert not {"acme", "veu.io.formats.parquet", "veu.io.formats.excel", "psycopg"} & set(modules)


@pytest.mark.parametrize("name", ["acme", "acme:COMPONENT", "acme.COMPONENT"])
def test_plan_cannot_import_module(install_distribution, run_veu, name):
    install_distribution("formats", "orc", "open('imported', 'w').close()")
    Path("plan.toml").write_text(PLAN.format(name))
    assert f'"{name}"' in run_veu("mask a.csv safe.csv --plan plan.toml", expected_status=2).stderr
    assert not Path("imported").exists()


def test_url_scheme_selects_plugin_engine(install_distribution, run_veu):
    source = "import veu\ndef COMPONENT(url, cleanup): raise veu.VeuError(f'acme opened {url.database}')"
    install_distribution("engines", "acme", source)
    assert "acme opened shop" in run_veu("scan acme:///shop", expected_status=2).stderr
    assert "mysql://, acme://" in run_veu("scan other:///shop", expected_status=2).stderr


def test_builtin_kinds_keep_their_released_order():
    """The order breaks ties, so renaming a module must not change it. New kinds may be inserted anywhere."""
    assert [name for name in get_all_kinds() if name in RELEASED_KINDS] == RELEASED_KINDS
