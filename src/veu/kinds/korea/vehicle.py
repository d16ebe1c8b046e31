"""Korean number plates and driving licences. The region and the syllable for the vehicle's use are kept."""

from veu.kinds.codes import make_permuting_generator, permute_significant_digits, preserve_prefix
from veu.kinds.kind import Category, Kind

_USE_SYLLABLES = "가나다라마거너더러머버서어저고노도로모보소오조구누두루무부수우주바사아자배하허호"

PLATE = Kind(
    name="kr_plate",
    category=Category.NATIONAL_ID,
    label="number plate",
    examples=("12가3456", "123허 4567", "서울32바1234"),
    headers="차량번호 자동차번호 자동차등록번호 차번호 car_no",
    distinctive_pattern=rf"(?:[가-힣]{{2}} ?)?\d{{2,3}} ?[{_USE_SYLLABLES}] ?\d{{4}}",
    pattern=rf"(?:[가-힣]{{2}} ?)?\d{{2,3}} ?[{_USE_SYLLABLES}] ?\d{{4}}",
    replace=make_permuting_generator("kr_plate", permute_significant_digits),
    reversible=True,
)

DRIVING_LICENCE = Kind(
    name="kr_driving_licence",
    category=Category.NATIONAL_ID,
    label="driving licence",
    examples=("11-19-123456-71", "서울 05-654321-10"),
    headers="운전면허번호 운전면허 면허번호",
    pattern=r"(?:[12]\d-?|[가-힣]{2}[- ]?)\d{2}-?\d{6}-?\d{2}",
    search_pattern=r"[12]\d-\d{2}-\d{6}-\d{2}",
    replace=make_permuting_generator("kr_driving_licence", preserve_prefix(2)),
    reversible=True,
)
