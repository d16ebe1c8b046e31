"""A plan, and its TOML file."""

import hashlib
import json
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from veu.actions import Action, get_actions
from veu.crypto.key import Key
from veu.errors import VeuError
from veu.files import format_toml_entry, format_toml_key, read_bytes, write_atomically
from veu.io.table import Layout
from veu.kinds import Locale, SurrogateConfig
from veu.plan.join import Join
from veu.plan.profile import Profile
from veu.plan.reading import EMPTY_OPTION, VERSION, read_plan, suggest_name

_MAX_FILE_BYTES = 16 * 2**20
_PREFACE = """\
A veu plan: what `veu mask --plan` does with each column. It holds no value from the data.
Every column needs a rule. Change any action to one of:
{actions}
docs/reference.md lists the options of each, and every kind."""


@dataclass
class TablePlan:
    """The rule for each column of a table, and the layout of its file."""

    columns: dict[str, Action]
    layout: Layout = field(default_factory=Layout)
    notes: dict[str, str] = field(default_factory=dict, compare=False)
    """Comments for the file, by column."""
    rows: bool = True
    """False leaves a database's table empty in the copy, so that its columns need no rules."""
    proposed_when_empty: dict[str, str] = field(default_factory=dict)
    """The action that the scan proposed for each column that had no values. A run classifies those again."""
    declared_other: frozenset[str] = field(default=frozenset(), compare=False)
    """The columns whose rule spells out `kind = "other"`: the user declares that they are not personal."""


