"""The bytes of one input, readable at any offset, whether it is a file, a pipe or gzip data."""

import functools
import gzip
import io
import os
import stat
import sys
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

from veu.errors import VeuError
from veu.files import describe_os_error
from veu.io import limits
from veu.io.limits import MEGABYTE

STANDARD_STREAM = "-"
"""The location that means standard input or standard output."""

_GZIP_MAGIC = b"\x1f\x8b"


class FileVersion(NamedTuple):
    """The status fields that change when a file is rewritten, replaced or truncated."""

    path: Path | int
    """A path or a file descriptor."""
    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    """Changes even if the writer restores `mtime_ns`, as `cp -p` does."""

    @staticmethod
    def from_status(path: Path | int, status: os.stat_result) -> FileVersion:
        return FileVersion(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def verify_unchanged(self, label: str) -> None:
        """Raise `VeuError`, naming `label`, if the file is now missing or has another version."""
        with suppress(OSError):
            if FileVersion.from_status(self.path, os.stat(self.path)) == self:  # noqa: PTH116
                return
        raise create_modified_error(label)


def create_modified_error(label: str) -> VeuError:
    """Return the error for the source `label`, which another process modified during the run."""
    return VeuError(
        f"{label}: changed while veu was reading it, so nothing was written. "
        "Wait until the program that writes it has finished, then run again."
    )


class Content:
    """Bytes in a named file, which is open only during a read, or in an anonymous temporary file."""

    def __init__(
        self,
        label: str,
        storage: Path | IO[bytes],
        size: int,
        version: FileVersion | None,
        cleanup: ExitStack,
    ) -> None:
        self.label = label
        self.size = size
        self.version = version
        """The version of the named file that the bytes come from, if any."""
        self._storage = storage
        self._cleanup = cleanup
        self._lock = threading.Lock()

    def read(self, offset: int, size: int) -> bytes:
        """Return up to `size` bytes at `offset`. Raise `VeuError` if the file is unreadable or was modified."""
        try:
            with self._lock, ExitStack() as stack:
                storage = self._storage
                file = stack.enter_context(storage.open("rb")) if isinstance(storage, Path) else storage
                file.seek(offset)
                data = file.read(size)
        except OSError as error:
            self.verify_unchanged()
            raise _create_read_error(self.label, error) from None
        self.verify_unchanged()  # After the read, so that no caller parses bytes of another version.
        return data

    def verify_unchanged(self) -> None:
        """Raise `VeuError` if the named file was modified since it was opened."""
        if self.version:
            self.version.verify_unchanged(self.label)

    def read_blocks(self, size: int = MEGABYTE) -> Iterator[bytes]:
        """Yield the content in blocks of `size` bytes."""
        return (self.read(offset, size) for offset in range(0, self.size, size))

    def as_file(self) -> ContentReader:
        return ContentReader(self)

    def spool_conversion(self, blocks: Iterable[bytes]) -> Content:
        """Return a temporary copy of `blocks`, a conversion of this content. It lasts while the source is open."""
        return _spool_blocks(self.label, blocks, self.version, self._cleanup)


class ContentReader(io.RawIOBase):
    """A file object over `content`, with its own position."""

    def __init__(self, content: Content) -> None:
        self._content = content
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._content.size)[whence]
        return self._position

    def read(self, size: int | None = -1, /) -> bytes:
        data = self._content.read(self._position, -1 if size is None else size)
        self._position += len(data)
        return data


def open_content(path: Path, cleanup: ExitStack) -> Content:
    """Open the file at `path` or standard input, and decompress gzip. Raise `VeuError` if it is unreadable or empty."""
    content = _open_stdin() if str(path) == STANDARD_STREAM else _open_file(path, cleanup)
    if content.read(0, len(_GZIP_MAGIC)) == _GZIP_MAGIC:
        content = _spool_blocks(content.label, _decompress_gzip(content), content.version, cleanup)
    if not content.size:
        raise VeuError(f"{content.label}: is empty. Check that the export finished.")
    return content


def _open_file(path: Path, cleanup: ExitStack) -> Content:
    try:
        status = path.stat()
    except OSError as error:
        raise _create_read_error(str(path), error) from None
    if not stat.S_ISREG(status.st_mode):
        raise VeuError(
            f"{path}: is not an ordinary file. To read a pipe, give - and send it to standard input."
        )
    return Content(str(path), path, status.st_size, FileVersion.from_status(path, status), cleanup)


def _open_stdin() -> Content:
    if sys.stdin is None or sys.stdin.isatty():
        raise VeuError("standard input: nothing is piped in. Pipe a table in, or name a file instead of -.")
    return _spool_stdin(sys.stdin.buffer)


@functools.lru_cache(maxsize=1)
def _spool_stdin(stream: IO[bytes]) -> Content:
    """Spool `stream` once and cache it, since a source may be reopened with a corrected layout."""
    cleanup = ExitStack()
    version = _get_redirected_version(stream)
    content = _spool_blocks("standard input", iter(lambda: stream.read(MEGABYTE), b""), version, cleanup)
    weakref.finalize(content, cleanup.close)
    return content


def _get_redirected_version(stream: IO[bytes]) -> FileVersion | None:
    """Return the version of the regular file behind `stream`, as in `< people.csv`, or None for a pipe."""
    with suppress(io.UnsupportedOperation):  # An in-memory stream has no file descriptor.
        if stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
            return FileVersion.from_status(stream.fileno(), status)
    return None


def _decompress_gzip(compressed: Content) -> Iterator[bytes]:
    """Yield the decompressed blocks. Raise `VeuError` if the gzip data is corrupt or exceeds the size limits."""
    cursor = compressed.as_file()
    size = 0
    try:
        with gzip.GzipFile(fileobj=cursor) as file:
            while block := file.read(MEGABYTE):
                size += len(block)
                max_size = max(limits.RATIO_EXEMPT_BYTES, limits.MAX_COMPRESSION_RATIO * cursor.tell())
                if size > min(max_size, limits.MAX_DECOMPRESSED_BYTES):
                    raise VeuError(
                        f"{compressed.label}: unpacks to over {limits.MAX_COMPRESSION_RATIO} times its size or over "
                        f"{limits.MAX_DECOMPRESSED_BYTES >> 30} GB. If you trust it, unpack it yourself first."
                    )
                yield block
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise VeuError(
            f"{compressed.label}: the gzip data is damaged or cut short. Fetch it again."
        ) from None


def _spool_blocks(
    label: str, blocks: Iterable[bytes], version: FileVersion | None, cleanup: ExitStack
) -> Content:
    """Return `blocks` in a temporary file, which `cleanup` closes. Raise `VeuError` if it cannot be written."""
    file = tempfile.SpooledTemporaryFile(MEGABYTE // 4)  # noqa: SIM115
    cleanup.callback(_close_quietly, file)
    try:
        for block in blocks:
            file.write(block)
        file.flush()
    except OSError as error:
        raise VeuError(
            f"{label}: cannot make a temporary copy ({describe_os_error(error)}). Set TMPDIR to a "
            "directory with free space."
        ) from None
    return Content(label, file, file.tell(), version, cleanup)


def _close_quietly(file: IO[bytes]) -> None:
    with suppress(OSError):  # Closing flushes, which fails again on a full disk.
        file.close()


def _create_read_error(label: str, error: OSError) -> VeuError:
    return VeuError(
        f"{label}: cannot be read ({describe_os_error(error)}). Check the path and its permissions."
    )
