"""The model file format: a line with its version, a SHA-256 of the body, and the body in MessagePack."""

import hashlib
import re
from pathlib import Path
from typing import Literal, Self

import msgspec
import polars as pl

from veu.errors import VeuError
from veu.files import read_bytes, write_atomically

VERSION = 1
type LearnableKind = Literal["full_name", "given_name", "family_name", "street_address", "phone"]

_MAX_FILE_SIZE = 500_000_000
_HEADER = re.compile(rb"veu generator ([1-9][0-9]{0,5})\n(.{32})", re.DOTALL)


class GeneratorModel(msgspec.Struct, frozen=True):
    """A trained generator and the pool of surrogates that was sampled from it."""

    kind: LearnableKind
    pool: str
    """The surrogates, one per line, with duplicates."""
    training: bytes
    """The weights, and all else that resuming needs. Only `veu.generator` reads this."""

    @property
    def values(self) -> pl.Series:
        return pl.Series(self.pool.splitlines(), dtype=pl.String)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.kind}\n{self.pool}".encode()).hexdigest()[:16]

    def save(self, path: Path, *, overwrite: bool) -> None:
        """Write the model atomically to `path`, readable only by its owner."""
        body = msgspec.msgpack.encode(self)
        with write_atomically(path, overwrite=overwrite, private=True) as temporary_path:
            temporary_path.write_bytes(b"veu generator %d\n" % VERSION + hashlib.sha256(body).digest() + body)

    @classmethod
    def load(cls, path: Path, *, finished: bool = True) -> Self:
        """Return the model at `path`.

        Raise `VeuError` if the file is corrupt or of a newer version, or if `finished` is set and it has no pool yet.
        """
        content = read_bytes(path, "model", limit=_MAX_FILE_SIZE)
        header = _HEADER.match(content)
        if header and int(header[1]) > VERSION:
            raise VeuError(f"{path}: written by a newer veu (format {int(header[1])}). Upgrade veu.")
        if not header or hashlib.sha256(body := content[header.end() :]).digest() != header[2]:
            raise create_corrupt_model_error(path)
        try:
            model = msgspec.msgpack.decode(body, type=cls)
        except ValueError, RecursionError, msgspec.DecodeError:
            raise create_corrupt_model_error(path) from None
        if finished and not model.pool:
            raise VeuError(
                f"{path}: its training is unfinished. Continue with `veu generator train --resume`."
            )
        return model


def create_corrupt_model_error(path: Path) -> VeuError:
    """Return the error for a corrupt model file at `path`."""
    return VeuError(
        f"{path}: damaged, or not a model. Copy it again, or make one with `veu generator train`."
    )
