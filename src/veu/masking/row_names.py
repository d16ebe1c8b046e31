"""Find and replace a row's own names in its kept cells.

A full name matches anywhere, as do two of its words close together. A single word matches only in a name context,
such as a file name, because many names (Baker) are also ordinary words.
"""

from functools import partial

import numpy as np
import polars as pl

from veu.arrays import Indices, Mask
from veu.kinds import Category
from veu.kinds.generic.name import SUFFIXES, TITLES
from veu.kinds.latin_words import PARTICLES
from veu.masking.row_identifiers import RowIdentifierGroup
from veu.nested.field import take_or_null
from veu.recognizers.cells import LETTER_PATTERN, Cells, Replacements, is_letter
from veu.text.columns import (
    HANGUL_PATTERN,
    apply_where,
    contains_hangul,
    contains_pattern,
    fullmatch_pattern,
    get_byte_lengths,
    to_bool_array,
)
from veu.text.normalization import copy_letter_case, detect_letter_case, strip_accents, to_canonical_key
from veu.text.ragged import compute_offsets
from veu.text.spans import Spans, find_canonical_matches, find_words

_FULL_NAME_PATTERN = r"[^\W\d]{2}.*[\s,][^\W\d]|[가-힣]\s*[가-힣]\s*[가-힣]"
_TWO_WORDS = rf"{LETTER_PATTERN}(?:[^{LETTER_PATTERN}]|[\x80-\xbf\u2000-\u2fff])+{LETTER_PATTERN}"
_FAMILY_COMPANY = (
    r"(?i)&|\b(?:ltda|me|mei|epp|eireli|cia|filhos|irm[aã]os|associados|inc|llc|llp|ltd|sons|bros)\b"
)
_URL_HOST = r"^(?:\w+://|www\.)[^/]+/."
_STOP_WORDS = [*PARTICLES, *TITLES, *SUFFIXES, "the", "los", "las", "for", "com"]
_MAX_PREFILTER_WORDS = 2000
_MIN_WORD_LENGTH, _MIN_CONCATENATED_LENGTH, _MIN_SUBSTRING_LENGTH = 3, 4, 9


def may_contain_name(cells: Cells, group: RowIdentifierGroup, name_indices: Indices) -> Mask:
    """Return a mask of the `cells` that may contain the name at their `name_indices` in `group`.

    A cell is a candidate if it has the full name as a substring, or one of its words in a context that could match.
    """
    is_candidate = cells.contains_keys(group.canonical_keys, group.canonical_lengths, name_indices)
    if cells.category == Category.LOCALITY:
        return is_candidate
    needs_word_search = cells.is_name_context.copy()
    if (
        not needs_word_search.all()
        and (phrase_indices := np.flatnonzero(~needs_word_search & cells.contains_pattern(_TWO_WORDS))).size
    ):
        needs_word_search[phrase_indices] = _has_common_word(
            group.canonical_keys, cells[phrase_indices].present_values
        ).take(name_indices[phrase_indices])
    if (cell_indices := np.flatnonzero(needs_word_search & ~is_candidate)).size:
        is_candidate[cell_indices] = _contains_name_word(
            cells[cell_indices], take_or_null(group.text, name_indices[cell_indices])
        )
    return is_candidate


def _has_common_word(names: pl.Series, phrases: pl.Series) -> Mask:
    """Return a mask of the canonical `names` that may contain a word of `phrases`: a prefilter for label columns."""
    if len(phrases) <= _MAX_PREFILTER_WORDS and not contains_hangul(phrases).any():
        phrase_words = to_canonical_key(find_words(phrases).factorize_text()[0])
        if len(phrase_words) <= _MAX_PREFILTER_WORDS:
            terms = phrase_words.filter(get_byte_lengths(phrase_words) >= _MIN_WORD_LENGTH).to_list()
            return to_bool_array(names.str.contains_any(terms)) if terms else np.zeros(len(names), bool)
    return np.ones(len(names), bool)


