"""Unformatted identifiers in encoded cells of a kept column."""

import polars as pl

import veu


def test_mask_replaces_full_width_card_number_among_labels():
    labels = ["cash", "voucher"] * 30
    card = "".join(chr(ord(digit) + 0xFEE0) for digit in "4539578763621486")
    *kept, replaced = veu.mask(pl.DataFrame({"method": [*labels, card]}))["method"]
    assert kept == labels
    assert replaced != card
    assert len(replaced) == len(card)
