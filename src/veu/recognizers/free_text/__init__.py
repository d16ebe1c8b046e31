"""Recognizers for prose: names, street addresses and labelled values."""

from collections.abc import Iterable

from veu.arrays import Mask
from veu.recognizers.base import SCORE_PROBABLE, Match, Recognizer, Scope
from veu.recognizers.cells import Cells
from veu.recognizers.free_text.addresses.korean import find_korean_addresses
from veu.recognizers.free_text.addresses.latin import find_latin_addresses
from veu.recognizers.free_text.korean_names import TITLED_NAME_PATTERN, find_korean_names
from veu.recognizers.free_text.latin_names import find_latin_names, may_start_certain_name


class AddressRecognizer(Recognizer):
    """Recognizes street addresses in English, Portuguese and Korean."""

    scope, score = Scope.PROSE, SCORE_PROBABLE

    def find_spans(self, text: Cells) -> Iterable[Match]:
        """Return the street addresses in `text`."""
        return find_korean_addresses(text.tokens) + find_latin_addresses(text.tokens)


class NameRecognizer(Recognizer):
    """Recognizes person names in Latin script and Hangul."""

    scope = Scope.PROSE

    def select_candidates(self, text: Cells, min_score: float) -> Mask | bool:
        """Return all cells, or above `SCORE_PROBABLE` only those with a title or a pair of known names."""
        return min_score <= SCORE_PROBABLE or (
            text.contains_pattern(TITLED_NAME_PATTERN)
            | (text.tokens.words[may_start_certain_name(text.tokens)].counts > 0)
        )

    def find_spans(self, text: Cells) -> Iterable[Match]:
        """Return the names in `text`."""
        return find_korean_names(text.tokens) + find_latin_names(text.tokens)
