"""Parse the part of a delimited file that precedes its first data row."""

import re
import string
from dataclasses import dataclass

from veu.errors import VeuError
from veu.io import header_detection
from veu.io.formats.csv import detection
from veu.io.formats.csv.records import CsvRecord, iterate_records
from veu.io.table import Layout

_DELIMITERS = set(string.punctuation + " \t\x01\x1f") - {'"'}
_HINT = re.compile(r"sep=([^\w\r\n\"])(?:\r\n|\n|\r)", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class CsvHead:
    """The `sep=` line, title rows and header of a file, with the dialect that they imply."""

    separator_line: str
    """Excel's `sep=;` line, or ""."""
    delimiter: str
    titles: list[CsvRecord]
    """The title rows, including blank lines before the header."""
    header: CsvRecord | None
    width: int
    common_width: int
    newline: str

    @property
    def text(self) -> str:
        leading_records = [*self.titles, self.header] if self.header else self.titles
        return self.separator_line + "".join(
            self.delimiter.join(record.cells) + record.end for record in leading_records
        )


def read_head(text: str, layout: Layout, default_delimiter: str, label: str) -> CsvHead:
    """Parse the start of `text`, detecting the settings that `layout` omits.

    Raise `VeuError` if `layout` is invalid or there are no rows.
    """
    hint = _HINT.match(text)
    text = text[hint.end() :] if hint else text
    delimiter = layout.delimiter
    if delimiter is None:
        delimiter = hint[1] if hint else detection.detect_delimiter(text, default_delimiter)
    if delimiter not in _DELIMITERS:
        raise VeuError(f'{label}: `delimiter` must be one punctuation mark, such as ";", or a tab ("\\t").')

    title_count = layout.title_rows
    if title_count is not None and title_count < 0:
        raise VeuError(f"{label}: `title_rows` cannot be negative. Correct the plan.")
    first_rows = detection.parse_first_records(
        text, delimiter, (title_count or 0) + header_detection.HEADER_SAMPLE_ROWS
    )
    if title_count is None:
        title_count = (
            0
            if layout.header is False
            else header_detection.count_title_rows([record.values for record in first_rows])
        )
    while title_count < len(first_rows) and first_rows[title_count].is_blank:
        title_count += 1
    if title_count >= len(first_rows):
        for _ in iterate_records(hint[0] + text if hint else text, delimiter):
            pass  # Raises the syntax error, if one truncated `first_rows`.
        if layout.title_rows:
            raise VeuError(
                f"{label}: no row was found below {layout.title_rows} title rows. Lower `title_rows`."
            )
        raise VeuError(f"{label}: is empty except for blank lines. Check that the export finished.")

    first, *below = (record.values for record in first_rows[title_count:])
    header = header_detection.is_header(first, below) if layout.header is None else layout.header
    common_width = header_detection.find_common_width(below or [first])
    return CsvHead(
        separator_line=hint[0] if hint else "",
        delimiter=delimiter,
        titles=first_rows[:title_count],
        header=first_rows[title_count] if header else None,
        width=len(first) if header else max(len(first), common_width),
        common_width=common_width,
        newline=first_rows[0].end or "\n",
    )
