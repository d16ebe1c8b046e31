"""Column types, which decode a database's text for a value to a Polars value, and encode it back.

Only changed cells are encoded again, so the others are copied exactly, even if decoding loses information.
"""

import json
from dataclasses import dataclass, field

import polars as pl

from veu.arrays import Mask
from veu.text.columns import (
    apply_where,
    concat_strings,
    contains_pattern,
    fullmatch_pattern,
    get_byte_lengths,
    to_bool_array,
)
from veu.text.typed import as_text


@dataclass(frozen=True)
class ColumnType:
    """The base type, used as it is for types that stay text, such as an interval."""

    name: str
    empty: str = ""
    """The value that replaces null in a NOT NULL column."""
    dtype: pl.DataType = field(default_factory=pl.String)

    def decode_values(self, text: pl.Series) -> pl.Series:
        """Return the Polars values for the database's `text`."""
        return text.cast(self.dtype, strict=False)

    def encode_values(self, new: pl.Series, old: pl.Series) -> pl.Series:
        """Return the database's text for the `new` values, which replace the text `old`."""
        return as_text(new)

    def coerce_text(self, text: pl.Series) -> pl.Series:
        """Return the encoded `text`, with each value that the type rejects changed to one that it accepts."""
        return text


@dataclass(frozen=True)
class Text(ColumnType):
    """A character type, of at most `width` characters if that is set."""

    width: int | None = None
    padded: bool = False
    ascii_only: bool = False
    """Whether its character set lacks accented letters."""

    def decode_values(self, text: pl.Series) -> pl.Series:
        return text.str.strip_chars_end(" ") if self.padded else text

    def coerce_text(self, text: pl.Series) -> pl.Series:
        if not self.width or get_byte_lengths(text).max(initial=0) <= self.width:
            return text
        # A truncated domain name may belong to someone else.
        too_long = to_bool_array(text.str.len_chars() > self.width)
        return apply_where(
            too_long, text, lambda subset: subset.str.head(self.width or 0).str.replace(r"@\S*$", "")
        )


@dataclass(frozen=True)
class Number(ColumnType):
    """An integer, floating-point or decimal type."""

    empty: str = "0"

    @staticmethod
    def from_precision(name: str, precision: int, scale: int) -> Number:
        """Return a decimal type, which stays text if Polars does not support its `precision` and `scale`."""
        is_supported = 0 <= scale <= precision <= 38 and precision
        return Number(name, dtype=pl.Decimal(precision, scale) if is_supported else pl.String())

    def coerce_text(self, text: pl.Series) -> pl.Series:
        return (
            text
            if self.dtype != pl.String
            else _replace_invalid(text, fullmatch_pattern(text, r"-?\d+(?:\.\d+)?"), self.empty)
        )


@dataclass(frozen=True)
class Boolean(ColumnType):
    empty: str = "f"
    dtype: pl.DataType = field(default_factory=pl.Boolean)

    def decode_values(self, text: pl.Series) -> pl.Series:
        return text.str.starts_with("t")


@dataclass(frozen=True)
class Temporal(ColumnType):
    """A date or a timestamp. Infinities and zero dates decode as null, and 1985-00-00 as 1985-01-01."""

    empty: str = "1970-01-02"

    def decode_values(self, text: pl.Series) -> pl.Series:
        values = self._parse_temporal(text)
        if values.null_count() > text.null_count():
            year_start = (
                text.str.extract(r"^([12][0-9]{3})-") + "-01-01" + " 00:00:00" * (self.dtype != pl.Date)
            )
            values = values.fill_null(self._parse_temporal(year_start))
        return values

    def _parse_temporal(self, text: pl.Series) -> pl.Series:
        if not isinstance(self.dtype, pl.Datetime):
            return text.str.to_date("%Y-%m-%d", strict=False, cache=False)
        naive = text.str.strip_suffix("+00").str.to_datetime(
            "%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False, cache=False
        )
        return naive.dt.replace_time_zone(self.dtype.time_zone)


@dataclass(frozen=True)
class Binary(ColumnType):
    """Bytes, encoded in hexadecimal after the prefix `empty`."""

    dtype: pl.DataType = field(default_factory=pl.Binary)
    width: int | None = None

    def decode_values(self, text: pl.Series) -> pl.Series:
        return text.str.strip_prefix(self.empty).str.decode("hex")

    def encode_values(self, new: pl.Series, old: pl.Series) -> pl.Series:
        return self.empty + new.cast(pl.Binary).bin.encode("hex")

    def coerce_text(self, text: pl.Series) -> pl.Series:
        return text.str.head(len(self.empty) + 2 * self.width) if self.width else text


@dataclass(frozen=True)
class Json(ColumnType):
    empty: str = "{}"

    def coerce_text(self, text: pl.Series) -> pl.Series:
        """Quote the scalars that are no longer valid JSON. Objects and arrays are masked inside and stay valid."""
        is_scalar = contains_pattern(text, r"^\s*(?:[^\s{\[]|$)")
        return apply_where(is_scalar, text, lambda subset: pl.Series([_as_json(cell) for cell in subset]))


@dataclass(frozen=True)
class Uuid(ColumnType):
    empty: str = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class NetworkAddress(ColumnType):
    """An IP or MAC address, decoded without its prefix length."""

    keeps_prefix: bool = True
    """False for a network, in which the bits after the prefix must be 0: a new one is a single host."""

    def decode_values(self, text: pl.Series) -> pl.Series:
        return text.str.replace("/.*", "")

    def encode_values(self, new: pl.Series, old: pl.Series) -> pl.Series:
        return concat_strings(new, old.str.extract("(/.*)").fill_null("")) if self.keeps_prefix else new


@dataclass(frozen=True)
class Enumeration(ColumnType):
    """An enumeration."""

    labels: tuple[str, ...] = ()

    def coerce_text(self, text: pl.Series) -> pl.Series:
        return _replace_invalid(text, to_bool_array(text.is_in(self.labels)), self.empty)


@dataclass(frozen=True)
class SearchVector(ColumnType):
    """A full-text index of other cells. It is emptied in every changed row, and rebuilt after the load."""


def _replace_invalid(text: pl.Series, valid: Mask, default: str) -> pl.Series:
    return apply_where(
        ~valid & to_bool_array(text.is_not_null()),
        text,
        lambda subset: pl.repeat(default, len(subset), eager=True),
    )


def _as_json(text: str) -> str:
    try:
        json.loads(text)
    except ValueError:
        return json.dumps(text, ensure_ascii=False)
    return text
