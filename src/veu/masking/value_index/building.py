"""The two steps that build a value index. Their results merge in any order, so batching does not affect them."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from veu.actions import Action, ActionContext
from veu.actions.keep import Keep, Scrub
from veu.actions.rekey import Rekey
from veu.actions.replace import Replace
from veu.arrays import Hashes, Indices, Mask
from veu.kinds import Category, get_kind
from veu.masking.masker import Masker
from veu.masking.redaction import has_letter_or_long_number
from veu.masking.row_identifiers import RowIdentifier, SplitName, collect_row_identifiers
from veu.masking.value_index.anchors import (
    ANCHOR_LENGTHS,
    MAX_VALUE_LENGTH,
    AnchorFilter,
    Anchors,
    KeyedHasher,
    SegmentedText,
    find_anchored_ends,
    hash_value_anchors,
    hash_values,
    iterate_neighbor_hashes,
)
from veu.masking.value_index.context import select_searchable_cells
from veu.masking.value_index.forms import (
    add_condition_columns,
    has_phone_kind,
    is_indexed_kind,
    list_form_rules,
    prepare_values,
    requires_digit,
    split_at_form_boundaries,
)
from veu.masking.value_index.lookup import split_into_chunks
from veu.masking.value_index.storage import ENTRY_SCHEMA
from veu.recognizers import Cells
from veu.recognizers.decoding import decode_text
from veu.text.columns import apply_where, contains_pattern
from veu.text.ragged import RaggedArray
from veu.text.spans import find_words
from veu.text.typed import as_text, is_text

FILTER_BYTES = 16 << 20
_MAX_SEEN_BYTES = 64 << 10
_DIGIT_MARKER = np.zeros(1, np.uint32)  # An anchor that records that a searched cell has a digit.
_OUTER_PUNCTUATION = r"^[\W_]+|[\W_]+$"


def is_indexed_rule(rule: Action) -> bool:
    """Return whether the index holds the original values of a column with `rule`."""
    return isinstance(rule, Rekey) or (not rule.preserves_values and is_indexed_kind(rule.kinds[0]))


def is_searched_rule(rule: Action) -> bool:
    """Return whether the cells of a column with `rule` are looked up in the index."""
    return isinstance(rule, Keep | Scrub)


def create_anchor_filter() -> AnchorFilter:
    """Return an empty filter for the anchors of a source's kept cells."""
    return AnchorFilter(np.zeros(FILTER_BYTES, np.uint8))


def iterate_kept_anchors(
    masker: Masker, batch: pl.DataFrame, seen_values: dict[str, pl.Series]
) -> Iterator[Anchors]:
    """Yield the anchors of the cells of `batch` that `masker` looks up in the index.

    `seen_values` starts empty and is shared by a table's batches. It records, by field, a bounded number of values
    whose anchors have been yielded, which later batches skip.
    """
    hasher = KeyedHasher(masker.config.key)
    for field in masker.select_fields(batch, is_searched_rule):
        rule, values = masker.rules[field.name], field.values
        if values.dtype.is_numeric():
            values = values.filter(values.cast(pl.Float64).abs() >= 1e7)
        elif not is_text(values.dtype):
            continue
        category = Category.FREE_TEXT if isinstance(rule, Scrub) else rule.kinds[0].category
        values = as_text(values).drop_nulls()
        if (seen := seen_values.get(field.name)) is not None:
            values = values.filter(~values.is_in(seen.implode()))
        if (values := values.filter(has_letter_or_long_number(values)).unique()).is_empty():
            continue
        if seen is None and values.str.len_bytes().sum() <= _MAX_SEEN_BYTES:
            seen_values[field.name] = pl.Series(values.to_list())  # A copy, which lets the batch be freed.
        for view, indices in decode_text(values).views:
            cells = Cells(view[indices], category)
            text = cells.values.filter(select_searchable_cells(cells))
            if contains_pattern(text, "[0-9０-９]").any():
                yield _DIGIT_MARKER
            for rows in split_into_chunks(text):
                yield from (anchors for _, anchors in SegmentedText(text[rows]).iterate_anchors(hasher))


def collect_entries(masker: Masker, batch: pl.DataFrame, kept_anchors: AnchorFilter) -> pl.DataFrame:
    """Return the entries for the personal values of `batch` whose anchors are in `kept_anchors`."""
    fields = masker.select_fields(batch, is_indexed_rule)
    rekeyed = [field for field in fields if isinstance(masker.rules[field.name], Rekey)]
    identifiers = [
        *collect_row_identifiers(
            [field for field in fields if field not in rekeyed], masker.rules, masker.config
        ),
        *(RowIdentifier(field, (get_kind("member_number"),), masker.config) for field in rekeyed),
    ]
    entries = [ENTRY_SCHEMA.to_frame()]
    has_digit = kept_anchors.contains_anchors(_DIGIT_MARKER).all()
    for identifier in identifiers:
        if not has_digit and requires_digit(identifier.kinds):
            continue
        with masker.add_column_context(identifier.field.name):
            entries += _EntryCollector(identifier, masker.rules, kept_anchors).iterate_entries()
    return pl.concat(entries)


def _strip_punctuation(values: pl.Series) -> pl.Series:
    """Return `values` without leading and trailing punctuation."""
    # A pattern with one anchor reads only that end of a value.
    has_punctuation = contains_pattern(values, r"^[\W_]") | contains_pattern(values, r"[\W_]$")
    return apply_where(has_punctuation, values, lambda subset: subset.str.replace_all(_OUTER_PUNCTUATION, ""))


