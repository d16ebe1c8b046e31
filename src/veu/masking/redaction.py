"""Redaction of kept cells.

Cheap prefilters over the whole column select the candidate cells, and only those are searched, both as
written and decoded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from veu.actions import Action
from veu.actions.keep import Keep
from veu.arrays import Indices, Mask
from veu.kinds import Category, SurrogateConfig
from veu.masking.replacement import generate_replacements
from veu.masking.row_codes import has_code_characters, may_contain_code, replace_row_codes
from veu.masking.row_identifiers import RowIdentifierGroup
from veu.masking.row_names import may_contain_name, replace_row_names
from veu.masking.tagged_values import TaggedValueFinder
from veu.nested import Field
from veu.recognizers import Recognizer, Scope
from veu.recognizers.cells import Cells, Replacements, is_digit
from veu.recognizers.decoding import DecodedText, decode_text, may_be_encoded
from veu.recognizers.embedded_codes import EmbeddedCodeRecognizer
from veu.recognizers.engine import find_matches
from veu.recognizers.kept_cells import (
    ACCESS_CODES,
    BareIdentifierRecognizer,
    BareNameRecognizer,
    NoteRecognizer,
)
from veu.text.columns import scatter_values, to_bool_array
from veu.text.ragged import RaggedArray
from veu.text.spans import find_overlaps, replace_spans, resolve_overlaps
from veu.text.typed import as_text, as_type, is_text

# A shorter number, or a date, equals a row identifier by chance too often.
_MIN_DIGIT_COUNT = 8
_NO_INDICES = np.empty(0, np.intp)
_DATE = r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?/\d\d?/\d{4})(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[-+][\d:]{2,5})?)?"


class _SearchResult(NamedTuple):
    """The replacements for one view of a column."""

    secrets: Replacements
    in_order: Replacements
    """All of them, `secrets` included. Of two with the same span, the first applies."""

    def add_replacements(self, category: Category, replacements: Replacements) -> None:
        """Append `replacements`, which are of values of `category`."""
        self.in_order.extend(replacements)
        if category == Category.SECRET:
            self.secrets.extend(replacements)


@dataclass(frozen=True)
class TextRedactor:
    """Replaces the row identifiers and the recognizers' matches in `field`, a kept field of `category`."""

    field: Field
    category: Category
    identifier_groups: list[RowIdentifierGroup]
    config: SurrogateConfig
    search_prose: bool
    """Whether to run the prose recognizers too, which find names and addresses that are not row identifiers."""
    extra_recognizers: Sequence[Recognizer] = ()
    """Run before the registered recognizers. Of two matches with the same span, the earlier decides the kind."""

    rule: Action | None = None
    """The rule of `field`. Its options may add recognizers."""
    tag_finder: TaggedValueFinder | None = None

    def redact_values(self, values: pl.Series) -> tuple[pl.Series, Indices]:
        """Replace PII in `values`. Return the redacted Series and the indices of the modified rows."""
        if not (is_text(values.dtype) or self._has_long_numbers(values)):
            return values, _NO_INDICES
        text = as_text(values)
        cells = Cells(text, Category.FREE_TEXT if self.search_prose else self.category)
        was_normalized = cells.was_normalized
        row_indices = np.flatnonzero(self._select_searchable(cells))
        if not row_indices.size:
            return values, _NO_INDICES
        cells = cells[row_indices]
        if was_normalized or may_be_encoded(cells):
            decoded = decode_text(text[row_indices])
            replacements = self._search_decoded(decoded, cells.category, row_indices)
        else:
            replacements = self._search_cells(cells, row_indices).in_order
        if not replacements:
            return values, _NO_INDICES

        originals = text[row_indices]
        redacted = replace_spans(originals, replacements)
        is_modified = np.zeros(len(values), bool)
        is_modified[row_indices] = differs = to_bool_array(redacted != originals)
        if not differs.any():
            return values, _NO_INDICES
        redacted = as_type(redacted.filter(differs), values.dtype)
        return scatter_values(values.cast(redacted.dtype), is_modified, redacted), row_indices[differs]

    def _select_searchable(self, cells: Cells) -> Mask:
        """Return a mask of the `cells` that could hold an identifier, which a short number or a date cannot."""
        is_searchable = cells.expand_to_cells(has_letter_or_long_number(cells.unique_values))
        if is_searchable.any() and not self.search_prose:
            is_searchable &= ~cells.contains_pattern(f"^{_DATE}$")
        return is_searchable

    def _search_decoded(self, decoded: DecodedText, category: Category, row_indices: Indices) -> Replacements:
        """Return the replacements for `decoded.source`, from a search of every view, the most decoded first.

        A match in a more decoded view overrides those that it overlaps, except secrets, which are opaque as written.
        """
        inner: Replacements = []
        for (view, indices), layer in reversed(
            list(zip(decoded.views, [None, *decoded.layers], strict=True))
        ):
            column, subset = RaggedArray.from_utf8(view), view[indices]
            cells = Cells(subset, category)
            if cells.was_normalized:  # The next view has these cells in NFC, where offsets are comparable.
                is_composed = np.flatnonzero(to_bool_array(cells.values == subset))
                cells, indices = cells[is_composed], indices[is_composed]
            secrets, others = (
                [(spans.map_to_column(column, indices), text) for spans, text in replacements]
                for replacements in self._search_cells(cells, row_indices[indices])
            )
            for inner_spans, _ in inner:
                others = [
                    (spans[is_separate := ~find_overlaps(spans, inner_spans)], text.filter(is_separate))
                    for spans, text in others
                ]
            spans, text = resolve_overlaps(column, secrets + inner + others if inner else others)
            is_changed = to_bool_array(text != spans.text) if len(spans) else np.zeros(0, bool)
            spans, text, inner = spans[is_changed], text.filter(is_changed), []
            if len(spans):
                inner = [layer.encode_replacements(spans, text) if layer else (spans, text)]
        return inner

    def _search_cells(self, cells: Cells, row_indices: Indices) -> _SearchResult:
        """Return the replacements for `cells`, which are at `row_indices` of `field`."""
        result = _SearchResult([], [])
        if not len(cells):
            return result
        for group in self.identifier_groups:
            cell_indices, identifier_indices = self._find_candidate_pairs(cells, row_indices, group)
            if group.category != Category.PERSON_NAME:
                search = partial(replace_row_codes, group=group, identifier_indices=identifier_indices)
                result.add_replacements(group.category, cells.search_subset(cell_indices, search))
            elif cell_indices.size:
                result.add_replacements(
                    group.category, replace_row_names(cells, cell_indices, group, identifier_indices)
                )
        scope = Scope.PROSE if self.search_prose else Scope.KEPT
        matches = chain(
            self.tag_finder.find_matches(cells, row_indices) if self.tag_finder else (),
            find_matches(cells, scope, recognizers=self.extra_recognizers),
            find_matches(cells, scope),
            find_matches(cells, scope, recognizers=self._list_kept_cell_recognizers()),
        )
        for match in matches:
            result.add_replacements(match.kind.category, generate_replacements(match, self.config))
        return result

    def _list_kept_cell_recognizers(self) -> list[Recognizer]:
        """Return the unregistered recognizers that the rule of `field` calls for."""
        recognizers: list[Recognizer] = [*ACCESS_CODES]
        if not self.search_prose:
            recognizers.append(NoteRecognizer())
        if isinstance(self.rule, Keep):
            recognizers += [BareIdentifierRecognizer()] * self.rule.bare_ids
            recognizers += [BareNameRecognizer()] * self.rule.bare_names
            recognizers += [EmbeddedCodeRecognizer()] * self.rule.embedded_codes
        return recognizers

    def _find_candidate_pairs(
        self, cells: Cells, row_indices: Indices, group: RowIdentifierGroup
    ) -> tuple[Indices, Indices]:
        """Return the indices of the `cells` that may contain a row identifier, and its indices in `group`."""
        is_name = group.category == Category.PERSON_NAME
        searchable_indices = np.flatnonzero(
            cells.has_letter if is_name else has_code_characters(cells, group)
        )
        if not searchable_indices.size:
            return _NO_INDICES, _NO_INDICES
        cell_indices, identifier_indices = group.align_indices(
            self.field.create_child(self.field.name, pl.Series(), row_indices[searchable_indices])
        )
        cell_indices = searchable_indices[cell_indices]
        is_candidate = (may_contain_name if is_name else may_contain_code)(
            cells[cell_indices], group, identifier_indices
        )
        return cell_indices[is_candidate], identifier_indices[is_candidate]

    def _has_long_numbers(self, values: pl.Series) -> bool:
        """Return whether `values` is numeric and has a number long enough to be an identifier."""
        return (
            values.dtype.is_numeric()
            and bool(
                self.identifier_groups
                or self.extra_recognizers
                or (self.tag_finder and self.tag_finder.has_text_neighbour)
            )
            and (values.cast(pl.Float64).abs() >= 1e7).any()
        )


def has_letter_or_long_number(text: pl.Series) -> Mask:
    """Return a mask of the cells of `text` that have a letter, a long number or a possible IP address."""
    cells = RaggedArray.from_utf8(text)
    is_letter = (cells.items > ord(":")) | (cells.items == ord("*"))
    is_candidate = cells.count_per_row(is_letter) > 0 if is_letter.any() else np.zeros(len(cells), bool)
    if (~is_candidate & (cells.lengths >= len("1.2.3.4"))).any():
        # An IP address may have as few as four digits.
        is_candidate |= (cells.count_per_row(cells.items == ord(".")) >= 3) | (
            cells.count_per_row(is_digit(cells.items)) >= _MIN_DIGIT_COUNT
        )
    return is_candidate
