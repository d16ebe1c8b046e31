"""Patterns for Brazilian addresses."""

from veu.recognizers.free_text.addresses.words import CAPITALISED, WORD
from veu.recognizers.free_text.tokens import WORD_BOUNDARY

PARTICLE = "(?i:d[aeo]s?)"
STREET_TYPE_WORD = "(?i:rua|avenida|travessa|alameda|pra[cç]a|rodovia|estrada|ladeira|beco|viela|servid[aã]o)"
STREET_TYPE_ABBREVIATION = "(?i:av|avda|trav|rod|estr|p[cç]a)"
UNIT_TYPE = "(?i:apartamento|apto?|ap|bloco|bl|casa|sala|loja|lote|lt|quadra|qd|conjunto|conj|cj|torre|km)"
STATE = "(?:A[CLMP]|BA|CE|DF|ES|GO|M[AGST]|P[ABEIR]|R[JNORS]|S[CEP]|TO)"

_PUNCTUATION = " ?[,–-] ?"
_SEPARATOR = f"(?:{_PUNCTUATION}| )"
_STREET_TYPE = (
    rf"(?:{STREET_TYPE_WORD} |{STREET_TYPE_ABBREVIATION}(?:\. ?| )|(?:R|Al|AL|Tv|TV|Est|EST)\. ?|r\. )"
)
_LOCATION_TYPE = (
    "(?:Largo|Sítio|Sitio|Fazenda|Chácara|Povoado|Condomínio|Quadra|SQ[NS]|QN[A-Z]|SHI[NS]|R|TV) "
)
_ABBREVIATION = r"(?:(?i:dra?|profa?|eng|cel|gal|gen|mal|pe|pres|sen|dep|gov|ver|st[ao]|cap|ten)|[A-Z])\. ?"
_STREET_WORD = f"(?:{_ABBREVIATION})?{WORD}"
_STREET = rf"(?:\d{{1,2}}º? )?{_STREET_WORD}(?: {_STREET_WORD}){{0,6}}"
_LOCATION_NAME = f"{CAPITALISED}(?: (?:{PARTICLE} )?{CAPITALISED}){{0,3}}"

_NUMBER_SIGN = "(?i:n[º°o.]{0,2}|n[uú]mero|km) ?"
_NUMBER = rf"(?:{_NUMBER_SIGN})?\d{{1,5}}(?:\.\d{{3}}|,\d)?(?:-?[A-Z])?{WORD_BOUNDARY}|(?i:s/?n){WORD_BOUNDARY}[º°]?"
_UNIT = (
    rf"{UNIT_TYPE}(?:\.? ?\d{{1,4}}-?[A-Za-z]?|\.? [A-Z]\d?){WORD_BOUNDARY}|\d\d?[º°o] "
    r"(?i:andar)|(?i:fundos|térreo)"
)
_CEP = rf"{_SEPARATOR}(?:(?i:cep):? ?\d{{2}}\.?\d{{3}}-?\d{{3}}|\d{{2}}\.?\d{{3}}-\d{{3}}){WORD_BOUNDARY}"
_AREA = f"(?:{_PUNCTUATION}{_LOCATION_NAME}){{0,2}}"
_DISTRICT = f"{_SEPARATOR}(?i:bairro):? (?:{_LOCATION_NAME}|{WORD})"
# Capitalised words after an address are its district and town only with a state, CEP or district prefix.
_LOCALITIES = (
    f"(?:{_AREA}{_CEP})?{_AREA} ?[,/–-] ?{STATE}{WORD_BOUNDARY}(?:{_CEP})?",
    f"{_AREA}{_CEP}",
    f", (?:Centro|(?:Vila|Jardim|Parque) {_LOCATION_NAME})",
)
_SUFFIX = f"(?:{_SEPARATOR}(?:{_UNIT})){{0,4}}(?:{_DISTRICT})?(?:{'|'.join(_LOCALITIES)})?"

_NUMBERED = (
    rf"{_STREET_TYPE}(?:{_STREET}|\d{{1,4}}){_SEPARATOR}(?:{_NUMBER}|{_UNIT})",
    rf"{_LOCATION_TYPE}(?:(?:{PARTICLE} )?{_LOCATION_NAME}|\d{{1,3}}){_SEPARATOR}(?:{_NUMBER}|{_UNIT})",
    r"(?i:(?:br|[a-z]{2}-) ?-?\d{3},? km ?\d{1,4})",
    r"(?i:(?:quadra|qd)\.? ?\d{1,4},? (?:lote|lt)\.? ?\d{1,3})",
)
ADDRESS = f"{WORD_BOUNDARY}(?:{'|'.join(_NUMBERED)}){_SUFFIX}"
# Few abbreviations count here, as `R. Smith` and `Rod Taylor` are people.
WITHOUT_NUMBER = (
    rf"{WORD_BOUNDARY}(?:{STREET_TYPE_WORD} |(?i:av)[. ] ?)(?:{_STREET}|"
    rf"\d{{1,4}}[A-Z]?{WORD_BOUNDARY}){_SUFFIX}"
)
WITHOUT_TYPE = f"{_STREET}{_SEPARATOR}(?:{_NUMBER}){_SUFFIX}"
