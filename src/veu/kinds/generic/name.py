"""Person names. Each word of a surrogate is keyed on the whole name, which hides word frequencies.

Where a name's parts are known, as in split columns or `Silva, Ana`, they are processed as one string with
`NAME_SEPARATOR` between the given and the family part.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import polars as pl

from veu.arrays import Indices, Integers, Mask
from veu.kinds.column_words import COLUMN_BREAK, ColumnWords
from veu.kinds.kind import Category, Kind, SurrogateConfig, allow_learned_generator
from veu.kinds.korea.name import replace_korean_names
from veu.kinds.latin_words import (
    ENGLISH_OFFSET,
    FAMILY,
    FEMALE,
    MALE,
    PARTICLES,
    RARE_OFFSET,
    get_language_offsets,
    load_name_pools,
    replace_latin_words,
)
from veu.kinds.vocabulary import WordPools
from veu.text.columns import (
    apply_where,
    concat_strings,
    contains_any_byte,
    contains_hangul,
    contains_pattern,
    fullmatch_pattern,
)
from veu.text.normalization import normalize_nfc
from veu.text.ragged import RaggedArray

NAME_SEPARATOR = "\x1f"

TITLES = "dr dra sr sra srta prof profa mr mrs ms miss mx sir".split()
SUFFIXES = "jr junior filho filha neto sobrinho sr ii iii iv md phd dds dvm".split()
_ENDS_IN_SUFFIX = rf"(?i), ?(?:{'|'.join(SUFFIXES)})\.?$"
_FEMALE_ENDING, _MALE_ENDING = "(?:a|ne|ly|ete|ce|lle)$", "(?:o|on|os|[ae]l|[ie]r|us|rd)$"


@cache
def _build_sex_table(pools: WordPools) -> Indices:
    """Return a table from canonical id to `FEMALE`, `MALE` or -1.

    Common names take precedence, then Portuguese ones.
    """
    sexes = np.full(pools.membership.shape[1], -1)
    for pool_offset in (RARE_OFFSET + ENGLISH_OFFSET, RARE_OFFSET, ENGLISH_OFFSET, 0):
        for sex in (MALE, FEMALE):
            sexes[pools.membership[pool_offset + sex]] = sex
    return sexes


def _detect_language(text: ColumnWords, first: Indices, last: Indices, config: SurrogateConfig) -> Integers:
    """Return the pool offset of the `last` word's language, unless the `first` word is only in the other.

    A family name in both lists, such as Silva, is Portuguese.
    """
    pools = load_name_pools(config.ascii_only)
    listed, words = pools.membership, text.get_canonical_ids(pools)
    given_pt, given_en = (
        (listed[offset + FEMALE] | listed[offset + MALE])[words][first] for offset in (0, ENGLISH_OFFSET)
    )
    family_pt, family_en = (listed[offset + FAMILY][words][last] for offset in (0, ENGLISH_OFFSET))
    return get_language_offsets(
        family_pt & (given_pt | ~given_en), family_en & ~family_pt & (given_en | ~given_pt), config
    )


def _select_name_words(text: ColumnWords, in_family_part: Mask) -> Mask:
    """Return a mask of the words other than titles, particles and suffixes.

    Van, Le and Junior are also names, so position decides.
    """
    title, particle, suffix = (
        text.expand_to_occurrences(text.is_in(words)) for words in (TITLES, PARTICLES, SUFFIXES)
    )
    is_prefix = (title | (particle & (~text.is_first | in_family_part))) & ~text.is_last
    return text.ensure_selection(~(is_prefix | (suffix & ~text.is_first)))


def classify_name_words(text: ColumnWords, config: SurrogateConfig) -> tuple[Mask, Mask, Integers]:
    """Return, for each unique word, whether it is a family name, whether only a given name, and its sex or -1."""
    pools = load_name_pools(config.ascii_only)
    words = text.get_canonical_ids(pools)
    listed = _build_sex_table(pools)[words]
    is_surname = (pools.membership[FAMILY] | pools.membership[FAMILY + ENGLISH_OFFSET])[words]
    endings = [
        contains_pattern(text.canonical_keys, _FEMALE_ENDING),
        contains_pattern(text.canonical_keys, _MALE_ENDING),
    ]
    sexes = np.where(listed >= 0, listed, np.select(endings, [FEMALE, MALE], -1))
    return is_surname, (listed >= 0) & ~is_surname, sexes


def _replace_latin_names(
    text: ColumnWords, after_separator: Mask, has_separator: Mask, config: SurrogateConfig
) -> pl.Series:
    """Return surrogates for non-Korean names, preserving their structure, language and sex."""
    selected = _select_name_words(text, has_separator & after_separator)
    indices = np.flatnonzero(selected)
    rows, codes = text.spans.rows[indices], text.codes[indices]
    # Values with no word at all are left out of `counts`.
    first_indices = np.flatnonzero(np.diff(rows, prepend=-1))
    counts = np.diff(first_indices, append=len(rows))
    position, count = np.arange(len(rows)) - np.repeat(first_indices, counts), np.repeat(counts, counts)

    is_surname, is_given_name, sexes = classify_name_words(text, config)
    is_first_given = (position == 0) & ((count > 1) | ~is_surname[codes])
    is_given = is_first_given | ((position == 1) & (count > 2) & is_given_name[codes])
    if has_separator.any():
        is_given = np.where(has_separator[indices], ~after_separator[indices], is_given)

    sex = sexes[codes[first_indices]]
    sex = np.where(sex < 0, text.random_bits[rows[first_indices]], sex)
    # Short names need the rare words too, or many would share a surrogate.
    pool_offset = _detect_language(
        text, codes[first_indices], codes[first_indices + counts - 1], config
    ) + RARE_OFFSET * (counts <= 2)
    pool = np.where(is_given, np.repeat(sex, counts), FAMILY) + np.repeat(pool_offset, counts)
    return replace_latin_words(text, selected, pool, position, config)


@allow_learned_generator
def _replace_names(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    def replace_with(
        generate: Callable[[ColumnWords, Mask, Mask, SurrogateConfig], pl.Series], subset: pl.Series
    ) -> pl.Series:
        text = ColumnWords(subset, config, "name")
        spans = text.spans
        after_separator = has_separator = np.zeros(len(spans), bool)
        if (spans.cells.items == ord(NAME_SEPARATOR)).any():
            separator = subset.str.find(NAME_SEPARATOR, literal=True).fill_null(-1).to_numpy()[spans.rows]
            after_separator, has_separator = (
                spans.starts - spans.cells.offsets[spans.rows] > separator,
                separator >= 0,
            )
        return generate(text, after_separator, has_separator, config)

    return apply_where(
        contains_hangul(values),
        values,
        partial(replace_with, replace_korean_names),
        partial(replace_with, _replace_latin_names),
    )


def replace_name_parts(
    given: Sequence[pl.Series], family: Sequence[pl.Series], config: SurrogateConfig
) -> list[pl.Series]:
    """Return surrogate columns for names split into `given` and `family` columns, in that order.

    Cells must not be null.
    """
    separators = NAME_SEPARATOR + COLUMN_BREAK
    columns = [
        normalize_nfc(
            column.str.replace_all(f"[{separators}]", " ")
            if contains_any_byte(column, separators.encode())
            else column
        )
        for column in (*given, *family)
    ]
    first, last = (
        [part for column in side for part in (column, COLUMN_BREAK)]
        for side in (columns[: len(given)], columns[len(given) :])
    )
    whole = concat_strings(*first, NAME_SEPARATOR, *last)
    if (is_korean := contains_hangul(whole)).any():
        whole = concat_strings(*last, NAME_SEPARATOR, *first).zip_with(pl.Series(is_korean), whole)
    parts, count = _split_at_breaks(_replace_names(whole, config)), len(columns)
    starts, rotation = np.arange(len(whole)) * count, is_korean * len(family)
    return [parts[starts + (position + rotation) % count] for position in range(count)]


def _split_at_breaks(names: pl.Series) -> pl.Series:
    """Split `names` at each `COLUMN_BREAK`, and return all the parts in one Series."""
    text = RaggedArray.from_utf8(names).items
    is_break, is_separator = text == ord(COLUMN_BREAK), text == ord(NAME_SEPARATOR)
    return (
        RaggedArray(text, np.append(0, np.flatnonzero(is_break)))
        .filter_items(~(is_break | is_separator))
        .to_series()
    )


def _replace_full_names(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    def replace_inverted(subset: pl.Series) -> pl.Series:
        family, given = subset.str.splitn(",", 2).struct.unnest()
        given, family = replace_name_parts([given], [family], config)
        return concat_strings(family, ",", given)

    values = normalize_nfc(values)
    if not contains_any_byte(values, b","):
        return _replace_names(values, config)
    inverted = fullmatch_pattern(values, "[^,가-힣]+,[^,가-힣]+") & ~contains_pattern(values, _ENDS_IN_SUFFIX)
    return apply_where(inverted, values, replace_inverted, lambda subset: _replace_names(subset, config))


_PERSON_CATEGORIES = (Category.NATIONAL_ID, Category.BIRTH_DATE, Category.SEX)

FULL_NAME = Kind(
    name="full_name",
    category=Category.PERSON_NAME,
    label="full name",
    examples=("Ana Paula da Silva", "JOHN F. SMITH JR.", "홍길동", "Souza, José"),
    headers="""
        full_name legal_name real_name nome_completo nome_social nome_civil nome_urna nome_guerra filiacao
        성명 성함 실명 한글명 한자명 예금주 한자성명 한자이름 氏名 姓名 фио ονοματεπωνυμο
    """,
    ambiguous_headers="display_name alias apelido signature 영문명 フリガナ ふりがな",
    context_categories=_PERSON_CATEGORIES,
    replace=_replace_full_names,
)

GIVEN_NAME = Kind(
    name="given_name",
    category=Category.PERSON_NAME,
    label="given name",
    examples=("Maria Eduarda", "john", "길동"),
    headers="""
        first_name given_name middle_name name_first name_given name_middle preferred_name christian_name
        forename fname first_nm mname primeiro_nome nome_meio nome_proprio prenome vorna имя отчество
    """,
    ambiguous_headers="first given middle fn",
    context_categories=_PERSON_CATEGORIES,
    replace=lambda values, config: replace_name_parts([values], [], config)[0],
)

FAMILY_NAME = Kind(
    name="family_name",
    category=Category.PERSON_NAME,
    label="family name",
    examples=("dos Santos", "O'BRIEN", "김"),
    headers="""
        last_name family_name name_last name_family surname maiden maiden_name lname last_nm sobrenome
        ultimo_nome nome_familia nome_solteira apellido nachn 성씨 姓 名字 фамилия επωνυμο นามสกุล
    """,
    ambiguous_headers="last family ln 성",
    context_categories=_PERSON_CATEGORIES,
    replace=lambda values, config: replace_name_parts([], [values], config)[0],
)
