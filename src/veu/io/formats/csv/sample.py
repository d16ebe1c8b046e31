"""Sample records throughout a large file by seeking, in time independent of the file size."""

from dataclasses import dataclass
from itertools import islice

from veu.io.content import Content
from veu.io.formats.csv.detection import parse_first_records
from veu.io.formats.csv.head import CsvHead
from veu.io.formats.csv.records import CsvSyntaxError, find_last_boundary, iterate_records
from veu.io.limits import MEGABYTE

_MAX_WINDOWS = 100
_VALIDATED_RECORDS = 4
_LOOKBEHIND_BYTES = 16 * 1024


@dataclass(frozen=True)
class CsvSampler:
    """Reads windows of records at evenly spaced offsets of `content`."""

    content: Content
    body_offset: int
    """The offset of the first row."""
    codec: str
    head: CsvHead

    def sample_text(self, row_count: int) -> str:
        """Return about `row_count` records or more, or "" if the caller should read the whole file."""
        size = self.content.size - self.body_offset
        if size <= MEGABYTE:
            return ""
        start = self.content.read(self.body_offset, _LOOKBEHIND_BYTES).decode("latin-1")
        row_bytes = len(start) // max(1, len(parse_first_records(start, self.head.delimiter, len(start))))
        window_count = max(2, min(_MAX_WINDOWS, row_count))
        span = row_bytes * (3 * row_count // (2 * window_count) + 2)
        if size <= 2 * window_count * span:
            return ""
        windows = [
            self._read_window(self.body_offset + i * (size - span) // (window_count - 1), span)
            for i in range(window_count)
        ]
        return "".join(windows) if sum(map(bool, windows)) > window_count // 2 else ""

    def _read_window(self, offset: int, span: int) -> str:
        """Return the complete records in about `span` bytes at `offset`, or "" if no boundary is found."""
        lookbehind = min(_LOOKBEHIND_BYTES, offset - self.body_offset)
        data = self.content.read(offset - lookbehind, lookbehind + span)
        if offset + span >= self.content.size and not data.endswith((b"\n", b"\r")):
            data += b"\n"
        if offset - lookbehind == self.body_offset:
            return self._decode_records(data, find_last_boundary(data, self.head.delimiter, lookbehind))
        # The data begins either outside quotes or inside them. Almost any later quote makes both cases converge.
        for prefix in (b"", b'"x'):
            start = find_last_boundary(prefix + data, self.head.delimiter, len(prefix) + lookbehind)
            if start and (text := self._decode_records(prefix + data, start)):
                return text
        return ""

    def _decode_records(self, data: bytes, start: int) -> str:
        """Decode the complete records from `start`, or return "" if they do not match the table's width."""
        head = self.head
        try:
            text = data[start : find_last_boundary(data, head.delimiter, len(data))].decode(self.codec)
            first = islice(iterate_records(text, head.delimiter), _VALIDATED_RECORDS)
            max_width = max((len(record.cells) for record in first), default=0)
        except UnicodeError, CsvSyntaxError:
            return ""
        return text if min(head.common_width, head.width) <= max_width <= head.width else ""
