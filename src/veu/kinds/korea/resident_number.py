"""주민등록번호 and 외국인등록번호: YYMMDD-GNNNNNN, where G encodes the century, sex and foreigner status.

Numbers issued since October 2020 have no check digit, so the form alone decides. A surrogate keeps the year and
G, and passes the old check, a citizen's or a foreigner's, if its original does.
"""

import numpy as np

from veu.arrays import Integers
from veu.crypto.permutation import KeyedPermutation, digits_to_integers, integers_to_digits
from veu.kinds.codes import CheckDigits, compute_weighted_sum, make_permuting_generator
from veu.kinds.kind import Category, Kind

_DAYS = np.arange("2000-01-01", "2001-01-01", dtype="datetime64[D]").tolist()
_MONTH_DAYS = np.array([day.month * 100 + day.day for day in _DAYS])
_DAY_INDICES = _MONTH_DAYS.searchsorted(np.arange(1232))
_LEAP_DAY = 59
_REGIONAL_SERIAL_COUNT, _SERIAL_COUNT = 97_000, 100_000
_DATE = (
    r"(?:\d\d(?:(?:0[1-9]|1[0-2])(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])(?:29|30)|(?:0[13578]|1[02])31)"
    r"|(?:[02468][048]|[13579][26])0229)"
)


def _permute_day_and_serial(body: Integers, permutation: KeyedPermutation) -> Integers:
    """Permute the day of the year together with the serial, preserving the year and G."""
    year, serial = digits_to_integers(body[:2]), digits_to_integers(body[7:])
    lowest, serial_counts = np.zeros_like(serial), np.ones_like(serial)
    if len(body) > 7:
        # In old numbers the two digits after G are a registration region, 96 at most.
        lowest = _REGIONAL_SERIAL_COUNT * (serial >= _REGIONAL_SERIAL_COUNT)
        serial_counts = np.where(lowest, _SERIAL_COUNT - _REGIONAL_SERIAL_COUNT, _REGIONAL_SERIAL_COUNT)
    is_common_year = year % 4 != 0
    day = _DAY_INDICES.take(digits_to_integers(body[2:6]), mode="clip")
    day -= is_common_year & (day > _LEAP_DAY)
    number = permutation.permute_integers(
        day * serial_counts + serial - lowest, (366 - is_common_year) * serial_counts, year * 10 + body[6]
    )
    day, serial = np.divmod(number, serial_counts)
    day += is_common_year & (day >= _LEAP_DAY)
    return np.vstack(
        [
            body[:2],
            integers_to_digits(_MONTH_DAYS[day], 4),
            body[6],
            integers_to_digits(serial + lowest, len(body[7:])),
        ]
    )


_CHECK = CheckDigits(
    1, lambda body: (11 - compute_weighted_sum(body, (2, 3, 4, 5, 6, 7, 8, 9, 2, 3, 4, 5)) % 11) % 10
)
_permute_full_number = _CHECK.wrap_permutation(_permute_day_and_serial)
# 900101-1****** has only a day to permute.
_replace_values = make_permuting_generator(
    "kr_rrn",
    lambda block, permutation: (_permute_full_number if len(block) > 7 else _permute_day_and_serial)(
        block, permutation
    ),
)
_MASKED_DIGITS = "(?:[*xX]{6})?"

RESIDENT_NUMBER = Kind(
    name="kr_rrn",
    category=Category.NATIONAL_ID,
    label="resident registration number",
    examples=("900101-1234568", "0002294234567", "211231-3987654"),
    headers="""
        주민등록번호 주민번호 rrn jumin resident_registration_number resident_number ihidnum 주민뒤 주민뒷자리
    """,
    ambiguous_headers="주민",
    distinctive_pattern=rf"{_DATE}-?[1-8]\d{{6}}|{_DATE}-[1-8]",
    pattern=rf"{_DATE}(?: ?[-– ]? ?\d{{7}}| ?[-–] ?\d{_MASKED_DIGITS}|\d\*{{6}})",
    zero_padding_lengths=(10, 13),
    search_pattern=rf"{_DATE} ?[-–] ?[1-8](?:\d{{6}}|\*{{6}})",
    replace=_replace_values,
    reversible=True,
    visible_slice=slice(7),
)

FOREIGNER_NUMBER = Kind(
    name="kr_foreigner_number",
    category=Category.NATIONAL_ID,
    label="foreigner registration number",
    examples=("850315-5123456", "0107078234561"),
    headers="외국인등록번호 외국인번호 frn alien_registration_number",
    pattern=rf"{_DATE}(?: ?[-– ]? ?[5-8]\d{{6}}| ?[-–] ?[5-8]{_MASKED_DIGITS})",
    zero_padding_lengths=(10, 13),
    replace=_replace_values,
    reversible=True,
    visible_slice=slice(7),
)
