"""The grammar of delimited text: RFC 4180 with any line ending, where a quote inside an unquoted cell is literal."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_QUOTE = ord('"')
_UNCLOSED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)*+\Z')
_REST_OF_LINE = re.compile(r"[^\r\n]*")


class CsvRecord(NamedTuple):
    """One record, with its line ending (`end`) and its offset in the text (`start`)."""

    cells: list[str]
    """The raw text of each cell, including quotes."""
    end: str
    start: int

    @property
    def is_blank(self) -> bool:
        return len(self.cells) == 1 and not self.cells[0].strip(" ")

    @property
    def values(self) -> list[str]:
        return list(map(unquote_cell, self.cells)) if '"' in "".join(self.cells) else self.cells


class CsvSyntaxError(Exception):
    """A syntax error after `lines_before` lines of text. The table adds the file name and absolute line number."""

    def __init__(self, preceding_text: str, problem: str) -> None:
        super().__init__(problem)
        self.lines_before = (
            preceding_text.count("\n") + preceding_text.count("\r") - preceding_text.count("\r\n")
        )


def iterate_records(text: str, delimiter: str) -> Iterator[CsvRecord]:
    """Yield the records of `text`, which concatenate to `text`. Raise `MalformedError` for an unclosed quote."""
    position = 0
    while position < len(text):
        cells, end, next_position = _match_record(text, delimiter, position)
        if end is None:
            raise CsvSyntaxError(
                text[:next_position],
                f"the quote that opens cell {len(cells) + 1} is not closed at the end of that cell. "
                'Close it, and write a quote inside quotes as "".',
            )
        yield CsvRecord(cells, end, position)
        position = next_position


def split_valid_records(text: str, delimiter: str, *, is_final: bool) -> tuple[list[list[str]], str]:
    """Return the values of each well-formed record, and the remainder that more text may complete.

    After a malformed quote, parsing resumes on the next line. The remainder is empty if `is_final`.
    """
    rows, position = [], 0
    while position < len(text):
        cells, end, next_position = _match_record(text, delimiter, position)
        if end is not None:
            rows.append(CsvRecord(cells, end, position).values)
        elif not is_final and _UNCLOSED_CELL.match(text, next_position):
            break
        elif line := _REST_OF_LINE.match(text, next_position):
            next_position = line.end()
        position = next_position
    return rows, text[position:]


def _match_record(text: str, delimiter: str, position: int) -> tuple[list[str], str | None, int]:
    """Return the cells at `position`, their line end and the next offset; or None and a malformed quote's offset."""
    record_pattern, cell_pattern = _compile_patterns(delimiter)
    match = record_pattern.match(text, position)
    assert match
    leading_cells, last, end = match.groups()
    cells = (
        cell_pattern.findall(leading_cells) if '"' in leading_cells else leading_cells.split(delimiter)[:-1]
    )
    return cells if last is None else [*cells, last], end, match.end()


@cache
def _compile_patterns(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    escaped_delimiter = re.escape(delimiter)
    cell = rf'(?>"(?>[^"]*(?:""[^"]*)*)"|(?!")[^{escaped_delimiter}\r\n]*)'
    return re.compile(rf"((?>(?:{cell}{escaped_delimiter})*))(?:({cell})(\r\n|\n|\r|\Z))?"), re.compile(
        f"({cell}){escaped_delimiter}"
    )


def unquote_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell


def quote_cell(value: str) -> str:
    return '"' + value.replace('"', '""') + '"'


def find_last_boundary(data: bytes, delimiter: str, limit: int) -> int:
    """Return the last offset up to `limit` at which a record certainly ends, or 0.

    `data` may be UTF-8, CP1252 or CP949, since none uses punctuation bytes within a character.
    """
    while True:
        line_feed = data.rfind(b"\n", 0, limit)
        # A carriage return in the last byte may be the first half of a CRLF.
        end = max(line_feed, data.rfind(b"\r", line_feed + 1, max(limit - 1, 0)))
        if end < 0:
            return 0
        opening = _find_open_quote(data, delimiter, end)
        if opening is None:
            return end + 1
        limit = opening + 1


def _find_open_quote(data: bytes, delimiter: str, position: int) -> int | None:
    """Return the offset of the quote that is open at `position`, or None, usually after a short backward scan.

    An even run of quotes does not change the state. An odd run at the start of a cell toggles it. Any other odd
    run is either a closing quote or literal text, so no quote is open after it and the scan can stop.
    """
    cell_starts = f"{delimiter}\r\n".encode()
    toggle_offsets = []
    while (last := data.rfind(b'"', 0, position)) >= 0:
        position = last
        while position and data[position - 1] == _QUOTE:
            position -= 1
        if (last - position) % 2:
            continue
        if position and data[position - 1] not in cell_starts:
            break
        toggle_offsets.append(position)
    return toggle_offsets[0] if len(toggle_offsets) % 2 else None