def _contains_name_word(cells: Cells, names: pl.Series) -> Mask:
    """Return a mask of the `cells` that contain a `_build_search_terms` term of their element of `names`."""
    spans = find_words(names)
    unique_words, codes = spans.factorize_text()
    canonical_keys = to_canonical_key(unique_words)
    is_name = (get_byte_lengths(canonical_keys) >= _MIN_WORD_LENGTH) & ~to_bool_array(
        canonical_keys.is_in(_STOP_WORDS)
    )
    terms = apply_where(contains_hangul(canonical_keys), canonical_keys, lambda subset: subset.str.tail(2))
    is_match = cells[spans.rows].contains_keys(terms, get_byte_lengths(terms) * is_name, codes)
    return np.bincount(spans.rows[is_match], minlength=len(names)) > 0


def replace_row_names(
    cells: Cells, cell_indices: Indices, group: RowIdentifierGroup, name_indices: Indices
) -> Replacements:
    """Return the replacements for the row names in `cells`.

    `cell_indices` and `name_indices` pair cells with names in `group`. A cell may have several names.
    """
    has_full_name = cells[cell_indices].contains_keys(
        group.canonical_keys, group.canonical_lengths, name_indices
    )
    replacements = cells.search_subset(
        cell_indices[has_full_name],
        partial(_replace_full_names, group=group, name_indices=name_indices[has_full_name]),
    )
    if cells.category == Category.LOCALITY:
        return replacements
    unique_indices, subset_indices = np.unique(cell_indices, return_inverse=True)
    return replacements + cells.search_subset(
        unique_indices,
        partial(_replace_name_words, group=group, cell_indices=subset_indices, name_indices=name_indices),
    )


def _replace_name_words(
    cells: Cells, group: RowIdentifierGroup, cell_indices: Indices, name_indices: Indices
) -> Replacements:
    """Return the replacements for the words of `cells` that match single words of their paired names."""
    spans = find_words(cells.values)
    leaks = _find_leaks(_describe_words(cells, spans), _build_search_terms(group, cell_indices, name_indices))
    if not leaks.height:
        return []
    leak_spans = spans[leaks["span"].to_numpy()]
    return [
        (
            leak_spans,
            _select_surrogate_words(leak_spans, group.generate_surrogates(leaks["name"].to_numpy()), leaks),
        )
    ]


def _replace_full_names(cells: Cells, group: RowIdentifierGroup, name_indices: Indices) -> Replacements:
    """Return the replacements for the full names in `cells`, preserving their separators and letter case."""
    is_full_name = contains_pattern(take_or_null(group.text, name_indices), _FULL_NAME_PATTERN)
    spans = find_canonical_matches(
        cells.values, take_or_null(group.canonical_keys, np.where(is_full_name, name_indices, -1))
    )
    is_short = spans.ends - spans.starts < _MIN_SUBSTRING_LENGTH
    spans = spans[~(is_short & (is_letter(spans.get_byte_before()) | is_letter(spans.get_byte_after())))]
    if not len(spans):
        return []
    surrogates = group.generate_surrogates(name_indices[spans.rows]).str.strip_chars(" .")
    surrogates = apply_where(
        detect_letter_case(surrogates) > 0, surrogates, lambda subset: subset.str.to_titlecase()
    )
    # `ana_silva.jpg` stays a plain file name.
    separators = spans.text.str.extract(r"[\W_]", 0).fill_null("")
    unspaced = pl.select(
        pl.lit(strip_accents(surrogates)).str.extract_all(r"\w+").list.join(separators)
    ).to_series()
    return [
        (
            spans,
            copy_letter_case(
                spans.text, unspaced.zip_with(pl.Series(fullmatch_pattern(spans.text, r"\S+")), surrogates)
            ),
        )
    ]


def _build_search_terms(
    group: RowIdentifierGroup, cell_indices: Indices, name_indices: Indices
) -> pl.DataFrame:
    """Return a row for each word of each paired name. A Korean name is one word, so its given name is added."""
    spans = find_words(take_or_null(group.text, name_indices))
    canonical_keys = to_canonical_key(spans.text)
    is_korean = contains_pattern(canonical_keys, HANGUL_PATTERN)
    search_terms = pl.DataFrame(
        {
            "row": cell_indices[spans.rows],
            "name": name_indices[spans.rows],
            "term": canonical_keys,
            "position": spans.positions,
            "is_korean": is_korean,
            "is_suffix": np.zeros(len(spans), bool),
            "is_family": (spans.positions > 0) | (spans.counts[spans.rows] == 1),
        }
    )
    length = canonical_keys.str.len_chars().to_numpy()
    given = search_terms.filter(is_korean & (length > 2))
    given = given.with_columns(pl.col("term").str.tail(2), is_suffix=True, is_family=False)
    is_name = (length + is_korean >= _MIN_WORD_LENGTH) & ~canonical_keys.is_in(_STOP_WORDS).to_numpy()
    return pl.concat([search_terms.filter(is_name), given])


