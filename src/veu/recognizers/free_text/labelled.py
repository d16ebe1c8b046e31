"""Recognizers for values that a preceding label marks as personal, and for a few distinctive formats."""

from veu.recognizers.base import SCORE_CERTAIN, SCORE_PROBABLE, PatternRecognizer, Scope
from veu.recognizers.free_text.tokens import WORD_BOUNDARY
from veu.text.dates import DATE_SEARCH_PATTERN

_FILLER = "(?i:é|e|is|was|em|on|dia|no dia|aos?|de|the|n[º°o.]{1,2}|n[uú]mero|number)"
_LABEL_SEPARATOR = rf"(?:[\s.:=#(-]{{1,3}}{_FILLER}){{0,2}}[은는이가]?[\s.:=#(-]{{0,3}}"
_BIRTH_LABEL = (
    rf"{WORD_BOUNDARY}(?i:nascid[oa]|nascimento|nasceu|nasci|nasc|d\.?n|anivers[aá]rio|born|"
    r"birth ?(?:date|day)?|d\.?o\.?b)"
    "|생년월일|생일|출생일?"
)
_BIRTHPLACE = r"(?: (?:em|in) \p{Lu}[\p{L} ]{2,24},?)?"
_CODE = r"[A-Za-z]{0,4}-?\d[0-9A-Za-z]{2,}(?:[-./][0-9A-Za-z]+){0,3}"
_HANDLE = r"[A-Za-z0-9_]{2,}(?:\.[A-Za-z0-9_]+){0,3}"
_PASSWORD = r"[!-~]*[0-9][!-~]*[0-9A-Za-z!@#$%*]"
_KOREAN_PLATE = (
    r"\d{2,3}[가나다라마거너더러머버서어저고노도로모보소오조구누두루무부수우주바사아자배하허호] ?\d{4}"
)

_USERNAME_LABEL = rf"(?:{WORD_BOUNDARY}(?i:user ?name|user|login|usu[aá]rio) ?[:=]|아이디[는:]?) ?"
_MEMBER_LABEL = (
    "mrn|medical record|(?:patient|member|employee) (?:id|number)|prontu[aá]rio|matr[ií]cula|carteirinha"
)
_DOCUMENT_LABEL = "(?:rg|crm|coren|oab|cro)(?::? ?[-/ ][a-z]{2})?|licen[cs]e|npi"
_ACCOUNT_LABEL = "conta corrente|conta|c/c|account|acct"
_CERTAIN_KINDS = ("birth_date", "passport", "member_number")
"""The kinds whose labels rarely occur before a value that is not personal."""


def _make_rule(kind: str, before: str, value: str, after: str = "") -> PatternRecognizer:
    """Return a prose recognizer for `value`."""
    score = SCORE_CERTAIN if kind in _CERTAIN_KINDS else SCORE_PROBABLE
    return PatternRecognizer(kind, value, before=before, after=after, score=score, scope=Scope.PROSE)


def _build_label_pattern(latin: str, korean: str) -> str:
    """Return a pattern for a label that matches `latin` or `korean`, and the separator after it."""
    return f"(?:{WORD_BOUNDARY}(?i:{latin}){WORD_BOUNDARY}|{korean}){_LABEL_SEPARATOR}"


LABELLED_VALUES = (
    _make_rule("birth_date", f"(?:{_BIRTH_LABEL}){_BIRTHPLACE}{_LABEL_SEPARATOR}", DATE_SEARCH_PATTERN),
    _make_rule("birth_date", "", DATE_SEARCH_PATTERN, r"\.? ?(?:출생|에 태어|생(?:[^가-힣]|[이인입으]|$))"),
    _make_rule("username", r"(?:^|[^0-9A-Za-zÀ-ÿ_.@/+-])@", f"[A-Za-z_]{_HANDLE}"),
    _make_rule("username", _USERNAME_LABEL, f"[a-z]{_HANDLE}"),
    _make_rule(
        "secret", _build_label_pattern("password|passcode|pwd|pin|senha|cvv", "비밀번호|비번"), _PASSWORD
    ),
    _make_rule("passport", _build_label_pattern("passport|passaporte", "여권 ?번호|여권"), _CODE),
    _make_rule(
        "member_number", _build_label_pattern(_MEMBER_LABEL, "(?:환자|회원|등록|차트) ?번호|학번|사번"), _CODE
    ),
    _make_rule(
        "document_number",
        _build_label_pattern(_DOCUMENT_LABEL, "면허 ?번호"),
        rf"\d\d?\.\d{{3}}\.\d{{3}}(?:-[0-9Xx])?|{_CODE}",
    ),
    _make_rule(
        "bank_account", _build_label_pattern(_ACCOUNT_LABEL, "계좌 ?번호|계좌"), r"\d{4,}-[\d-]*\d|\d{6,}"
    ),
    _make_rule("cep", _build_label_pattern("cep", "우편 ?번호"), r"\d{2}\.?\d{3}-?\d{3}", WORD_BOUNDARY),
    _make_rule(
        "zip", _build_label_pattern("zip(?: ?code)?", "우편 ?번호"), r"\d{5}(?:-\d{4})?", WORD_BOUNDARY
    ),
    _make_rule(
        "br_plate",
        _build_label_pattern("placa|plate", "번호판"),
        r"[A-Za-z]{3}[- ]?\d[0-9A-Za-z]\d\d",
        WORD_BOUNDARY,
    ),
    _make_rule("br_plate", WORD_BOUNDARY, r"[A-Z]{3}-?\d[A-J]\d\d", WORD_BOUNDARY),
    _make_rule("kr_plate", WORD_BOUNDARY, _KOREAN_PLATE, WORD_BOUNDARY),
)
