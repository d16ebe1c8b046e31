"""`veu mask --learn`: one model for all of a source's names, and one for all its addresses.

Columns that share a model give one value one surrogate, so joins hold whether or not the source declares them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import cast

import msgspec
import polars as pl

from veu.actions import Action
from veu.actions.generate.modelfile import LearnableKind
from veu.actions.generate.pool import load_pool
from veu.actions.replace import Replace
from veu.generator.training import GeneratorTrainer, InsufficientDataError, Settings
from veu.io import Table
from veu.masking.row_identifiers import SplitName
from veu.pipeline.generator import iterate_row_identifiers, to_generate_rule
from veu.plan import Plan, TablePlan
from veu.planning.foreign_keys import ColumnRef, collect_metadata, group_by_foreign_keys
from veu.planning.validation import resolve_table_plans
from veu.text.typed import is_text

_KIND_LABELS: dict[LearnableKind, str] = {"full_name": "names", "street_address": "addresses"}


@dataclass
class _TrainingSet:
    values: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    """From every column of the kind, whatever its action."""
    columns: dict[ColumnRef, None] = field(default_factory=dict)
    """The columns that have the action `replace`."""


def learn_generators(
    tables: Sequence[Table], plan: Plan, directory: Path, progress: Callable[[str, float], None]
) -> tuple[Plan, list[str]]:
    """Train models into `directory`. Return `plan` with `generate` rules that use them, and user messages."""
    plans = resolve_table_plans(plan, tables)
    changes: dict[str, dict[str, Action]] = {}
    messages = []

    def report_progress(label: str, stage: str, fraction: float) -> None:
        progress(f"{stage}, for {label}", fraction)

    for kind, training_set in _collect_training_sets(tables, plans).items():
        if not training_set.columns:
            continue
        label, columns = (
            _KIND_LABELS[kind],
            ", ".join(dict.fromkeys(reference.column for reference in training_set.columns)),
        )
        try:
            training = GeneratorTrainer(kind, training_set.values, Settings())
            model = training.run(partial(report_progress, label))
        except InsufficientDataError as error:
            messages.append(f"The {label} in {columns} have built-in surrogates, since the source {error}.")
            continue
        path = directory / f"{label}.model"
        msgspec.structs.replace(model, training=b"").save(path, overwrite=True)
        load_pool(path, model.fingerprint).count_real_parts = training.sample_filter.count_real_parts
        for table, column in training_set.columns:
            rule = plans[table].columns[column]
            assert isinstance(rule, Replace)
            plan_table_name = table if table in plan.tables else next(iter(plan.tables))
            changes.setdefault(plan_table_name, {})[column] = to_generate_rule(rule, str(path), model)
        messages.append(
            f"The surrogates in {columns} were learned from {training.state.record.value_count:,} {label}."
        )
    if changes:
        messages.append(
            "What was learned is forgotten, and other data would give other surrogates, even under the same key. "
            "To keep a model, see `veu generator train`."
        )
    return plan.with_rules(changes), messages or [
        "No column has whole names or street addresses to learn from."
    ]


def _collect_training_sets(
    tables: Sequence[Table], plans: dict[str, TablePlan]
) -> dict[LearnableKind, _TrainingSet]:
    """Collect the training values and the target columns for each learnable kind."""
    training_sets = {kind: _TrainingSet() for kind in _KIND_LABELS}
    for table in tables:
        rules = plans[table.name].columns
        is_personal = any(
            rule.kinds[0].category in ("person_name", "street_address") for rule in rules.values()
        )
        for identifier in (
            iterate_row_identifiers(table, rules) if is_personal and plans[table.name].rows else ()
        ):
            if isinstance(identifier, SplitName):
                columns = identifier.columns * identifier.is_full_name
            else:
                columns = [identifier.field.name] * (
                    len(identifier.kinds) == 1 and is_text(identifier.field.values.dtype)
                )
            if columns and (training_set := training_sets.get(cast(LearnableKind, identifier.kinds[0].name))):
                training_set.values = pl.concat([training_set.values, identifier.text.unique().alias("")])
                replaced = [ColumnRef(table.name, name) for name in columns if type(rules[name]) is Replace]
                training_set.columns |= dict.fromkeys(replaced)
    for group in group_by_foreign_keys(collect_metadata(table for table in tables if plans[table.name].rows)):
        for training_set in training_sets.values():
            if any(reference in training_set.columns for reference in group.columns):
                group_rules = {
                    reference: plans[reference.table].columns.get(reference.column)
                    for reference in group.columns
                }
                training_set.columns |= {
                    reference: None for reference, rule in group_rules.items() if type(rule) is Replace
                }
    return training_sets
