"""Detect Brazilian CEPs under an English header such as `zip_code`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from veu.detect.column import ColumnAssessment
from veu.detect.evidence import MIN_PERSONAL_FRACTION
from veu.detect.finding import Finding
from veu.detect.language import score_locale
from veu.i18n import Message
from veu.kinds.generic.postal_code import CEP, ZIP

_ONLY_CEP = re.compile(r"\d\d\.?\d{3}[-. ]\d{3}")
_ONLY_ZIP = re.compile(r"\d{3,5}|\d{5}[- ]?\d{4}")
_EITHER = re.compile(r"\d{7,8}")
"""A CEP, or a ZIP+4 that has lost its leading zeros."""
_LOCALE_THRESHOLD = 0.3
"""Greater than the locale score that headers alone can give."""


def reclassify_zips_as_ceps(columns: Sequence[ColumnAssessment], findings: list[Finding]) -> list[Finding]:
    """Return `findings` with ZIP replaced by CEP where the values, or else the table's language, indicate it."""

    def is_cep(column: ColumnAssessment) -> bool:
        ceps, zips, either = (
            column.sample.estimate_fraction(pattern.fullmatch) for pattern in (_ONLY_CEP, _ONLY_ZIP, _EITHER)
        )
        if ceps + either <= zips or not either or ceps >= MIN_PERSONAL_FRACTION:
            return ceps + either > zips
        others = [item for item in findings if ZIP not in item.kinds]
        portuguese = score_locale({item.name: item.sample.cells for item in columns}, others)
        return portuguese > _LOCALE_THRESHOLD or (
            portuguese > -_LOCALE_THRESHOLD and zips < MIN_PERSONAL_FRACTION
        )

    def as_cep(column: ColumnAssessment, finding: Finding) -> Finding:
        others = [kind for kind in finding.kinds if kind not in (CEP, ZIP)]
        kinds = (
            CEP,
            *[ZIP] * (column.sample.estimate_fraction(_ONLY_ZIP.fullmatch) >= MIN_PERSONAL_FRACTION),
            *others,
        )
        return replace(finding, kinds=kinds, reason=Message("evidence.zip_header_cep_values"), doubtful=False)

    return [
        as_cep(column, finding) if column.kind is ZIP and is_cep(column) else finding
        for column, finding in zip(columns, findings, strict=True)
    ]
