"""The US Social Security number. It has no check digit, only ranges that are never issued."""

import numpy as np

from veu.arrays import Integers
from veu.crypto.permutation import KeyedPermutation, digits_to_integers
from veu.kinds.codes import (
    make_permuting_generator,
    preserve_invariant,
    preserve_prefix,
    transform_codes_where,
)
from veu.kinds.kind import Category, Kind


def _classify_number(block: Integers) -> Integers:
    """Return 0 for an issued number, 1 for one with a part that is never issued, 2 for a tax number (9xx)."""
    area = digits_to_integers(block[:3])
    unissued = (area == 0) | (area == 666) | ~block[3:5].any(axis=0) | ~block[5:].any(axis=0)
    return np.where(area >= 900, 2, unissued)


def _permute_block(block: Integers, permutation: KeyedPermutation) -> Integers:
    return transform_codes_where(
        block[0] == 9,
        block,
        lambda subset: preserve_prefix(1)(subset, permutation),
        lambda subset: preserve_invariant(_classify_number)(subset, permutation),
    )


SSN = Kind(
    name="ssn",
    category=Category.NATIONAL_ID,
    label="Social Security number",
    examples=("536-22-1234", "012345678", "999-58-4669"),
    headers="ssn social_security social_security_number soc_sec soc_sec_id itin",
    ambiguous_headers="social tin",
    common_pattern=r"[0-8]\d{8}",
    context_categories=(Category.BIRTH_DATE,),
    pattern=r"\d{3}[-. ]?\d{2}[-. ]?\d{4}",
    zero_padding_lengths=(7, 9),
    search_pattern=r"\d{3}-\d{2}-\d{4}",
    replace=make_permuting_generator("ssn", _permute_block),
    reversible=True,
)
