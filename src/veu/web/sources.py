"""Input sources: a database URL or uploaded files. An upload is stored under a number, never under its name."""

import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path, PurePath

from starlette.requests import Request

from veu.database_url import DatabaseUrl, is_url, redact_url
from veu.errors import VeuError
from veu.files import describe_os_error
from veu.i18n import Translator
from veu.io import RenamedLocation
from veu.io.databases import is_database
from veu.io.formats import FileName

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_NAME_LENGTH = 255
_DEFAULT_DIRECTORY_NAME = "data"


class InputSource(ABC):
    """A source that the user has opened."""

    @property
    @abstractmethod
    def location(self) -> str:
        """The path or URL to open. It is never displayed."""

    @property
    @abstractmethod
    def argument(self) -> str:
        """The source as a command-line argument."""

    @property
    @abstractmethod
    def stem(self) -> str:
        """The prefix of the download names."""

    @property
    def label(self) -> str:
        return self.argument

    @property
    def is_sqlite(self) -> bool:
        return not is_url(self.location) and is_database(self.location)

    @property
    def hint_key(self) -> str:
        """The catalogue key of the step needed before the command line can open the source, or the empty string."""
        return ""

    def rewrite_paths(self, message: str) -> str:
        """Return `message` with temporary paths replaced by the user's file names."""
        return message

    @contextmanager
    def rewrite_error_paths(self) -> Iterator[None]:
        """Apply `rewrite_paths` to any `VeuError` raised in the block."""
        try:
            yield
        except VeuError as error:
            raise VeuError(self.rewrite_paths(str(error))) from None

    def remove(self) -> None:
        return


class DatabaseSource(InputSource):
    """A database on a server."""

    def __init__(self, url: str) -> None:
        self._url = validate_url(url)

    @property
    def location(self) -> str:
        return self._url

    @property
    def argument(self) -> str:
        return redact_url(self._url)

    @property
    def stem(self) -> str:
        return _sanitize_file_name(DatabaseUrl.parse(self._url).database)

    @property
    def hint_key(self) -> str:
        return "copy.password" if DatabaseUrl.parse(self._url).password else ""


class UploadedSource(InputSource):
    """A batch of uploaded files, in its own directory."""

    def __init__(self, temporary_directory: Path) -> None:
        self.directory = Path(tempfile.mkdtemp(dir=temporary_directory))
        self.names: dict[Path, str] = {}

    @staticmethod
    def from_example(temporary_directory: Path, name: str, words: Translator) -> UploadedSource:
        """Return the bundled fictional table `name`, in the user's language."""
        example = UploadedSource(temporary_directory)
        content = files("veu.web").joinpath("examples", f"{name}.{words.language}.csv").read_bytes()
        example._allocate_path(words(f"ui.examples.{name}")).write_bytes(content)
        return example

    @property
    def location(self) -> RenamedLocation:
        """The only file, or else the directory."""
        return RenamedLocation(next(iter(self.names)) if len(self.names) == 1 else self.directory, self.names)

    @property
    def argument(self) -> str:
        return self.label if len(self.names) == 1 else _DEFAULT_DIRECTORY_NAME

    @property
    def stem(self) -> str:
        return FileName.from_path(PurePath(self.argument)).stem

    @property
    def label(self) -> str:
        return ", ".join(self.names.values())

    @property
    def hint_key(self) -> str:
        return "copy.folder" if len(self.names) > 1 else ""

    async def receive(self, name: str, request: Request) -> None:
        """Store the body of `request` as the file `name`. Raise `VeuError` if it cannot be written."""
        path = self._allocate_path(name)
        size, free_bytes = (
            int(request.headers.get("content-length", 0)),
            shutil.disk_usage(self.directory).free,
        )
        if size > free_bytes:
            raise VeuError(
                f"{self.names[path]}: needs {size >> 20:,} MB, and the temporary directory has "
                f"{free_bytes >> 20:,} MB free. Set TMPDIR to a directory with more space."
            )
        try:
            with path.open("xb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
        except OSError as error:
            raise VeuError(
                f"{self.names[path]}: cannot make a temporary copy ({describe_os_error(error)}). "
                "Set TMPDIR to a directory with more space."
            ) from None

    def rewrite_paths(self, message: str) -> str:
        for path, name in self.names.items():
            message = message.replace(str(path), name)
        return message.replace(str(self.directory), self.label)

    def remove(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

    def _allocate_path(self, name: str) -> Path:
        name = _sanitize_file_name(name)
        if name in self.names.values():
            raise VeuError(f"{name}: two files have this name. Rename one.")
        path = self.directory / f"{len(self.names):05}{get_extension(FileName.from_path(PurePath(name)))}"
        self.names[path] = name
        return path


def get_extension(name: FileName) -> str:
    """Return the extension of `name` if it is supported, else `.db`, since the file can then only be SQLite."""
    return name.extension + ".gz" * name.gzip if name.is_supported else ".db"


def validate_url(url: str) -> str:
    """Return the stripped `url`. Raise `VeuError` if it is no database URL, as it would be opened as a path."""
    if not is_url(url := url.strip()):
        raise VeuError(
            "That is not a database's URL. Write it as postgresql://user:password@host/database, or begin it with "
            "mysql://. A SQLite database is a file: upload it."
        )
    return url


def _sanitize_file_name(name: str) -> str:
    return (
        _CONTROL_CHARACTERS.sub("\ufffd", re.split(r"[/\\]", name)[-1][-_MAX_NAME_LENGTH:]).lstrip(".")
        or _DEFAULT_DIRECTORY_NAME
    )


def escape_leading_dash(name: str) -> str:
    """Return `name` in a form that a command does not parse as an option."""
    return f"./{name}" if name.startswith("-") else name
