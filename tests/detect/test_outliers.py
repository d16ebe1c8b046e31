"""Unformatted identifiers among the labels of a categorical column."""

import polars as pl

import veu

LABELS = ["bronze", "diamante", "comum"] * 40
CPFS = ["52998224725", "11144477735", "39053344705"]


def test_mask_keeps_labels_around_valid_identifiers():
    masked = veu.mask(pl.DataFrame({"nivel": LABELS + CPFS}))["nivel"].to_list()
    assert masked[: len(LABELS)] == LABELS
    assert set(masked).isdisjoint(CPFS)


def test_mask_replaces_invalid_identifier_among_valid_identifiers():
    numbers = [*CPFS, "52998224799"]
    assert set(veu.mask(pl.DataFrame({"nivel": LABELS + numbers}))["nivel"]).isdisjoint(numbers)
