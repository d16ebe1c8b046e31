"""Files stored by one release load in every later release, and produce the same surrogates.

The files in fixtures/v1 and fixtures/v2 are append-only.
"""

import hashlib
import json
from pathlib import Path

import polars as pl
import pytest

import veu
from veu.actions import get_actions
from veu.kinds import get_all_kinds
from veu.kinds.vocabulary import load_word_lists
from veu.pipeline.mask import open_mask_job
from veu.planning.compiled_plan import MaskOptions

V1 = Path(__file__).parent / "fixtures/v1"
V2 = V1.with_name("v2")
KEY = veu.Key.load(V1 / "masking.key")
CASES = [
    case for path in (V1 / "stand_ins.json", V2 / "surrogates.json") for case in json.loads(path.read_bytes())
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case["rule"].values())))
def test_mask_matches_known_outputs(case):
    columns = {"id": "copy", "value": case["rule"]}
    plan = veu.Plan.from_dict(
        {"version": case.get("version", 1), "locale": case["locale"], "tables": {"t": {"columns": columns}}}
    )
    masked = veu.mask(pl.DataFrame({"id": 7, "value": list(case["outputs"])}), plan, KEY)
    assert [row.get("value") for row in masked.to_dicts()] == list(case["outputs"].values())


def test_every_kind_and_action_has_known_outputs():
    assert {case["rule"]["action"] for case in CASES} == {
        name for name, action in get_actions().items() if action.is_deterministic
    }
    replaced = {case["rule"]["kind"] for case in CASES if case["rule"]["action"] == "replace"}
    assert replaced == {name for name, kind in get_all_kinds().items() if kind.is_personal}


def test_stored_plan_and_key_reproduce_stored_copy():
    source, copy = (
        pl.read_csv(V1 / name, infer_schema=False) for name in ("people.csv", "people.masked.csv")
    )
    assert veu.mask(source, veu.Plan.load(V1 / "people.toml"), KEY).equals(copy)


def test_stored_version_2_plan_reproduces_stored_copy(tmp_path):
    with open_mask_job(V2 / "clinic", veu.Plan.load(V2 / "clinic.toml"), KEY) as job:
        job.mask(tmp_path / "copy", overwrite=False, progress=lambda *_: None)
    for name in ("patients.csv", "visits.csv"):
        assert (tmp_path / "copy" / name).read_bytes() == (V2 / "clinic.masked" / name).read_bytes()


@pytest.mark.parametrize(
    ("path", "version", "fingerprint"),
    [(V1 / "people.toml", 1, "e5471c1eeef0a3f9"), (V2 / "clinic.toml", 2, "71288635d7314ae0")],
)
def test_stored_plan_keeps_version_and_fingerprint(path, version, fingerprint):
    plan = veu.Plan.load(path)
    assert (plan.version, plan.fingerprint) == (version, fingerprint)


@pytest.mark.parametrize("profile", ["analyst", "partner"])
def test_stored_profile_reproduces_surrogates_ids_and_order(tmp_path, profile):
    with open_mask_job(
        V1 / "visits.csv", veu.Plan.load(V1 / "visits.toml"), KEY, MaskOptions(profile)
    ) as job:
        job.mask(tmp_path / "copy.csv", overwrite=False, progress=lambda *_: None)
    assert (tmp_path / "copy.csv").read_bytes() == (V1 / f"visits.{profile}.csv").read_bytes()


@pytest.mark.parametrize(
    ("locale", "fingerprint"),
    [
        ("pt_BR", "f4e7b76d61abd51e"),
        ("en_US", "fbf0fc5d7fabe5cf"),
        ("ko_KR", "e4cfb784df335b67"),
    ],
)
def test_word_lists_match_fingerprints(locale, fingerprint):
    assert hashlib.sha256(json.dumps(load_word_lists(locale)).encode()).hexdigest()[:16] == fingerprint
