"""Print docs/reference.md from the definitions of the commands, actions and kinds. Run `make reference`."""

import inspect
import json

import click
import msgspec
import polars as pl

import veu
from veu.actions import Action, get_actions
from veu.cli import app
from veu.kinds import get_all_kinds

KEY = veu.Key(bytes(32))


def format_row(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |"


def format_table_header(*headers: str) -> list[str]:
    return ["", format_row(*headers), "|" + "---|" * len(headers)]


def format_masked_value(rule: dict, value: str) -> str:
    """Return `value` masked by `rule`, formatted for a table cell."""
    columns = {"id": "copy", "value": rule}
    plan = veu.Plan.from_dict({"version": 1, "locale": "pt_BR", "tables": {"data": {"columns": columns}}})
    result = veu.mask(pl.DataFrame({"id": [1], "value": [value]}), plan, KEY).row(0, named=True).get("value")
    return f"`{result}`" if result else "nothing"


def format_commands(group, prefix: str) -> list[str]:
    """Return the Markdown lines that document every command of `group`, recursively."""
    lines = []
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            lines += format_commands(command, f"{prefix} {name}")
            continue
        usage = " ".join([prefix, name, *command.collect_usage_pieces(context := click.Context(command))])
        records = [
            parameter.get_help_record(context)
            for parameter in command.params
            if isinstance(parameter, click.Option)
        ]
        lines += [
            "",
            f"### `{usage}`",
            "",
            inspect.cleandoc(command.help),
            *format_table_header("Option", "Meaning"),
        ]
        lines += [format_row(f"`{option}`", meaning) for option, meaning in filter(None, records)]
    return lines


def format_options(action: type[Action]) -> list[str]:
    """Return the Markdown table of the options of `action`, or no lines if it has none."""
    (definition,) = msgspec.json.schema(action)["$defs"].values()
    lines = []
    for name, field in definition["properties"].items():
        if name not in ("action", "kind"):
            schema = field.get("anyOf", [field])[0] | field
            choices = ", ".join(
                f"`{json.dumps(choice)}`" for choice in field.get("anyOf", [field])[0].get("enum", ())
            )
            default = (
                "required"
                if "default" not in field
                else f"`{json.dumps(field['default'])}`".replace("`null`", "none")
            )
            lines.append(
                format_row(f"`{name}`", schema["description"] + f": {choices}" * bool(choices), default)
            )
    return format_table_header("Option", "Meaning", "Default") + lines if lines else []


def format_actions() -> list[str]:
    lines = []
    for name, action in sorted(get_actions().items()):
        lines += [
            "",
            f"### `{name}`",
            "",
            inspect.getdoc(action),
            *format_options(action),
            *format_table_header("Options", "Before", "After"),
        ]
        for example_options, value in action.examples:
            formatted_options = ", ".join(
                f"`{key} = {json.dumps(item)}`" for key, item in example_options.items()
            )
            lines.append(
                format_row(
                    formatted_options,
                    f"`{value}`",
                    format_masked_value({"action": name, **example_options}, value)
                    if action.is_deterministic
                    else "differs each time",
                )
            )
    return lines


def format_kinds() -> list[str]:
    lines = format_table_header("Kind", "Category", "Holds", "Example", "Surrogate", "`unmask` undoes it")
    for kind in sorted(
        get_all_kinds().values(), key=lambda kind: (not kind.is_personal, kind.category, kind.name)
    ):
        example = kind.examples[0]
        surrogate = (
            format_masked_value({"action": "replace", "kind": kind.name}, example)
            if kind.is_personal
            else "none"
        )
        lines.append(
            format_row(
                f"`{kind.name}`",
                kind.category,
                kind.label,
                f"`{example}`",
                surrogate,
                "yes" * kind.reversible,
            )
        )
    return lines


def build_reference() -> str:
    """Return the text of docs/reference.md."""
    lines = [
        "# Reference",
        "",
        "Generated from the definitions by `make reference`.",
        "",
        "## Commands",
        "",
        "Exit status: 0 done, 1 a check found something, 2 bad input or usage, 3 a bug in veu.",
        "With `--debug`, any command that fails also prints its stack frames, with no values.",
        *format_commands(app, "veu"),
        "",
        "## Actions",
        "",
        "Every action also takes `kind`: what the column holds, or a list if it mixes kinds.",
        "The scan adds `proposed_when_empty` to the rule of a column that had no values ([Plans](masking.md#plans)).",
        *format_actions(),
        "",
        "## Kinds",
        *format_kinds(),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(build_reference())
