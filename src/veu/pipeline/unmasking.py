"""The checks and warnings that every `unmask` interface shares."""

import warnings
from collections.abc import Iterable

from veu.crypto.key import Key
from veu.io import Table
from veu.masking import Masker
from veu.plan import Plan
from veu.planning.binding import bind_plan
from veu.planning.compiled_plan import compile_plan


def describe_unverified_key(plan: Plan, maskers: Iterable[Masker]) -> str | None:
    """Return a warning if a wrong key would go undetected in a column of `maskers`, and otherwise None."""
    columns = dict.fromkeys(column for masker in maskers for column in masker.unauthenticated_columns)
    if plan.key_fingerprint or not columns:
        return None
    return (
        "The key could not be verified, because the plan has no key_fingerprint. A wrong key gives valid but "
        f"wrong values in: {', '.join(columns)}."
    )


def create_unmasker(table: Table, plan: Plan, key: Key) -> Masker:
    """Return the masker that unmasks `table`, and warn the API's caller of what it cannot verify or reverse.

    Raise `VeuError` if `plan` pins another key or does not match `table`.
    """
    plan = bind_plan(plan, [table], masked=True).plan
    masker = compile_plan(plan, [table], key, masked=True).maskers[table.name]
    messages = [message] if (message := describe_unverified_key(plan, [masker])) else []
    if masker.irreversible_columns:
        messages.append(f"These columns cannot be reversed: {', '.join(masker.irreversible_columns)}")
    if messages:
        warnings.warn(" ".join(messages), stacklevel=3)
    return masker