class _EntryCollector:
    """Builds the entries for one `identifier`. Surrogates are generated only for values that have an entry."""

    def __init__(self, identifier: RowIdentifier, rules: Mapping[str, Action], anchors: AnchorFilter) -> None:
        self._identifier, self._rule, self._anchors = identifier, rules[identifier.field.name], anchors
        self._hasher = KeyedHasher(identifier.config.key)
        self._is_serial = identifier.category == Category.PERSON_ID

    def iterate_entries(self) -> Iterator[pl.DataFrame]:
        """Yield a frame of entries, unless there are none."""
        kinds, text = self._identifier.kinds, self._identifier.text.fill_null("")
        is_name = self._identifier.category == Category.PERSON_NAME
        indices = np.flatnonzero(self._has_anchored_word(text) if is_name else self._has_anchored_end(text))
        if not indices.size:
            return
        # Equal full names that are split differently have different surrogates.
        if not isinstance(self._identifier, SplitName):
            indices = indices[text[indices].is_first_distinct().to_numpy()]
        if not (indices := indices[(text[indices] != "").to_numpy()]).size:
            return
        originals = add_condition_columns(prepare_values(text[indices], kinds), kinds).with_columns(
            index=indices
        )
        anchored_forms = []
        for form, condition, expression in list_form_rules(kinds):
            forms = originals.filter(condition).select("index", text=expression).drop_nulls()
            if forms.height and (forms := forms.filter(self._is_anchored(forms["text"]))).height:
                anchored_forms.append((forms.with_columns(form=pl.lit(int(form), pl.UInt8)), expression))
        if not anchored_forms:
            return

        indices = pl.concat(forms["index"] for forms, _ in anchored_forms).unique().sort().to_numpy()
        surrogates = prepare_values(self._generate_surrogates(indices), kinds).with_columns(
            is_kept=text[indices] == pl.col("value")
        )
        yield self._hash_forms(
            pl.concat(
                forms.hstack(
                    surrogates[indices.searchsorted(forms["index"].to_numpy())].select(
                        "is_kept", surrogate=expression
                    )
                ).filter(~pl.col("is_kept"))
                for forms, expression in anchored_forms
            )
        )

    def _hash_forms(self, forms: pl.DataFrame) -> pl.DataFrame:
        """Return an entry for each distinct `text` and `form` of `forms`, with its lowest `surrogate`."""
        forms = (
            forms.with_columns(surrogate=_strip_punctuation(forms["surrogate"].fill_null("")))
            .filter(pl.col("surrogate") != "")
            .group_by("text", "form")
            .agg(pl.col("surrogate").min())
        )
        if forms.is_empty():
            return ENTRY_SCHEMA.to_frame()
        text = _strip_punctuation(forms["text"])
        return (
            forms.with_columns(
                hash=self._hasher.hash_keys(hash_values(text)),
                spelling=self._hasher.hash_spellings(text),
                anchor=self._hasher.hash_anchors(hash_value_anchors(text)[0]),
                is_serial=self._is_serial,
            )
            .select(ENTRY_SCHEMA.names())
            .cast(ENTRY_SCHEMA)
        )

    def _contains_anchors(self, hashes: Hashes) -> Mask:
        """Return a mask of the unkeyed anchor `hashes` that a kept cell may have, and of adjacent serial ids."""
        is_contained = np.zeros(len(hashes), bool)
        for candidates in (hashes, *(iterate_neighbor_hashes(hashes) if self._is_serial else ())):
            is_contained |= self._anchors.contains_anchors(self._hasher.hash_anchors(candidates))
        return is_contained

    def _is_anchored(self, values: pl.Series) -> Mask:
        """Return a mask of the `values` that a kept cell may contain."""
        hashes, lengths = hash_value_anchors(values)
        return np.asarray(
            self._contains_anchors(hashes) & (lengths >= ANCHOR_LENGTHS[0]) & (lengths <= MAX_VALUE_LENGTH)
        )

    def _has_anchored_end(self, values: pl.Series) -> Mask:
        """Return a mask of the `values` of which a kept cell may contain some form. No form is computed for it."""
        kinds, utf8 = self._identifier.kinds, RaggedArray.from_utf8(values)
        pieces, rows = split_at_form_boundaries(utf8, kinds)
        is_anchored = np.zeros(len(values), bool)
        is_anchored[rows[find_anchored_ends(pieces, self._contains_anchors)]] = True
        if has_phone_kind(kinds):  # A form omits the digits of other scripts, so it may end differently.
            is_anchored |= utf8.count_per_row(utf8.items >= 0x80) > 0
        return is_anchored

    def _has_anchored_word(self, names: pl.Series) -> Mask:
        """Return a mask of the `names` that a kept cell may contain, whole or in part."""
        spans = find_words(names)
        words, codes = spans.factorize_text()
        is_anchored = np.zeros(len(names), bool)
        is_anchored[spans.rows[self._is_anchored(words)[codes]]] = True
        # The anchor of a name that ends with a long enough word implies the anchor of that word.
        is_long = (hash_value_anchors(words)[1] >= ANCHOR_LENGTHS[0])[codes]
        is_decided = is_anchored.copy()
        is_decided[spans.rows[is_long & (spans.ends == spans.cells.offsets[1:][spans.rows])]] = True
        if (indices := np.flatnonzero(~is_decided)).size:
            is_anchored[indices] = self._is_anchored(names[indices])
        return is_anchored

    def _generate_surrogates(self, indices: Indices) -> pl.Series:
        """Return the surrogates that the values at `indices` get in their column, or else those of their kind."""
        identifier = self._identifier
        if isinstance(identifier, SplitName) or not isinstance(self._rule, Replace | Rekey):
            return identifier.generate_surrogates(indices)
        values = identifier.field.values[indices]
        context = ActionContext(
            identifier.config, lambda _name: values.clear(len(values)), lambda text, _: text
        )
        return as_text(self._rule.apply(values, context))
