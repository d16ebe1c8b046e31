"""Atomic writes, size-limited reads and TOML output."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy import tomlkit

from veu.errors import VeuError


@contextmanager
def write_atomically(destination: Path, *, overwrite: bool = False, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path next to `destination`, and rename it to that if the block succeeds.

    If `private`, the path is an empty file that only its owner can read. Raise `VeuError` if `destination`
    cannot be written, or exists and `overwrite` is false.
    """
    validate_destination(destination, overwrite=overwrite)
    temporary_path = _create_hidden_name(destination, "partial")
    try:
        if private:
            temporary_path.touch(0o600, exist_ok=False)
        yield temporary_path
        validate_destination(destination, overwrite=overwrite)
        _sync_files(temporary_path)
        if destination.exists():  # Never widen the permissions.
            temporary_path.chmod(temporary_path.stat().st_mode & destination.stat().st_mode | stat.S_IRUSR)
        if temporary_path.is_dir() and destination.is_dir():
            _replace_directory(temporary_path, destination)
        else:
            temporary_path.replace(destination)
    except OSError as error:
        raise VeuError(
            f"{destination}: cannot be written ({describe_os_error(error)}). Nothing was saved."
        ) from None
    finally:
        if is_directory(temporary_path):
            shutil.rmtree(temporary_path)
        elif os.path.lexists(temporary_path):
            temporary_path.unlink()


def validate_destination(destination: Path, *, overwrite: bool) -> None:
    """Raise `VeuError` if `destination` exists without `overwrite`, or its directory is missing or read-only."""
    directory = destination.parent
    if os.path.lexists(destination):
        if not overwrite:
            raise VeuError(f"{destination}: already exists. Choose another name, or add --overwrite.")
        if not (destination.is_symlink() or destination.is_file() or destination.is_dir()):
            raise VeuError(f"{destination}: is a device or a pipe, not a file. Choose another name.")
    if not is_directory(directory):
        raise VeuError(f"{destination}: the directory {directory} does not exist. Create it first.")
    if not os.access(directory, os.W_OK | os.X_OK):
        raise VeuError(f"{destination}: the directory {directory} is not writable. Choose another directory.")


def is_directory(path: Path) -> bool:
    """Return whether `path` is a directory. An inaccessible or overlong path gives False."""
    return os.path.isdir(path)  # noqa: PTH112


def is_same_file(first: Path | int, second: Path | int) -> bool:
    """Return whether two paths or descriptors refer to the same file, through any name or link."""
    try:
        return os.path.samestat(os.stat(first), os.stat(second))  # noqa: PTH116
    except OSError:
        return False


def read_bytes(path: Path, description: str, *, limit: int) -> bytes:
    """Return the content of `path`. Raise `VeuError`, naming `description`, if unreadable or over `limit` bytes."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise VeuError(
            f"{path}: cannot read the {description} ({describe_os_error(error)}). Check the path."
        ) from None
    if len(content) > limit:
        raise VeuError(f"{path}: too large for a {description} (over {limit:,} bytes). Check the path.")
    return content


def format_toml_key(key: str) -> str:
    """Return `key` as a TOML key, quoted if necessary."""
    return tomlkit.key(key).as_string()


def format_toml_entry(key: str, value: Any, comment: str = "") -> str:
    """Return the TOML line `key = value  # comment`, with a dict as an inline table.

    Callers join these lines, because filling one tomlkit table takes time quadratic in its entry count.
    """
    if isinstance(value, dict):
        table = tomlkit.inline_table().add(tomlkit.ws(" "))
        table.update(value)
        value = table.add(tomlkit.ws(" "))
    # A comment may name a column, whose line break would end the comment.
    comment = "".join(character if character.isprintable() else " " for character in comment)
    return f"{format_toml_key(key)} = {tomlkit.item(value).as_string()}" + (comment and f"  # {comment}")


def describe_os_error(error: OSError) -> str:
    """Return the system's message for `error`, without any text that a library added."""
    return os.strerror(error.errno).lower() if error.errno else "input/output error"


def _sync_files(temporary_path: Path) -> None:
    """Call `fsync` on each file, so that a power cut cannot truncate it and a full network disk is reported."""
    for path in temporary_path.rglob("*") if temporary_path.is_dir() else [temporary_path]:
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _create_hidden_name(path: Path, suffix: str) -> Path:
    return path.parent / f".veu-{secrets.token_hex(4)}.{suffix}"


def _replace_directory(temporary_path: Path, destination: Path) -> None:
    """Move `destination` aside, since a directory cannot be renamed over another. Restore it on failure."""
    backup_path = _create_hidden_name(destination, "old")
    try:
        destination.rename(backup_path)
        temporary_path.rename(destination)
    finally:
        if temporary_path.exists() and backup_path.exists():
            backup_path.rename(destination)
        else:
            shutil.rmtree(backup_path, ignore_errors=True)
