"""Map columns to the data categories of Brazil's LGPD and Korea's PIPA. `veu.i18n` cites the articles."""

from collections.abc import Callable, Sequence
from typing import Literal

from veu.kinds import Category, Kind, get_kind
from veu.report.records import ColumnReport, LegalProvision

_NON_PERSONAL_CATEGORIES = (Category.OTHER, Category.ORGANIZATION, Category.COMPANY_ID)
_PIPA_UNIQUE_IDENTIFIERS = ("kr_rrn", "passport", "kr_driving_licence", "kr_foreigner_number")


def _is_personal(kind: Kind) -> bool:
    return kind.category not in _NON_PERSONAL_CATEGORIES


def _is_sensitive(kind: Kind) -> bool:
    return kind.category is Category.SENSITIVE


_CATEGORY_PREDICATES: dict[tuple[Literal["lgpd", "pipa"], str], Callable[[Kind], bool]] = {
    ("lgpd", "personal"): _is_personal,
    # The LGPD's list is exhaustive and omits criminal records.
    ("lgpd", "sensitive"): lambda kind: _is_sensitive(kind) and kind.name != "criminal_record",
    ("pipa", "personal"): _is_personal,
    ("pipa", "sensitive"): _is_sensitive,
    ("pipa", "unique"): lambda kind: kind.name in _PIPA_UNIQUE_IDENTIFIERS,
    ("pipa", "resident"): lambda kind: kind.name == "kr_rrn",
}


def find_provisions(columns: Sequence[ColumnReport]) -> tuple[LegalProvision, ...]:
    """Return a `LegalProvision` for each legal category that covers at least one of `columns`."""
    applicable = []
    for (law, category), is_covered in _CATEGORY_PREDICATES.items():
        kind_names = dict.fromkeys(
            name for column in columns for name in column.kinds if is_covered(get_kind(name))
        )
        disclosure_flags = [column.tells for column in columns if kind_names.keys() & column.kinds]
        if disclosure_flags:
            disclosed_count = None if None in disclosure_flags else disclosure_flags.count(True)
            applicable.append(
                LegalProvision(law, category, tuple(kind_names), len(disclosure_flags), disclosed_count)
            )
    return tuple(applicable)
