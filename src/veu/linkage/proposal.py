"""Infer a linkage schema from a scan. The schema records the entropy of each column, and none of its values."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from veu.detect.finding import Finding
from veu.errors import VeuError
from veu.kinds import Category
from veu.linkage.normalization import normalize_values
from veu.linkage.schema import Field, Schema, TokenizerName
from veu.text.normalization import to_canonical_key
from veu.text.typed import as_text

# The tokeniser and the maximum entropy in bits of each category. A sample cannot measure high entropies, and
# no field may outweigh all the others, since any field can contain an error.
_IDENTIFYING_CATEGORIES: dict[Category, tuple[TokenizerName, float]] = {
    Category.PERSON_NAME: ("name", 20),
    Category.BIRTH_DATE: ("date", 14),
    Category.NATIONAL_ID: ("code", 16),
    Category.PHONE: ("code", 14),
    Category.EMAIL: ("text", 16),
    Category.POSTAL_CODE: ("code", 14),
    Category.STREET_ADDRESS: ("text", 14),
    Category.LOCALITY: ("text", 12),
    Category.SEX: ("category", 1),
}
_NAME_PART_BITS = 10
_ATTRIBUTE_BITS = 6

# Headers of stable attributes that the scan does not classify as personal.
_ATTRIBUTE_HEADERS = re.compile(
    "occupation|profession|ocupacao|profissao|직업|state|estado|uf|nationality|nacionalidade|국적"
)

# Weight multipliers: names rarely change, whereas a household shares its address.
_WEIGHT_MULTIPLIERS: dict[TokenizerName, float] = {
    "name": 1.3,
    "date": 1,
    "code": 1,
    "text": 0.75,
    "category": 0.75,
}


def infer_schema(
    findings: Sequence[Finding], sample: Mapping[str, pl.Series], requested: Sequence[str] = ()
) -> Schema:
    """Return a schema with a field for each `requested` column, or by default for each identifying column.

    Raise `VeuError` if a requested column is empty in `sample`, or if no column qualifies.
    """
    fields = {}
    for finding in findings:
        if finding.name in requested or (not requested and is_identifying(finding)):
            if field := _infer_field(finding, as_text(sample[finding.name])):
                fields[finding.name] = field
            elif requested:
                raise VeuError(f'the column "{finding.name}" is empty. Leave it out of --fields.')
    if not fields:
        raise VeuError("no identifying column was detected. Name the columns to link on with --fields.")
    return Schema(fields)


def is_identifying(finding: Finding) -> bool:
    """Return whether the column of `finding` helps to distinguish people."""
    return finding.category in _IDENTIFYING_CATEGORIES or bool(
        _ATTRIBUTE_HEADERS.fullmatch(to_canonical_key(pl.Series([finding.name]))[0])
    )


def _infer_field(finding: Finding, values: pl.Series) -> Field | None:
    """Return the field for a column with the sample `values`, or None if they are all blank."""
    tokeniser, max_bits = _select_tokeniser(finding, values)
    values = normalize_values(values, tokeniser, finding.dates)
    if not len(values := values.filter(values != "")):
        return None
    weight = max(min(_estimate_entropy(values), max_bits), 1) * _WEIGHT_MULTIPLIERS[tokeniser]
    length = round(float(values.str.len_chars().to_numpy().mean()))
    return Field(tokeniser, round(weight, 1), length, _get_group_name(finding, tokeniser))


def _select_tokeniser(finding: Finding, values: pl.Series) -> tuple[TokenizerName, float]:
    """Return the tokeniser of a column and the maximum entropy, in bits, to credit it with."""
    if _is_name_part(finding):
        return "name", _NAME_PART_BITS
    if finding.kinds[0].name == "house_number":
        return "code", 10
    if finding.category in _IDENTIFYING_CATEGORIES:
        return _IDENTIFYING_CATEGORIES[finding.category]
    if is_identifying(finding):
        return "category", _ATTRIBUTE_BITS
    non_blank = values.filter(values != "")
    if 2 * finding.dates.parse_dates(non_blank).count() > len(non_blank):
        return "date", 12
    return ("code", 14) if 2 * non_blank.str.contains("[0-9]").sum() > len(non_blank) else ("text", 14)


def _is_name_part(finding: Finding) -> bool:
    return finding.kinds[0].name in ("given_name", "family_name")


def _get_group_name(finding: Finding, tokeniser: TokenizerName) -> str:
    """Return the name of the group of fields whose values may be swapped, or an empty string."""
    if _is_name_part(finding):
        return f"name {finding.group}".strip()
    return "address" if finding.category == Category.STREET_ADDRESS and tokeniser == "text" else ""


def _estimate_entropy(values: pl.Series) -> float:
    """Return the entropy of `values` in bits: Shannon entropy, or collision entropy if the sample is too small."""
    counts = values.unique_counts().to_numpy().astype(float)
    total = counts.sum()
    equal_pairs = (counts * (counts - 1)).sum() / 2
    if equal_pairs < 5 and total < 200:
        return float("inf")
    shannon = -(counts / total * np.log2(counts / total)).sum()
    return float(max(shannon, np.log2(total * (total - 1) / 2 / max(equal_pairs, 0.5))))
