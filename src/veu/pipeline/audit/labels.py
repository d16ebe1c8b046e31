"""Search the text outside a copy's cells: headers, table and file names, and titles."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import polars as pl

from veu.auditing.mentions import MentionFinder, contains_mentions
from veu.auditing.records import LeakFinding
from veu.io import Table
from veu.kinds import Category
from veu.planning.positions import find_personal_names
from veu.planning.profiling import TableProfile
from veu.recognizers import Scope
from veu.recognizers.base import SCORE_CERTAIN
from veu.recognizers.engine import list_matches
from veu.recognizers.labels import find_label_kind

_TITLE_LABEL = "<title>"


def find_name_positions(copies: Sequence[TableProfile], originals: Sequence[TableProfile]) -> dict[str, str]:
    """Return the position of each personal header and table name that `copies` have from `originals`."""
    original_names = {name for profile in originals for name in (profile.table.name, *profile.table.schema)}
    positions = find_personal_names([profile.table for profile in copies]).positions
    return {name: position for name, position in positions.items() if name in original_names}


def find_title_leaks(copy: Table, original: Table, finder: MentionFinder) -> Iterator[LeakFinding]:
    """Yield a finding for each kind of personal value that the titles of `copy` have from those of `original`."""
    if not (titles := copy.list_titles()):
        return
    text = pl.Series([" ".join(titles)])
    matches = list_matches(text, Category.FREE_TEXT, Scope.PROSE)
    matches = matches.filter((pl.col("score") == SCORE_CERTAIN) | (pl.col("kind") == "bank_account"))
    # A surrogate is a probable match too, so such a match counts only in a cell that is unchanged.
    original_titles = set(original.list_titles())
    labelled = [
        f"{label} {title}" if find_label_kind(label.lower()) else title
        for label, title in pairwise(["", *titles])
        if title in original_titles
    ]
    unchanged = pl.Series(labelled, dtype=pl.String)
    matches = pl.concat([matches, list_matches(unchanged, Category.FREE_TEXT, Scope.PROSE)])
    matches = pl.concat([matches.drop("score"), finder.find_in_text(text, Category.OTHER)])
    matches = matches.filter(pl.col("kind") != "other").unique("text", maintain_order=True)
    original_text = pl.Series([" ".join(original.list_titles())] * matches.height, dtype=pl.String)
    kinds = matches.filter(contains_mentions(original_text, matches["text"]))["kind"]
    for kind, count in sorted(kinds.value_counts().iter_rows()):
        yield LeakFinding(_TITLE_LABEL, original.name, _TITLE_LABEL, kind, count, 0)
