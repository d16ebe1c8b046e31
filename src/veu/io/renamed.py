"""Files that are stored under names other than their original ones, such as uploads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self


class RenamedLocation(str):
    """The location of such a file, or of a directory of them. `names` maps each path to the name for its tables."""

    names: Mapping[Path, str]

    def __new__(cls, location: Path, names: Mapping[Path, str]) -> Self:
        renamed = super().__new__(cls, location)
        renamed.names = names
        return renamed
