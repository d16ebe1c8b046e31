"""Korean names: a family name sampled by its real frequency, and a given name built from two syllables."""

from functools import cache

import numpy as np
import polars as pl

from veu.arrays import Indices, Mask
from veu.kinds.column_words import ColumnWords
from veu.kinds.kind import SurrogateConfig
from veu.kinds.latin_words import ENGLISH_OFFSET, FAMILY, load_name_pools
from veu.kinds.vocabulary import WordPools, load_word_lists
from veu.text.columns import HANGUL_PATTERN, concat_strings, contains_pattern, scatter_values

_PRESERVED_WORDS = """
    님 씨 외 명 인 및 대표 대표이사 각자 공동 각자대표 공동대표 고객님 사원 주임 대리 과장 차장 부장 팀장 실장
    상무 전무 사장 회장 원장 교수 선생님
""".split()
# Pool indices. `_FIRST` and `_LAST` hold syllables of female names, and the pool after each holds male ones.
_FAMILY, _LONG_FAMILY, _FIRST, _LAST, _EMPTY = 0, 1, 2, 4, 6


@cache
def _load_pools() -> WordPools:
    lists = load_word_lists("ko_KR")
    frequencies = zip(lists["family"], lists["family_per_thousand"], strict=True)
    family = [name for name, per_thousand in frequencies for _ in range(int(per_thousand))]
    syllables = [lists[f"{sex}_{position}"] for position in ("first", "last") for sex in ("female", "male")]
    return WordPools([family, lists["long_family"], *syllables, [""]])


def infer_korean_sex(words: pl.Series) -> Indices:
    """Return 0 for a female name, 1 for a male one, and -1 if the last syllable is unisex or unlisted."""
    last, lists = words.str.tail(1), load_word_lists("ko_KR")
    unisex = list("경선영윤정주지진현수우원민빈서")
    known = [
        (last.is_in(lists[f"{sex}_last"]) & ~last.is_in(unisex)).to_numpy() for sex in ("female", "male")
    ]
    return np.select(known, [0, 1], -1)


def replace_korean_names(
    text: ColumnWords, after_separator: Mask, has_separator: Mask, config: SurrogateConfig
) -> pl.Series:
    """Return surrogates for the Korean names in `text`.

    The masks give, for each word, whether it follows `NAME_SEPARATOR` and whether its value has one.
    """
    spans = text.spans
    # In 홍 길동 or 홍*동 a short word continues the preceding name, and a separator determines which part it is.
    length = text.expand_to_occurrences(text.unique_words.str.len_chars())
    has_family = np.where(has_separator, ~after_separator, (spans.positions == 0) | (length >= 3))
    has_given = np.where(has_separator, after_separator, (spans.positions > 0) | (length >= 2))
    is_title = (
        text.expand_to_occurrences(text.unique_words.is_in(_PRESERVED_WORDS))
        & (spans.positions > 0)
        & ~has_separator
        & (spans.get_byte_before() != ord("*"))
    )
    long_family = np.where(has_given, length >= 4, length >= 2)
    syllables = np.where(has_given, length - has_family, 0)

    names_before = np.cumsum(has_family & (spans.positions > 0))
    counters = 4 * (names_before - names_before[np.arange(len(spans)) - spans.positions])
    seeds, sex = text.seeds[spans.rows], text.expand_to_occurrences(infer_korean_sex(text.unique_words))
    sex = np.where(sex < 0, text.random_bits[spans.rows], sex)

    pools = _load_pools()
    # Neither the family name nor the last syllable stays, so each part differs from its original.
    first, last = (
        text.expand_to_occurrences(pools.get_canonical_ids(syllable))
        for syllable in (text.unique_words.str.head(1), text.unique_words.str.tail(1))
    )
    whole = text.expand_to_occurrences(pools.get_canonical_ids(text.unique_words))
    parts = (
        (
            np.where(has_family, _FAMILY + long_family, _EMPTY),
            np.where(has_given | ~long_family, first, whole),
        ),
        (np.where(syllables >= 2, _FIRST + sex, _EMPTY), None),
        (np.where(syllables >= 1, _LAST + sex, _EMPTY), last),
    )
    new = concat_strings(
        *(
            pools.get_words(pools.sample_indices(pool, seeds, counters + counter, avoid))
            for counter, (pool, avoid) in enumerate(parts)
        )
    )

    foreign = ~text.expand_to_occurrences(contains_pattern(text.unique_words, HANGUL_PATTERN))
    latin = load_name_pools(ascii_only=True)
    word_indices = latin.sample_indices(FAMILY + ENGLISH_OFFSET, seeds[foreign], spans.positions[foreign])
    new = scatter_values(
        new, foreign, latin.get_words(word_indices, text.expand_to_occurrences(text.case)[foreign])
    )
    return text.replace_words(~is_title, new.filter(~is_title))
