"""The `generate` action, on stored pools. These tests do not need JAX."""

import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veu
from veu import Plan, VeuError
from veu.actions.generate.addresses import split_region, to_mixed_case
from veu.actions.generate.modelfile import GeneratorModel
from veu.pipeline.generator import sample_model_values
from veu.text.normalization import to_canonical_key

V1 = Path(__file__).parent / "v1"
DELIVERIES = pl.read_csv(Path(__file__).parents[2] / "examples/deliveries.csv", infer_schema=False)
FILES = {"street_address": "addresses.model", "phone": "phones.model"}
MODELS = {path.name: GeneratorModel.load(path) for path in V1.glob("*.model")}


def build_rule(kind, **options):
    name = FILES.get(kind, "names.model")
    model = {"model": str(V1 / name), "fingerprint": MODELS[name].fingerprint}
    return {"action": "generate", "kind": kind, **model, **options}


def build_plan(ascii_only=False, **columns):
    tables = {"data": {"columns": columns}}
    return Plan.from_dict({"version": 1, "locale": "pt_BR", "ascii_only": ascii_only, "tables": tables})


@pytest.fixture(scope="session")
def run(key):
    def run(kind, values, ascii_only=False, **options):
        frame = pl.DataFrame({"value": values}, schema={"value": pl.String})
        return veu.mask(frame, build_plan(ascii_only, value=build_rule(kind, **options)), key)["value"]

    return run


@pytest.mark.parametrize(
    ("column", "kind"), [("recipient", "full_name"), ("address", "street_address"), ("phone", "phone")]
)
def test_generate_selects_from_pool_by_value_and_key(run, column, kind):
    original = DELIVERIES[column]
    masked = run(kind, original)
    assert (
        to_canonical_key(masked)
        .is_in(to_canonical_key(MODELS[FILES.get(kind, "names.model")].values).implode())
        .all()
    )
    assert masked.n_unique() > 600
    assert run(kind, original.reverse()[:50]).equals(masked.reverse()[:50])
    other = veu.mask(
        pl.DataFrame({"value": original}), build_plan(value=build_rule(kind)), veu.Key(bytes(32))
    )["value"]
    assert (other == masked).mean() < 0.05


@pytest.mark.parametrize("kind", ["full_name", "street_address", "phone"])
def test_generate_changes_values_present_in_pool(run, kind):
    original = MODELS[FILES.get(kind, "names.model")].values
    assert not (to_canonical_key(run(kind, original)) == to_canonical_key(original)).any()


def test_generate_preserves_district_and_changes_street(run):
    (region, rest), (new_region, new_rest) = map(
        split_region, (DELIVERIES["address"], run("street_address", DELIVERIES["address"]))
    )
    assert new_region.to_list() == region.to_list()
    assert not (new_rest.str.extract(r"^(\D+)") == rest.str.extract(r"^(\D+)")).any()
    short, state = run("street_address", ["대전 유성구 대학로 99", "Rua das Flores, 10, Macaé/RJ"])
    assert short.replace("대전 ", "대전광역시 ") in MODELS["addresses.model"].values
    assert state.endswith("Niterói - RJ")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("street_address", "강원특별자치도 정선군 남면 문곡리 317-7"),
        ("street_address", "101동 1203호"),
        ("street_address", "12 Elm Street, Mesa, AZ 85201"),
        ("full_name", "홍길동 님"),
        ("full_name", "Madonna"),
        ("given_name", "Maria Eduarda"),
        ("phone", "(11) 98765-4321"),
        ("phone", "none of these 12"),
    ],
)
def test_generate_falls_back_when_pool_lacks_form(run, key, kind, value):
    built_in = veu.mask(
        pl.DataFrame({"value": [value]}), build_plan(value={"action": "replace", "kind": kind}), key
    )
    assert run(kind, [value])[0] == built_in["value"][0] != value


def test_generate_maps_format_variants_to_one_surrogate(run):
    plain, upper, lower, inverted = run(
        "full_name", ["José Souza", "JOSE SOUZA", " josé  souza", "Souza, José"]
    )
    first, last = plain.split()
    assert (upper, lower, inverted) == (plain.upper(), f" {first}  {last}".lower(), f"{last}, {first}")
    together, apart = run("full_name", ["홍길동", "홍 길동"])
    assert apart == f"{together[0]} {together[1:]}"
    mixed, upper = run("street_address", ["Rua São João, 12", "RUA SAO JOAO 12"])
    assert upper == mixed.upper() != mixed


def test_generate_matches_split_and_embedded_names_to_full_name(key):
    given, family = ["Ana Paula", "JOSE", "길동", None], ["da Silva", "SOUZA", "홍", "Lima"]
    whole = ["Ana Paula da Silva", "JOSE SOUZA", "홍길동", None]
    frame = pl.DataFrame({"given": given, "family": family, "note": [f"to {name}" for name in whole]})
    split = veu.mask(
        frame, build_plan(given=build_rule("given_name"), family=build_rule("family_name"), note="keep"), key
    )
    frame = pl.DataFrame({"whole": whole, "note": frame["note"]})
    joined = veu.mask(frame, build_plan(whole=build_rule("full_name"), note="keep"), key)
    names = [f"{row[0]} {row[1]}" for row in split.rows()[:2]] + [split["family"][2] + split["given"][2]]
    assert names == joined["whole"][:3].to_list()
    assert names[0] in MODELS["names.model"].values
    assert split["note"][:3].to_list() == joined["note"][:3].to_list() == [f"to {name}" for name in names]
    assert split["given"][3] is None
    assert split["family"][3] != "Lima"


