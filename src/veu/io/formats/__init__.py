"""The file formats, and the registry that maps extensions to them."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import get_protocol_members

from veu.io.content import Content
from veu.io.formats.format import Format
from veu.registry import Registry

_BUILTIN_FORMATS = {
    **dict.fromkeys(["csv", "tsv", "txt"], "veu.io.formats.csv"),
    "parquet": "veu.io.formats.parquet",
    **dict.fromkeys(["json", "jsonl", "ndjson"], "veu.io.formats.json"),
    **dict.fromkeys(["xlsx", "xlsm", "xls", "ods"], "veu.io.formats.excel"),
}
_OUTPUT_EXTENSIONS = dict.fromkeys([".xlsm", ".xls", ".ods"], ".xlsx")

_TEXT_PREFIX = rb"(?:\xef\xbb\xbf)?\s*"
_SIGNATURES = {
    ".parquet": rb"PAR1",
    ".xlsx": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    ".jsonl": _TEXT_PREFIX + rb'\{\s*".*\}[ \r]*\n\s*\{',
    ".json": _TEXT_PREFIX + rb'(?:\{\s*["}]|\[\s*(?:[\[\]{"]|(?:-?[\d.]+|true|false|null)\s*(?:,|\]\s*\Z)))',
}


@dataclass(frozen=True)
class FileName:
    """The components of a file name such as `people.csv.gz`."""

    stem: str
    extension: str
    gzip: bool = False

    @staticmethod
    def from_path(path: PurePath) -> FileName:
        gzip = path.suffix.lower() == ".gz"
        inner = PurePath(path.stem) if gzip else path
        return FileName(inner.stem, inner.suffix.lower(), gzip)

    @property
    def is_supported(self) -> bool:
        return self.extension.removeprefix(".") in FORMATS

    @property
    def output_name(self) -> FileName:
        """The name of the output file, which differs only for a read-only format."""
        return FileName(self.stem, _OUTPUT_EXTENSIONS.get(self.extension, self.extension), self.gzip)


def sniff_extension(content: Content) -> str:
    """Return the extension that matches the first bytes of `content`, or `.txt` if none does."""
    start = content.read(0, 1 << 16)
    return next((extension for extension, pattern in _SIGNATURES.items() if re.match(pattern, start)), ".txt")


def _validate_format(name: str, file_format: object) -> str | None:
    missing = sorted(member for member in get_protocol_members(Format) if not hasattr(file_format, member))
    return f"must implement Format, but lacks {', '.join(missing)}" if missing else None


FORMATS = Registry[Format]("veu.formats", _BUILTIN_FORMATS.copy, _validate_format)
"""The file formats, by extension without the dot."""


def get_format(extension: str) -> Format:
    """Return the format for `extension`, importing it on first use so that a run loads only its own libraries."""
    return FORMATS[extension.removeprefix(".")]


def describe_extensions(*, writable_only: bool = False) -> str:
    """Return the registered extensions as a phrase for an error message."""
    extensions = (f".{name}" for name in FORMATS if not (writable_only and f".{name}" in _OUTPUT_EXTENSIONS))
    return f"{', '.join(extensions)}, each with or without .gz"