@dataclass
class Plan:
    """The rules for every table of a source, and the settings that apply to all of them."""

    tables: dict[str, TablePlan]
    locale: Locale = "en_US"
    """The language of surrogate names and addresses that are not in Hangul."""
    ascii_only: bool = False
    """Whether those omit accents, for an encoding that lacks them."""
    profiles: dict[str, Profile] = field(default_factory=dict)
    key_fingerprint: str | None = None
    """The fingerprint of the only key that may mask or unmask with this plan. None accepts any key."""
    version: int = VERSION
    """A loaded plan keeps its version, and with it its fingerprint and surrogates."""
    joins: tuple[Join, ...] | None = None
    """The joins that the source does not declare. None if the plan does not list them."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Return the plan in the TOML file `path`. Raise `VeuError` if it is unreadable or invalid."""
        content = read_bytes(Path(path), "plan", limit=_MAX_FILE_BYTES)
        try:
            document = tomllib.loads(content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise VeuError(f"{path}: a plan is UTF-8 text. Save it again with that encoding.") from None
        except (ValueError, RecursionError) as error:
            raise VeuError(f"{path}: not valid TOML. {str(error)[:200]}.") from None
        return cls.from_dict(document, str(path), Path(path).parent)

    @classmethod
    def from_dict(cls, document: Mapping[str, Any], name: str = "The plan", directory: Path = Path()) -> Self:
        """Return the plan for a parsed TOML `document`, whose paths are relative to `directory`.

        Raise `VeuError`, naming `name` and listing every problem, if it is invalid.
        """
        head, tables, profiles = read_plan(document, name)
        plans = {
            name: TablePlan(rules, layout, rows=rows, proposed_when_empty=actions)
            for name, (rules, layout, rows, actions) in tables.items()
        }
        for table_name, table in plans.items():
            entries = head.tables[table_name].get("columns", {}).items()
            table.declared_other = frozenset(
                column for column, rule in entries if isinstance(rule, dict) and rule.get("kind") == "other"
            )
        plan = cls(
            plans, head.locale, head.ascii_only, profiles, head.key_fingerprint, head.version, head.joins
        )
        return plan._map_paths(lambda path: os.path.normpath(directory.resolve() / path))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the plan to `path` atomically. Raise `VeuError` if it exists and `overwrite` is false."""
        plan = self._map_paths(lambda rule_path: os.path.relpath(rule_path, Path(path).parent.resolve()))
        with write_atomically(Path(path), overwrite=overwrite) as temporary_path:
            temporary_path.write_text(plan.to_toml(), encoding="utf-8")

    def to_toml(self) -> str:
        """Return the text of the plan's file, with comments."""
        preface = _PREFACE.format(actions=", ".join(sorted(get_actions())))
        lines = [
            *(f"# {text}" for text in preface.splitlines()),
            format_toml_entry("version", self.version),
            format_toml_entry(
                "locale", self.locale, "pt_BR or en_US, for names and addresses that are not in Hangul"
            ),
            format_toml_entry("ascii_only", self.ascii_only, "true leaves the accents off them"),
        ]
        if self.key_fingerprint:
            lines.append(
                format_toml_entry(
                    "key_fingerprint", self.key_fingerprint, "mask and unmask refuse any other key"
                )
            )
        if self.joins is not None:
            lines.append(
                "joins = [  # Inferred from the values. A join holds while both columns have the same rule."
            )
            for join in self.joins:
                entries = (format_toml_entry(*item) for item in msgspec.structs.asdict(join).items())
                lines.append(f"    {{ {', '.join(entries)} }},")
            lines.append("]")
        for name, table in self.tables.items():
            if not table.rows:
                lines += ["", f"[tables.{format_toml_key(name)}]", format_toml_entry("rows", False)]
            if layout := msgspec.to_builtins(table.layout):
                lines += [
                    "",
                    f"[tables.{format_toml_key(name)}.layout]  # Guessed from the file: correct what is wrong.",
                ]
                lines += [format_toml_entry(key, value) for key, value in layout.items()]
            lines += ["", f"[tables.{format_toml_key(name)}.columns]"]
            for column, rule in table.columns.items():
                lines.append(
                    format_rule_line(
                        column,
                        rule,
                        table.notes.get(column, ""),
                        table.proposed_when_empty.get(column),
                        is_declared=column in table.declared_other,
                    )
                )
        for audience, profile in self.profiles.items():
            lines += ["", f"[profiles.{format_toml_key(audience)}]"]
            lines += [
                format_toml_entry(key, value) for key, value in msgspec.to_builtins(profile.anonymity).items()
            ]
            for name, rules in profile.tables.items():
                lines += ["", f"[profiles.{format_toml_key(audience)}.tables.{format_toml_key(name)}]"]
                lines += [format_rule_line(column, rule) for column, rule in rules.items()]
        return "\n".join(lines) + "\n"

    @property
    def fingerprint(self) -> str:
        """A hash of the plan's content, independent of its comments, key order and directory."""
        tables = {name: replace(table, declared_other=frozenset()) for name, table in self.tables.items()}
        document = json.dumps(
            tomllib.loads(replace(self, tables=tables)._map_paths(lambda path: "").to_toml()), sort_keys=True
        )
        return hashlib.sha256(document.encode()).hexdigest()[:16]

    def pin_key(self, key: Key) -> Self:
        """Return a copy of the plan that accepts only `key`. Raise `VeuError` if it is not a masking key."""
        return replace(self, key_fingerprint=key.require_purpose("masking").fingerprint)

    def verify_key(self, key: Key | None) -> None:
        """Raise `VeuError` if the plan pins a key, and `key` is another one or None."""
        if not self.key_fingerprint or (
            key and key.require_purpose("masking").fingerprint == self.key_fingerprint
        ):
            return
        problem = "the key given has a different fingerprint" if key else "no key was given"
        raise VeuError(
            f"The plan pins a key with key_fingerprint, but {problem}. Nothing was written. Give the pinned "
            "key or, to mask with a different one, delete key_fingerprint from the plan."
        )

    def with_rules(self, changes: Mapping[str, Mapping[str, Action]]) -> Self:
        """Return a copy with `changes`, by table and column. A rule without a kind inherits the column's."""

        def update_table(table: TablePlan, rules: Mapping[str, Action]) -> TablePlan:
            typed_rules = {
                name: msgspec.structs.replace(rule, kind=table.columns[name].kind)
                if rule.kind == "other"
                else rule
                for name, rule in rules.items()
            }
            return replace(table, columns=table.columns | typed_rules)

        return replace(
            self,
            tables={name: update_table(table, changes.get(name, {})) for name, table in self.tables.items()},
        )

    def _map_paths(self, change: Callable[[str], str]) -> Self:
        """Return a copy with `change` applied to each file path in the rules."""

        def map_rules(rules: Mapping[str, Action]) -> dict[str, Action]:
            return {column: rule.with_paths(change) for column, rule in rules.items()}

        tables = {
            name: replace(table, columns=map_rules(table.columns)) for name, table in self.tables.items()
        }
        profiles = {
            audience: replace(
                profile, tables={name: map_rules(rules) for name, rules in profile.tables.items()}
            )
            for audience, profile in self.profiles.items()
        }
        return replace(self, tables=tables, profiles=profiles)

    def get_profile(self, name: str) -> Profile:
        """Return the profile `name`, or an empty one if the plan has no profiles.

        Raise `VeuError` if it has only others, since a typo would silently lose that audience's rules.
        """
        if self.profiles and name not in self.profiles:
            advice = suggest_name(name, self.profiles) or f" It has {', '.join(self.profiles)}."
            raise VeuError(f'The plan has no profile "{name}".{advice}')
        return self.profiles.get(name, Profile())

    def create_surrogate_config(self, key: Key) -> SurrogateConfig:
        """Return the surrogate settings for `key`. Raise `VeuError` if it is not a masking key."""
        # A rule sets `independent` for its column. This value is for postal codes in text, which have no rule.
        return SurrogateConfig(
            key.require_purpose("masking"), self.locale, self.ascii_only, independent=self.version > 1
        )

    def get_table_plan(self, name: str, *, alone: bool) -> TablePlan | None:
        """Return the plan for table `name`, or None. If `alone` in its source, a one-table plan matches any name."""
        if alone and len(self.tables) == 1:
            return next(iter(self.tables.values()))
        return self.tables.get(name)


def format_rule_line(
    column: str,
    rule: Action,
    note: str = "",
    proposed_when_empty: str | None = None,
    *,
    is_declared: bool = False,
) -> str:
    """Return the line of a plan file that gives `rule` to `column`, with `note` as its comment."""
    marker = {EMPTY_OPTION: rule.name} if proposed_when_empty == rule.name else {}
    marker |= {"kind": "other"} if is_declared and rule.kind == "other" else {}
    return format_toml_entry(column, msgspec.to_builtins(rule) | marker, note)
