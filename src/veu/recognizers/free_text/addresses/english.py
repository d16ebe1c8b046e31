"""Patterns for American and British addresses."""

from veu.recognizers.free_text.addresses.words import CAPITALISED, WORD
from veu.recognizers.free_text.tokens import WORD_BOUNDARY

STREET_TYPE = (
    "(?i:street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|(?:high|park|free|express)way|[hf]wy|pkwy|expy)"
)
# These are ordinary words too.
_AMBIGUOUS_STREET_TYPE = (
    "(?i:drive|dr|way|court|ct|place|pl|circle|cir|terrace|ter|trail|trl|square|sq|plaza|plz|pike|turnpike|tpke"
    "|loop|crescent|close|alley|row|crossing|broadway|mall|bypass)"
)
_HIGHWAY = (
    r"(?:(?:us|u\.s\.|state|county)[ -])?(?:highway|hwy|route|rte?|road|rd|loop|interstate|expressway)\.?"
)
_ROUTE = rf"(?i:{_HIGHWAY}|us|fm|sr)[ -]\d{{1,4}}[A-Z]?{WORD_BOUNDARY}"
_DIRECTION = rf"(?:(?i:[ns][ew])|[NSEW]|North|South|East|West|NORTH|SOUTH|EAST|WEST){WORD_BOUNDARY}"

_HOUSE_NUMBER = r"\d{1,6}(?:-\d{1,4}|-?[A-Za-z])?"
_ORDINAL = r"\d{1,3}(?i:st|nd|rd|th)"
_ANY_WORD = rf"(?:{_ORDINAL}|(?i:[a-z]|st|mt|ft|jr|dr)\.|{WORD})"
_NAME = rf"(?:{_ORDINAL}|(?:[A-Z]|St|Mt|Ft|Jr|Dr)\.|{CAPITALISED})"

_UNIT_TYPE = r"(?:(?i:apartment|apt|suite|ste|unit|flat|floor|fl|room|rm|bldg|building)\.? ?#?|# ?)"
_UNIT = rf"{_UNIT_TYPE}(?:[A-Za-z]{{0,2}}-?\d{{1,5}}-?[A-Za-z]?|[A-Z]){WORD_BOUNDARY}"
_CITY = f"{_NAME}(?: {_NAME}){{0,2}}"
_ZIP = rf"\d{{5}}(?:-\d{{4}})?{WORD_BOUNDARY}"
_UK_POSTCODE = rf"[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}}{WORD_BOUNDARY}"
_CITY_STATE_ZIP = rf",? (?:{_ANY_WORD} ){{0,2}}{WORD},? [A-Za-z]{{2}},? {_ZIP}"
_LOCALITIES = (
    _CITY_STATE_ZIP,
    f", {_CITY}, [A-Z]{{2}}{WORD_BOUNDARY}",
    f"(?:, {_CITY}){{0,2}},? (?:{_ZIP}|{_UK_POSTCODE})",
)
_SUFFIX = rf"(?:\.? {_DIRECTION})?(?:\.?,? {_UNIT}){{0,2}}(?:\.?(?:{'|'.join(_LOCALITIES)}))?"

_STREETS = (
    rf"{_HOUSE_NUMBER} (?:{_ANY_WORD} ){{0,3}}{_ROUTE}",
    rf"{_HOUSE_NUMBER} (?:{_ANY_WORD} ){{1,5}}{STREET_TYPE}{WORD_BOUNDARY}",
    rf"{_HOUSE_NUMBER} (?:{_NAME} ){{1,5}}{_AMBIGUOUS_STREET_TYPE}{WORD_BOUNDARY}",
    rf"\d{{3,5}} (?:{_ANY_WORD} ){{1,3}}{_AMBIGUOUS_STREET_TYPE}{WORD_BOUNDARY}",
    rf"{_HOUSE_NUMBER} (?:{_NAME} ){{0,4}}{_NAME}(?:,? {_UNIT})?{_CITY_STATE_ZIP}",
    rf"\d{{2,5}} (?:{_DIRECTION}\.? {_NAME}(?: [A-Z][a-z]+){{0,2}}|Broadway)",
    r"(?i:p\.? ?o\.? box) \d{1,6}",
)
ADDRESS = f"{WORD_BOUNDARY}(?:{_UNIT},? )?(?:{'|'.join(_STREETS)}){_SUFFIX}"
WITHOUT_TYPE = f"{_HOUSE_NUMBER} {_NAME}(?: {_NAME}){{0,3}}{_SUFFIX}"
