"""Find and replace table and column names that are data, such as a sheet per patient or a column per employee."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import polars as pl

from veu.detect import headers
from veu.detect.classification import find_personal_labels
from veu.detect.personal_labels import find_identifying_labels
from veu.i18n import Message
from veu.recognizers.embedded_names import find_embedded_name
from veu.text.normalization import to_canonical_key
from veu.text.typed import as_text

_PATH_SEPARATOR = re.compile(r"/|\[\]|\.(?![0-9])")
_LONG_NUMBER_PATTERN = re.compile(r"\d(?:[ .-]?\d){8}")
_CODE_FIELDS = (
    "kind",
    "kinds",
    "category",
    "state",
    "part",
    "measure",
    "action",
    "verdict",
    "law",
    "key",
    "reason",
    "per",
)


def find_personal_names(groups: Iterable[Sequence[str]], values: Iterable[pl.Series]) -> list[str]:
    """Return the names in `groups` that look like a person's name or number, or contain one of `values`.

    Each group is a sequence of sibling names, such as one table's columns. `values` are the personal and
    sensitive columns.
    """
    groups = list(dict.fromkeys(map(tuple, groups)))
    personal = {name for group in groups for name in _find_personal_in_group(group)}
    fragments = [
        (name, fragment)
        for name in {name for group in groups for name in group}
        for fragment in _split_name(name)
    ]
    canonical_keys = to_canonical_key(pl.Series([fragment for _, fragment in fragments], dtype=pl.String))
    known = to_canonical_key(
        pl.concat([pl.Series(dtype=pl.String), *(as_text(column).unique() for column in values)]).drop_nulls()
    )
    is_known_value = canonical_keys.is_in(known.implode()) & (canonical_keys.str.len_bytes() > 2)
    personal |= {
        name
        for (name, fragment), is_value in zip(fragments, is_known_value, strict=True)
        if is_value and not _is_known_header(fragment)
    }
    return list(dict.fromkeys(name for group in groups for name in group if name in personal))


def replace_names[T](record: T, names: Mapping[str, str]) -> T:
    """Return `record` with `names` replaced recursively, so that a field added later is covered too."""
    result: Any = record
    match record:
        case str():
            result = names.get(record, record)
        case tuple():
            result = tuple(replace_names(item, names) for item in record)
        case Message():
            result = Message(
                record.key, **{name: replace_names(item, names) for name, item in record.values.items()}
            )
        case msgspec.Struct():
            fields = (name for name in record.__struct_fields__ if name not in _CODE_FIELDS)
            result = msgspec.structs.replace(
                record, **{name: replace_names(getattr(record, name), names) for name in fields}
            )
    return result  # type: ignore[no-any-return]


def _find_personal_in_group(names: Sequence[str]) -> Iterable[str]:
    """Yield the sibling `names` that contain a person's name or number, possibly more than once."""
    yield from find_identifying_labels([names])
    segments = [
        (name, segment.replace("_", " "))
        for name in names
        for segment in _PATH_SEPARATOR.split(name)
        if segment
    ]
    for pairs in ([(name, name) for name in names], segments):
        flagged = (
            find_personal_labels(pl.Series([text for _, text in pairs], dtype=pl.String)) if pairs else ()
        )
        yield from (name for (name, _), is_personal in zip(pairs, flagged, strict=True) if is_personal)
    for name in names:
        embedded_name = find_embedded_name(name)
        if _LONG_NUMBER_PATTERN.search(name) or (
            embedded_name and not _is_known_header(embedded_name) and not _is_word_suffix(embedded_name, name)
        ):
            yield name


def _is_word_suffix(korean: str, name: str) -> bool:
    """Return whether `korean` follows a Hangul syllable in `name`. Many headers, like 시장유형, end like a name."""
    return korean >= "가" and bool(re.search(f"[가-힣]{re.escape(korean)}", name))


def _split_name(name: str) -> set[str]:
    """Return `name`, its path segments, and the text after each prefix, as in a pivot's `diagnosis_J45.0`."""
    segments = {name, *_PATH_SEPARATOR.split(name)}
    return segments | {
        segment[separator.end() :]
        for segment in segments
        for separator in re.finditer(r"[_:=]", segment[:80])
    }


def _is_known_header(text: str) -> bool:
    words = headers.parse_header_terms(text)
    return bool(words) and all(word.is_known for word in words)
