"""Mask one table, a batch at a time."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import polars as pl

from veu.actions import Action, ActionContext
from veu.actions.keep import Json
from veu.actions.remove import Drop
from veu.errors import InternalError, VeuError
from veu.kinds import Category, SurrogateConfig
from veu.kinds.surrogates import map_non_blank, scramble_malformed
from veu.masking.concatenation import ConcatenatedFields, concatenate_fields
from veu.masking.redaction import TextRedactor
from veu.masking.row_identifiers import (
    RowIdentifierGroup,
    SplitName,
    collect_row_identifiers,
    group_row_identifiers,
)
from veu.masking.tagged_values import TaggedValueFinder
from veu.masking.value_index.errors import IndexBuildError
from veu.nested import Field, PathSchema, flatten_field
from veu.nested.field import MAP_KEY, Unflatten, take_or_null
from veu.recognizers import Recognizer
from veu.recognizers.labels import replace_labelled_cells
from veu.text.columns import apply_where, fullmatch_pattern
from veu.text.typed import map_as_string

_MAX_BATCH_ROWS = 60_000  # Memory use grows with the row count, which is high in a batch of narrow rows.
_METADATA_FIELD_NAME = "(titles)"
_FIELD_NAME = r"[A-Za-z_$@][A-Za-z_-]{0,40}\d{0,2}"

type BatchObserver = Callable[[pl.DataFrame, list[Field]], None]


def flatten_column(
    column: pl.Series, rules: Mapping[str, Action], path_schema: PathSchema
) -> tuple[list[Field], Unflatten]:
    """Return the fields of `column`, and a function that rebuilds it from their values.

    A struct or list that has a rule of its own, such as `drop`, is not flattened.
    """
    root_field = Field.from_column(column)
    rule = rules.get(column.name)
    return (
        ([root_field], next)
        if rule and not isinstance(rule, Json)
        else flatten_field(root_field, path_schema)
    )


def build_path_schema(rules: Mapping[str, Action]) -> PathSchema:
    """Return the `PathSchema` of the paths that `rules` name."""
    return PathSchema.from_paths(rules, json=[name for name, rule in rules.items() if isinstance(rule, Json)])


class RedactionCounts:
    """What one run changed in a table besides its rules' output. Threads may add to it at once."""

    def __init__(self) -> None:
        self.redacted_cells: Counter[str] = Counter()
        """The number of redacted kept cells, by column."""
        self.unplanned_values: Counter[str] = Counter()
        """The number of values at paths that are not in the plan, by column."""
        self._lock = threading.Lock()

    def add_redacted(self, cell_counts: Counter[str]) -> None:
        with self._lock:
            self.redacted_cells += cell_counts

    def add_unplanned(self, column: str, value_count: int) -> None:
        with self._lock:
            self.unplanned_values[column] += value_count


