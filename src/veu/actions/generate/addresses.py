"""Features of addresses. A surrogate is on another street in the same district or, outside Korea, state."""

from functools import cache, cached_property
from typing import Self

import numpy as np
import polars as pl

from veu.actions.generate.features import ValueFeatures, count_characters, hash_values
from veu.arrays import Indices, Mask
from veu.kinds import SurrogateConfig
from veu.kinds.generic.street_address import STATES
from veu.kinds.latin_words import PARTICLES
from veu.kinds.vocabulary import load_word_lists
from veu.text.columns import apply_where, concat_strings, contains_pattern, factorize_values
from veu.text.normalization import detect_letter_case, to_canonical_key
from veu.text.ragged import RaggedArray
from veu.text.spans import find_words

_STATE = rf"(?:{'|'.join(STATES)})"
_POSTAL_CODE = r"[-, ]+(?:CEP:? ?)?[0-9][-.0-9]{4,9}"
_ENDING = rf"(?i)(?:[,/-] ?{_STATE}(?:{_POSTAL_CODE})?| {_STATE}{_POSTAL_CODE})(?:, ?(?:Bra[sz]il|USA?))?$"
_STREET = r"^[^\pL]*\pL[^0-9,(]*"
_UPPER_CASE_WORD = r"(?i)^(?:[xvi]+|sn|br|nw|ne|sw|cep|po|us)$"


@cache
def _build_region_pattern() -> str:
    lists = load_word_lists("ko_KR")
    long, short, districts = (
        "|".join(sorted(lists[name], key=len, reverse=True))
        for name in ("provinces", "short_provinces", "districts")
    )
    return rf"^(?:(?:{long}) *|(?:{short}) +){{0,2}}(?:(?:{districts}) *){{0,2}}"


def split_region(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split Korean addresses into the province and district as written, which may be empty, and the remainder."""
    region = values.str.extract(_build_region_pattern(), 0)
    return region, values.str.strip_prefix(region)


def to_mixed_case(values: pl.Series) -> pl.Series:
    """Return addresses in conventional mixed case, as in `Rua XV de Novembro, 12 - SP`."""
    ending = values.str.extract(_ENDING, 0).fill_null("")
    spans = find_words(values.str.strip_suffix(ending))
    distinct_words, codes = spans.factorize_text()
    lower = distinct_words.str.to_lowercase()
    is_particle = lower.is_in(PARTICLES).to_numpy()[codes] & (spans.get_byte_after() == ord(" "))
    is_particle &= spans.get_byte_before(2) > ord("@")  # In 701 E Main St, "E" is not a particle.
    is_ordinal = lower.is_in(["st", "nd", "rd", "th"]).to_numpy()[codes] & (
        spans.get_byte_before() - ord("0") < 10
    )
    case = np.where(is_particle | is_ordinal, 2, contains_pattern(distinct_words, _UPPER_CASE_WORD)[codes])
    choices = RaggedArray.from_utf8(
        pl.concat([distinct_words.str.to_titlecase(), distinct_words.str.to_uppercase(), lower])
    )
    return concat_strings(
        spans.replace_from(choices, codes + case * len(distinct_words)), ending.str.to_uppercase()
    )


class _StreetFeatures(ValueFeatures):
    """The base class of address features, which rejects a surrogate on the street of its original."""

    def __init__(self, values: pl.Series, local: pl.Series, style: SurrogateConfig) -> None:
        self.seeds = style.hash_values("generate", to_canonical_key(values))[:, 0]
        self.replaced_lengths = count_characters(local)
        self._local = local
        self._street = hash_values(
            to_canonical_key(local.str.extract(_STREET, 0)).str.strip_chars_start("0123456789")
        )

    def overlaps_original(self, rows: Indices, pool: Self, pool_indices: Indices) -> Mask:
        return np.asarray(self._street[rows] == pool._street[pool_indices])


class LatinAddressFeatures(_StreetFeatures):
    """Matches addresses by state and, where the pool allows, by whether they have a house number."""

    def __init__(self, values: pl.Series, style: SurrogateConfig) -> None:
        super().__init__(values, values, style)
        state = values.str.extract(_ENDING, 0).str.extract("[A-Za-z]{2}", 0).str.to_uppercase()
        states = hash_values(state.fill_null("")) * contains_pattern(values, r"\pL{3}")
        self.bucket_keys = [(states + contains_pattern(values, "[0-9]")) * (states != 0), states]

    def format_surrogates(self, rows: Indices, pool: Self, pool_indices: Indices) -> pl.Series:
        return pool._case_variants.gather(
            pool_indices + detect_letter_case(self._local.gather(rows)) * len(pool._local)
        )

    @cached_property
    def _case_variants(self) -> pl.Series:
        """Every value in each case, as `letter_case` numbers them."""
        mixed = apply_where(detect_letter_case(self._local) > 0, self._local, to_mixed_case)
        return pl.concat([mixed, mixed.str.to_uppercase(), mixed.str.to_lowercase()], rechunk=True)


class KoreanAddressFeatures(_StreetFeatures):
    """Matches addresses by region, which is preserved as written. 충청북도 and 충북 have the same bucket key."""

    def __init__(self, values: pl.Series, style: SurrogateConfig) -> None:
        self._region, local = split_region(values)
        super().__init__(values, local, style)
        regions, codes = factorize_values(self._region)
        regions = regions.str.replace("^대한민국 *", "").str.replace("^(.)[청라상]([남북])도", "$1$2")
        regions = to_canonical_key(regions.str.replace("^(..)(?:(?:특별자치|특별|광역)[시도]|[시도])", "$1"))
        # A unit number or a region alone is not an address, and gets no surrogate from the pool.
        is_address = contains_pattern(local, r"[가-힣][0-9]*[로길동리가읍면]")
        self.bucket_keys = [hash_values(regions)[codes] * is_address]

    def format_surrogates(self, rows: Indices, pool: Self, pool_indices: Indices) -> pl.Series:
        return concat_strings(self._region.gather(rows), pool._local.gather(pool_indices))
