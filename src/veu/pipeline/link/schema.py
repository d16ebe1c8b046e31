"""`veu link schema`: infer a linkage schema."""

from collections.abc import Sequence

from veu.errors import VeuError
from veu.linkage.proposal import infer_schema
from veu.linkage.schema import Schema
from veu.pipeline.link.tables import Data, LinkInput, open_link_input
from veu.planning.profiling import profile_table


def schema(data: Data, *, fields: Sequence[str] = (), table: str | None = None) -> Schema:
    """Infer a linkage schema from the columns in `fields`, or by default from the identifying columns of `data`."""
    with open_link_input(data, table) as source:
        return propose_schema(source, fields)


def propose_schema(source: LinkInput, fields: Sequence[str]) -> Schema:
    """Return a schema for `source`. Raise `VeuError` if it is empty, or if `fields` are missing or insufficient."""
    fields = [source.resolve_column(name, "Check --fields.") for name in fields]
    if source.table.sample(1).is_empty():
        raise VeuError(f"{source.label}: has no records, so there is nothing to link.")
    profile = profile_table(source.table)
    top_level_findings = [finding for finding in profile.findings if finding.name in source.table.schema]
    try:
        return infer_schema(top_level_findings, profile.columns, fields)
    except VeuError as error:
        raise VeuError(f"{source.label}: {error}") from None
