"""`veu link`: privacy-preserving record linkage."""

import json
from pathlib import Path

import click

from veu.cli.options import (
    FILE,
    add_budget_options,
    create_columns_option,
    create_privacy_options,
    overwrite_option,
    table_option,
)
from veu.cli.terminal import format_count, print_message, show_table
lazy from veu.cli import link_views
lazy from veu.crypto.key import Key
lazy from veu.dp.budget import Budget
lazy from veu.dp.privacy import Mechanism, Privacy
lazy from veu.linkage.encodings import Encodings
lazy from veu.linkage.schema import Schema
lazy from veu.pipeline.dp.scores import ScoreRelease
lazy from veu.pipeline.link import encode as encoding
lazy from veu.pipeline.link import evaluate as evaluating
lazy from veu.pipeline.link import join as joining
lazy from veu.pipeline.link import match as matching
lazy from veu.pipeline.link import run as running
lazy from veu.pipeline.link import schema as proposing
lazy from veu.pipeline.link.tables import write_table
lazy from veu.pipeline.outputs import validate_outputs
lazy from veu.plan import Plan


def _parse_field_mapping(
    context: click.Context, option: click.Parameter, entries: tuple[str, ...]
) -> dict[str, list[str]]:
    if not all("=" in entry for entry in entries):
        raise click.BadParameter("write FIELD=COLUMN, or FIELD=COLUMN+COLUMN to concatenate two.")
    return {field: columns.split("+") for field, _, columns in (entry.partition("=") for entry in entries)}


_fields_option = create_columns_option("--fields", "Link on these columns, not the scan's.")
_id_option = click.option("--id", metavar="COLUMN", required=True, help="A column of unique ids.")
_many_to_one_option = click.option(
    "--many-to-one", is_flag=True, help="Let several records of A link to one of B."
)
_truth_option = click.option(
    "--truth", type=FILE, metavar="FILE", help="Known pairs, in the columns id_a and id_b."
)
_plot_option = click.option(
    "--plot", type=FILE, metavar="FILE.svg", help="Draw the scores and the threshold."
)
_map_option = click.option(
    "--map",
    "columns",
    metavar="FIELD=COLUMN",
    multiple=True,
    callback=_parse_field_mapping,
    help="The column that holds a field of the schema; A+B concatenates two. May be repeated.",
)


@click.group("link")
def group() -> None:
    """Find the people that two owners share, without revealing them.

    The owners share a schema and a key, and each encodes its table. A matcher, who has no key, matches the encodings.
    Where one party holds both tables, `veu link run` does it all.
    """


@group.command()
@click.argument("source")
@click.argument("dest", type=FILE, metavar="SCHEMA")
@_fields_option
@table_option
@overwrite_option
def schema(source: str, dest: Path, fields: list[str] | None, table: str | None, overwrite: bool) -> None:
    """Propose which fields to link on. One owner runs this, and shares the file."""
    validate_outputs(dest, inputs=[source], overwrite=overwrite)
    proposed = proposing.schema(source, fields=fields or (), table=table)
    proposed.save(dest, overwrite=overwrite)
    rows = [((name, field.tokens, f"{field.weight:g}"), None) for name, field in proposed.fields.items()]
    show_table(str(dest), ("Field", "Tokens", "Weight"), rows)
    print_message(f"Wrote {dest}. Delete the fields that the other owner lacks, then share it.")


