"""A directory of files as one source, and as a sink."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from veu.errors import VeuError
from veu.files import describe_os_error, is_directory, is_same_file, validate_destination, write_atomically
from veu.io.content import STANDARD_STREAM, create_modified_error
from veu.io.file import TableFile, make_layout_lookup, reject_database_url, write_file
from veu.io.formats import FileName
from veu.io.sink import Sink, TableTask, Writers
from veu.io.table import Layout, Table


class DirectorySource:
    """The table files under `root`. `original_names` overrides the names of the files at some paths."""

    def __init__(
        self,
        root: Path,
        layouts: Mapping[str, Layout],
        cleanup: ExitStack,
        original_names: Mapping[Path, str],
    ) -> None:
        self.root = root
        self.skipped: list[str] = []
        names = []
        for path in walk_directory(root):
            name = path.relative_to(root).as_posix()
            if skip_reason := _get_skip_reason(path):
                self.skipped.append(f"{original_names.get(path, name)}: left out, because {skip_reason}.")
            else:
                names.append(name)
        if not names:
            raise VeuError(f"{root}: holds no CSV, TSV, Parquet, JSON or Excel file. Check the path.")
        self.names = [original_names.get(root / name, name) for name in names]
        get_layout = make_layout_lookup(layouts, is_single_file=len(names) == 1)
        self.files: dict[str, TableFile] = {}
        """The open files, by the relative path of their copy."""
        for name in names:
            if (copy := _get_output_name(name)) in self.files:
                raise VeuError(f"{root}: two files would both be written as {copy}. Rename one.")
            table = original_names.get(root / name, name)
            self.files[copy] = file = TableFile.open(
                root / name, table, get_layout, cleanup, in_directory=True
            )
            self.skipped += file.skipped
        self.tables: list[Table] = [table for file in self.files.values() for table in file.tables]
        self._sizes = {
            table.name: file.get_table_size() for file in self.files.values() for table in file.tables
        }

    def get_size(self, table_name: str) -> float:
        return self._sizes[table_name]

    def create_sink(self, destination: str, *, overwrite: bool) -> DirectorySink:
        return DirectorySink(self, destination, overwrite)

    def verify_unchanged(self) -> None:
        """Raise `VeuError` if a table file was modified, added or removed since the directory was opened."""
        for file in self.files.values():
            file.content.verify_unchanged()
        paths = {path for path in walk_directory(self.root) if not _get_skip_reason(path)}
        if paths != {file.path for file in self.files.values()}:
            raise create_modified_error(str(self.root))


class DirectorySink(Sink[DirectorySource]):
    """A directory with the source's table files, in the same formats."""

    def validate(self) -> None:
        reject_database_url(destination := self.destination)
        path = Path(destination)
        if destination == STANDARD_STREAM or (
            FileName.from_path(path).is_supported and not is_directory(path)
        ):
            raise VeuError(
                f"{path}: the source is a directory, so its copy is one too. Give a directory name."
            )
        if is_same_file(path, self.source.root):
            raise VeuError(f"{path}: is the source itself, which veu never changes. Choose another name.")
        if _is_inside(path, self.source.root):
            raise VeuError(f"{path}: is inside the source. Choose a directory outside it.")
        if any(
            _is_inside(source_path, path)
            for source_path in [self.source.root, *(file.path for file in self.source.files.values())]
        ):
            raise VeuError(f"{path}: holds the source, or a file that it links to. Choose another directory.")
        validate_destination(path, overwrite=self.overwrite)
        validate_replaceable(path, self.source.files)

    def open_writers(self, tasks: Sequence[TableTask]) -> Writers:
        path, by_name = Path(self.destination), {task.table.name: task for task in tasks}
        with write_atomically(path, overwrite=self.overwrite) as temporary_path:
            for name, source in self.source.files.items():
                target = temporary_path / name
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("xb") as file:
                    file_tasks = [by_name[table.name] for table in source.tables]
                    yield from write_file(file, FileName.from_path(target), str(path / name), file_tasks)
            validate_replaceable(path, self.source.files)
            self.source.verify_unchanged()


def validate_replaceable(destination: Path, file_names: Collection[str]) -> None:
    """Raise `VeuError` unless `destination` is absent, or a directory with no file but those in `file_names`."""
    if not os.path.lexists(destination):
        return
    if destination.is_symlink() or not destination.is_dir():
        raise VeuError(f"{destination}: is a file or a link, not a directory. Choose another name.")
    if is_same_file(destination, Path()):
        raise VeuError(f"{destination}: is the current directory, which cannot be replaced. Choose another.")
    for path in walk_directory(destination):
        name = path.relative_to(destination).as_posix()
        if name not in file_names or path.is_dir():
            raise VeuError(
                f"{destination}: holds {name}, which this run would not write, so the directory is not "
                "replaced. Move that away, or choose another directory."
            )


def walk_directory(directory: Path) -> Iterator[Path]:
    """Yield every path under `directory`, sorted. Hidden and symlinked directories are yielded but not entered."""
    try:
        paths = sorted(directory.iterdir())
        subdirectories = {path for path in paths if path.is_dir() and not path.is_symlink()}
    except OSError as error:
        raise VeuError(
            f"{directory}: cannot be listed ({describe_os_error(error)}). Check its permissions."
        ) from None
    for path in paths:
        if path in subdirectories and not path.name.startswith("."):
            yield from walk_directory(path)
        else:
            yield path


def _get_output_name(name: str) -> str:
    """Return the relative path of the copy of the file `name`. It differs if veu cannot write that format."""
    path = PurePosixPath(name)
    old = FileName.from_path(path)
    new = old.output_name
    return name if new == old else str(path.with_name(new.stem + new.extension + ".gz" * new.gzip))


def _get_skip_reason(path: Path) -> str | None:
    """Return why `path` is not read as a table, or None if it is."""
    name = FileName.from_path(path)
    if path.name.startswith("."):
        return "it is hidden"
    if path.name.startswith("~$"):
        return "it is Excel's lock file"
    if path.is_dir():
        return "it is a link to a directory"
    if not path.is_file():
        return "it is not an ordinary file"
    if name.extension == ".txt":
        return "a .txt file may be prose (if it is a table, name it .csv)"
    if not name.is_supported:
        return "veu does not read its format"
    return None


def _is_inside(path: Path, directory: Path) -> bool:
    """Return whether `path` is inside `directory`, after resolving symlinks."""
    return any(is_same_file(parent, directory) for parent in Path(os.path.realpath(path)).parents)
