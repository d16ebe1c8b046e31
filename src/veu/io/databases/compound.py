"""PostgreSQL's arrays, composite types and hstore, decoded as lists, structs and JSON."""

import json
import re
from dataclasses import dataclass, field

import polars as pl
import pyarrow as pa

from veu.io.databases.types import ColumnType, Json
from veu.text.columns import concat_strings
from veu.text.ragged import compute_offsets
from veu.text.spans import Spans, find_spans

_QUOTED = r'"(?:[^"\\]|\\(?s:.))*"'
_BOUNDS = r"^\[[-0-9:\[\]]+="
_ITEM = re.compile(r'[(,]("(?:[^"\\]|\\.|"")*"|[^,)]*)', re.DOTALL)
_PAIR = re.compile(rf"({_QUOTED})=>({_QUOTED}|NULL)")


@dataclass(frozen=True)
class ArrayType(ColumnType):
    """An array, decoded as one flat list regardless of its dimensions."""

    item: ColumnType = field(kw_only=True)

    def decode_values(self, text: pl.Series) -> pl.Series:
        spans = self._find_items(text)
        items = self.item.decode_values(_unquote_items(spans.text)).rechunk().to_arrow()
        missing = pa.array(text.is_null().to_numpy())
        return pl.Series(pa.LargeListArray.from_arrays(compute_offsets(spans.counts), items, mask=missing))

    def encode_values(self, new: pl.Series, old: pl.Series) -> pl.Series:
        old = old.zip_with(new.is_not_null(), pl.Series(["{}"]))
        spans = self._find_items(old)
        items = _encode_items(
            self.item, new.explode(empty_as_null=False, keep_nulls=False), _unquote_items(spans.text)
        )
        quoted = concat_strings('"', items.str.replace_all(r'["\\]', r"\$0"), '"').fill_null("NULL")
        return spans.replace(quoted).zip_with(new.is_not_null(), old.clear(1))

    def _find_items(self, text: pl.Series) -> Spans:
        delimiter = ";" if self.item.name == "box" else ","
        spans = find_spans(text, f'{_BOUNDS}|{_QUOTED}|[^{{}}{delimiter}"]+')
        return spans[spans.get_byte_before() != 0]


@dataclass(frozen=True)
class CompositeType(ColumnType):
    """A composite type, decoded as a struct."""

    fields: tuple[tuple[str, ColumnType], ...] = ()

    def decode_values(self, text: pl.Series) -> pl.Series:
        columns = zip(self.fields, self._split_fields(text), strict=True)
        structs = pl.DataFrame(
            [field_type.decode_values(cells).alias(name) for (name, field_type), cells in columns]
        ).to_struct()
        return pl.select(pl.when(text.is_not_null()).then(structs)).to_series()

    def encode_values(self, new: pl.Series, old: pl.Series) -> pl.Series:
        parts: list[pl.Series | str] = []
        for (name, field_type), cells in zip(self.fields, self._split_fields(old), strict=True):
            text = _encode_items(field_type, new.struct.field(name), cells).str.replace_all(r'["\\]', "$0$0")
            parts += [",", concat_strings('"', text, '"').fill_null("")]
        return concat_strings("(", *parts[1:], ")").zip_with(new.is_not_null(), old.clear(1))

    def _split_fields(self, text: pl.Series) -> list[pl.Series]:
        def parse_item(item: str) -> str | None:
            return re.sub(r'(["\\])\1', r"\1", item[1:-1]) if item.startswith('"') else item or None

        rows = [[parse_item(item) for item in _ITEM.findall(cell or "")] for cell in text]
        return [
            pl.Series([row[index] if row else None for row in rows], dtype=pl.String)
            for index in range(len(self.fields))
        ]


@dataclass(frozen=True)
class Hstore(Json):
    """An hstore, decoded as a JSON object."""

    empty: str = ""

    def decode_values(self, text: pl.Series) -> pl.Series:
        def to_json(cell: str) -> str:
            pairs = _PAIR.findall(cell)
            keys, values = (
                _unquote_items(pl.Series([pair[index] for pair in pairs], dtype=pl.String))
                for index in (0, 1)
            )
            return json.dumps(dict(zip(keys, values, strict=True)), ensure_ascii=False)

        return pl.Series([None if cell is None else to_json(cell) for cell in text], dtype=pl.String)

    def encode_values(self, new: pl.Series, old: pl.Series) -> pl.Series:
        def quote_value(text: object) -> str:
            return "NULL" if text is None else '"' + re.sub(r'["\\]', r"\\\g<0>", str(text)) + '"'

        def to_hstore(document: str) -> str:
            return ", ".join(
                f"{quote_value(key)}=>{quote_value(value)}" for key, value in json.loads(document).items()
            )

        return pl.Series([cell and to_hstore(cell) for cell in new], dtype=pl.String)

    def coerce_text(self, text: pl.Series) -> pl.Series:
        return text


def _unquote_items(items: pl.Series) -> pl.Series:
    """Return array or hstore `items` without quotes and escapes, and with null for `NULL`."""
    unquoted = items.str.strip_prefix('"').str.strip_suffix('"').str.replace_all(r"(?s)\\(.)", "$1")
    return unquoted.zip_with(items != "NULL", items.clear(1))


def _encode_items(item_type: ColumnType, new: pl.Series, old: pl.Series) -> pl.Series:
    """Return the text of the `new` items of `item_type`. Unchanged items keep their `old` text."""
    decoded = item_type.decode_values(old)
    text = item_type.coerce_text(item_type.encode_values(new, old))
    return old.zip_with(new.eq_missing(decoded), text) if new.dtype == decoded.dtype else text
