"""Below a million values, a new plan gives each postal area and each period of birth dates its own permutation."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import veu
from veu.crypto.permutation import KeyedPermutation

KEY = veu.Key(bytes(range(32)))
CODES = pl.DataFrame({"zip": [f"{area}{suffix:02}" for area in range(100, 300) for suffix in range(100)]})


def create_plan(version, **columns):
    return veu.Plan.from_dict({"version": version, "tables": {"t": {"columns": columns}}})


def measure_attack(permutations):
    """Return the fraction of values predicted from one whole known permutation and one pair of each other.

    Rotations of one ring commute, so the known permutation carries a known pair (x, y) to another.
    """
    known, *others = permutations
    correct_count = 0
    for other in others:
        predictions, original, masked = {}, 0, other[0]
        while (original := known[original]) != 0:
            predictions[original] = masked = known[masked]
        correct_count += sum(other[value] == prediction for value, prediction in predictions.items())
    return correct_count / (len(others) * (len(known) - 1))


def measure_best_attack(permutations):
    return max(measure_attack(np.roll(permutations, -shift, axis=0)) for shift in range(20))


def mask_suffixes(plan):
    return veu.mask(CODES, plan, KEY)["zip"].str.tail(2).cast(pl.Int64).to_numpy().reshape(-1, 100)


def test_known_postal_area_reveals_others_in_version_1():
    assert measure_best_attack(mask_suffixes(create_plan(1, zip={"action": "replace", "kind": "zip"}))) == 1


def test_known_postal_area_reveals_no_other_in_scanned_plan():
    assert measure_best_attack(mask_suffixes(veu.scan(CODES).plan)) < 0.02


@pytest.mark.parametrize(("independent", "is_broken"), [(False, True), (True, False)])
def test_known_birth_period_reveals_others_unless_independent(independent, is_broken):
    dates = pl.DataFrame({"born": [date(1970, 1, 1) + timedelta(days) for days in range(90, 90 * 101)]})
    rule = {"action": "replace", "kind": "birth_date", "unique": True, "independent": independent}
    days = veu.mask(dates, create_plan(2, born=rule), KEY)["born"].cast(pl.Int64).to_numpy()
    assert (measure_best_attack(days.reshape(-1, 90) % 90) > 0.03) == is_broken


def test_unmask_restores_independent_postal_codes():
    frame = pl.DataFrame({"code": ["WA1 1DP", "T2F 8M4", "1010", "01310-100", "98122-4417"]})
    plan = create_plan(2, code={"action": "replace", "kind": "postal_code", "independent": True}).pin_key(KEY)
    masked = veu.mask(frame, plan, KEY)
    assert (masked["code"] != frame["code"]).all()
    assert veu.unmask(masked, plan, KEY).equals(frame)


@pytest.mark.parametrize("version", [1, 2])
def test_postal_code_in_text_matches_its_column(version):
    frame = pl.DataFrame({"cep": ["01310-100", "69980-000"], "note": ["CEP 69980-000", "CEP 01310-100"]})
    rule = {"action": "replace", "kind": "cep", "independent": version > 1}
    masked = veu.mask(frame, create_plan(version, cep=rule, note="scrub"), KEY)
    assert masked["note"].to_list() == ("CEP " + masked["cep"].reverse()).to_list()


@pytest.mark.parametrize("size", [2, 10, 26, 90, 260, 1000])
def test_independent_permutation_is_invertible_without_fixed_points(size):
    numbers, tweaks = np.tile(np.arange(size), 5), np.repeat(np.arange(5), size)
    forward, backward = (KeyedPermutation(bytes(32), reverse, independent=True) for reverse in (False, True))
    permuted = forward.permute_integers(numbers, size, tweaks)
    assert (permuted != numbers).all()
    assert (backward.permute_integers(permuted, size, tweaks) == numbers).all()
