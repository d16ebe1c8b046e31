"""Derive an HTML form from an action's definition, and parse a submitted form into the action's options."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any, Literal

import msgspec
from msgspec import inspect

from veu.actions import Action, get_actions
from veu.actions.keep import Json
from veu.errors import VeuError
from veu.plan import Plan

type ControlType = Literal["kind", "column", "file", "choice", "checkbox", "integer", "number", "text"]

_CONTROLS: dict[type[inspect.Type], ControlType] = {
    inspect.LiteralType: "choice",
    inspect.BoolType: "checkbox",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
}
_KIND_SEPARATOR = "+"


@dataclass(frozen=True)
class FormOption:
    """One option of an action, and the control that edits it."""

    name: str
    description: str
    control: ControlType
    required: bool
    default: Any
    choices: tuple[str, ...] = ()
    input_count: int = 1
    """The number of inputs: two for a pair of bounds."""

    def format_inputs(self, options: Mapping[str, Any]) -> list[str]:
        """Return the text of each input, from `options` or the default."""
        value = options.get(self.name, self.default)
        values = list(value) if isinstance(value, list | tuple) else [value] * self.input_count
        if self.control == "kind":
            return [_KIND_SEPARATOR.join(values)]
        return [_format_value(item) for item in values]

    def parse_inputs(self, texts: list[str]) -> Any:
        """Return the value of `texts`, or None if empty. An invalid number stays text, for validation to report."""
        if self.control == "checkbox":
            return bool(texts)
        if not texts or not all(texts):
            return None
        if self.control == "kind":
            return texts[0].split(_KIND_SEPARATOR) if _KIND_SEPARATOR in texts[0] else texts[0]
        values = [_parse_number(text) if self.control in ("integer", "number") else text for text in texts]
        return values if self.input_count > 1 else values[0]


@cache
def get_form_options(action: type[Action]) -> list[FormOption]:
    """Return a `FormOption` for each field of `action`."""
    definition = inspect.type_info(action)
    assert isinstance(definition, inspect.StructType)
    return [_build_option(field) for field in definition.fields]


def parse_form(action: type[Action], form: Mapping[str, list[str]]) -> dict[str, Any]:
    """Return the options of `action` that `form` sets."""
    options = {
        option.name: option.parse_inputs(form.get(option.name, [])) for option in get_form_options(action)
    }
    return {name: value for name, value in options.items() if value is not None}


@cache
def get_offered_actions() -> dict[str, type[Action]]:
    """Return the selectable actions by name.

    Those that keep values come last, so that arrow keys reach the others without triggering a confirmation.
    """
    actions = [
        action for action in get_actions().values() if action is not Json and not _has_file_option(action)
    ]
    priority = ("replace", "partial", "generalize", "blank", "drop")
    actions.sort(
        key=lambda action: (
            action.output_type == "original",
            (*priority, action.__name__.lower()).index(action.__name__.lower()),
        )
    )
    return {action.__name__.lower(): action for action in actions}


def validate_no_file_actions(plan: Plan, name: str) -> None:
    """Raise `VeuError` if an action in the untrusted `plan`, uploaded as `name`, would read a local file."""
    base_rules = ((table, table_plan.columns) for table, table_plan in plan.tables.items())
    for table, rules in chain(base_rules, *(profile.tables.items() for profile in plan.profiles.values())):
        for column, rule in rules.items():
            if _has_file_option(type(rule)):
                raise VeuError(
                    f'{name}: table "{table}", column "{column}": "{rule.name}" reads a file, and the page opens only '
                    "what is uploaded. Give this plan to `veu mask`, or choose another action."
                )


def _has_file_option(action: type[Action]) -> bool:
    return any(option.control == "file" for option in get_form_options(action))


def _build_option(field: inspect.Field) -> FormOption:
    inner, metadata = field.type, dict[str, Any]()
    while isinstance(inner, inspect.Metadata | inspect.UnionType):
        if isinstance(inner, inspect.Metadata):
            metadata |= (inner.extra_json_schema or {}) | (inner.extra or {})
            inner = inner.type
        else:
            inner = inner.types[0]
    parts = inner.item_types if isinstance(inner, inspect.TupleType) else (inner,)
    return FormOption(
        field.name,
        metadata.get("description", ""),
        "kind" if field.name == "kind" else metadata.get("names") or _CONTROLS.get(type(parts[0]), "text"),
        field.required,
        None if field.default is msgspec.NODEFAULT else field.default,
        tuple(map(str, getattr(inner, "values", ()))),
        len(parts),
    )


def _format_value(value: Any) -> str:
    if value is None or value is False:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _parse_number(text: str) -> int | float | str:
    try:
        number = float(text)
    except ValueError:
        return text
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
