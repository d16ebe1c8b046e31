"""The encodings that an owner sends to the matcher: Bloom filters under random handles, and nothing else.

The file format is a magic line, a JSON header line, the handles, the filters, and a SHA-256 checksum of them all.
"""

import hashlib
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, BinaryIO, Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.crypto.key import Key
from veu.errors import VeuError
from veu.files import describe_os_error, write_atomically
from veu.linkage.schema import FILTER_WORDS, Schema
from veu.linkage.similarities import Filters
from veu.text.ragged import RaggedArray

VERSION = 1

_MAGIC = b"veu encodings\n"
_RECORD_BYTES = 8 + 8 * FILTER_WORDS
_RESEND_HINT = "Ask its owner to send it again."


class _Version(msgspec.Struct):
    version: int


class _Header(_Version):
    records: Annotated[int, msgspec.Meta(ge=1)]
    schema: str
    key: str


@dataclass(frozen=True, eq=False)
class Encodings:
    """One Bloom filter and one random handle per record, with the fingerprints of the schema and the key."""

    handles: NDArray[np.uint64] = field(repr=False)
    """Random unique values in ascending order. Sorting by them shuffles the records."""
    filters: Filters = field(repr=False)
    schema_fingerprint: str
    key_fingerprint: str

    @classmethod
    def from_filters(cls, filters: Filters, schema: Schema, key: Key) -> tuple[Self, NDArray[np.uint64]]:
        """Return shuffled encodings of `filters`, and the handle assigned to each filter in the input order."""
        while True:
            handles = np.frombuffer(secrets.token_bytes(8 * len(filters)), np.uint64)
            order = np.argsort(handles)
            if np.diff(handles[order]).all():
                fingerprints = schema.fingerprint, compute_key_fingerprint(key)
                return cls(handles[order], filters.take(order, axis=0), *fingerprints), handles

    def __len__(self) -> int:
        return len(self.handles)

    @property
    def sparse_count(self) -> int:
        """The number of records with an empty filter, which had too little data to be linked."""
        return len(self) - int(self.filters.any(axis=1).sum())

    def has_same_records(self, other: Encodings) -> bool:
        """Return whether `other` holds the same records, judged by their handles."""
        return np.array_equal(self.handles, other.handles)

    def validate_compatibility(self, other: Encodings) -> None:
        """Raise `VeuError` if `other` was encoded with a different schema or key."""
        for setting, differs in (
            ("schema", self.schema_fingerprint != other.schema_fingerprint),
            ("key", self.key_fingerprint != other.key_fingerprint),
        ):
            if differs:
                raise VeuError(
                    f"The two encodings were made with different {setting}s, so no records would match. "
                    f"Ask both owners to encode again with one {setting} file."
                )

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the encodings to `path` atomically. Raise `VeuError` if it exists and `overwrite` is false."""
        with write_atomically(Path(path), overwrite=overwrite) as temporary_path:
            self.write(temporary_path)

    def write(self, path: Path) -> None:
        """Write the encodings directly to `path`, replacing any content."""
        header = _Header(VERSION, len(self), self.schema_fingerprint, self.key_fingerprint)
        checksum = hashlib.sha256()
        with path.open("wb") as file:
            arrays = (np.ascontiguousarray(array, "<u8").data for array in (self.handles, self.filters))
            for part in (memoryview(_MAGIC + msgspec.json.encode(header) + b"\n"), *arrays):
                file.write(part)
                checksum.update(part)
            file.write(checksum.digest())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the encodings at `path`. Raise `VeuError` if the file is unreadable, corrupt or of a newer version."""
        try:
            with Path(path).open("rb") as file:
                return cls._read(file)
        except OSError as error:
            raise VeuError(
                f"{path}: cannot read the encodings ({describe_os_error(error)}). Check the path."
            ) from None
        except VeuError as error:
            raise VeuError(f"{path}: {error}") from None

    @classmethod
    def _read(cls, file: BinaryIO) -> Self:
        if not (magic := file.read(len(_MAGIC))):
            raise VeuError(f"is empty. {_RESEND_HINT}")
        if not _MAGIC.startswith(magic):
            raise VeuError("not a file of encodings. `veu link encode` makes one.")
        line = file.readline(1000)
        try:
            if (version := msgspec.json.decode(line, type=_Version).version) > VERSION:
                raise VeuError(f"encodings of version {version}, made by a newer veu. Upgrade veu.")
            header = msgspec.json.decode(line, type=_Header)
        except msgspec.DecodeError, UnicodeDecodeError:
            raise VeuError(f"is truncated or damaged in its header. {_RESEND_HINT}") from None

        checksum, body = hashlib.sha256(magic + line), np.frombuffer(file.read(), np.uint8)
        size = header.records * _RECORD_BYTES
        if (missing := size + checksum.digest_size - len(body)) > 0:
            raise VeuError(f"is truncated: its last {missing:,} bytes are missing. {_RESEND_HINT}")
        checksum.update(body[:size].data)
        if checksum.digest() != body[size:].tobytes():
            raise VeuError(f"is damaged: its checksum is wrong. {_RESEND_HINT}")
        handles, filters = np.split(body[:size].view("<u8").astype(np.uint64), [header.records])
        return cls(handles, filters.reshape(-1, FILTER_WORDS), header.schema, header.key)


def compute_key_fingerprint(key: Key) -> str:
    """Return a hexadecimal fingerprint that identifies `key` without revealing it."""
    return key.derive("fingerprint", 16).hex()


def format_handles(handles: NDArray[np.uint64]) -> pl.Series:
    """Format `handles` as `h` and 16 hexadecimal digits. The prefix stops spreadsheets from parsing them as numbers."""
    characters = np.full((len(handles), 17), ord("h"), np.uint8)
    characters[:, 1:] = np.frombuffer(handles.astype(">u8").tobytes().hex().encode(), np.uint8).reshape(
        -1, 16
    )
    return RaggedArray(characters.ravel(), np.arange(len(handles) + 1) * 17).to_series()
