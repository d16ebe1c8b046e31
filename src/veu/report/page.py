"""Render a report as one HTML file with no external resources and no scripts."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from veu.actions import get_actions
from veu.auditing.records import Correlation
from veu.i18n import Language, Translator
from veu.kinds import Category, get_kind
from veu.report.records import ColumnReport, Report, TableReport

_MAX_LISTED_NAMES = 6
_TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
_LAWS_BY_LANGUAGE = {"en": ("lgpd", "pipa"), "pt": ("lgpd",), "ko": ("pipa",)}
_COLUMN_GROUPS = ("direct", "indirect", "sensitive", "text", "other")


def render_report(report: Report, language: Language = "en") -> str:
    """Return the HTML page of `report` in `language`."""
    translator, stylesheet = Translator(language), (_TEMPLATE_DIRECTORY / "report.css").read_text("utf-8")
    columns = [column for table in report.tables for column in table.columns]

    def format_names(names: Sequence[str]) -> str:
        shown, omitted_count = ", ".join(names[:_MAX_LISTED_NAMES]), len(names) - _MAX_LISTED_NAMES
        return translator("report.and_more", names=shown, count=omitted_count) if omitted_count > 0 else shown

    def format_columns(columns: Sequence[tuple[str, str]]) -> str:
        return format_names(
            [f"{table} › {name}" if len(report.tables) > 1 else name for table, name in columns]
        )

    template = _build_environment().get_template("report.html")
    return template.render(
        report=report,
        columns=columns,
        groups=_count_names(map(_get_column_group, columns), _COLUMN_GROUPS),
        exposed=sorted(
            (table for table in report.tables if table.risk and table.risk.people), key=_get_risk_sort_key
        ),
        laws=_LAWS_BY_LANGUAGE[language],
        words=translator,
        t=lambda key, **values: translator(f"report.{key}", **values),
        format_kinds=lambda names: ", ".join(translator.kind(get_kind(name)) for name in names),
        format_names=format_names,
        format_columns=format_columns,
        actions=get_actions(),
        get_group=_get_column_group,
        style=Markup(stylesheet),
        style_hash=b64encode(sha256(stylesheet.encode()).digest()).decode(),
    )


@cache
def _build_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.tests |= {
        "unremarkable": _is_unremarkable,
        "null_fraction_changed": lambda column: abs(column.nulls_after - column.nulls_before) > 1e-9,
    }
    environment.filters |= {
        "find_columns": _find_columns,
        "find_unverified": _find_unverified,
        "collect_utility": _collect_utility,
        "compute_similarities": _compute_similarities,
        "count_names": _count_names,
        "sort_by_change": _sort_by_change,
    }
    return environment


def _get_column_group(column: ColumnReport) -> str:
    """Return the display group of `column`, one of `_COLUMN_GROUPS`."""
    category = Category(column.category)
    if category.is_direct:
        return "direct"
    if category in (Category.FREE_TEXT, Category.BINARY):
        return "text"
    return category.value if category.value in _COLUMN_GROUPS else "indirect"


def _is_unremarkable(column: ColumnReport) -> bool:
    """Return whether `column` has no finding and no change, so that the page lists only its name."""
    is_untouched = column.kept is not False and column.action in (None, "keep") and not column.strays
    return column.category == Category.OTHER and is_untouched and not (column.doubtful or column.corrected)


def _get_risk_sort_key(table: TableReport) -> tuple[float, float]:
    """Return a sort key that orders tables from the highest re-identification risk to the lowest."""
    assert table.risk
    return -table.risk.unique, table.risk.k


def _find_columns(tables: Sequence[TableReport], **attributes: object) -> list[tuple[str, str]]:
    """Return the table and column names of the columns whose attributes equal `attributes`."""
    return [
        (table.name, column.name)
        for table in tables
        for column in table.columns
        if all(getattr(column, name) == value for name, value in attributes.items())
    ]


def _find_unverified(tables: Sequence[TableReport], reason: str) -> list[tuple[str, str]]:
    """Return the table and column names of the items that are unverified for `reason`."""
    return [
        (table.name, item.column) for table in tables for item in table.unverified if item.reason == reason
    ]


def _collect_utility(tables: Sequence[TableReport], field_name: str) -> list[tuple[str, Any]]:
    """Return the items of the utility field `field_name` of all `tables`, paired with their table's name."""
    return [
        (table.name, item) for table in tables if table.utility for item in getattr(table.utility, field_name)
    ]


def _compute_similarities(tables: Sequence[TableReport]) -> list[tuple[float, str, ColumnReport]]:
    """Return (similarity to the original, table name, column) for each measured column, in ascending order.

    Columns with `rekey` are excluded, since they are not meant to resemble the original.
    """
    distances = {(table, item.column): item.distance for table, item in _collect_utility(tables, "columns")}
    losses = (
        (distances.get((table.name, column.name)) if column.loss is None else column.loss, table.name, column)
        for table in tables
        for column in table.columns
        if column.action != "rekey"
    )
    similarities = ((1 - loss, table, column) for loss, table, column in losses if loss is not None)
    return sorted(similarities, key=lambda item: item[0])


def _sort_by_change(correlations: Iterable[tuple[str, Correlation]]) -> list[tuple[str, Correlation]]:
    """Return `correlations` by descending absolute change, and then by descending original magnitude."""
    return sorted(
        correlations, key=lambda pair: (-round(abs(pair[1].after - pair[1].before), 2), -abs(pair[1].before))
    )


def _count_names(names: Iterable[str], order: Sequence[str]) -> dict[str, int]:
    """Return the count of each name that occurs in `names`, with the keys in `order`."""
    counts = Counter(names)
    return {name: counts[name] for name in order if counts[name]}
