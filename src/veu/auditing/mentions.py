"""Find personal values inside the kept cells of a copy, after decoding, and confirm that they are the original's.

A match in a changed cell may be a surrogate, so it counts only if the original cell has it too.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from veu.actions import Action
from veu.arrays import Floats
from veu.auditing.columns import compute_value_codes, search_sorted
from veu.auditing.fields import FieldExtractor, iterate_text_chunks
from veu.auditing.matches import TableComparison
from veu.auditing.original_hashes import OriginalValueHashes, ValueClass
from veu.auditing.records import LeakFinding
from veu.kinds import Category
from veu.nested import Field
from veu.recognizers import Cells, Recognizer, Scope
from veu.recognizers.decoding import decode_text
from veu.recognizers.engine import find_matches, list_matches
from veu.recognizers.free_text.lexicon import WordRole, get_word_roles
from veu.recognizers.kept_cells import (
    ACCESS_CODES,
    BARE_NUMBER_PATTERN,
    LEGAL_FORM_PATTERN,
    BareIdentifierRecognizer,
    BareNameRecognizer,
    NoteRecognizer,
)
from veu.text.columns import contains_pattern
from veu.text.normalization import to_canonical_key
from veu.text.substring_hashes import SubstringHasher
from veu.text.typed import as_text, is_text

_SCHEMA = pl.Schema({"index": pl.Int64, "kind": pl.String, "text": pl.String})
_NUMBER_OR_DATE_PATTERN = r"^(?:-?[0-9]{0,10}(?:[.,][0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}[0-9T :.+Z-]*)$"
_LOGIN_PATTERN = r"[A-Za-z]+(?:[._]?[0-9]+[A-Za-z]*|(?:\.[A-Za-z0-9]+)+)"
_MIN_LOGIN_LENGTH, _MAX_NAME_WORDS = 5, 6
_MAX_NUMBER_FRACTION, _MIN_COMPANY_FRACTION = 0.2, 0.6


@dataclass(frozen=True)
class MentionFinder:
    """Searches the columns that `rules` do not call personal, with the recognizers and for the `originals`."""

    rules: Mapping[str, Action]
    originals: Sequence[OriginalValueHashes]

    def find_in_batch(self, batch: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield a column's name with the `row`, `cell`, `kind` and `text` of matches in it."""
        fields = list(FieldExtractor(self.rules).iterate_fields(batch))
        for field in fields:
            kind = self.rules[field.name].kinds[0] if field.name in self.rules else None
            dtype = field.values.dtype
            if not kind or kind.is_personal or not (is_text(dtype) or dtype.is_integer()):
                continue
            for rows, values, indices in iterate_text_chunks(field):
                selected = np.flatnonzero(~contains_pattern(values, _NUMBER_OR_DATE_PATTERN))
                if not selected.size:
                    continue
                candidates, counts = values[selected], np.bincount(indices, minlength=len(values))
                matches = pl.concat(
                    [
                        self.find_in_text(candidates, kind.category),
                        _find_outliers(candidates, counts[selected] / len(rows), kind.category),
                    ]
                )
                cells = pl.DataFrame({"value": indices.astype(np.int64), "row": rows})
                matches = matches.with_columns(
                    value=selected[matches["index"].to_numpy()], cell=candidates[matches["index"]]
                )
                yield field.name, cells.join(matches, on="value").select("row", "cell", "kind", "text")
            yield field.name, _find_tagged_identifiers(field, fields)

    def find_in_text(self, values: pl.Series, category: Category) -> pl.DataFrame:
        """Return the `index`, `kind` and `text` of the matches in the decoded `values` of a `category` column."""
        decoded = decode_text(values).values
        encoded = decoded.set(decoded == values, "")  # The hash search covers the identifiers in other cells.
        frames = [
            _run_recognizers(decoded, category, [*ACCESS_CODES, NoteRecognizer()]),
            list_matches(encoded, category, Scope.KEPT).drop("score"),
        ]
        if logins := [source for source in self.originals if source.rule.kinds[0].name == "username"]:
            words = _extract_words(decoded, r"[A-Za-z0-9]+(?:[._][A-Za-z0-9]+)*").filter(
                pl.col("text").str.contains(f"^(?:{_LOGIN_PATTERN})$"),
                pl.col("text").str.len_chars() >= _MIN_LOGIN_LENGTH,
            )
            frames += _look_up_words(words, logins, ValueClass.PLAIN, ValueClass.CODE)
        names = [source for source in self.originals if source.category == Category.PERSON_NAME]
        if names and category not in (Category.LOCALITY, Category.ORGANIZATION):
            # Titles may credit the artists of another table that has only names, but not in encoded form.
            credited = [
                source for source in names if source.is_name_only_table and source.column not in self.rules
            ]
            people = [source for source in names if all(source is not other for other in credited)]
            frames += _look_up_words(_list_name_candidates(decoded, encoded), people, ValueClass.NAME)
            frames += _look_up_words(_list_name_candidates(encoded, encoded), credited, ValueClass.NAME)
        return pl.concat(frames)