def test_generate_changes_every_part_of_split_name(key):
    name = DELIVERIES["recipient"].str
    frame = pl.DataFrame({"given": name.tail(2), "family": name.head(1)})
    masked = veu.mask(
        frame, build_plan(given=build_rule("given_name"), family=build_rule("family_name")), key
    )
    assert not any((masked[part] == frame[part]).any() for part in frame.columns)
    with pytest.raises(VeuError, match="need the same action"):
        veu.mask(
            frame,
            build_plan(given=build_rule("given_name"), family={"action": "replace", "kind": "family_name"}),
            key,
        )


def test_generate_respects_width_unique_and_ascii_only(run):
    original = MODELS["names.model"].values.unique()
    original = original.filter(original.str.contains(r"^\w+ \w+$"))
    narrow = run("full_name", original, width=12)
    assert narrow.str.len_chars().max() == 12
    assert narrow.is_in(original.implode()).all(), "A truncated surrogate could be a real name."
    assert (
        run("full_name", original).n_unique()
        < len(original)
        == run("full_name", original, unique=True).n_unique()
    )
    assert not "".join(run("full_name", original)).isascii()
    assert "".join(run("full_name", original, ascii_only=True)).isascii()


@given(
    st.sampled_from(["full_name", "given_name", "street_address", "phone"]),
    st.lists(
        st.lists(
            st.sampled_from([*"aÉ홍길 ,.-(1\n\x1f😀", "Ana ", "da ", "Jr", "서울 ", "로 5", "010-5971-"]),
            max_size=6,
        ).map("".join),
        max_size=5,
    ),
)
def test_generate_is_independent_of_batch(run, kind, values):
    together = run(kind, [*values, None]).to_list()
    assert together[-1] is None
    assert together[:2] == [run(kind, [value])[0] for value in [*values, None][:2]]


def test_mixed_case_restores_address_capitalization():
    expected = [
        "Rua XV de Novembro, 12, Juiz de Fora - MG",
        "23 SW 112th Ave, Miami, FL 33101",
        "Praça da Sé",
    ]
    assert to_mixed_case(pl.Series(expected).str.to_uppercase()).to_list() == expected


def test_plan_resolves_model_relative_to_its_directory(tmp_path, monkeypatch, run, key):
    (tmp_path / "a/plans").mkdir(parents=True)
    shutil.copy(V1 / "names.model", tmp_path / "a")
    plan = build_plan(value=build_rule("full_name", model=str(tmp_path / "a/names.model")))
    plan.save(tmp_path / "a/plans/veu.toml")
    assert 'model = "../names.model"' in (tmp_path / "a/plans/veu.toml").read_text()
    (tmp_path / "a").rename(tmp_path / "b")
    monkeypatch.chdir(tmp_path)
    moved = Plan.load("b/plans/veu.toml")
    assert moved.fingerprint == plan.fingerprint
    assert veu.mask(pl.DataFrame({"value": ["홍길동"]}), moved, key)["value"].equals(
        run("full_name", ["홍길동"])
    )


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("full_name", {"fingerprint": ""}, 'add fingerprint = "2abe528d5ea69122"'),
        ("full_name", {"fingerprint": "0" * 16}, "not the model that the plan was written for"),
        ("full_name", {"model": "nowhere.model"}, "cannot read the model"),
        ("email", {}, 'needs kind = "full_name"'),
        ("phone", {"unique": True}, "do not stay unique"),
    ],
)
def test_mask_rejects_invalid_generate_rule(run, kind, options, message):
    with pytest.raises(VeuError, match=f"(?s)plan cannot be used.*{message}"):
        run(kind, ["홍길동"], **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"", "damaged"),
        (lambda content: content[:-1], "damaged"),
        (lambda content: content.replace(b"Silva", b"Silvo", 1), "damaged"),
        (lambda content: content.replace(b"generator 1", b"generator 2"), "newer veu"),
    ],
)
def test_load_rejects_corrupt_model(tmp_path, change, message):
    (tmp_path / "m").write_bytes(change((V1 / "names.model").read_bytes()))
    with pytest.raises(VeuError, match=message):
        GeneratorModel.load(tmp_path / "m")


def test_sample_repeats_only_after_exhausting_pool():
    size = MODELS["names.model"].values.n_unique()
    first, second = sample_model_values(V1 / "names.model", size + 5, seed=1)
    assert (first.n_unique(), len(first), len(second)) == (size, size, 5)


def test_only_training_requires_jax(tmp_path):
    build_plan(value=build_rule("full_name")).save(tmp_path / "veu.toml")
    script = """
import sys
sys.modules.update(jax=None, equinox=None, optax=None)
import polars, veu
print(veu.mask(polars.DataFrame({"value": ["Ana Lima"]}), veu.Plan.load("veu.toml"))["value"][0])
import veu.generator
"""
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert process.stdout.strip() in MODELS["names.model"].values
    assert 'pip install "equinox>=' in process.stderr
