"""Identifiers that a neighbouring field names, as in `{"tipo": "CPF", "numero": 52998224725}`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from veu.arrays import Indices, Mask
from veu.kinds import Category, Kind
from veu.kinds.surrogates import strip_float_suffix
from veu.nested import Field
from veu.nested.field import take_or_null
from veu.recognizers import Cells, Match
from veu.recognizers.labels import get_kinds_by_label
from veu.text.columns import map_unique, strip_whitespace, to_bool_array
from veu.text.normalization import to_canonical_key
from veu.text.ragged import compute_offsets
from veu.text.spans import find_spans
from veu.text.typed import as_text, is_text

_MAX_TAG_DISTANCE = 3
_IDENTIFIER_FORMAT = r"^\s*[A-Za-z]{0,2}\d(?:[-./ ]?[0-9A-Za-z]){6,33}\s*$"
_TAGGED_CATEGORIES = (Category.NATIONAL_ID, Category.COMPANY_ID, Category.PAYMENT)
_PAYMENT_METHODS = ("creditcard", "debitcard", "cartaocredito", "cartaodebito", "신용카드")
"""Header words that, as a value, name the method of a payment and not the number next to it."""


@dataclass(frozen=True)
class TaggedValueFinder:
    """Finds tagged identifiers in the concatenation of `members`, which are among the `fields` of a batch."""

    members: list[Field]
    fields: list[Field]

    @property
    def has_text_neighbour(self) -> bool:
        """Whether a field that could hold tags is near a member."""
        return any(self._list_tag_fields(member) for member in self.members)

    def find_matches(self, cells: Cells, indices: Indices) -> Iterator[Match]:
        """Yield the `cells`, which are at `indices` of the concatenation, that are valid for the kind of their tag.

        A tag names the nearest field with a value of its kind's format, so other codes in its row are not tagged.
        """
        if not (is_candidate := cells.contains_pattern(_IDENTIFIER_FORMAT)).any():
            return
        starts = compute_offsets(np.array([len(member.values) for member in self.members]))
        for member, start, end in zip(self.members, starts[:-1], starts[1:], strict=True):
            candidates = np.flatnonzero(is_candidate & (indices >= start) & (indices < end))
            for tag_field in self._list_tag_fields(member) if candidates.size else ():
                rows = member.create_child(member.name, pl.Series(), indices[candidates] - start)
                kind_names = map_unique(_get_aligned_text(rows, tag_field), _convert_tags_to_kind_names)
                for kind in dict.fromkeys(_get_kinds_by_tag().values()) if kind_names.count() else ():
                    if not (is_tagged := to_bool_array(kind_names == kind.name)).any():
                        continue
                    is_tagged &= kind.is_valid(_normalize_identifiers(cells[candidates].values, kind))
                    for field in self._list_nearer_fields(tag_field, member):
                        is_tagged &= ~_has_format(_get_aligned_text(rows, field), kind)
                    if (tagged := candidates[is_tagged]).size:
                        spans = find_spans(cells[tagged].values, r"\S(?:.*\S)?")
                        yield Match(kind, spans.map_to_column(cells.utf8, tagged))

    def _list_neighbours(self, field: Field) -> list[Field]:
        """Return the fields of the same row or list item near `field`: nearest first, and after it before before it."""
        siblings = [other for other in self.fields if other.owners.keys() == field.owners.keys()]
        index = siblings.index(field)
        indices = (
            index + sign * distance for distance in range(1, _MAX_TAG_DISTANCE + 1) for sign in (1, -1)
        )
        return [siblings[index] for index in indices if 0 <= index < len(siblings)]

    def _list_tag_fields(self, field: Field) -> list[Field]:
        """Return the text fields near `field`."""
        return [other for other in self._list_neighbours(field) if is_text(other.values.dtype)]

    def _list_nearer_fields(self, tag_field: Field, field: Field) -> list[Field]:
        """Return the text and number fields that `tag_field` would name in preference to `field`."""
        neighbours = self._list_neighbours(tag_field)
        return [
            other
            for other in neighbours[: neighbours.index(field)]
            if is_text(other.values.dtype) or other.values.dtype.is_numeric()
        ]


def _get_aligned_text(rows: Field, field: Field) -> pl.Series:
    """Return the text of `field` in the row or list item of each of `rows`, with "" where it has none."""
    return as_text(take_or_null(field.values, rows.align_indices(field)[0])).fill_null("")


def _normalize_identifiers(values: pl.Series, kind: Kind) -> pl.Series:
    """Return `values` as a column of `kind` would hold them, without the effects of a numeric type."""
    return kind.restore_leading_zeros(strip_float_suffix(strip_whitespace(values)))


def _has_format(values: pl.Series, kind: Kind) -> Mask:
    """Return a mask of the `values` that are long codes with the format of `kind`."""
    values = _normalize_identifiers(values, kind)
    return kind.is_well_formed(values) & to_bool_array(values.str.contains(_IDENTIFIER_FORMAT))


def _convert_tags_to_kind_names(tags: pl.Series) -> pl.Series:
    """Return the name of the kind that each of `tags` names, or null. `billing_cpf` and `CPF do titular` count."""
    kind_names = {tag: kind.name for tag, kind in _get_kinds_by_tag().items()}
    tags = tags.str.head(40)
    keys = (tags, tags.str.extract(r"^([^ _:]+)[ _:]", 1), tags.str.extract(r"[ _.]([^ _.]+)$", 1))
    return pl.select(
        pl.coalesce(
            to_canonical_key(key).replace_strict(kind_names, default=None, return_dtype=pl.String)
            for key in keys
        )
    ).to_series()


@cache
def _get_kinds_by_tag() -> dict[str, Kind]:
    """Return the kinds of document and payment number that have a format, by the canonical keys of their tags."""
    return {
        label: kind
        for label, kind in get_kinds_by_label().items()
        if kind.category in _TAGGED_CATEGORIES
        and (kind.pattern or kind.parts)
        and label not in _PAYMENT_METHODS
    }
