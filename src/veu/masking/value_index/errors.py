"""The error that building a value index raises."""

from veu.errors import VeuError


class IndexBuildError(VeuError):
    """The index could not be built. The cause is not the column whose cell needed the index first."""
