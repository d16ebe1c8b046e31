"""The actions that a plan can name, one class each, and the registry of them."""

import pkgutil
from collections.abc import Mapping

from veu.actions.action import Action, ActionContext, DateParsingAction
from veu.registry import Registry, iter_module_globals

__all__ = ["Action", "ActionContext", "get_actions"]


def _list_builtin_actions() -> dict[str, type[Action]]:
    return {
        member.__name__.lower(): member
        for member in iter_module_globals(pkgutil.iter_modules(__path__, f"{__name__}."))
        if isinstance(member, type)
        and issubclass(member, Action)
        and member not in (Action, DateParsingAction)
    }


def _validate_action(name: str, action: object) -> str | None:
    if not (isinstance(action, type) and issubclass(action, Action) and action.__name__.lower() == name):
        return f'must be a subclass of Action whose name in lower case is "{name}"'
    return "must override Action.apply" if action.apply is Action.apply else None


_ACTIONS = Registry[type[Action]]("veu.actions", _list_builtin_actions, _validate_action)


def get_actions() -> Mapping[str, type[Action]]:
    """Return the built-in actions and those of installed plugins, by the name that a plan uses."""
    return _ACTIONS
