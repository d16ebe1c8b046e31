"""CNH, the driving licence: nine digits and two check digits, on whose rule validators disagree."""

import numpy as np

from veu.arrays import Integers
from veu.crypto.permutation import KeyedPermutation
from veu.kinds.codes import (
    CheckDigits,
    compute_weighted_sum,
    make_permuting_generator,
    preserve_remainder_ten,
)
from veu.kinds.kind import Category, Kind


def _compute_first_remainder(body: Integers) -> Integers:
    return compute_weighted_sum(body, range(9, 0, -1)) % 11


def _compute_check_digits(body: Integers, discount: int = 0) -> Integers:
    """Return both check digits.

    One rule subtracts a `discount` of 2 from the second if the first remainder is 10.
    """
    first = _compute_first_remainder(body)
    second = (compute_weighted_sum(body, range(1, 10)) - discount * (first == 10)) % 11
    return np.asarray(np.vstack([first, second]) % 10)


_CHECK = CheckDigits(2, _compute_check_digits)
_OTHER_CHECK = CheckDigits(2, lambda body: _compute_check_digits(body, 2))
_permute_by_first_rule = _CHECK.wrap_permutation(preserve_remainder_ten(_compute_first_remainder))


def _permute_block(block: Integers, permutation: KeyedPermutation) -> Integers:
    """Permute `block`, and swap two values of the last digit so that a surrogate passes its original's rule."""
    new = _permute_by_first_rule(block, permutation)
    old_difference, new_difference = (
        _compute_check_digits(codes[:-2], 2)[1] - _compute_check_digits(codes[:-2])[1]
        for codes in (block, new)
    )
    error = new[-1] - _compute_check_digits(new[:-2])[1]
    direction = ((error - old_difference) % 10 == 0).astype(np.int16) - ((error - new_difference) % 10 == 0)
    new[-1] = (new[-1] + direction * (new_difference - old_difference)) % 10
    return new


CNH = Kind(
    name="cnh",
    category=Category.NATIONAL_ID,
    label="driving licence (CNH)",
    examples=("02650306461", "98765432109"),
    headers="cnh carteira_motorista carteira_habilitacao",
    ambiguous_headers="habilitacao",
    pattern=r"\d{3}[. ]?\d{3}[. ]?\d{3}[- ]?\d{2}",
    check=lambda values: _CHECK.check_values(values) | _OTHER_CHECK.check_values(values),
    random_pass_rate=0.011,
    zero_padding_lengths=(8, 11),
    replace=make_permuting_generator("cnh", _permute_block),
    reversible=True,
)
