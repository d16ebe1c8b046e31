"""CNS, the national health card: fifteen digits whose sum, weighted 15 to 1, is a multiple of 11."""

import numpy as np

from veu.arrays import Integers
from veu.crypto.permutation import KeyedPermutation
from veu.kinds.codes import (
    CheckDigits,
    compute_weighted_sum,
    make_permuting_generator,
    preserve_prefix,
    preserve_remainder_ten,
    transform_codes_where,
)
from veu.kinds.kind import Category, Kind
from veu.text.symbols import check_symbols


def _compute_complement(body: Integers) -> Integers:
    """Return the number that makes the weighted sum of `body` a multiple of 11."""
    return -compute_weighted_sum(body, range(15, 15 - len(body), -1)) % 11


def _compute_definitive_suffix(body: Integers) -> Integers:
    """Return 000 and the check digit, or 001 and 8 if the check digit would be 10."""
    digit = _compute_complement(body)
    zero = np.zeros_like(digit)
    return np.vstack([zero, zero, digit == 10, np.where(digit == 10, 8, digit)])


_permute_definitive = CheckDigits(4, _compute_definitive_suffix).wrap_permutation(preserve_prefix(1))
_permute_provisional = CheckDigits(1, _compute_complement).wrap_permutation(
    preserve_remainder_ten(_compute_complement, preserve_prefix(1))
)


def _permute_block(block: Integers, permutation: KeyedPermutation) -> Integers:
    return transform_codes_where(
        block[0] <= 2,
        block,
        lambda subset: _permute_definitive(subset, permutation),
        lambda subset: _permute_provisional(subset, permutation),
    )


CNS = Kind(
    name="cns",
    category=Category.NATIONAL_ID,
    label="health card (CNS)",
    examples=("123 4567 8901 0000", "700000000000005", "898001160660303"),
    headers="cns cartao_sus cartao_nacional_saude cartao_saude",
    ambiguous_headers="sus",
    pattern=r"[12789]\d{2}[. ]?\d{4}[. ]?\d{4}[. ]?\d{4}",
    check=lambda values: check_symbols(values, lambda block: _compute_complement(block) == 0),
    random_pass_rate=0.09,
    search_pattern=r"[12789]\d{2}[. ]\d{4}[. ]\d{4}[. ]\d{4}",
    replace=make_permuting_generator("cns", _permute_block),
    reversible=True,
)
