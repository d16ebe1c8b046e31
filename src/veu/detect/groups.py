"""Group the given and family name columns that belong to the same person."""

from collections.abc import Sequence

from veu.detect.column import ColumnAssessment
from veu.detect.header_words import HeaderRole
from veu.detect.headers import ParsedHeader
from veu.kinds import Category
from veu.kinds.generic.name import FAMILY_NAME, GIVEN_NAME

# A name that is used instead of another part, and not together with it.
_ALTERNATIVES = ("maiden", "solteira", "preferred")


def assign_name_groups(columns: Sequence[ColumnAssessment]) -> list[str]:
    """Return a group label for each of `columns`: "" for the main person and for columns of other kinds."""
    owners = {
        column: _extract_owner(column.header)
        for column in columns
        if column.kind in (GIVEN_NAME, FAMILY_NAME)
    }
    labels: dict[ColumnAssessment, str] = {}
    assigned: set[tuple[str, str]] = set()
    for column, owner in owners.items():
        # A second first name under the same owner, as in `first_name_2`, starts a second person.
        part = (
            "middle"
            if any(word in column.name.lower() for word in ("middle", "mname", "meio"))
            else column.kind.name
        )
        label, number = owner, 1
        while (label, part) in assigned:
            number += 1
            label = f"{owner} {number}".strip()
        assigned.add((label, part))
        labels[column] = label
    main = "" if "" in labels.values() else next(iter(labels.values()), "")
    return ["" if labels.get(column, main) == main else labels[column] for column in columns]


def _extract_owner(header: ParsedHeader) -> str:
    """Return `header` without the terms for the name part: `billing` for `billing_first_name`."""
    words = []
    for word in header.path:
        is_part = any(
            kind.category is Category.PERSON_NAME for kind in word.exact_kinds + word.ambiguous_kinds
        )
        if is_part:
            words += [alternative for alternative in _ALTERNATIVES if alternative in word.text]
        elif HeaderRole.NAME not in word.roles and len(word.text) > 1:
            words.append(word.text)
    return " ".join(words)
