"""`veu generator`: train a surrogate model on a column, and sample from it."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

import click
lazy from rich.progress import Progress

from veu.cli.options import FILE, overwrite_option, table_option
from veu.cli.terminal import create_console, print_message, sanitize_text, show_table
lazy from veu.generator.training import Settings
lazy from veu.pipeline import generator
lazy from veu.pipeline.generator import TrainingResult
lazy from veu.pipeline.learn import learn_generators
lazy from veu.pipeline.mask import MaskJob
lazy from veu.plan.plan import format_rule_line
lazy from veu.planning.compiled_plan import compile_plan

_SEED = click.IntRange(0, 2**63 - 1)


@click.group("generator")
def group() -> None:
    """Learn surrogates from your own names, addresses or phone numbers."""


@group.command()
@click.argument("source")
@click.argument("model", type=FILE)
@click.option("--column", metavar="NAME", required=True, help="The column to learn from.")
@table_option
@click.option(
    "--kind",
    type=click.Choice(["full_name", "given_name", "family_name", "street_address", "phone"]),
    metavar="KIND",
    help="full_name, given_name, family_name, street_address or phone. Detected by default.",
)
@click.option(
    "--seed", type=_SEED, metavar="N", default=0, help="The same seed and values give the same model."
)
@click.option(
    "--steps",
    type=click.IntRange(1, 10**7),
    metavar="N",
    help="Pre-training steps. The default depends on the data.",
)
@click.option(
    "--rounds", type=click.IntRange(0), metavar="N", default=4, help="Adversarial rounds. By default 4."
)
@click.option(
    "--pool", type=click.IntRange(1000, 2 * 10**6), metavar="N", help="The size of the surrogate pool."
)
@click.option(
    "--seconds", type=click.FloatRange(0, min_open=True), metavar="S", default=math.inf, help="A time budget."
)
@click.option("--resume", is_flag=True, help="Resume a run that was interrupted or ran out of time.")
@overwrite_option
def train(
    source: str,
    model: Path,
    column: str,
    table: str | None,
    kind: Any,
    resume: bool,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Train SeqGAN on a column, for the plan action generate.

    SOURCE is a file, a directory or a database URL. MODEL is the new file: keep it as private as a key.
    """
    try:
        with _show_stages() as progress:
            trained = generator.train_generator(
                source,
                model,
                column,
                Settings(**settings),
                table=table,
                kind=kind,
                resume=resume,
                overwrite=overwrite,
                progress=progress,
            )
    except BaseException as error:
        if not isinstance(error, Exception) and (checkpoint := generator.get_checkpoint_path(model)).exists():
            print_message(f"The training so far is in {checkpoint}. Add --resume to continue.")
        raise
    _show_training_result(trained, model)


@group.command()
@click.argument("model", type=FILE)
@click.option(
    "-n",
    "value_count",
    type=click.IntRange(0),
    metavar="N",
    default=10,
    help="The number of values. By default 10.",
)
@click.option("--seed", type=_SEED, metavar="N", help="The same seed gives the same values.")
def sample(model: Path, value_count: int, seed: int | None) -> None:
    """Print a sample of a model's surrogates, one per line."""
    for batch_index, values in enumerate(generator.sample_model_values(model, value_count, seed)):
        if batch_index == 1:
            print_message(
                f"{model} has fewer than {value_count:,} distinct values, so some repeat. See train's --pool."
            )
        sys.stdout.write("\n".join(values) + "\n")


@contextmanager
def use_trained_models(job: MaskJob, destination: str | None, *, overwrite: bool) -> Iterator[MaskJob]:
    """Yield `job` with a plan that uses models trained on its source. On exit, delete them and print a summary."""
    if destination:
        job.source.create_sink(destination, overwrite=overwrite).validate()
    with TemporaryDirectory(prefix="veu-") as directory:
        with _show_stages() as progress:
            plan, messages = learn_generators(job.source.tables, job.compiled.plan, Path(directory), progress)
        compiled = compile_plan(plan, job.source.tables, job.compiled.key, job.compiled.options)
        yield replace(job, compiled=compiled)
    print_message("\n".join(messages))


@contextmanager
def _show_stages() -> Iterator[Callable[[str, float], None]]:
    """Yield a callback that takes a stage and a fraction. It draws a bar on a terminal, else prints each stage."""
    if not sys.stderr.isatty():
        printed_stages = set()

        def print_stage(stage: str, fraction: float) -> None:
            if stage not in printed_stages:
                printed_stages.add(stage)
                print_message(f"{fraction:4.0%} {stage}")

        yield print_stage
        return
    with Progress(console=create_console(to_stdout=False), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)


def _show_training_result(trained: TrainingResult, path: Path) -> None:
    record, pool = trained.record, trained.model.values
    phases = {"maximum likelihood": record.pretrained, "adversarial": record.adversarial}
    rows = [
        ((phase, str(best.rounds), f"{best.temperature:g}", f"{best.score:.2f}"), None)
        for phase, best in phases.items()
        if best
    ]
    title = "Distance from held-out values (real ones score 1; lower is better)"
    show_table(title, ("Phase", "Rounds", "Temperature", "Distance"), rows)
    lines = [
        f"The {'adversarial' if record.best_candidate.rounds else 'maximum-likelihood'} phase won.",
        f"Wrote {path}: {pool.n_unique():,} distinct surrogates learned from {record.value_count:,} values, "
        "and no real one.",
        "Only you can read it. Keep it as you would a key, apart from the copy.",
        "To use it, put this in a plan in the same directory:",
    ]
    print_message("\n".join(lines), to_stdout=True)
    for column, rule in trained.rules.items():
        print(f"  {sanitize_text(format_rule_line(column, rule))}")
    if trained.timed_out:
        print_message("The time ran out before training was done. Add --resume to continue.", style="yellow")
