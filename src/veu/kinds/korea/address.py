"""Korean addresses, by road name or by lot.

The province, district and suffixes such as 로 and 동 are preserved.
"""

from functools import cache

import polars as pl

from veu.kinds.column_words import ColumnWords
from veu.kinds.kind import SurrogateConfig
from veu.kinds.vocabulary import WordPools, load_word_lists
from veu.text.columns import concat_strings

_SUFFIXES = "번길|대로|번지|아파트|빌라|빌딩|타워|오피스텔|맨션|마을|단지|상가|센터|회관|학교|거리|로|길|동|읍|면|리|가"
_PRESERVED_WORDS = [
    "산",
    "층",
    "호",
    "호실",
    "지하",
    "번",
    "차",
    "관",
    "외",
    "필지",
    "일원",
    "일대",
    "블록",
    "통",
    "반",
    "내",
    "우",
]


@cache
def _load_toponym_pools() -> WordPools:
    return WordPools([load_word_lists("ko_KR")["places"]])


@cache
def _build_word_pattern() -> str:
    """Return a pattern that captures regions, a stem and a suffix, since real data often omits the spaces."""
    lists = load_word_lists("ko_KR")
    regions = "|".join(sorted(lists["provinces"] + lists["districts"], key=len, reverse=True))
    return f"^((?:{regions})*)(.*?)({_SUFFIXES})?$"


def replace_korean_addresses(text: ColumnWords, config: SurrogateConfig) -> pl.Series:
    """Return surrogates for the Korean addresses in `text`, with new stems and digits."""
    region, stem, suffix = text.unique_words.str.extract_groups(_build_word_pattern()).struct.unnest()
    short_province = text.expand_to_occurrences(
        text.unique_words.is_in(load_word_lists("ko_KR")["short_provinces"])
    ) & (text.spans.positions == 0)
    is_kept = (stem == "") | text.unique_words.is_in(_PRESERVED_WORDS) | pl.Series(text.is_letter)
    selected = ~(text.expand_to_occurrences(is_kept) | short_province)

    codes, pools = text.codes[selected], _load_toponym_pools()
    seeds = text.seeds[text.spans.rows[selected]]
    word_indices = pools.sample_indices(
        0, seeds, text.spans.positions[selected], avoid=pools.get_canonical_ids(stem)[codes]
    )
    new = concat_strings(
        region.gather(codes), pools.get_words(word_indices), suffix.fill_null("").gather(codes)
    )
    return text.replace_words(selected, new)
