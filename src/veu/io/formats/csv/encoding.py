"""Detect the encoding of a file, and convert between it and UTF-8."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Literal

lazy import chardet

from veu.errors import VeuError
from veu.io.content import Content
from veu.io.limits import MEGABYTE

type EncodingName = Literal["utf-8", "utf-16", "cp1252", "cp949"]

# The plan's name for each encoding that chardet may report.
_NAMES: dict[str, EncodingName] = {
    "ascii": "utf-8",
    "utf-8": "utf-8",
    "utf-8-sig": "utf-8",
    "utf-16": "utf-16",
    "cp1252": "cp1252",
    "cp949": "cp949",
}
# Without a byte-order mark, these are candidates only once named: most binary data decodes as UTF-16.
_UTF16_CANDIDATES = ("utf-16", "utf-16-le", "utf-16-be")
_DETECTION_BYTES = MEGABYTE // 4
_SEGMENT_BYTES = 1024
# chardet needs some context: with 4 bytes it misreads Portuguese capitals, and with 16 a lone Korean name.
_LONG_ASCII_RUN = re.compile(rb"([\x00-\x7f]{12})[\x00-\x7f]+([\x00-\x7f]{12})")

ENCODING_HINT = "Set `encoding` in the plan (utf-8, utf-16, cp1252 or cp949), or save the file as UTF-8."


@dataclass(frozen=True)
class Encoding:
    """An encoding's name in the plan, and its Python codec."""

    name: EncodingName
    codec: str
    bom: bytes = b""
    """The byte-order mark that the file begins with, if any."""


def find_encoding(content: Content, name: EncodingName | None) -> Encoding:
    """Return the encoding `name` with the byte order and mark of `content`, or detect it if `name` is None."""
    start = content.read(0, len(codecs.BOM_UTF8))
    detected = None
    if name in (None, "utf-16"):  # That name leaves the byte order open.
        detected = chardet.detect(
            content.read(0, _DETECTION_BYTES) if name else _sample_non_ascii(content),
            max_bytes=_DETECTION_BYTES,
            include_encodings=_UTF16_CANDIDATES if name else _NAMES,
            compat_names=False,
            prefer_superset=False,
            no_match_encoding=None,
            empty_input_encoding=None,
        )["encoding"]
    name = name or _NAMES[detected or "utf-8"]
    codec: str = name
    if name == "utf-16":
        is_big_endian = detected == "utf-16-be" or start.startswith(codecs.BOM_UTF16_BE)
        codec = "utf-16-be" if is_big_endian else "utf-16-le"
    mark = "\ufeff".encode(codec, "ignore")
    return Encoding(name, codec, mark if start.startswith(mark) else b"")


def _sample_non_ascii(content: Content) -> bytes:
    """Return up to `_DETECTION_BYTES` of the non-ASCII text in `content`, wherever it starts.

    Long ASCII runs are cut, because chardet takes a few Korean words among many English ones for CP1252.
    """
    segments = (
        block[offset : offset + _SEGMENT_BYTES]
        for block in content.read_blocks()
        for offset in range(0, len(block), _SEGMENT_BYTES)
    )
    # A CP949 character may end with an ASCII letter, which may be in the next segment.
    selected = (
        segment
        for previous, segment in pairwise(chain([b" "], segments))
        if previous[-1] >= 0x80 or not segment.isascii()
    )
    sample = b"".join(islice(chain(selected, [b" "]), _DETECTION_BYTES // _SEGMENT_BYTES))
    # A sample that stops before the final space may end within a character.
    return _LONG_ASCII_RUN.sub(rb"\1\2", sample.rstrip(bytes(range(0x80, 0x100))))


def decode_to_utf8(content: Content, encoding: Encoding) -> Iterator[bytes]:
    """Yield `content` as UTF-8, without its byte-order mark. Raise `VeuError` if it is not valid `encoding`."""
    decoder = codecs.getincrementaldecoder(encoding.codec)()
    skip = len(encoding.bom)
    try:
        for block in content.read_blocks():
            yield decoder.decode(block[skip:]).encode()
            skip = 0
        decoder.decode(b"", final=True)
    except UnicodeError:
        raise VeuError(f"{content.label}: not valid {encoding.name}, or truncated. {ENCODING_HINT}") from None


def transcode_bytes(data: bytes, source: str, target: str) -> bytes:
    """Convert `data` from the codec `source` to `target`. Raise `UnicodeError` rather than replace a character."""
    return data if source == target else data.decode(source).encode(target)
