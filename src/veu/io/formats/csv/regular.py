"""The fast parser: verify with NumPy that a chunk is regular, then parse it with Polars.

Polars silently pads short rows, turns blank lines into rows and misparses literal quotes, so the cells of each
line are counted here. A chunk is regular if every quote is where RFC 4180 allows one, no line has extra cells, and
either all or none of its lines end in a lone carriage return.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from veu.arrays import Indices
from veu.io.formats.csv.block import MAX_CELLS, CsvBlock, create_irregular_block
from veu.text.counting import PrefixCounter

_QUOTE, _CR, _LF = b'"\r\n'


def parse_regular(data: bytes, delimiter: str, names: Sequence[str]) -> CsvBlock | None:
    """Parse the UTF-8 `data`. Return None if it is not regular or lacks a final line ending."""
    if not data.endswith((b"\n", b"\r")):
        return None
    text = np.frombuffer(data, np.uint8)
    quotes = _find_byte(data, _QUOTE)
    if len(quotes) % 2:
        return None

    # A doubled quote counts as the end of one quoted span and the start of the next.
    opens, closes = quotes[0::2], quotes[1::2]
    before, after = text[opens - 1], text[closes + 1]
    may_adjoin_quote = np.zeros(256, np.bool_)
    may_adjoin_quote[[ord(delimiter), _QUOTE, _CR, _LF]] = True
    if not (may_adjoin_quote[before].all() and may_adjoin_quote[after].all()):
        return None

    ends, spans_before_end, multiline_spans = _split_by_quotes(_find_byte(data, data[-1]), quotes)
    other_ends, _, other_multiline_spans = _split_by_quotes(
        _find_byte(data, _CR if data[-1] == _LF else _LF), quotes
    )
    is_crlf = (text[ends - 1] == _CR) & (data[-1] == _LF)
    if not np.array_equal(other_ends, ends[is_crlf] - 1):
        return None

    delimiters = PrefixCounter(text == ord(delimiter))
    counts_at_opens = delimiters.count_before(opens)
    span_delimiter_counts = delimiters.count_before(closes) - counts_at_opens
    quoted_delimiter_counts = np.concatenate([[0], np.cumsum(span_delimiter_counts)])
    counts_at_starts = np.concatenate(
        [[0], delimiters.count_before(ends) - quoted_delimiter_counts[spans_before_end]]
    )
    widths = np.diff(counts_at_starts) + 1
    if widths.max() > len(names) or len(ends) * len(names) > MAX_CELLS:
        return None

    lines = _read_with_polars(data, delimiter, names)
    if lines is None or lines.height != len(ends):
        return None

    needs_quotes = (span_delimiter_counts > 0) | (before == _QUOTE) | (after == _QUOTE)
    needs_quotes[multiline_spans] = needs_quotes[other_multiline_spans] = True
    quoted = None
    if not needs_quotes.all():
        line = np.searchsorted(ends, opens)
        quoted = np.zeros(lines.shape, np.bool_)
        quoted[line, counts_at_opens - quoted_delimiter_counts[:-1] - counts_at_starts[line]] = True

    newlines = [chr(data[-1]), "\r\n"]
    if widths.min() == len(names) and is_crlf.all() == is_crlf.any():
        return CsvBlock(lines, newlines[int(is_crlf[0])], quoted)
    return create_irregular_block(
        lines, quoted, pl.Series(widths), pl.Series(newlines).gather(is_crlf.astype(np.uint32))
    )


def _find_byte(data: bytes, byte: int) -> Indices:
    if byte not in data:
        return np.empty(0, np.intp)
    return np.flatnonzero(np.frombuffer(data, np.uint8) == byte)


def _split_by_quotes(offsets: Indices, quotes: Indices) -> tuple[Indices, Indices, Indices]:
    """Return the unquoted `offsets`, the number of quoted spans before each, and the spans of the others."""
    quote_counts = np.searchsorted(quotes, offsets)
    is_unquoted = quote_counts % 2 == 0
    return offsets[is_unquoted], quote_counts[is_unquoted] // 2, quote_counts[~is_unquoted] // 2


def _read_with_polars(data: bytes, delimiter: str, names: Sequence[str]) -> pl.DataFrame | None:
    # With a generated header, Polars cannot mistake the first cell for a byte-order mark or for compressed data.
    header = [str(index) for index in range(len(names))]
    try:
        rows = pl.read_csv(
            delimiter.join(header).encode() + data[-1:] + data,
            schema=dict.fromkeys(header, pl.String),
            separator=delimiter,
            eol_char=chr(data[-1]),
        )
    except pl.exceptions.PolarsError:
        return None  # The fallback parser reports the error without quoting the cell.
    rows.columns = list(names)
    return rows.rechunk()
