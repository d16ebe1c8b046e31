"""Detect the delimiter from the first records of a file."""

from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import islice

from veu.io.formats.csv.records import CsvRecord, CsvSyntaxError, iterate_records
from veu.io.header_detection import HEADER_SAMPLE_ROWS

# Rarest in ordinary text first, which breaks a tie such as `Ana;1,5`.
_DELIMITERS = "\t;|,"


def parse_first_records(text: str, delimiter: str, count: int = HEADER_SAMPLE_ROWS) -> list[CsvRecord]:
    """Return up to `count` records, stopping at a syntax error. The error is raised when the rows are read."""
    parsed_records: list[CsvRecord] = []
    with suppress(CsvSyntaxError):
        for record in islice(iterate_records(text, delimiter), count):
            parsed_records.append(record)
    return parsed_records


def detect_delimiter(text: str, default: str) -> str:
    """Return the delimiter that splits the most rows, or `default`. Ties go to the most uniform row width."""

    @cache
    def score_delimiter(delimiter: str) -> tuple[int, int]:
        parsed_records = parse_first_records(text, delimiter) if delimiter in text else []
        widths = Counter(len(record.cells) for record in parsed_records)
        del widths[1]
        return widths.total(), max(widths.values(), default=0)

    best = max(_DELIMITERS, key=score_delimiter)
    return best if any(score_delimiter(best)) else default
