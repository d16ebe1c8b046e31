"""Registries of kinds, actions, recognizers, file formats and database engines.

Each of those packages creates one `Registry` from its built-in components. Installed distributions add to it
through the entry point group `veu.<group>`. Input data and plans only ever select a registered name, so they
cannot cause any other module to be imported.
"""

import importlib
import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
lazy from importlib import metadata

from veu.errors import VeuError

_NAME_PATTERN = r"[a-z0-9][a-z0-9_]*"


class PluginError(VeuError):
    """An installed plugin is broken, or conflicts with another component. The message names its distribution."""

    @classmethod
    def from_entry_point(cls, entry_point: metadata.EntryPoint, reason: str) -> PluginError:
        """Return the error for `entry_point`. `reason` continues a sentence whose subject is the entry point."""
        return cls(
            f'plugin {_describe_distribution(entry_point)}: the entry point "{entry_point.name}" in '
            f"{entry_point.group} {reason}. Fix or uninstall that package."
        )


class Registry[T](Mapping[str, T]):
    """A read-only mapping from names to components: the built-in ones in order, then the plugins' by name.

    A component is imported when it is first looked up. Listing names and testing membership import none.
    Every access raises `PluginError` if a plugin's name is malformed or duplicated, and a lookup also raises it if the
    component cannot be imported or is invalid: skipping a plugin could leave personal data unmasked.

    Args:
        group: The entry point group, such as `veu.kinds`.
        list_builtins: Returns the built-in components by name, each as an object or a `module:attribute` reference.
        validate: Takes a name and a plugin's object. Returns why the object is invalid, or None.
    """

    def __init__(
        self,
        group: str,
        list_builtins: Callable[[], Mapping[str, T | str]],
        validate: Callable[[str, object], str | None],
    ) -> None:
        self._group, self._list_builtins, self._validate = group, list_builtins, validate
        self._components: dict[str, T] = {}

    @cached_property
    def _definitions(self) -> dict[str, T | str | metadata.EntryPoint]:
        definitions: dict[str, T | str | metadata.EntryPoint] = dict(self._list_builtins())
        for entry_point in sorted(
            _read_entry_points().select(group=self._group), key=lambda entry_point: entry_point.name
        ):
            if not re.fullmatch(_NAME_PATTERN, entry_point.name):
                reason = "must be named with lower-case letters, digits and underscores"
                raise PluginError.from_entry_point(entry_point, reason)
            if (other := definitions.setdefault(entry_point.name, entry_point)) is not entry_point:
                owner = _describe_distribution(other) if isinstance(other, metadata.EntryPoint) else "veu"
                raise PluginError.from_entry_point(entry_point, f"has a name that {owner} also registers")
        return definitions

    def __getitem__(self, name: str) -> T:
        if name not in self._components:
            definition = self._definitions[name]
            if isinstance(definition, metadata.EntryPoint):
                self._components[name] = self._load_plugin(definition)
            elif isinstance(definition, str):
                self._components[name] = pkgutil.resolve_name(definition)
            else:
                self._components[name] = definition
        return self._components[name]

    def __contains__(self, name: object) -> bool:
        return name in self._definitions

    def __iter__(self) -> Iterator[str]:
        return iter(self._definitions)

    def __len__(self) -> int:
        return len(self._definitions)

    def _load_plugin(self, entry_point: metadata.EntryPoint) -> T:
        try:
            component: T = entry_point.load()
        except Exception as error:  # Importing reads no input data, so the message cannot quote a cell.
            reason = f"cannot be imported ({type(error).__name__}: {error})"
            raise PluginError.from_entry_point(entry_point, reason) from error
        if problem := self._validate(entry_point.name, component):
            raise PluginError.from_entry_point(entry_point, problem)
        return component


def iter_module_globals(modules: Iterable[pkgutil.ModuleInfo]) -> Iterator[object]:
    """Import each of `modules` and yield the values of its globals, among which are the built-in components."""
    for module in modules:
        yield from vars(importlib.import_module(module.name)).values()


@cache
def _read_entry_points() -> metadata.EntryPoints:
    """Return the entry points of all installed distributions. One pass over them serves every registry."""
    return metadata.entry_points()


def _describe_distribution(entry_point: metadata.EntryPoint) -> str:
    return f"{entry_point.dist.name} {entry_point.dist.version}" if entry_point.dist else entry_point.module