def _run_recognizers(
    values: pl.Series, category: Category, recognizers: Sequence[Recognizer]
) -> pl.DataFrame:
    """Return the `index`, `kind` and `text` of the matches of `recognizers` in `values`."""
    frames = [
        pl.DataFrame({"index": spans.rows, "kind": kind.name, "text": spans.text}, _SCHEMA)
        for kind, spans, _ in find_matches(Cells(values, category), Scope.KEPT, recognizers=recognizers)
        if kind.is_personal
    ]
    return pl.concat([_SCHEMA.to_frame(), *frames])


def _find_outliers(values: pl.Series, fractions: Floats, category: Category) -> pl.DataFrame:
    """Return valid numbers among labels, and people among companies. `fractions` is each value's frequency."""
    frames = [_SCHEMA.to_frame()]
    is_number = contains_pattern(values, BARE_NUMBER_PATTERN)
    word_fraction = fractions[contains_pattern(values, r"\p{L}{2}")].sum()
    if category == Category.OTHER and is_number.any() and word_fraction >= 1 - _MAX_NUMBER_FRACTION:
        numbers = _run_recognizers(values, category, [BareIdentifierRecognizer()])
        frames += [numbers] * bool(2 * numbers["index"].n_unique() >= is_number.sum())
    if fractions[contains_pattern(values, f" {LEGAL_FORM_PATTERN}")].sum() >= _MIN_COMPANY_FRACTION:
        frames.append(_run_recognizers(values, category, [BareNameRecognizer()]))
    return pl.concat(frames)


def _find_tagged_identifiers(field: Field, fields: Sequence[Field]) -> pl.DataFrame:
    """Return the valid identifiers in `field` whose kind is the value of a neighbouring field, such as `CPF`."""
    text = as_text(field.values).fill_null("")
    indices = np.flatnonzero(contains_pattern(text, BARE_NUMBER_PATTERN))
    matches = _run_recognizers(text[indices], Category.OTHER, [BareIdentifierRecognizer()])
    indices = indices[matches["index"].to_numpy()]
    is_tagged = np.zeros(len(indices), bool)
    for other in fields if len(indices) else ():
        if is_text(other.values.dtype) and np.array_equal(other.owners[""], field.owners[""]):
            tags = to_canonical_key(as_text(other.values).fill_null("")[indices])
            is_tagged |= (tags == matches["kind"]).to_numpy()
    cells = pl.DataFrame({"row": field.owners[""][indices].astype(np.uint32), "cell": text[indices]})
    return cells.hstack(matches.select("kind", "text")).filter(is_tagged)


def _extract_words(values: pl.Series, pattern: str) -> pl.DataFrame:
    """Return the cell `index` and the `text` of each match of `pattern` in `values`."""
    words = pl.DataFrame({"index": np.arange(len(values)), "text": values.str.extract_all(pattern)})
    return words.explode("text", empty_as_null=False).drop_nulls()


