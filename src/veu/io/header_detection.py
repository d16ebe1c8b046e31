"""Detect a table's title rows, and whether it has a header.

Titles and headers are not masked like data rows, so an ambiguous row is treated as data.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile

type Row = Sequence[str]

HEADER_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 40
_MAX_SUBHEADER_ROWS = 3
_MIN_CONCLUSIVE_HEADERS = 3

_COMMON_HEADER = re.compile(
    r"(?:.*[ _.-])?(?:id|name|nome|code|c[oó]digo|date|number|e-?mail|address|phone)"
    r"|(?:id|name|nome|c[oó]digo|data|date)[ _.-].*|(?:first|last|full|given|family|user|sur)name"
    r"|city|state|country|title|type|status|notes?|comments?|description|value|year|age|sex|gender|text"
    r"|customers|clients|patients|sobrenome|cidade|estado|pa[ií]s|munic[ií]pio|bairro|tipo|data"
    r"|valor|ano|idade|sexo|endere[cç]o|telefone|clientes|pacientes|descri[cç][aã]o|observa[cç][aã]o"
    r"|.*(?:이름|성명|번호|주소|코드|일자|구분)"
    r"|고객명|회원명|지역|도시|국가|나이|성별|비고|메모|이메일|연락처"
)
_TITLE_LABEL = re.compile(
    r"[^\d]+[:：]|(?:[^\W\d]+[ .]+){0,2}(?:"
    r"name|holder|owner|account|acct|iban|card|customer|client|patient|employee|member|student|driver|user|badge|mrn"
    r"|id|number|no|dob|birth|address|phone|e-?mail|period|branch|currency|report|statement|department|date|by|for"
    r"|nome|titular|conta|ag[eê]ncia|banco|cart[aã]o|cliente|paciente|funcion[aá]ri[oa]|alun[oa]|respons[aá]vel|cpf|rg"
    r"|matr[ií]cula|prontu[aá]rio|nascimento|endere[cç]o|telefone|per[ií]odo|corrente|setor|emiss[aã]o|por"
    r")\.?"
    r"|[가-힣 ]*(?:성명|이름|예금주|계좌|번호|고객명?|환자명?|사번|학번|부서|기간|담당자|작성자|생년월일|연락처|주소)"
)
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/.]\d\d?)?")
_NUMBERED = re.compile(r"[A-Za-z]+_?\d{1,4}(?:[_.]\d+)*")
_IDENTIFIER = re.compile(r"[a-z][a-zA-Z0-9_.]*|[A-Z0-9]+(?:_[A-Z0-9]+)+")
_UPPERCASE_WORD = re.compile(r"[A-Z][A-Z0-9]*")
_MISSING = re.compile(
    r"\W*|n/?[ad]|n\.[ad]\.|\\n|nan|null|nulo|none|unknown|missing|ignorad[oa]|s/n|(?:n[aã]o|sem|not?) .*|없음|미상"
)


def find_common_width(rows: Sequence[Row]) -> int:
    """Return the most common length of the non-blank `rows`, or the greatest in a tie."""
    widths = Counter(len(row) for row in rows if _count_non_blank(row))
    return max(widths, key=lambda width: (widths[width], width), default=1)


def count_title_rows(rows: Sequence[Row]) -> int:
    """Return the number of rows above the header, or 0 if no clear header follows them."""
    if not rows:
        return 0
    width = find_common_width(rows[len(rows) // 2 :])
    max_title_cells = max(1, max(map(_count_non_blank, rows)) // 2) if width > 1 else 0
    title_count = 0
    for row in rows[: min(_MAX_TITLE_ROWS, len(rows) - 1)]:
        if len(row) >= width and _count_non_blank(row) > max_title_cells:
            break
        title_count += 1
    if labelled_count := _count_labelled_rows(rows, title_count):
        return labelled_count
    for count in range(title_count, 0, -1):
        if is_header(rows[count], rows[count + 1 :]):
            return count
    return 0


def _count_labelled_rows(rows: Sequence[Row], start: int) -> int:
    """Return the index of a header below rows of labels and values, such as `Account,451238-7`, or else 0.

    Those rows may be as wide as the table. `start` is the index of the first row that is.
    """
    label_count = other_count = 0
    for index in range(start, min(_MAX_TITLE_ROWS, len(rows) - 1)):
        row, below = rows[index], rows[index + 1 :]
        cells = [cell.strip().casefold() for cell in row if cell.strip()]
        if len(cells) < 2:
            continue
        is_labelled = bool(_TITLE_LABEL.fullmatch(cells[0])) and not any(
            pattern.fullmatch(cells[1]) for pattern in (_TITLE_LABEL, _COMMON_HEADER)
        )
        # A lone row such as `Customer,Balance` is the header itself, unless a blank row follows it.
        has_titles = label_count > other_count and (label_count > 1 or not _count_non_blank(rows[index - 1]))
        if (
            has_titles
            and not any(map(_is_value, cells))
            and _count_labels(row, below)
            and is_header(row, below)
        ):
            return index
        if not (is_labelled or label_count):
            break
        label_count, other_count = label_count + is_labelled, other_count + (not is_labelled)
    return 0


def is_header(row: Row, below: Sequence[Row]) -> bool:
    """Return whether `row` differs from the rows `below` as a header does, and has no sign of being data."""
    others = _drop_subheaders(row, [other for other in below if other != row])
    if _count_non_blank(row) == 1 and len(row) < find_common_width(others):
        return False
    columns = [
        (
            cell.strip(),
            [other[index].strip() for other in others if index < len(other) and other[index].strip()],
        )
        for index, cell in enumerate(row)
        if cell.strip()
    ]
    values = [cell for cell, column in columns if _is_value(cell) and not _is_numbered_header(cell, column)]
    header_count = sum(_is_common_header(cell, column) for cell, column in columns)
    if header_count >= _MIN_CONCLUSIVE_HEADERS:
        return True
    label_count = sum(not _is_value(cell) and _is_label_of_values(cell, column) for cell, column in columns)
    if label_count - 2 * len(values) >= _MIN_CONCLUSIVE_HEADERS:
        return True
    if _has_unnamed_index(row, others) or _is_year_sequence(values):
        return True
    if header_count:
        return not values or (len(values) > 1 and all(map(_PERIOD.fullmatch, values)))
    if values or any(cell in column for cell, column in columns):
        return False
    if any(_is_label_of_values(cell, column) for cell, column in columns):
        return True
    # `GRADE` alone may be data, but next to `EMP_NM` it follows the same naming convention.
    patterns = [_IDENTIFIER]
    if any(cell.isupper() and _IDENTIFIER.fullmatch(cell) for cell, _ in columns):
        patterns.append(_UPPERCASE_WORD)
    return bool(columns) and all(
        any(_is_only_match(pattern, cell, column) for pattern in patterns) for cell, column in columns
    )


def _drop_subheaders(row: Row, below: list[Row]) -> list[Row]:
    """Return `below` without leading rows of text, such as a survey's questions or units, above rows of values."""
    text_row_count = len(list(takewhile(lambda other: not any(map(_is_value, other)), below)))
    rest = below[text_row_count:]
    if not 0 < text_row_count <= _MAX_SUBHEADER_ROWS or len(rest) <= text_row_count:
        return below
    are_subheaders = all(
        _count_non_blank(other) >= _count_non_blank(row) - 1 and _count_labels(other, rest) > 1
        for other in below[:text_row_count]
    )
    return rest if are_subheaders else below


