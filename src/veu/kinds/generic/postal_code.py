"""Postal codes. The first three characters, about a city or a district, are kept."""

import numpy as np
import polars as pl

from veu.arrays import Integers
from veu.crypto.permutation import KeyedPermutation, digits_to_integers
from veu.kinds.kind import Category, Kind, SurrogateConfig
from veu.text.symbols import map_symbols


def _permute_block(block: Integers, permutation: KeyedPermutation) -> Integers:
    """Permute the symbols after the third in two parts, so that a ZIP code and its ZIP+4 still agree."""
    area = digits_to_integers(block[:3], 36)
    return np.vstack(
        [
            block[:3],
            permutation.permute_symbols(block[3:5], area),
            permutation.permute_symbols(block[5:], area + 36**3),
        ]
    )


def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    permutation = config.derive_permutation("postal_code", independent=config.independent)
    return map_symbols(values, lambda block: _permute_block(block, permutation), letters=True)


CEP = Kind(
    name="cep",
    category=Category.POSTAL_CODE,
    label="CEP",
    examples=("01310-100", "69.980-000", "12230060"),
    headers="cep codigo_postal cod_postal",
    distinctive_pattern=r"\d{2}\.?\d{3}-\d{3}",
    common_pattern=r"\d{8}",
    context_categories=(Category.STREET_ADDRESS,),
    pattern=r"\d{2}\.?\d{3}[-. ]?\d{3}",
    zero_padding_lengths=(7, 8),
    replace=_replace_values,
    reversible=True,
    visible_slice=slice(3),
)

KOREAN_POSTCODE = Kind(
    name="kr_postcode",
    category=Category.POSTAL_CODE,
    label="postcode",
    examples=("06236", "135-080"),
    headers="우편번호",
    ambiguous_headers="우편",
    common_pattern=r"\d{3}-\d{3}",
    context_categories=(Category.STREET_ADDRESS, Category.LOCALITY),
    pattern=r"\d{5}|\d{3}-?\d{3}",
    zero_padding_lengths=(4, 5),
    replace=_replace_values,
    reversible=True,
    visible_slice=slice(3),
)

ZIP = Kind(
    name="zip",
    category=Category.POSTAL_CODE,
    label="ZIP code",
    examples=("02134", "98122-4417"),
    headers="zip zipcode zip_code zip_cd zcta",
    common_pattern=r"\d{5}(?:-\d{4})?",
    context_categories=(Category.STREET_ADDRESS, Category.LOCALITY),
    pattern=r"\d{5}(?:[- ]?\d{4})?",
    zero_padding_lengths=(3, 5, 9),
    replace=_replace_values,
    reversible=True,
    visible_slice=slice(3),
)

POSTAL_CODE = Kind(
    name="postal_code",
    category=Category.POSTAL_CODE,
    label="postal code",
    examples=("WA1 1DP", "T2F 8M4", "1010", "S-958 22"),
    headers="postal postcode postal_code post_code post_no plz pstlz pincode",
    distinctive_pattern=r"(?i:[A-Z]{1,2}\d[A-Z0-9]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d)",
    pattern=(
        r"(?:[A-Za-z]{2}[- ]?\d|[A-Za-z][- ]?\d[0-9A-Za-z]|\d[- ]?[0-9A-Za-z][- ]?[0-9A-Za-z])"
        r"(?:[- ]?[0-9A-Za-z]){1,6}"
    ),
    replace=_replace_values,
    reversible=True,
    visible_slice=slice(3),
)
