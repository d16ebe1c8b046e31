"""Recognize Korean road-name and lot-number addresses, including the building and unit."""

from veu.kinds.generic.street_address import STREET_ADDRESS
from veu.kinds.vocabulary import load_word_lists
from veu.recognizers.base import SCORE_PROBABLE, Match, find_between
from veu.recognizers.free_text.cues import build_cue_pattern
from veu.recognizers.free_text.tokens import TokenizedText, exclude_spans
from veu.text.columns import HANGUL_PATTERN
from veu.text.spans import find_spans

_LISTS = load_word_lists("ko_KR")
_PROVINCE = f"(?:{'|'.join(_LISTS['provinces'] + _LISTS['short_provinces'])})시?"
_DISTRICT = f"(?:{'|'.join(_LISTS['districts'])})"
_REGION = (
    f"(?:{_PROVINCE} ?(?:[가-힣]{{1,4}}[시군구] ?){{0,2}}|(?:{_DISTRICT} ?){{1,2}}|[가-힣]{{2,3}}[읍면] )"
)
_TOWN = r"(?:[가-힣]{1,5}\d?[읍면동리] )"

_NAME = "[가-힣][가-힣0-9A-Z.·]{0,12}"
_SIDE_STREET = r" ?\d{1,4}(?:번|[가-힣]{1,2})?길"
_NUMBER = r" ?(?:지하 ?|산 ?)?\d{1,5}(?:-\d{1,4})?(?:번지)?"
_ROAD_OR_LOT = rf"{_NAME}(?:로{_SIDE_STREET}|[로길동리]|거리|\d가){_NUMBER}"
# 로 is also a particle, as in `카드로 3`, so a road with no region before it needs other evidence.
_UNAMBIGUOUS_STREET = (
    rf"{_NAME}(?:로{_SIDE_STREET}|\d번?길){_NUMBER}|{_NAME}[로길동리] ?\d{{1,4}}(?:-\d{{1,3}}(?:번지)?|번지)"
)

_BUILDING = "[가-힣A-Za-z0-9]{0,12}(?:아파트|빌라|빌딩|타워|오피스텔|맨션|마을|단지|상가|센터|회관|APT)"
_BUILDING_AND_UNIT = r"(?:\d{1,4}|[A-Z가나다라])동 ?\d{1,4}호"
_UNIT = rf"(?:{_BUILDING_AND_UNIT}|(?:지하 ?|B)?\d{{1,4}}[동층호])"
_PARENTHETICAL = rf" ?\((?:[가-힣0-9]{{1,7}}[동가리읍면층](?:사무소|, ?[^()|]{{1,20}})?|{_BUILDING})\)"
_DETAIL = rf"(?:,? (?:[가-힣A-Za-z0-9]{{2,12}} )?{_BUILDING_AND_UNIT}|,? {_BUILDING}|,? ?{_UNIT}|,?{_PARENTHETICAL})"
_POSTCODE = r"(?:\(\d{5}\) ?|\[\d{5}\] ?)"

_STREETS = (
    f"{_REGION}{_TOWN}{{0,2}}{_ROAD_OR_LOT}",
    f"{_REGION}{_TOWN}{{1,2}}{_BUILDING}",
    _UNAMBIGUOUS_STREET,
    f"{_ROAD_OR_LOT}{_DETAIL}",
    f"(?:{_BUILDING} ?)?{_BUILDING_AND_UNIT}",
    f"{_BUILDING} ?{_UNIT}",
)
_ADDRESS = f"{_POSTCODE}?(?:{'|'.join(_STREETS)}){_DETAIL}{{0,4}}"
_LABEL = "(?:주소|주소지|배송지|거주지|자택)[는은:]? ?:? "
# A counter is followed by a particle or by nothing: `3개를` is an amount, and `3일대` is not.
_AMOUNT = rf"\d+{build_cue_pattern('ko_counters')}(?:{build_cue_pattern('ko_particles')}|[에간씩째])?(?:[^가-힣0-9]|$)"


def find_korean_addresses(prose: TokenizedText) -> list[Match]:
    """Return the Korean addresses in `prose`."""
    if not prose.contains_pattern(HANGUL_PATTERN).any():
        return []
    text = exclude_spans(prose.values, find_spans(prose.values, _AMOUNT))
    unlabelled = find_spans(text, _ADDRESS)
    labelled = find_between(exclude_spans(text, unlabelled), _LABEL, _ROAD_OR_LOT)
    return [
        Match(STREET_ADDRESS, spans.with_cells(prose.words.cells), SCORE_PROBABLE)
        for spans in (unlabelled, labelled)
    ]
