"""The `noise` rules of a plan, and their defaults."""

from dataclasses import replace

import msgspec

from veu.actions.noise import Noise
from veu.io import Layout
from veu.plan import TablePlan
from veu.text.numbers import DecimalSeparator


def get_noise_rules(plan: TablePlan) -> dict[str, Noise]:
    """Return the `noise` rules of `plan` by column name."""
    return {column: rule for column, rule in plan.columns.items() if isinstance(rule, Noise)}


def get_decimal_mark(layout: Layout) -> DecimalSeparator:
    """Return the default decimal mark: a comma in a file with semicolons, as Excel writes in Brazil."""
    return "," if layout.delimiter == ";" else "."


def set_decimal_marks(plan: TablePlan, layout: Layout) -> TablePlan:
    """Return `plan` with the default decimal mark of `layout` in each `noise` rule that declares none."""
    rules = {
        column: msgspec.structs.replace(rule, decimal=rule.decimal or get_decimal_mark(layout))
        for column, rule in get_noise_rules(plan).items()
    }
    return replace(plan, columns=plan.columns | rules)