def _list_name_candidates(decoded: pl.Series, encoded: pl.Series) -> pl.DataFrame:
    """Return the three-syllable Korean words of `decoded` but common ones, and the word runs of `encoded`."""
    korean = _extract_words(decoded, "[가-힣]{3,}").with_columns(
        pl.col("text").str.extract("^(...)[님씨]?(?:에게|한테|께서?|이?랑|[은는이가을를의와과])?$")
    )
    korean = korean.drop_nulls()
    if korean.height:
        korean = korean.filter(~np.isin(get_word_roles(korean["text"]), (WordRole.ORDINARY, WordRole.PROPER)))
    words = _extract_words(encoded, r"\p{L}+")
    runs = (
        words.with_columns(
            text=pl.concat_str([pl.col("text").shift(-offset) for offset in range(length)], separator=" ")
        ).filter(pl.col("index") == pl.col("index").shift(1 - length))
        for length in range(2, _MAX_NAME_WORDS + 1)
    )
    return pl.concat([korean, *runs])


def _look_up_words(
    words: pl.DataFrame, sources: Sequence[OriginalValueHashes], *value_classes: ValueClass
) -> Iterator[pl.DataFrame]:
    """Yield the `words` that are a value of one of `sources` in one of `value_classes`, with its `kind`."""
    if words.is_empty():
        return
    hasher = SubstringHasher(words["text"])
    keys = hasher.hash_ranges(*hasher.cell_bounds)
    for source in sources:
        indices, is_present = search_sorted(source.keys, keys)
        if is_present.any():
            is_present &= np.isin(source.unique_values["sort"].to_numpy()[indices], value_classes)
            yield words.filter(is_present).select(
                "index", kind=pl.lit(source.rule.kinds[0].name), text="text"
            )


def confirm_mentions(
    mentions: Mapping[str, pl.DataFrame],
    comparison: TableComparison,
    original_batches: Iterable[pl.DataFrame],
    rules: Mapping[str, Action],
) -> Iterator[LeakFinding]:
    """Yield a finding for each column with `mentions` that survive from the original, which has `rules`.

    `original_batches` are read only if a cell with a mention differs from every cell of the original column.
    """
    if not (original := comparison.original):
        return
    confirmed: dict[str, list[pl.DataFrame]] = {}
    pending: dict[str, pl.DataFrame] = {}
    for name, frame in mentions.items():
        if frame.height and (column := original.columns.get(name)):
            is_unchanged = column.count_codes(compute_value_codes(frame["cell"])) > 0
            confirmed[name] = [frame.filter(is_unchanged).select("row", "kind")]
            original_rows = comparison.pairing.original_rows[frame["row"].to_numpy()]
            changed = frame.with_columns(original_row=original_rows).filter(
                ~is_unchanged & (original_rows >= 0)
            )
            pending |= {name: changed} if changed.height else {}
    offset = 0
    for batch in original_batches if pending else ():
        for field in FieldExtractor(rules).iterate_fields(batch):
            if field.name in pending and not field.values.dtype.is_nested():
                rows = field.owners[""].astype(np.int64) + offset
                cells = pl.DataFrame({"original_row": rows, "original": as_text(field.values)})
                pairs = pending[field.name].join(cells, on="original_row")
                is_confirmed = contains_mentions(pairs["original"], pairs["text"])
                confirmed[field.name].append(pairs.filter(is_confirmed).select("row", "kind"))
        offset += batch.height
    for name, frames in confirmed.items():
        if (leaks := pl.concat(frames)).height:
            kind = leaks["kind"].mode().sort()[0]
            yield LeakFinding.from_rows(name, original.name, name, kind, leaks["row"])


def contains_mentions(cells: pl.Series, mentions: pl.Series) -> pl.Series:
    """Return whether each of `cells`, decoded, contains the corresponding item of `mentions`."""
    pairs = pl.DataFrame(
        {"cell": to_canonical_key(decode_text(cells).values), "mention": to_canonical_key(mentions)}
    )
    return pairs.select(pl.col("cell").str.contains(pl.col("mention"), literal=True)).to_series()
