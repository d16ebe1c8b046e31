"""CPF, the taxpayer number of a person. The ninth digit encodes the region, so it is permuted too."""

import numpy as np

from veu.arrays import Integers, Mask
from veu.crypto.permutation import KeyedPermutation
from veu.kinds.codes import (
    make_mod11_check,
    make_permuting_generator,
    preserve_invariant,
    transform_codes_where,
)
from veu.kinds.kind import Category, Kind

_CHECK = make_mod11_check(range(10, 1, -1), range(11, 1, -1))


def _is_repeated(body: Integers) -> Mask:
    """Return a mask of the codes such as 111.111.111-11, which pass the check but are never issued."""
    return np.asarray((body == body[0]).all(axis=0))


def _permute_body(body: Integers, permutation: KeyedPermutation) -> Integers:
    return transform_codes_where(
        _is_repeated(body),
        body,
        lambda subset: permutation.permute_symbols(subset[:1]).repeat(9, axis=0),
        lambda subset: preserve_invariant(_is_repeated)(subset, permutation),
    )


CPF = Kind(
    name="cpf",
    category=Category.NATIONAL_ID,
    label="CPF",
    examples=("123.456.789-09", "52998224725", "012.345.678-90"),
    headers="cpf",
    ambiguous_headers="cic documento doc",
    distinctive_pattern=r"[*xX#]{3}\.?\d{3}\.?\d{3}-?[*xX#]{2}|\d{3}\.?[*xX]{3}\.?[*xX]{3}-?\d{2}",
    pattern=r"\d{3}[., ]?\d{3}[., ]?\d{3} ?[-–./ ]? ?\d{2}",
    check=_CHECK.check_values,
    random_pass_rate=0.01,
    zero_padding_lengths=(3, 11),
    search_pattern=r"\d{3}\.\d{3}\.\d{3}[-–./]\d{2}|\d{9}-\d{2}|\*{3}\.\d{3}\.\d{3}-\*\*",
    replace=make_permuting_generator("cpf", _CHECK.wrap_permutation(_permute_body)),
    reversible=True,
    visible_slice=slice(3, 9),
)
