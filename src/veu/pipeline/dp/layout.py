"""The layout of a file for a private release, taken from the user's declaration and the header alone.

An ordinary run infers the layout from the rows, so that one row can change how all the others are read.
"""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec

from veu.files import is_directory
from veu.io import Layout, RenamedLocation
from veu.io.content import STANDARD_STREAM, Content, open_content
from veu.io.databases import is_database
from veu.io.formats import FileName, csv, excel, get_format, sniff_extension
from veu.io.formats.csv.detection import detect_delimiter
from veu.io.formats.csv.encoding import Encoding, find_encoding
from veu.io.limits import MEGABYTE

JSON_EXTENSIONS = (".json", ".jsonl", ".ndjson")
DELIMITER_HINT = re.compile(r"sep=([^\w\r\n\"])(?:\r\n|\n|\r)", re.ASCII | re.IGNORECASE)

_UTF16_START = re.compile(rb"\xff\xfe|\xfe\xff|.?\x00", re.DOTALL)
_QUOTED_SPAN = re.compile(r'"[^"]*"?')


@dataclass(frozen=True)
class TableLocation:
    """The file that holds a table, and the table's name within that file if one was given."""

    path: Path
    name: str | None
    relative_path: str | None = None
    """The file's name within the source, if that is a directory."""


@dataclass(frozen=True)
class DeclaredFile:
    """An open file, with a value for every field of `layout` that its format has."""

    content: Content
    extension: str
    layout: Layout
    codec: str = "utf-8"

    @property
    def is_delimited(self) -> bool:
        return get_format(self.extension) is csv

    @property
    def is_workbook(self) -> bool:
        return get_format(self.extension) is excel


def locate_table(location: str | Path, table: str | None) -> TableLocation | None:
    """Return the file of `table` without reading rows, or None for a database or a table that cannot be found."""
    if str(location) == STANDARD_STREAM:
        return TableLocation(Path(location), table)
    if is_database(str(location)):
        return None
    root = Path(location)
    if not is_directory(root):
        return TableLocation(root, table) if FileName.from_path(root).is_supported else None
    aliases = location.names if isinstance(location, RenamedLocation) else {}
    paths = {
        aliases.get(path, path.relative_to(root).as_posix()): path
        for path in root.rglob("*")
        if path.is_file()
        and FileName.from_path(path).is_supported
        and FileName.from_path(path).extension != ".txt"
        and not any(part.startswith((".", "~$")) for part in path.relative_to(root).parts)
    }
    for name, path in paths.items():
        if table and table.startswith(f"{name}/"):
            return TableLocation(path, table.removeprefix(f"{name}/"), name)
        if table == name or len(paths) == 1:
            return TableLocation(path, None if table == name else table, name)
    return None


def open_declared_file(path: Path, declared: Layout, cleanup: ExitStack) -> DeclaredFile:
    """Open `path` and complete `declared`: by default a header, no title rows, and the header's own encoding."""
    content = open_content(path, cleanup)
    extension = (
        sniff_extension(content) if str(path) == STANDARD_STREAM else FileName.from_path(path).extension
    )
    layout = Layout(title_rows=declared.title_rows or 0, header=declared.header is not False)
    file = DeclaredFile(content, extension, layout)
    if extension in JSON_EXTENSIONS:
        encoding = _find_encoding(content, b"", declared)
        return DeclaredFile(content, extension, Layout(encoding.name), encoding.codec)
    if not file.is_delimited:
        return file if file.is_workbook else DeclaredFile(content, extension, Layout())

    # Latin-1 maps each byte to itself, and so serves to split lines until the header's encoding is known.
    initial = _find_encoding(content, b"", declared)
    line_codec = initial.codec if initial.name == "utf-16" else "latin-1"
    text = content.read(len(initial.bom), MEGABYTE).decode(line_codec, "replace")
    hint = DELIMITER_HINT.match(text)
    lines = re.split(r"\r\n|\n|\r", text[hint.end() if hint else 0 :])[layout.title_rows :]
    header = next((line for line in lines if line.strip(" ")), "") if layout.header else ""
    encoding = initial if initial.bom else _find_encoding(content, header.encode(line_codec), declared)
    delimiter = declared.delimiter or (
        hint[1]
        if hint
        else detect_delimiter(_QUOTED_SPAN.sub("", header), "\t" if extension == ".tsv" else ",")
    )
    layout = msgspec.structs.replace(layout, encoding=encoding.name, delimiter=delimiter)
    return DeclaredFile(content, extension, layout, encoding.codec)


def complete_layout(location: str | Path, table: str | None, declared: Layout) -> Layout:
    """Return `declared` with no field left for a reader to infer from the rows of `table`."""
    if not (table_location := locate_table(location, table)):
        return declared
    with ExitStack() as cleanup:
        return open_declared_file(table_location.path, declared, cleanup).layout


def assign_layout(table: str | None, layout: Layout) -> dict[str, Layout]:
    """Return the `layouts` of `open_source` that apply `layout` to `table`, or to the only table if it is None."""
    # A single entry applies to every table of a file, whatever its key.
    return {"": Layout()} | {table or "": layout}


def _find_encoding(content: Content, header: bytes, declared: Layout) -> Encoding:
    """Return the declared encoding, or else the one that the byte-order mark or `header` shows, or else UTF-8."""
    start = content.read(0, 2)
    name = declared.encoding or ("utf-16" if _UTF16_START.match(start) else None)
    if name == "utf-16":
        # The byte order comes from the first code unit, never from rows. An ASCII character's high byte is zero.
        codec = "utf-16-be" if start.startswith((b"\xfe\xff", b"\0")) else "utf-16-le"
        return Encoding(name, codec, start if start == "\ufeff".encode(codec) else b"")
    if name is None and not header.isascii():
        return find_encoding(content.spool_conversion([header]), None)
    return find_encoding(content, name or "utf-8")
