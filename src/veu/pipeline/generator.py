"""`veu generator train` and `veu generator sample`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

import numpy as np
import polars as pl

from veu.actions import Action
from veu.actions.generate import Generate
from veu.actions.generate.modelfile import GeneratorModel, LearnableKind
from veu.actions.generate.pool import UNKEYED_CONFIG
from veu.actions.keep import Json
from veu.actions.replace import Replace
from veu.errors import VeuError
from veu.files import validate_destination
from veu.io import Table
from veu.masking.masker import build_path_schema, flatten_column
from veu.masking.row_identifiers import RowIdentifier, SplitName, collect_row_identifiers
from veu.pipeline.dp.reading import select_table
from veu.pipeline.outputs import validate_output_path
from veu.plan.reading import suggest_name
from veu.planning.inference import infer_plan
from veu.planning.profiling import open_and_profile_source
lazy from veu.generator.record import TrainingRecord
lazy from veu.generator.training import GeneratorTrainer, InsufficientDataError, Settings


@dataclass(frozen=True)
class TrainingResult:
    model: GeneratorModel
    record: TrainingRecord
    timed_out: bool
    rules: dict[str, Generate]
    """The rule for each column, for a plan in the model's directory."""


def train_generator(
    location: str,
    path: Path,
    column: str,
    settings: Settings,
    *,
    table: str | None = None,
    kind: LearnableKind | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Callable[[str, float], None] = lambda stage, fraction: None,
) -> TrainingResult:
    """Train a model on `column`, or on all parts of the split name that it belongs to, and save it to `path`."""
    checkpoint = get_checkpoint_path(path)
    validate_output_path(path, location)
    if resume and path.exists() and not overwrite:
        GeneratorModel.load(path)  # Resuming replaces it, so it must be a model.
    if checkpoint.exists():
        GeneratorModel.load(checkpoint, finished=False)
    validate_destination(path, overwrite=overwrite or resume)
    if resume and not (checkpoint.exists() or path.exists()):
        raise VeuError(f"{path}: there is no training to resume. Leave out --resume.")

    with open_and_profile_source(location) as (source, profiles):
        selected_table = select_table(source, table)
        inferred_rules = infer_plan(profiles).plan.tables[selected_table.name].columns
        column_label = f'{selected_table.name}, column "{column}"'
        if column not in inferred_rules:
            raise VeuError(
                f'{selected_table.name}: has no column "{column}".{suggest_name(column, inferred_rules)}'
            )
        rules = (
            {column: Replace(kind=kind)}
            if kind
            else _build_name_part_rules(selected_table, column, inferred_rules)
        )
        kinds = {rule.kind for rule in rules.values()}
        learned_kind = "full_name" if len(kinds) > 1 else kinds.pop()
        if learned_kind not in get_args(LearnableKind.__value__):
            raise VeuError(
                f"{column_label}: holds {inferred_rules[column].kinds[0].label}, and only names, addresses "
                "and phone numbers can be learned. If it holds one of those after all, say which with --kind."
            )
        json_rules = {name: rule for name, rule in inferred_rules.items() if isinstance(rule, Json)}
        real_values = pl.concat(
            identifier.text.unique()
            for identifier in iterate_row_identifiers(selected_table, {**json_rules, **rules})
        ).unique()

    resumed = (checkpoint if checkpoint.exists() else path) if resume else None
    try:
        training = GeneratorTrainer(cast(LearnableKind, learned_kind), real_values, settings, resumed)
        model = training.run(progress, lambda state: state.save(checkpoint, overwrite=True))
    except InsufficientDataError as error:
        if not resume:
            checkpoint.unlink(missing_ok=True)
        raise VeuError(f'{column_label}: {error}. The action "replace" needs no model.') from None
    model.save(path, overwrite=overwrite or resume)
    checkpoint.unlink(missing_ok=True)
    generated = {name: to_generate_rule(rule, path.name, model) for name, rule in rules.items()}
    return TrainingResult(model, training.state.record, training.timed_out, generated)


def get_checkpoint_path(path: Path) -> Path:
    """Return the path that stores the training state until the model is written to `path`."""
    return path.parent / f"{path.name}.checkpoint"


def sample_model_values(path: Path, count: int, seed: int | None = None) -> Iterator[pl.Series]:
    """Yield `count` values of the model's pool, weighted by frequency. None repeats until all are used."""
    values, rng = GeneratorModel.load(path).values, np.random.default_rng(seed)
    while count > 0:
        batch = values.gather(rng.permutation(len(values))).unique(maintain_order=True).head(count)
        count -= len(batch)
        yield batch


def to_generate_rule(rule: Replace, path: str, model: GeneratorModel) -> Generate:
    """Return the `generate` rule with the options of `rule` for the `model` at `path`."""
    options = {name: getattr(rule, name) for name in Replace.__struct_fields__}
    return Generate(**options, model=path, fingerprint=model.fingerprint)


def iterate_row_identifiers(table: Table, rules: Mapping[str, Action]) -> Iterator[RowIdentifier]:
    """Yield the identifiers that `rules` mask in each batch. The parts of a split name form one."""
    for batch in table.read_frames():
        yield from _extract_identifiers(batch, rules)


def _extract_identifiers(batch: pl.DataFrame, rules: Mapping[str, Action]) -> list[RowIdentifier]:
    path_schema = build_path_schema(rules)
    return collect_row_identifiers(
        [field for column in batch for field in flatten_column(column, rules, path_schema)[0]],
        rules,
        UNKEYED_CONFIG,
    )


def _build_name_part_rules(
    table: Table, column: str, inferred_rules: Mapping[str, Action]
) -> dict[str, Replace]:
    """Return a `replace` rule for `column` and for the other parts of its split name, if any."""
    split_names = [
        identifier.columns
        for identifier in _extract_identifiers(table.sample(100), inferred_rules)
        if isinstance(identifier, SplitName)
    ]
    columns = next((parts for parts in split_names if column in parts), [column])
    return {
        name: Replace(kind=inferred_rules[name].kind, group=getattr(inferred_rules[name], "group", ""))
        for name in columns
    }
