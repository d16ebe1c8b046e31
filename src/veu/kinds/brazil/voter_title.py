"""Título de eleitor: a serial of eight digits, the state in two, and two check digits. The state is kept."""

import numpy as np

from veu.arrays import Integers
from veu.kinds.codes import CheckDigits, compute_weighted_sum, make_permuting_generator, preserve_invariant
from veu.kinds.kind import Category, Kind


def _compute_check_digits(body: Integers, *, zero_as_one: bool = False) -> Integers:
    """Return both check digits.

    With `zero_as_one`, a remainder of 0 is written 1 in São Paulo (01) and Minas Gerais (02), as some
    authorities do.
    """
    special = zero_as_one & (body[8] == 0) & (body[9] <= 2)

    def reduce_total(total: Integers) -> Integers:
        return np.where(special & (total % 11 == 0), 1, total % 11 % 10)

    first = reduce_total(compute_weighted_sum(body[:8], range(2, 10)))
    return np.vstack([first, reduce_total(compute_weighted_sum(np.vstack([body[8:], first]), (7, 8, 9)))])


def _compute_rule_difference(body: Integers) -> Integers:
    """Return the difference between the two rules.

    It is preserved, so a surrogate passes its original's rule.
    """
    return compute_weighted_sum(
        (_compute_check_digits(body, zero_as_one=True) - _compute_check_digits(body)) % 10, (10, 1)
    )


_CHECK = CheckDigits(2, _compute_check_digits)
_OTHER_CHECK = CheckDigits(2, lambda body: _compute_check_digits(body, zero_as_one=True))
_permute_serial = preserve_invariant(
    _compute_rule_difference,
    lambda body, permutation: np.vstack([permutation.permute_symbols(body[:8]), body[8:]]),
)

VOTER_TITLE = Kind(
    name="voter_title",
    category=Category.NATIONAL_ID,
    label="voter title",
    examples=("0043 5687 0906", "102385010671"),
    headers="titulo_eleitor titulo_eleitoral tit_eleitor inscricao_eleitoral voter_id",
    ambiguous_headers="titulo",
    pattern=r"\d{4}[. ]?\d{4}[. ]?(?:0[1-9]|1\d|2[0-8])[-/ ]?\d{2}",
    check=lambda values: _CHECK.check_values(values) | _OTHER_CHECK.check_values(values),
    random_pass_rate=0.011,
    zero_padding_lengths=(7, 12),
    replace=make_permuting_generator("voter_title", _CHECK.wrap_permutation(_permute_serial)),
    reversible=True,
)