def _count_labels(row: Row, below: Sequence[Row]) -> int:
    return sum(
        _is_label_of_values(cell, [other[index] for other in below if index < len(other)])
        for index, cell in enumerate(row)
    )


def _count_non_blank(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _has_unnamed_index(row: Row, below: Sequence[Row]) -> bool:
    """Return whether the first column is an unnamed row index, as pandas and R write it."""
    numbers = [other[0] for other in below if other]
    runs = ([str(number) for number in range(first, first + len(numbers))] for first in (0, 1))
    return len(numbers) > 1 and _count_non_blank(row) == len(row) - 1 and not row[0] and numbers in runs


def _is_year_sequence(values: Row) -> bool:
    """Return whether `values` are evenly spaced years, as in `region,2019,2020,2021`."""
    if len(values) < _MIN_CONCLUSIVE_HEADERS or not all(
        re.fullmatch(r"(?:19|20)\d\d", value) for value in values
    ):
        return False
    steps = {int(later) - int(earlier) for earlier, later in pairwise(values)}
    return len(steps) == 1 and steps != {0}


def _is_common_header(cell: str, column: Row) -> bool:
    """Return whether `cell` is a common column name. `email` is not one above values such as `phone` and `email`."""
    return bool(_COMMON_HEADER.fullmatch(cell.casefold())) and not any(
        _COMMON_HEADER.fullmatch(value.casefold()) for value in column
    )


def _is_value(cell: str) -> bool:
    """Return whether `cell` is a number, date, code, e-mail address or URL, as opposed to words."""
    digits = sum(map(str.isdigit, cell))
    return digits > sum(map(str.isalpha, cell)) or bool(re.search(r"\w@\w|://", cell))


def _is_numbered_header(cell: str, column: Row) -> bool:
    """Return whether `cell` is a name such as `Q001`, and `column` has no such codes."""
    return bool(_NUMBERED.fullmatch(cell)) and not any(map(_NUMBERED.fullmatch, column))


def _is_label_of_values(cell: str, column: Row) -> bool:
    """Return whether `cell` is not a missing-value marker, and the rest of `column` satisfies `_is_value`."""
    present = [value for value in column if not _MISSING.fullmatch(value.casefold())]
    return bool(present) and not _MISSING.fullmatch(cell.casefold()) and all(map(_is_value, present))


def _is_only_match(pattern: re.Pattern[str], cell: str, column: Row) -> bool:
    """Return whether `cell` matches `pattern`, and no cell of `column` does."""
    return bool(column and pattern.fullmatch(cell)) and not any(map(pattern.fullmatch, column))
