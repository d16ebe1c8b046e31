"""Anonymity requirements, and the per-audience profiles of a plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from veu.actions import Action
from veu.errors import VeuError

_Count = Annotated[int, msgspec.Meta(ge=1)]


class Anonymity(msgspec.Struct, frozen=True, omit_defaults=True):
    """Each equivalence class must have at least `k` people, and `l` distinct values in each sensitive column."""

    k: _Count = 1
    l: _Count = 1  # noqa: E741
    quasi: tuple[str, ...] | None = None
    """The quasi-identifiers, as `column` or `table.column`. Here and below, None lets the scan choose."""
    sensitive: tuple[str, ...] | None = None
    person: tuple[str, ...] | None = None
    """The columns that identify a person."""

    @staticmethod
    def from_settings(**settings: object) -> Anonymity:
        """Return the requirements in `settings`. Raise `VeuError` if one is invalid."""
        try:
            return msgspec.convert(settings, Anonymity)
        except msgspec.ValidationError:
            raise VeuError(
                "k and l must be integers of at least 1, and quasi, sensitive and person lists of names."
            ) from None

    def __bool__(self) -> bool:
        return self.k > 1 or self.l > 1

    def with_defaults(self, other: Anonymity) -> Anonymity:
        """Return these requirements, with `other`'s values for those that are unset."""
        return Anonymity.from_settings(**msgspec.to_builtins(other) | msgspec.to_builtins(self))


@dataclass(frozen=True)
class Profile:
    """The anonymity requirements and rule overrides for one audience."""

    anonymity: Anonymity = field(default_factory=Anonymity)
    tables: Mapping[str, Mapping[str, Action]] = field(default_factory=dict)
    """By table and column, the rules that differ from the plan's own."""
