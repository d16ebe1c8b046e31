"""The view that lists a table's columns with their rules and previews."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
from fastapi import Response

from veu.actions import Action
from veu.database_url import is_url
from veu.detect.finding import Finding
from veu.errors import VeuError
from veu.i18n import Translator
from veu.kinds import get_all_kinds
from veu.planning.foreign_keys import ColumnRef
from veu.web.context import Pagination, RequestContext
from veu.web.forms import get_form_options, get_offered_actions
from veu.web.masking import MaskWorkflow
from veu.web.plan_editor import PreviewPair, preserves_originals
from veu.web.risk_estimator import RiskStatus

K_CHOICES = (1, 2, 3, 5, 10, 20)
"""The values of k that the page offers."""

_PAGE_SIZE = 20
_MAX_CELL_LENGTH = 200


@dataclass(frozen=True)
class VisibleExample:
    """A preview as sent to the browser. None stands for an original value that is withheld."""

    before: str | None
    after: str | None
    is_changed: bool


@dataclass(frozen=True)
class ColumnRow:
    """The template data of one column."""

    index: int
    column_ref: ColumnRef
    finding: Finding | None
    rule: Action
    action: type[Action]
    options: dict[str, Any]
    examples: list[VisibleExample]
    error_message: str
    is_exposed: bool
    joined_count: int
    is_generalized: bool = False

    @property
    def has_missing_options(self) -> bool:
        return any(
            option.required and option.name not in self.options for option in get_form_options(self.action)
        )

    @property
    def inactive_options(self) -> set[str]:
        """The options to hide. If the rule is invalid, those that are set stay visible, as possible causes."""
        kind_names = self.options.get("kind", ())
        kinds = [
            get_all_kinds()[name]
            for name in ([kind_names] if isinstance(kind_names, str) else kind_names)
            if name in get_all_kinds()
        ]
        suspect_options = {
            option.name
            for option in get_form_options(self.action)
            if self.error_message and self.options.get(option.name, option.default) != option.default
        }
        return self.action.get_inactive_options(kinds, self.options) - suspect_options


def render_columns_page(context: RequestContext, masking: MaskWorkflow) -> Response:
    """Render the table, page and search that the request's query selects."""
    editor, names = masking.editor, list(masking.editor.tables)
    low_confidence_counts = {
        name: sum(map(editor.is_low_confidence, editor.list_columns(name))) for name in names
    }
    sorted_tables = sorted(enumerate(names), key=lambda item: not low_confidence_counts[item[1]])
    table_index, table = sorted_tables[min(context.get_query_int("table"), len(sorted_tables) - 1)]
    search_text, show_originals = (
        context.request.query_params.get("find", ""),
        bool(context.get_query_int("originals")),
    )
    column_refs = [
        item
        for item in enumerate(editor.list_columns(table))
        if search_text.casefold() in item[1].column.casefold()
    ]
    pagination = Pagination(context.get_query_int("page"), len(column_refs), _PAGE_SIZE)
    rows = [
        _build_row(masking, index, column_ref, show_originals)
        for index, column_ref in column_refs[pagination.start : pagination.end]
    ]
    risk_status = (
        masking.risk_estimator.poll_status(editor, table, masking.anonymity)
        if editor.list_columns(table)
        else RiskStatus()
    )
    generalized = risk_status.estimate.examples if risk_status.estimate and not risk_status.is_stale else {}
    rows = [
        _with_generalized_examples(row, generalized[row.column_ref.column], show_originals)
        if row.column_ref.column in generalized and not row.error_message
        else row
        for row in rows
    ]
    return context.render_page(
        "columns",
        masking=masking,
        view_path=f"mask/{masking.id}",
        tables=[name for _, name in sorted_tables],
        low_confidence_counts=low_confidence_counts,
        table=table,
        table_index=table_index,
        search_text=search_text,
        show_originals=show_originals,
        pagination=pagination,
        rows=rows,
        risk_status=risk_status,
        is_on_server=is_url(masking.source.location),
        k_choices=K_CHOICES,
        actions=get_offered_actions(),
        get_form_options=get_form_options,
        kinds=_get_kind_labels(context.words),
    )


def _build_row(masking: MaskWorkflow, index: int, column_ref: ColumnRef, show_originals: bool) -> ColumnRow:
    editor, invalid_rule = masking.editor, masking.invalid_rules.get(column_ref)
    rule, error_message, examples = (
        editor.get_rule(column_ref),
        invalid_rule.error_message if invalid_rule else "",
        [],
    )
    try:
        examples = (
            []
            if invalid_rule
            else [
                _hide_originals(example, preserves_originals(rule), show_originals)
                for example in editor.get_examples(column_ref)
            ]
        )
    except VeuError as error:
        error_message = str(error)
    return ColumnRow(
        index,
        column_ref,
        editor.findings.get(column_ref),
        rule,
        masking.get_action(column_ref),
        invalid_rule.options if invalid_rule else msgspec.to_builtins(rule),
        examples,
        error_message,
        column_ref in editor.exposed_columns,
        len(editor.list_joined_columns(column_ref)) - 1,
    )


def _with_generalized_examples(
    row: ColumnRow, examples: list[PreviewPair], show_originals: bool
) -> ColumnRow:
    """Return `row` with generalized `examples`, which describe groups and so count as no one's originals."""
    return replace(
        row,
        examples=[_hide_originals(example, False, show_originals) for example in examples],
        is_generalized=True,
    )


def _hide_originals(example: PreviewPair, preserves_values: bool, show_originals: bool) -> VisibleExample:
    """Truncate `example`, and withhold its original values unless `show_originals` is true."""
    is_changed = example.after != example.before
    is_original = preserves_values or not is_changed
    return VisibleExample(
        example.before[:_MAX_CELL_LENGTH] if show_originals else None,
        example.after[:_MAX_CELL_LENGTH] if show_originals or not is_original else None,
        is_changed,
    )


def _get_kind_labels(words: Translator) -> dict[str, str]:
    """Return the translated label of each kind, sorted by label. A duplicate label also shows the kind's name."""
    labels = {name: words.kind(kind) for name, kind in get_all_kinds().items()}
    duplicate_labels = [label for label in labels.values() if list(labels.values()).count(label) > 1]
    labels = {name: label + f" ({name})" * (label in duplicate_labels) for name, label in labels.items()}
    return dict(sorted(labels.items(), key=lambda item: item[1].casefold()))
