"""CNPJ, the taxpayer number of a company: a root of eight characters, a branch of four, and two check digits.

Since July 2026 the first twelve characters may be letters. Only the root is permuted, so branches stay together.
"""

import numpy as np

from veu.kinds.codes import CheckDigits, make_mod11_check, make_permuting_generator
from veu.kinds.kind import Category, Kind

_WEIGHTS = (6, 5, 4, 3, 2, 9, 8, 7, 6, 5, 4, 3, 2)
_RULE = make_mod11_check(_WEIGHTS[1:], _WEIGHTS)
# A letter's value is its ASCII code minus 48, so A is 17.
_CHECK = CheckDigits(2, lambda body: _RULE.compute(np.where(body < 10, body, body + 7)))
_ALNUM = "[0-9A-Za-z]"

CNPJ = Kind(
    name="cnpj",
    category=Category.COMPANY_ID,
    label="CNPJ",
    examples=("11.222.333/0001-81", "11222333000262", "12.ABC.345/01DE-35", "00.123.456/0001-49"),
    headers="cnpj cgc",
    ambiguous_headers="documento doc",
    pattern=rf"{_ALNUM}{{2}}[. ]?{_ALNUM}{{3}}[. ]?{_ALNUM}{{3}}[/. ]?{_ALNUM}{{4}}[-–. ]?\d{{2}}",
    check=_CHECK.check_values,
    random_pass_rate=0.01,
    zero_padding_lengths=(6, 14),
    search_pattern=rf"{_ALNUM}{{2}}\.{_ALNUM}{{3}}\.{_ALNUM}{{3}}/{_ALNUM}{{4}}-\d{{2}}|\d{{8}}/\d{{4}}-\d{{2}}",
    replace=make_permuting_generator(
        "cnpj",
        _CHECK.wrap_permutation(
            lambda body, permutation: np.vstack([permutation.permute_symbols(body[:8]), body[8:]])
        ),
        letters=True,
    ),
    reversible=True,
)
