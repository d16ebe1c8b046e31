"""Find the name columns that also hold labels, such as `Total` or `Front desk`."""

from dataclasses import replace

import polars as pl

from veu.detect.classification import classify_table
from veu.detect.finding import Finding
from veu.i18n import Message
from veu.kinds import Category
from veu.kinds.generic.name import FULL_NAME
from veu.kinds.name_labels import is_name_label
from veu.kinds.surrogates import is_blank
from veu.planning.profiling import TableProfile
from veu.text.typed import as_text, is_text


def flag_name_labels(profiles: list[TableProfile]) -> list[TableProfile]:
    """Return `profiles` with `has_labels` set on each name column whose sample has a label."""
    return [
        replace(
            profile,
            findings=[_flag_column(finding, profile.columns[finding.name]) for finding in profile.findings],
        )
        for profile in profiles
    ]


def _flag_column(finding: Finding, values: pl.Series) -> Finding:
    if finding.category not in (Category.PERSON_NAME, Category.OTHER) or not is_text(values.dtype):
        return finding
    text = as_text(values).str.strip_chars()
    text = text.filter(~is_blank(text))
    if not (is_label := is_name_label(text)).any():
        return finding
    if finding.category == Category.OTHER:
        # The labels may have outvoted the names.
        (remainder,) = classify_table({finding.name: text.filter(~is_label).unique(maintain_order=True)})
        if remainder.kinds != (FULL_NAME,) or is_label.all():
            return finding
        finding = remainder
    return replace(finding, has_labels=True, reason=Message("evidence.name_labels", why=finding.reason))
