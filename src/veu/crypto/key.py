"""The user's secret key, its file format, and subkey derivation."""

import os
import secrets
import tomllib
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from veu.errors import VeuError
from veu.files import read_bytes, write_atomically

KeyPurpose = Literal["masking", "linkage"]

VERSION = 1
_SECRET_BYTES = 32
_FILE_TEMPLATE = """\
# A veu key. Whoever holds it can undo what it masked: keep it apart from the data.
version = {version}
purpose = "{purpose}"
secret = "{secret}"
"""


@dataclass(frozen=True)
class Key:
    """The secret that determines every surrogate.

    A linkage key is shared with a partner, so it cannot mask.
    """

    secret: bytes = field(repr=False)
    purpose: KeyPurpose = "masking"

    def __post_init__(self) -> None:
        if not isinstance(self.secret, bytes) or len(self.secret) != _SECRET_BYTES:
            raise VeuError(f"A key's secret must be {_SECRET_BYTES} random bytes. Use Key.generate().")

    @classmethod
    def generate(cls, purpose: KeyPurpose = "masking") -> Self:
        """Return a new random key for `purpose`."""
        return cls(secrets.token_bytes(_SECRET_BYTES), purpose)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the key file at `path`.

        Raise `VeuError` if it is unreadable, damaged or of a newer version.
        """
        content = read_bytes(Path(path), "key file", limit=4096)
        try:
            fields = tomllib.loads(content.decode("utf-8-sig"))
            if fields["version"] > VERSION:
                raise VeuError(f"{path}: this key was made by a newer veu. Upgrade veu to use it.")
            secret, purpose = bytes.fromhex(fields["secret"]), fields["purpose"]
        except ValueError, KeyError, TypeError, RecursionError:
            secret, purpose = b"", None
        if len(secret) != _SECRET_BYTES or purpose not in ("masking", "linkage"):
            raise VeuError(f"{path}: not a veu key file, or a damaged one. `veu keygen FILE` makes a key.")
        return cls(secret, purpose)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the key to a new file that only its owner can read. Raise `VeuError` if `path` exists."""
        content = _FILE_TEMPLATE.format(version=VERSION, purpose=self.purpose, secret=self.secret.hex())
        if os.path.lexists(path):
            raise VeuError(f"{path}: already exists, and a key is never overwritten. Choose another name.")
        with write_atomically(Path(path), private=True) as temporary_path:
            temporary_path.write_text(content, encoding="utf-8")

    def require_purpose(self, purpose: KeyPurpose) -> Self:
        """Return this key. Raise `VeuError` if it was generated for another `purpose`."""
        if self.purpose != purpose:
            raise VeuError(
                f"This is a {self.purpose} key, and {purpose} needs its own: `veu keygen FILE --for {purpose}`."
            )
        return self

    @property
    def fingerprint(self) -> str:
        """32 hexadecimal digits that identify the key and reveal nothing about its secret."""
        return self.derive("fingerprint", 16).hex()

    def derive(self, use: str, length: int = 32) -> bytes:
        """Return an independent subkey of `length` bytes for the derivation label `use`."""
        return _derive_key(self.secret, f"veu/1/{self.purpose}/{use}", length)


@lru_cache(maxsize=256)
def _derive_key(secret: bytes, label: str, length: int) -> bytes:
    return HKDF(SHA256(), length, salt=None, info=label.encode()).derive(secret)