class Masker:
    """Applies a table's rules, and searches its kept cells with `value_index` too, if that is given.

    A row's result depends only on that row and on the read-only index, so batches may come in any order.
    """

    def __init__(
        self,
        table: str,
        rules: Mapping[str, Action],
        config: SurrogateConfig,
        value_index: Recognizer | None = None,
    ) -> None:
        self.table, self.rules, self.config, self.value_index = table, rules, config, value_index
        self.path_schema = build_path_schema(rules)

    @property
    def irreversible_columns(self) -> list[str]:
        """The columns that `unmask` leaves masked, wholly or in part."""
        return [
            name for name, rule in self.rules.items() if not rule.preserves_values and not rule.is_reversible
        ]

    @property
    def unauthenticated_columns(self) -> list[str]:
        """The columns in which `unmask` with the wrong key returns wrong values and raises no error."""
        return [
            name
            for name, rule in self.rules.items()
            if rule.is_partly_reversible and not rule.is_authenticated
        ]

    def mask(
        self,
        batch: pl.DataFrame,
        observer: BatchObserver | None = None,
        counts: RedactionCounts | None = None,
    ) -> pl.DataFrame:
        """Return `batch` masked, and add its redactions to `counts` if that is given.

        `observer` receives each masked slice with its fields, so that it need not flatten the rows again.
        """
        if batch.height > _MAX_BATCH_ROWS:
            slices = batch.iter_slices(_MAX_BATCH_ROWS * 2 // 3)
            return pl.concat(
                (self.mask(batch_slice, observer, counts) for batch_slice in slices), how="vertical_relaxed"
            )
        flattened = {column.name: self._flatten_column(column) for column in batch}
        mask_field = self._create_field_masker(
            [field for fields, _ in flattened.values() for field in fields], counts, concatenate=True
        )
        kept = {
            name: entry for name, entry in flattened.items() if not isinstance(self.rules.get(name), Drop)
        }
        masked_values = {
            field: mask_field(name, field)
            for name, (column_fields, _) in kept.items()
            for field in column_fields
        }
        masked_batch = pl.DataFrame(
            [
                unflatten(map(masked_values.__getitem__, column_fields)).alias(name)
                for name, (column_fields, unflatten) in kept.items()
            ]
        )
        if observer:
            observer(
                masked_batch,
                [field.create_child(field.name, values) for field, values in masked_values.items()],
            )
        return masked_batch

    def create_comparer(self, batch: pl.DataFrame) -> Callable[[str], tuple[pl.Series, pl.Series] | None]:
        """Return a function that masks just one column or path of `batch`, by name.

        The function returns the original and the masked values, or None for an unknown name.
        """
        fields = {
            field.name: (column.name, field) for column in batch for field in self._flatten_column(column)[0]
        }
        mask_field = self._create_field_masker([field for _, field in fields.values()])
        return lambda name: (fields[name][1].values, mask_field(*fields[name])) if name in fields else None

    def _create_field_masker(
        self, fields: list[Field], counts: RedactionCounts | None = None, *, concatenate: bool = False
    ) -> Callable[[str, Field], pl.Series]:
        """Return a function that takes a column name and one of `fields`, and returns the masked values.

        `concatenate` masks fields that share a rule in one call, which is faster if all of them are needed.
        """
        identifiers = collect_row_identifiers(fields, self.rules, self.config)
        identifier_groups, results = group_row_identifiers(identifiers), dict[Field, pl.Series]()
        for identifier in identifiers:
            if isinstance(identifier, SplitName):
                with self.add_column_context(identifier.field.name):
                    results |= identifier.generate_field_surrogates()
        concatenations = (
            concatenate_fields([field for field in fields if field not in results], self.rules)
            if concatenate
            else {}
        )

        def mask_field(column: str, field: Field) -> pl.Series:
            if field in results:
                return results[field]
            if (rule := self.rules.get(field.name)) is None:
                return self._scramble_unplanned(column, field, counts)
            concatenation = concatenations.get(field) or ConcatenatedFields([field])
            with self.add_column_context(field.name):
                results.update(
                    concatenation.split_values(
                        rule.apply(
                            concatenation.field.values,
                            self._create_context(concatenation, rule, fields, identifier_groups, counts),
                        )
                    )
                )
            return results[field]

        return mask_field

    def unmask(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Return `batch` with its reversible rules undone. Other fields are unchanged."""

        def unmask_field(field: Field) -> pl.Series:
            if (rule := self.rules.get(field.name)) is None or not rule.is_partly_reversible:
                return field.values
            with self.add_column_context(field.name):
                return rule.undo(
                    field.values, self._create_context(ConcatenatedFields([field]), rule, [], [])
                )

        flattened = {column.name: self._flatten_column(column) for column in batch}
        return pl.DataFrame(
            [
                unflatten(map(unmask_field, column_fields)).alias(name)
                for name, (column_fields, unflatten) in flattened.items()
            ]
        )

    def redact_metadata_text(self, text: pl.Series, counts: RedactionCounts | None = None) -> pl.Series:
        """Return the redacted `text`: titles and other text outside the rows, which often name a report's author."""
        redacted = self._redact_values(
            ConcatenatedFields([Field.from_column(text.alias(_METADATA_FIELD_NAME))]),
            Category.FREE_TEXT,
            [],
            (),
            counts,
            text,
            True,
        )
        masked = replace_labelled_cells(text, redacted, self.config)
        if counts:
            counts.add_redacted(
                Counter(
                    {_METADATA_FIELD_NAME: int((masked.ne_missing(text) & redacted.eq_missing(text)).sum())}
                )
            )
        return masked

    def select_fields(self, batch: pl.DataFrame, is_selected: Callable[[Action], bool]) -> list[Field]:
        """Return the fields of `batch` whose rule passes `is_selected`."""
        return [
            field
            for column in batch
            for field in self._flatten_column(column)[0]
            if (rule := self.rules.get(field.name)) and is_selected(rule)
        ]

    def _flatten_column(self, column: pl.Series) -> tuple[list[Field], Unflatten]:
        with self.add_column_context(column.name):
            return flatten_column(column, self.rules, self.path_schema)

    def _create_context(
        self,
        concatenation: ConcatenatedFields,
        rule: Action,
        fields: list[Field],
        identifier_groups: list[RowIdentifierGroup],
        counts: RedactionCounts | None = None,
    ) -> ActionContext:
        def get_column(name: str) -> pl.Series:
            field = concatenation.field
            other = next((other for other in fields if other.name == name), None)
            return (
                take_or_null(other.values, field.align_indices(other)[0])
                if other
                else field.values.clear(len(field.values))
            )

        return ActionContext(
            rule.apply_options(self.config),
            get_column,
            partial(
                self._redact_values,
                concatenation,
                rule.kinds[0].category,
                identifier_groups,
                [self.value_index] if self.value_index else [],
                counts,
                rule=rule,
                tag_finder=TaggedValueFinder(concatenation.members, fields),
            ),
        )

    def _redact_values(
        self,
        concatenation: ConcatenatedFields,
        category: Category,
        identifier_groups: list[RowIdentifierGroup],
        extra_recognizers: Sequence[Recognizer],
        counts: RedactionCounts | None,
        values: pl.Series,
        search_prose: bool,
        rule: Action | None = None,
        tag_finder: TaggedValueFinder | None = None,
    ) -> pl.Series:
        redacted, modified_indices = TextRedactor(
            concatenation.field,
            category,
            identifier_groups,
            self.config,
            search_prose,
            extra_recognizers,
            rule,
            tag_finder,
        ).redact_values(values)
        if counts and modified_indices.size:
            counts.add_redacted(concatenation.count_by_member(modified_indices))
        return redacted

    def _scramble_unplanned(self, column: str, field: Field, counts: RedactionCounts | None) -> pl.Series:
        """Scramble `field`, whose path has no rule, preserving only its format. Keys that are field names are kept."""
        is_key = field.name.endswith(MAP_KEY)

        def scramble_text(text: pl.Series) -> pl.Series:
            needs_scrambling = ~(is_key & fullmatch_pattern(text, _FIELD_NAME))
            return apply_where(
                needs_scrambling,
                text,
                lambda subset: map_non_blank(
                    subset, lambda non_blank: scramble_malformed(non_blank, self.config)
                ),
            )

        if counts and not is_key:
            counts.add_unplanned(column, field.values.count())
        return map_as_string(field.values, scramble_text)

    @contextmanager
    def add_column_context(self, column: str) -> Iterator[None]:
        """Add the table and `column` to errors. Library errors can quote cells, so only their type is reported."""
        location = f'{self.table}, column "{column}"'
        try:
            yield
        except IndexBuildError:
            raise
        except VeuError as error:
            raise VeuError(f"{location}: {error}") from None
        except MemoryError, InternalError:
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            raise InternalError.from_exception(error, location) from None
