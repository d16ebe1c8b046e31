"""RG, a state's identity card. There is no national form, so only São Paulo's check digit is respected."""

import numpy as np
import polars as pl

from veu.arrays import Integers, Mask
from veu.kinds.codes import (
    CheckDigits,
    compute_weighted_sum,
    make_permuting_generator,
    permute_significant_digits,
    preserve_remainder_ten,
)
from veu.kinds.kind import Category, Kind, SurrogateConfig
from veu.text.columns import apply_where, contains_pattern
from veu.text.symbols import check_symbols


def _compute_check_digit(body: Integers) -> Integers:
    """Return São Paulo's check digit, where 10 is written X."""
    return -compute_weighted_sum(body[::-1][:8], range(9, 1, -1)[: len(body)]) % 11


def _is_valid_in_sao_paulo(block: Integers) -> Mask:
    return np.asarray((block[-1].clip(max=10) == _compute_check_digit(block[:-1])) & (len(block) == 9))


_permute_body = preserve_remainder_ten(_compute_check_digit, permute_significant_digits)
_replace_with_x = make_permuting_generator("rg", _permute_body)
_replace_with_digit = make_permuting_generator(
    "rg", CheckDigits(1, _compute_check_digit).wrap_permutation(_permute_body)
)


def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    ends_in_x = contains_pattern(values, r"[0-9][-. ]?[xX]\b")
    return apply_where(
        ends_in_x,
        values,
        lambda subset: _replace_with_x(subset, config),
        lambda subset: _replace_with_digit(subset, config),
    )


_STATE = "(?:A[CLMP]|BA|CE|DF|ES|GO|M[AGST]|P[ABEIR]|R[JNORS]|S[CEP]|TO)"
_ISSUER = rf"(?i:(?:SSP|SDS|SESP|SEJUSP|SJS|SSPDS|PC|IFP|IGP|DIC|DETRAN|DGPC)(?:[-/ ]*{_STATE})?|{_STATE})"

RG = Kind(
    name="rg",
    category=Category.NATIONAL_ID,
    label="identity card (RG)",
    examples=("24.678.131-2", "39.406.714-X", "MG-12.345.678", "4567890 SSP/PE"),
    headers="rg registro_geral carteira_identidade cedula_identidade documento_identidade pfisica",
    ambiguous_headers="identidade ident",
    partial_check=lambda values: check_symbols(values, _is_valid_in_sao_paulo),
    random_pass_rate=0.1,
    pattern=rf"(?:{_ISSUER}[-/ ]*)?\d(?:[-. ]?\d){{4,13}}(?:[-. ]?[xX])?(?:[-/ ]+{_ISSUER})?",
    search_pattern=r"\d{1,2}\.\d{3}\.\d{3}-[\dxX]",
    replace=_replace_values,
    reversible=True,
)
