"""Classify number formats, and transform the literal text in them."""

import re
from collections.abc import Callable

_BUILT_IN_DATES = {*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)}
_BUILT_IN_TIMES = {*range(18, 23), *range(32, 36), 45, 47}

_TOKEN = re.compile(
    r"(?P<code>[_*].|\[(?:[hms]+|[<>=]+[-\d.]+|\$-[\w,-]{1,16}|black|blue|cyan|green|magenta|red|white|yellow"
    r"|(?:color|dbnum|natnum) ?\d+)\]|(?:general|am/pm|a/p|[ymdhsebg]+|a{3,4}|t)(?![a-z]))"
    r"|\[(?P<bracketed>[^\]]*)\]"
    r'|(?P<literal>(?:"[^"]*"|\\.|[^\W\d_]+)(?: *(?:"[^"]*"|\\.|[^\W\d_a-z]))*)',
    re.IGNORECASE | re.DOTALL,
)


def is_date_format(code: int | str) -> bool:
    """Return whether the format `code` displays a date."""
    if isinstance(code, int):
        return code in _BUILT_IN_DATES
    symbols = _extract_symbols(code)
    return bool(re.search("[yd]", symbols) or ("m" in symbols and not re.search("[hs]", symbols)))


def is_time_format(code: int | str) -> bool:
    """Return whether the format `code` displays a time of day, rather than a duration such as `[h]:mm`."""
    if isinstance(code, int):
        return code in _BUILT_IN_TIMES
    return bool(re.search("[hs]", _extract_symbols(code))) and not re.search(
        r"\[[hms]+\]", code, re.IGNORECASE
    )


def count_padded_digits(code: int | str) -> int:
    """Return the digit count of a zero-padding format such as `000.000.000-00`, or 0 for any other `code`."""
    symbols = "" if isinstance(code, int) else _extract_symbols(code)
    is_code = re.fullmatch(r"[0./() -]+", symbols) and not re.fullmatch(r"[( -]*0*\.0*[) ]*", symbols)
    return symbols.count("0") if is_code else 0


def transform_literals(code: str, transform: Callable[[str], str]) -> str:
    """Return the format `code` with `transform` applied to each text literal, as in `0 "owed by Ana"`."""

    def replace_token(match: re.Match[str]) -> str:
        text = match["bracketed"] or re.sub(r'"([^"]*)"|\\(.)', r"\1\2", match["literal"] or "")
        if not any(map(str.isalnum, text)) or (new_text := transform(text)) == text:
            return match[0]
        return '"' + new_text.replace('"', "") + '"'

    return _TOKEN.sub(replace_token, code)


def _extract_symbols(code: str) -> str:
    """Return the section of `code` for positive numbers, without literals, colours and conditions."""

    def replace_token(match: re.Match[str]) -> str:
        return match[0] if re.fullmatch(r"\[?[ymdhs]+\]?", match[0], re.IGNORECASE) else ""

    return _TOKEN.sub(replace_token, code).partition(";")[0].lower()