@group.command()
@click.argument("source")
@click.argument("encoded", type=FILE)
@click.option(
    "--schema", "schema_file", type=FILE, metavar="SCHEMA", required=True, help="The shared schema."
)
@click.option(
    "--key-file", type=FILE, metavar="KEY", required=True, help="From `veu keygen KEY --for linkage`."
)
@_id_option
@click.option("--ids", type=FILE, metavar="FILE.csv", required=True, help="Where to keep each id's handle.")
@_map_option
@table_option
@overwrite_option
def encode(
    source: str,
    encoded: Path,
    schema_file: Path,
    key_file: Path,
    id: str,
    ids: Path,
    columns: dict[str, list[str]],
    table: str | None,
    overwrite: bool,
) -> None:
    """Encode records as keyed Bloom filters for the matcher. Each owner runs this."""
    validate_outputs(encoded, ids, inputs=[source, schema_file, key_file], overwrite=overwrite)
    result = encoding.encode(
        source, Schema.load(schema_file), Key.load(key_file), id=id, columns=columns, table=table
    )
    result.save(encoded, ids, overwrite=overwrite)
    print_message(f"Encoded {format_count(len(result.encodings), 'record')}.", to_stdout=True, style="bold")
    if sparse_count := result.encodings.sparse_count:
        print_message(
            f"Records with too few values, which will stay unlinked: {sparse_count:,}.", to_stdout=True
        )
    print_message(f"Send {encoded} to the matcher, and never to the other owner. Keep {ids} to yourself.")


@group.command()
@click.argument("encoded_a", type=FILE)
@click.argument("encoded_b", type=FILE)
@click.argument("pairs", type=FILE)
@_many_to_one_option
@overwrite_option
@click.option("--scores", type=FILE, metavar="FILE", help="Also write the pairs' similarities, with noise.")
@create_privacy_options(required=False)
@click.option(
    "--measures", metavar="A,B", default="dice", help="Of dice, jaccard, overlap, hamming and entropy."
)
@click.option(
    "--pairs-each", type=click.IntRange(1), default=1, metavar="N", help="Maximum scored pairs per record."
)
@add_budget_options
def match(
    encoded_a: Path,
    encoded_b: Path,
    pairs: Path,
    many_to_one: bool,
    overwrite: bool,
    scores: Path | None,
    epsilon: float | None,
    mechanism: Mechanism,
    delta: float,
    measures: str,
    pairs_each: int,
    budget: Budget | None,
) -> None:
    """Link two files of encodings. The matcher runs this, with no key.

    PAIRS is a CSV file of handles. One file given twice is searched for duplicates.
    """
    if (scores is None) != (epsilon is None):
        raise click.UsageError("--scores and --epsilon go together, since exact scores are never written.")
    release = None
    if epsilon is not None:
        release = ScoreRelease(
            Privacy(epsilon, delta, mechanism), list(map(str.strip, measures.split(","))), pairs_each
        )
    validate_outputs(pairs, scores, inputs=[encoded_a, encoded_b], overwrite=overwrite)
    links = matching.match(Encodings.load(encoded_a), Encodings.load(encoded_b), many_to_one=many_to_one)
    notes = release.write_scores(links, scores, budget, overwrite=overwrite) if release and scores else []
    links.save(pairs, overwrite=overwrite)
    link_views.show_links(links)
    print_message(f"Wrote {pairs}.")
    for note in notes:
        print_message(note, to_stdout=True)


@group.command()
@click.argument("source")
@click.argument("pairs", type=FILE)
@click.argument("dest", type=FILE)
@_id_option
@click.option("--ids", type=FILE, metavar="FILE.csv", required=True, help="The handles that encode wrote.")
@click.option("--plan", type=FILE, metavar="PLAN", help="A plan from `veu scan --write-plan`.")
@table_option
@overwrite_option
def release(
    source: str,
    pairs: Path,
    dest: Path,
    id: str,
    ids: Path,
    plan: Path | None,
    table: str | None,
    overwrite: bool,
) -> None:
    """Mask your linked records for the study, under their handles. Each owner runs this."""
    validate_outputs(dest, inputs=[source, pairs, ids, plan], overwrite=overwrite)
    rows = joining.release(source, pairs, id=id, ids=ids, plan=Plan.load(plan) if plan else None, table=table)
    write_table(rows, dest, overwrite=overwrite)
    print_message(
        f"Wrote {format_count(rows.height, 'masked record')} to {dest}.", to_stdout=True, style="bold"
    )
    print_message("Send it to whoever builds the study's table, and never to the matcher or the other owner.")


