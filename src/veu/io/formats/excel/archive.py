"""Read the zip archive of XML parts that makes up an `.xlsx` or `.ods` file."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from veu.errors import VeuError
from veu.io import limits
from veu.io.content import Content
from veu.io.formats.excel.book import create_damaged_error, create_encrypted_error, create_limit_error
from veu.io.limits import MEGABYTE

TREE_BYTES = 64 * MEGABYTE
"""The maximum size of XML that is parsed into one tree."""

_PARSE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ElementTree.ParseError),
    *(LookupError, ValueError, OverflowError, RecursionError),
)


class WorkbookArchive:
    """A workbook's archive. Construction raises `VeuError` if it is encrypted or too large when decompressed."""

    def __init__(self, content: Content) -> None:
        self.label = content.label
        self._zip = zipfile.ZipFile(content.as_file())
        entries = self._zip.infolist()
        if any(entry.flag_bits & 1 for entry in entries):
            raise create_encrypted_error(self.label)
        # A part is never read past the size that it declares.
        max_bytes = max(limits.RATIO_EXEMPT_BYTES, limits.MAX_COMPRESSION_RATIO * content.size)
        if sum(entry.file_size for entry in entries) > min(max_bytes, limits.MAX_WORKBOOK_BYTES):
            raise VeuError(
                f"{self.label}: unpacks to over {limits.MAX_COMPRESSION_RATIO} times its size or over "
                f"{limits.MAX_WORKBOOK_BYTES >> 30} GB. If you trust it, export its sheets as CSV."
            )
        self._entries = {entry.filename.lower().replace("\\", "/"): entry for entry in entries}

    @property
    def names(self) -> list[str]:
        """The part names in lower case, since they are case-insensitive."""
        return list(self._entries)

    def open_part(self, name: str) -> IO[bytes]:
        return self._zip.open(self._entries[name.lower()])

    def iterate_elements(self, name: str, *tags: str) -> Iterator[Element]:
        """Yield each element of the part `name` that has one of `tags`, once complete, and then clear it.

        Raise `ValueError` if `TREE_BYTES` of XML pass without one, and `ParseError` for malformed XML.
        """
        suffixes = tuple("}" + tag for tag in tags)
        with self.open_part(name) as part:
            max_offset = TREE_BYTES

            def read_block(size: int) -> bytes:
                if part.tell() > max_offset:
                    raise ValueError(f"None of {tags} ends within {TREE_BYTES} bytes.")
                return part.read(size)

            for _, element in ElementTree.iterparse(SimpleNamespace(read=read_block)):
                if element.tag.endswith(suffixes) or element.tag in tags:
                    yield element
                    element.clear()
                    max_offset = part.tell() + TREE_BYTES

    def read_tree(self, name: str) -> Element:
        """Parse the part `name`. Raise `VeuError` if it exceeds `TREE_BYTES`."""
        if self._entries[name.lower()].file_size > TREE_BYTES:
            raise create_limit_error(self.label, f"{TREE_BYTES // MEGABYTE} MB of styles or settings")
        with self.open_part(name) as part:
            return parse_xml(part.read(TREE_BYTES))


@contextmanager
def translate_parse_errors(label: str) -> Iterator[None]:
    """Convert the errors that a malformed workbook causes to a `VeuError` that quotes none of its content."""
    try:
        yield
    except _PARSE_ERRORS:
        raise create_damaged_error(label) from None


def parse_xml(xml: bytes) -> Element:
    """Parse `xml` and strip the namespaces, which differ between dialects of one format."""
    root = ElementTree.fromstring(xml)
    for element in root.iter():
        element.tag = strip_namespace(element.tag)
        element.attrib = {strip_namespace(name): value for name, value in element.items()}
    return root


def strip_namespace(name: str) -> str:
    return name.rpartition("}")[2]
