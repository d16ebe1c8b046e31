"""International bank account numbers (ISO 13616). The country is kept; checks within the national part are not."""

import numpy as np

from veu.arrays import Integers
from veu.crypto.permutation import KeyedPermutation, integers_to_digits
from veu.kinds.codes import CheckDigits, make_permuting_generator, reduce_modulo
from veu.kinds.kind import Category, Kind
from veu.text.symbols import check_symbols


def _compute_check_digits(body: Integers) -> Integers:
    remainder: Integers = np.zeros(body.shape[1], np.int16)
    for symbols, shift in zip(body, 10 + np.int16(90) * (body >= 10), strict=True):
        remainder = reduce_modulo(remainder * shift + symbols, 97)
    return integers_to_digits(98 - remainder * 100 % 97, 2)


# The check is computed with the first four characters moved to the end.
_CHECK = CheckDigits(2, _compute_check_digits)
_permute_rotated = _CHECK.wrap_permutation(
    lambda body, permutation: np.vstack([permutation.permute_symbols(body[:-2]), body[-2:]])
)


def _permute_block(block: Integers, permutation: KeyedPermutation) -> Integers:
    return np.roll(_permute_rotated(np.roll(block, -4, axis=0), permutation), 4, axis=0)


IBAN = Kind(
    name="iban",
    category=Category.PAYMENT,
    label="IBAN",
    examples=("GB82 WEST 1234 5698 7654 32", "DE89370400440532013000", "BR1800360305000010009795493C1"),
    headers="iban",
    pattern=r"[A-Za-z]{2}\d{2}(?:[- ]?[0-9A-Za-z]){11,30}",
    check=lambda values: check_symbols(values, lambda block: _CHECK.check_block(np.roll(block, -4, axis=0))),
    random_pass_rate=0.01,
    search_pattern=r"[A-Z]{2}\d{2} ?[0-9A-Z]{4}(?: ?\d{4}){2,5}(?: ?\d[0-9A-Z]{0,3})?(?: ?[A-Z]?\d)?",
    replace=make_permuting_generator("iban", _permute_block, letters=True),
    reversible=True,
)
