"""The linkage schema that both owners use: the fields of a Bloom filter, their tokenizers and their weights."""

import hashlib
import json
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec

from veu.errors import VeuError
from veu.files import format_toml_entry, read_bytes, write_atomically

type TokenizerName = Literal["name", "text", "code", "date", "category"]

VERSION = 1
FILTER_BITS = 1024
FILTER_WORDS = FILTER_BITS // 64

MIN_TOTAL_WEIGHT = 18
"""More than a surname, a birth date or a postal code weighs, even with the person's sex."""

_PREFACE = """\
# A veu linkage schema. Both owners encode with this same file, which holds no value from the data.
#   tokens  how a value is cut up: name, text, code, date or category
#   weight  the field's share of the filter: about the bits of information in a value
#   length  the letters and digits in a typical value
#   group   fields of one group still match when their values have changed places
"""


class Field(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The tokenizer, weight, typical length and swap group of one field."""

    tokens: TokenizerName
    weight: Annotated[float, msgspec.Meta(gt=0, le=100)]
    length: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 8
    group: str = ""


class _SchemaDocument(msgspec.Struct, forbid_unknown_fields=True):
    version: Literal[1]
    fields: dict[str, object]


@dataclass(frozen=True)
class Schema:
    """The fields to encode. Construction raises `VeuError` if they are vulnerable to frequency analysis."""

    fields: dict[str, Field]

    def __post_init__(self) -> None:
        fields = list(self.fields.values())
        # A whole name is at least two values. Any other single field gives one filter per value.
        is_single_value = len(fields) == 1 and (fields[0].tokens != "name" or fields[0].length < 12)
        if is_single_value or self.weight < MIN_TOTAL_WEIGHT:
            raise VeuError(
                f"A schema of only {', '.join(self.fields) or 'nothing'} is too poor to hide anyone: counting its "
                "filters would give the values away. Add fields, such as the whole name and the date of birth."
            )

    @property
    def weight(self) -> float:
        return sum(sorted(field.weight for field in self.fields.values()))

    @property
    def fingerprint(self) -> str:
        """A hash of the encoding settings, independent of comments and field order."""
        settings = sorted(
            (name, field.tokens, float(field.weight), field.length, field.group)
            for name, field in self.fields.items()
        )
        return hashlib.sha256(json.dumps([VERSION, settings]).encode()).hexdigest()[:32]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Return the schema in the TOML file `path`. Raise `VeuError` if it is unreadable or invalid."""
        content = read_bytes(Path(path), "schema", limit=1 << 20)
        try:
            document = tomllib.loads(content.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            position = "".join(re.findall(r" \(at line \d+, column \d+\)$", str(error)))
            raise VeuError(f"{path}: not valid TOML{position}. `veu link schema` writes a schema.") from None
        if isinstance(version := document.get("version"), int) and version > VERSION:
            raise VeuError(f"{path}: a schema of version {version}, made by a newer veu. Upgrade veu.")
        location, fields = "", {}
        try:
            for name, field in msgspec.convert(document, _SchemaDocument).fields.items():
                location = f', field "{name}"'
                fields[name] = msgspec.convert(field, Field)
            return cls(fields)
        except msgspec.ValidationError as error:
            problem = str(error).replace(" - at `$.", " for `")
            raise VeuError(
                f"{path}{location}: {problem}. Compare it with one from `veu link schema`."
            ) from None
        except VeuError as error:
            raise VeuError(f"{path}: {error}") from None

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the schema to `path` atomically. Raise `VeuError` if it exists and `overwrite` is false."""
        lines = [f"{_PREFACE}version = {VERSION}", "", "[fields]"]
        lines += [format_toml_entry(*entry) for entry in msgspec.to_builtins(self.fields).items()]
        with write_atomically(Path(path), overwrite=overwrite) as temporary_path:
            temporary_path.write_text("\n".join(lines) + "\n", encoding="utf-8")