@group.command()
@click.argument("pairs", type=FILE)
@click.argument("release_a", type=FILE)
@click.argument("release_b", type=FILE)
@click.argument("dest", type=FILE)
@overwrite_option
def join(pairs: Path, release_a: Path, release_b: Path, dest: Path, overwrite: bool) -> None:
    """Build one table of both owners' masked columns, under fresh ids.

    RELEASE_A and RELEASE_B come from `veu link release`.
    """
    validate_outputs(dest, inputs=[pairs, release_a, release_b], overwrite=overwrite)
    rows = joining.join(pairs, release_a, release_b)
    write_table(rows, dest, overwrite=overwrite)
    print_message(
        f"Wrote {format_count(rows.height, 'row')} to {dest}. It is pseudonymised, not anonymous.",
        to_stdout=True,
    )


@group.command()
@click.argument("encoded_a", type=FILE)
@click.argument("encoded_b", type=FILE)
@_truth_option
@click.option("--ids-a", type=FILE, metavar="FILE.csv", help="The handles of A, needed with --truth.")
@click.option("--ids-b", type=FILE, metavar="FILE.csv", help="The handles of B.")
@_plot_option
@_many_to_one_option
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@overwrite_option
def evaluate(
    encoded_a: Path,
    encoded_b: Path,
    truth: Path | None,
    ids_a: Path | None,
    ids_b: Path | None,
    plot: Path | None,
    many_to_one: bool,
    as_json: bool,
    overwrite: bool,
) -> None:
    """Measure the links against known pairs, and the encodings' exposure to frequency analysis."""
    validate_outputs(plot, inputs=[encoded_a, encoded_b, truth, ids_a, ids_b], overwrite=overwrite)
    links = matching.match(Encodings.load(encoded_a), Encodings.load(encoded_b), many_to_one=many_to_one)
    evaluation = evaluating.evaluate(links, truth, ids_a, ids_b)
    if plot:
        evaluation.save_plot(plot, overwrite=overwrite)
    if as_json:
        print(json.dumps(link_views.build_evaluation_dict(links, evaluation), indent=2))
    else:
        link_views.show_links(links)
        link_views.show_evaluation(evaluation)


@group.command()
@click.argument("source_a")
@click.argument("source_b")
@click.argument("pairs", type=FILE)
@_id_option
@click.option("--id-b", metavar="COLUMN", help="The same for B, if it has another name.")
@_fields_option
@click.option(
    "--schema", "schema_file", type=FILE, metavar="SCHEMA", help="Use this schema, not one from a scan."
)
@_map_option
@table_option
@click.option("--table-b", metavar="NAME", help="The same for B, if it has another name.")
@_many_to_one_option
@_truth_option
@_plot_option
@overwrite_option
def run(
    source_a: str,
    source_b: str,
    pairs: Path,
    id: str,
    id_b: str | None,
    fields: list[str] | None,
    schema_file: Path | None,
    columns: dict[str, list[str]],
    table: str | None,
    table_b: str | None,
    many_to_one: bool,
    truth: Path | None,
    plot: Path | None,
    overwrite: bool,
) -> None:
    """Link two tables that you hold yourself, in one step.

    PAIRS is a CSV file of ids. The fields are A's columns, and --map finds them in B. One source given twice is
    searched for duplicates.
    """
    if fields and schema_file:
        raise click.UsageError("A schema names its own fields. Give only one of --fields and --schema.")
    validate_outputs(pairs, plot, inputs=[source_a, source_b, schema_file, truth], overwrite=overwrite)
    result = running.run(
        source_a,
        source_b,
        id=id,
        id_b=id_b,
        fields=fields or (),
        schema=Schema.load(schema_file) if schema_file else None,
        columns_b=columns,
        table=table,
        table_b=table_b,
        many_to_one=many_to_one,
    )
    evaluation = result.evaluate(truth) if truth or plot else None
    result.save(pairs, overwrite=overwrite)
    link_views.show_links(result.links)
    if evaluation:
        if plot:
            evaluation.save_plot(plot, overwrite=overwrite)
        link_views.show_evaluation(evaluation)
    print_message(f"Linked on {', '.join(result.schema.fields)}. Wrote {pairs}.")
