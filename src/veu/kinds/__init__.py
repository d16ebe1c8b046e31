"""Entity types: their patterns, validators and surrogate generators, and the registry of them."""

import difflib
import pkgutil
from collections.abc import Mapping

from veu.errors import VeuError
from veu.kinds.kind import Category, Kind, Locale, SurrogateConfig
from veu.registry import Registry, iter_module_globals

__all__ = ["Category", "Kind", "Locale", "SurrogateConfig", "get_all_kinds", "get_kind"]

# The order of the kinds breaks ties in the scan and in text, so it is part of the masked output. Modules that are
# not listed here come last.
_MODULE_RANKS = {"brazil": -4, "non_identifying": -3, "korea": -2, "sensitive": -1}


def _list_builtin_kinds() -> dict[str, Kind]:
    modules = sorted(
        pkgutil.walk_packages(__path__, f"{__name__}."),
        key=lambda module: _MODULE_RANKS.get(module.name.split(".")[2], 0),
    )
    return {member.name: member for member in iter_module_globals(modules) if isinstance(member, Kind)}


def _validate_kind(name: str, kind: object) -> str | None:
    return None if isinstance(kind, Kind) and kind.name == name else f'must be a Kind with name="{name}"'


_KINDS = Registry[Kind]("veu.kinds", _list_builtin_kinds, _validate_kind)


def get_all_kinds() -> Mapping[str, Kind]:
    """Return the built-in kinds and those of installed plugins, by name."""
    return _KINDS


def get_kind(name: str) -> Kind:
    """Return the kind called `name`. Raise `VeuError`, suggesting the closest name, if there is none."""
    if name not in _KINDS:
        close = difflib.get_close_matches(name, _KINDS, n=1)
        advice = f'Did you mean "{close[0]}"?' if close else f"The kinds are {', '.join(sorted(_KINDS))}."
        raise VeuError(f'there is no kind "{name}". {advice}')
    return _KINDS[name]
