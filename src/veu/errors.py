"""Exception types, and error text that is safe to show.

The message of a third-party exception may quote a cell, so only its type and stack frames are ever reported.
"""

lazy import traceback
lazy from importlib import metadata


class VeuError(Exception):
    """Bad input or usage. The message says where and what to do, and quotes no cell, key or password.

    Libraries quote cells in their errors, so translate those with `raise VeuError(...) from None`.
    """


class MissingExtraError(VeuError):
    """A feature needs libraries that are not installed."""

    @classmethod
    def from_extra(cls, extra: str, feature: str) -> MissingExtraError:
        """Return the error for `feature`, with a command that installs `extra` from any directory."""
        requirements = " ".join(
            f'"{requirement.strip()}"'
            for requirement, _, marker in (line.partition(";") for line in metadata.requires("veu") or ())
            if marker.strip().replace('"', "'") == f"extra == '{extra}'"
        )
        return cls(f"{feature} needs the extra [{extra}]. Install it with: pip install {requirements}")


class InternalError(RuntimeError):
    """A bug in veu, as opposed to bad input. The message quotes no cell, key or password."""

    @classmethod
    def from_exception(cls, error: BaseException, location: str = "") -> InternalError:
        """Return an error with the type and stack frames of `error`, but not its message.

        `location` names the table and column that were being processed, if known.
        """
        frame = traceback.extract_tb(error.__traceback__)[-1]
        origin = f"{frame.filename.rpartition('site-packages')[2]}, line {frame.lineno}"
        prefix = f"{location}: " if location else ""
        return cls(f"{prefix}{type(error).__name__} at {origin}.").with_traceback(error.__traceback__)


def format_error(error: BaseException) -> str:
    """Return the message to show for `error`, with no cell, key or password in it."""
    if isinstance(error, VeuError):
        return str(error)
    if isinstance(error, MemoryError):
        return "ran out of memory. No partial output was kept."
    internal = error if isinstance(error, InternalError) else InternalError.from_exception(error)
    return f"internal error: {internal} This is a bug in veu: please report it, with the output of --debug."


def format_traceback(error: BaseException) -> str:
    """Return the stack frames and types of `error` and the exceptions that led to it, without their messages."""
    chain: list[BaseException] = []
    current: BaseException | None = error
    while current is not None and current not in chain:
        chain.append(current)
        current = current.__cause__ or current.__context__
    return "\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(link.__traceback__))}{type(link).__name__}"
        for link in reversed(chain)
    )
