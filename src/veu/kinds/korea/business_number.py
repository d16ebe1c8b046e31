"""사업자등록번호: tax office (3), type of business (2), serial (4) and a check digit. The type is kept."""

import numpy as np

from veu.arrays import Integers, Mask
from veu.crypto.permutation import KeyedPermutation, digits_to_integers
from veu.kinds.codes import CheckDigits, compute_weighted_sum, make_permuting_generator, preserve_invariant
from veu.kinds.kind import Category, Kind

_CHECK = CheckDigits(
    1, lambda body: -(compute_weighted_sum(body, (1, 3, 7, 1, 3, 7, 1, 3, 5)) + body[8] // 2) % 10
)


def _permute_office_and_serial(body: Integers, permutation: KeyedPermutation) -> Integers:
    new = permutation.permute_symbols(np.vstack([body[:3], body[5:]]), digits_to_integers(body[3:5]))
    return np.vstack([new[:3], body[3:5], new[3:]])


def _is_issued(body: Integers) -> Mask:
    return np.asarray((digits_to_integers(body[:3]) > 100) & body[5:].any(axis=0))


BUSINESS_NUMBER = Kind(
    name="kr_business_number",
    category=Category.COMPANY_ID,
    label="business registration number",
    examples=("123-45-67891", "2208162517"),
    headers="""
        사업자등록번호 사업자번호 business_registration_number business_number brn biz_no biz_reg_no bizrno
    """,
    pattern=r"\d{3}[- ]?\d{2}[- ]?\d{5}",
    check=_CHECK.check_values,
    random_pass_rate=0.1,
    search_pattern=r"\d{3}-\d{2}-\d{5}",
    replace=make_permuting_generator(
        "kr_business_number",
        _CHECK.wrap_permutation(preserve_invariant(_is_issued, _permute_office_and_serial)),
    ),
    reversible=True,
)