def _describe_words(cells: Cells, spans: Spans) -> pl.DataFrame:
    """Return a row for each word in `spans`, with flags for the contexts in which a single name word is a leak."""
    unique_words, codes = spans.factorize_text()
    canonical_keys, cell_indices = to_canonical_key(unique_words), spans.rows

    # The host of a URL with a path is common to all rows, so it is no leak even for a person named Câmara.
    host_ends = cells.values.str.extract(_URL_HOST, 0).str.len_bytes().fill_null(0).to_numpy()
    in_path = cells.is_path[cell_indices] & (
        spans.starts - spans.cells.offsets[cell_indices] + 1 >= host_ends[cell_indices]
    )
    # In a sentence with capitals, `rosa` is a colour and `will` a verb.
    in_prose = cells.is_prose[cell_indices] & ~(
        (detect_letter_case(unique_words) == 2)[codes] & cells.contains_pattern(r"\p{Lu}")[cell_indices]
    )
    is_titled = np.roll(canonical_keys.is_in(TITLES).to_numpy()[codes], 1) & (spans.positions > 0)
    in_company = (cells.category == Category.ORGANIZATION) & (
        (spans.positions == 0) | cells.contains_pattern(_FAMILY_COMPANY)[cell_indices]
    )
    return pl.DataFrame(
        {
            "span": np.arange(len(spans)),
            "row": cell_indices,
            "word": canonical_keys.gather(codes),
            "in_path": in_path,
            "in_company": in_company,
            "is_name_context": in_path | in_prose | is_titled,
        }
    )


def _find_leaks(cell_words: pl.DataFrame, search_terms: pl.DataFrame) -> pl.DataFrame:
    """Return the `cell_words` that count as leaks, in order, each with the longest of its `search_terms`."""
    word, term, span, row = map(pl.col, ("word", "term", "span", "row"))
    hits = cell_words.join(search_terms, on="row").filter(word.str.contains(term, literal=True))

    # `asilva` and `anasilva` in a path; in Korean, a name with its particle.
    unmatched_length = word.str.len_bytes().cast(pl.Int64) - term.str.len_bytes().sum().over("span")
    is_concatenated = (
        pl.col("in_path") & (term.str.len_bytes() >= _MIN_CONCATENATED_LENGTH) & (unmatched_length <= 2)
    )
    hits = hits.filter((word == term) | is_concatenated | (pl.col("is_korean") & word.str.starts_with(term)))
    hits = hits.sort(span, -term.str.len_bytes().cast(pl.Int64), "name", "position")
    hits = hits.filter(span.is_first_distinct())

    def is_paired(offset: int) -> pl.Expr:
        is_near = (row.shift(offset) == row) & ((span.shift(offset) - span).abs() <= 2)
        return (is_near & (term.shift(offset) != term)).fill_null(False)

    in_company = pl.col("in_company") & pl.col("is_family")
    return hits.filter(pl.col("is_name_context") | in_company | is_paired(1) | is_paired(-1))


def _select_surrogate_words(leak_spans: Spans, surrogate_names: pl.Series, leaks: pl.DataFrame) -> pl.Series:
    """Return, for each of `leak_spans`, the word at the same position in its element of `surrogate_names`."""
    spans = find_words(surrogate_names)
    surrogates = spans.text.gather(
        compute_offsets(spans.counts)[:-1] + np.minimum(leaks["position"].to_numpy(), spans.counts - 1)
    )
    surrogates = surrogates.str.tail(2).zip_with(leaks["is_suffix"], surrogates.str.to_titlecase())
    with_particle = surrogates + leaks["word"].str.strip_prefix(leaks["term"])
    surrogates = apply_where(
        leaks["in_path"].to_numpy(), with_particle.zip_with(leaks["is_korean"], surrogates), strip_accents
    )
    return copy_letter_case(leak_spans.text, surrogates)
