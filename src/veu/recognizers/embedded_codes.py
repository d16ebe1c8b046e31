"""Codes that share a cell with words, as in `Unimed 004512339876` or `농협 302-1234-5678-91`.

No label or check digit confirms them, so they are searched only in a column whose rule sets `embedded_codes`.
"""

from collections.abc import Iterator

from veu.arrays import Mask
from veu.kinds.brazil.plate import PLATE
from veu.kinds.generic.opaque import OPAQUE_CODE
from veu.kinds.generic.username import USERNAME
from veu.recognizers import Cells, Match, Recognizer
from veu.text.columns import contains_pattern, fullmatch_pattern
from veu.text.spans import find_spans

_MIN_DIGIT_COUNT = 6
_CURRENCY = r"[$€£¥₩]|USD|EUR|BRL|KRW|GBP"
_UNIT = rf"{_CURRENCY}|[만천]?[원개명건]|포인트|(?i:km|kg|ml|mg|ui|iu|pts|points|pontos|reais|bytes)\b"
# An amount includes its currency or unit, and a URL its path, so that neither is taken for a code.
_TOKEN = (
    rf"[a-z]+://\S+|(?:{_CURRENCY}) ?[0-9][0-9.,]*|[0-9][0-9.,]* ?(?:{_UNIT})"
    r"|[0-9]{3,6}(?: [0-9]{3,6}){2,}|@?[0-9A-Za-z]+(?:[-._/:@*]+[0-9A-Za-z]+|,[0-9]+)*"
)
_YEAR, _MONTH, _DAY = "(?:19|20)[0-9]{2}", "(?:0[1-9]|1[0-2])", "(?:[0-2][0-9]|3[01])"
_DATE = (
    rf"{_YEAR}(?:[-./][0-9]{{1,2}}){{1,2}}|(?:[0-9]{{1,2}}[-./]){{1,2}}{_YEAR}|(?:[0-9]{{2}}[-./]){{2}}[0-9]{{2}}"
    rf"|{_YEAR}{_MONTH}{_DAY}?|{_YEAR}[-/]{_YEAR}"
)
_NOT_A_CODE = (
    rf".*(?:[:,]|{_CURRENCY}).*|[0-9.]+ ?(?:{_UNIT})|(?:{_DATE})(?:-(?:{_DATE}))?"
    r"|[0-9]+\.[0-9]{1,2}|[0-9]{1,3}(?:\.[0-9]{3})+|[0-9]+0000|[0-9.]{1,5}(?:[xX*][0-9.]{1,5})+[a-z]{0,2}"
)
_URL_SEGMENT = "[0-9A-Za-z]{16,}"
_RANDOM_SEGMENT = (
    "[0-9][A-Za-z].*[0-9][A-Za-z]|(?:[a-z][A-Z0-9].*){2}[A-Z0-9]{2}|[A-Z0-9]{2}.*(?:[a-z][A-Z0-9].*){2}"
)
_PLATE = "[A-Z]{3}-?[0-9][0-9A-Z][0-9]{2}"
_HANDLE = r"@[A-Za-z][0-9A-Za-z._]{2,29}"


class EmbeddedCodeRecognizer(Recognizer):
    """Recognizes number plates, handles, random tokens in URLs, and long numbers other than dates and amounts."""

    def select_candidates(self, text: Cells, min_score: float) -> Mask:
        """Return a mask of the cells that contain a digit, a handle or a URL."""
        return text.contains_pattern("[0-9@]|://")

    def find_spans(self, text: Cells) -> Iterator[Match]:
        """Yield the codes in `text`."""
        tokens = find_spans(text.values, _TOKEN)
        is_long = contains_pattern(tokens.text, f"(?:[0-9][^0-9]*){{{_MIN_DIGIT_COUNT}}}")
        yield Match(PLATE, tokens[fullmatch_pattern(tokens.text, _PLATE)])
        yield Match(USERNAME, tokens[fullmatch_pattern(tokens.text, _HANDLE)])
        yield Match(OPAQUE_CODE, tokens[is_long & ~fullmatch_pattern(tokens.text, _NOT_A_CODE)])
        segments = find_spans(text.values, _URL_SEGMENT)
        is_in_url = text.contains_pattern("://")[segments.rows]
        yield Match(OPAQUE_CODE, segments[is_in_url & contains_pattern(segments.text, _RANDOM_SEGMENT)])
