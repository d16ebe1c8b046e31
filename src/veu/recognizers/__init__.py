"""Text to `(kind, spans, score)`. The scan, masking and the audit all search text through this package."""

from collections.abc import Iterable

from veu.recognizers.base import Match, PatternRecognizer, Recognizer, Scope
from veu.recognizers.cells import Cells
from veu.recognizers.free_text import AddressRecognizer, NameRecognizer
from veu.recognizers.free_text.labelled import LABELLED_VALUES
from veu.recognizers.patterns import CREDENTIALS, IdentifierRecognizer
from veu.registry import Registry

__all__ = ["Cells", "Match", "PatternRecognizer", "Recognizer", "Scope", "get_recognizers"]


def _list_builtin_recognizers() -> dict[str, Recognizer]:
    """Return the built-in recognizers by name. Their order is part of the masked output."""
    return {
        "identifier": IdentifierRecognizer(),
        **{f"labelled_value_{index}": recognizer for index, recognizer in enumerate(LABELLED_VALUES)},
        "address": AddressRecognizer(),  # Before names, because many streets are named after people.
        "name": NameRecognizer(),
        **{f"credential_{index}": recognizer for index, recognizer in enumerate(CREDENTIALS)},
    }


def _validate_recognizer(_name: str, recognizer: object) -> str | None:
    """Return why a plugin's `recognizer` is invalid, or None."""
    return None if isinstance(recognizer, Recognizer) else "must be an instance of Recognizer"


_RECOGNIZERS = Registry[Recognizer]("veu.recognizers", _list_builtin_recognizers, _validate_recognizer)


def get_recognizers() -> Iterable[Recognizer]:
    """Return the built-in recognizers, then the plugins'. If two match the same span, the earlier decides its kind."""
    return _RECOGNIZERS.values()
