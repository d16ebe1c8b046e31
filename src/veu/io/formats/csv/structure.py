"""Test whether text is a table. Almost any text parses as CSV, so a successful parse is no evidence."""

import re
from collections.abc import Iterable
from itertools import dropwhile, pairwise

from veu.io.formats.csv.detection import parse_first_records
from veu.io.formats.csv.head import CsvHead
from veu.io.formats.csv.records import CsvRecord

_MIN_ROWS_WITHOUT_HEADER = 5
_MIN_ROWS_UNDER_LABEL = 10
_MAX_LABEL_WORDS = 4
_MAX_SENTENCES_BETWEEN_ROWS = 2

_LABEL = re.compile(rf"\w[\w.-]*(?: [\w.-]+){{0,{_MAX_LABEL_WORDS - 1}}}(?<!\.)")
_MARKUP = re.compile(r"<[?!/]?[A-Za-z][\w:-]*(?:[\s/>].*)?(?<=>)")
_SENTENCE_END = re.compile(r"[.!?][\"'”)]?$")
_THOUSANDS_GROUP = re.compile(r"\d{3}\b")


def is_tabular(text: str, head: CsvHead) -> bool:
    """Return whether `text`, the start of a file whose parsed top is `head`, has the structure of a table.

    A table's delimiter separates values that align in columns. In source code it splits bracketed
    expressions, and in prose it is punctuation. Irregular text is judged by most of its characters.
    """
    records = parse_first_records(text.removeprefix(head.text), head.delimiter)
    if head.header:
        records.insert(0, head.header)
    rows = [record for record in records if not record.is_blank]
    titles = [record for record in head.titles if not record.is_blank]
    lines = titles + rows
    half_length = _count_characters(lines) / 2

    code_length = _count_characters(line for line in lines if _is_code(line, head.delimiter))
    if code_length > half_length or any(_is_statement(title, head.delimiter) for title in titles):
        return False
    if _is_grid(rows, head) or (not titles and _is_labelled_column(records, head)):
        return True
    # Dumps hold blocks of delimited rows between their statements.
    if any(_is_statement(row, head.delimiter) for row in rows):
        return False
    # Documents hold tables between their paragraphs. Sentences after the last row are footnotes.
    body = dropwhile(lambda row: len(row.cells) == 1, reversed(rows))
    sentence_count = sum(len(row.cells) == 1 and _is_prose(row, head.delimiter) for row in body)
    if sentence_count > _MAX_SENTENCES_BETWEEN_ROWS:
        return False
    prose_length = _count_characters(
        line for line in lines if _is_prose(line, head.delimiter) or (head.width > 1 and len(line.cells) == 1)
    )
    return prose_length + code_length <= half_length


def _is_grid(rows: list[CsvRecord], head: CsvHead) -> bool:
    """Return whether all `rows` have one width, under a header or in more rows than align by chance."""
    if any(len(row.cells) != head.width for row in rows):
        return False
    if head.header:
        return _count_values(head.header) > 1
    return sum(_count_values(row) > 1 for row in rows) >= max(_MIN_ROWS_WITHOUT_HEADER, len(rows) / 2)


def _is_labelled_column(records: list[CsvRecord], head: CsvHead) -> bool:
    """Return whether `records` are a column name over single cells, without the blank lines of paragraphs."""
    label = records[0].values[0]
    if any(len(record.cells) > 1 for record in records) or not _LABEL.fullmatch(label):
        return False
    blank_count = sum(record.is_blank for record, following in pairwise(records) if not following.is_blank)
    is_header = bool(head.header) or " " not in label or len(records) >= _MIN_ROWS_UNDER_LABEL
    return is_header and blank_count <= len(records) / 4


def _is_statement(record: CsvRecord, delimiter: str) -> bool:
    """Return whether `record` is one unquoted call, definition or assignment that ends in a semicolon."""
    line = delimiter.join(record.cells).rstrip()
    return _count_values(record) == 1 and line.endswith(";") and any(symbol in line for symbol in ")=")


def _is_code(record: CsvRecord, delimiter: str) -> bool:
    """Return whether `record` is a statement, a markup element, or has `delimiter` within brackets."""
    balances = [
        sum(map(cell.count, "([{")) - sum(map(cell.count, ")]}"))
        for cell in record.cells
        if not cell.startswith('"')
    ]
    return (
        min(balances, default=0) < 0 < max(balances, default=0)
        or _is_statement(record, delimiter)
        or bool(_MARKUP.fullmatch(delimiter.join(record.cells).strip()))
    )


def _is_prose(record: CsvRecord, delimiter: str) -> bool:
    """Return whether `record` is an unquoted sentence, or a wrapped part of one, with no field separator."""
    if any(cell.startswith('"') for cell in record.cells):
        return False
    cells = [cell for cell in record.cells if cell.strip()]
    for left, right in pairwise(cells):
        is_number = left[-1].isdigit() and _THOUSANDS_GROUP.match(right)
        if delimiter not in ",;" or not (right[0].isspace() or is_number):
            return False
    words = " ".join(cells).split()
    # Names, addresses and titles are short or capitalized. A script without case needs more words.
    if len(words) >= 3 and _SENTENCE_END.search(words[-1]) and (len(words) >= 8 or not words[-1].istitle()):
        return True
    if len(words) >= 6 and sum(word.islower() for word in words) >= 4:
        return True
    return sum(word.isalpha() and not word[0].isupper() for word in words) >= 7


def _count_values(record: CsvRecord) -> int:
    return sum(bool(cell.strip()) for cell in record.cells)


def _count_characters(records: Iterable[CsvRecord]) -> int:
    return sum(len(cell) for record in records for cell in record.cells)
