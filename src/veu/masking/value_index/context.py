"""Decide from its context whether text that equals an indexed value is that value, or a coincidence."""

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.kinds import Category
from veu.kinds.codes import UUID_PATTERN
from veu.masking.value_index.forms import UNSPACED_LETTER, Form
from veu.recognizers import Cells
from veu.recognizers.cells import LETTER_PATTERN
from veu.recognizers.free_text.cues import build_cue_pattern
from veu.recognizers.free_text.lexicon import WordRole, get_word_roles
from veu.text.columns import contains_pattern
from veu.text.normalization import to_canonical_key
from veu.text.spans import find_words

CONTEXT_LENGTH = 24
"""The number of characters in the columns `before` and `after` of a hit."""
_MIN_BARE_DIGIT_COUNT = 9
_MIN_UNAMBIGUOUS_LENGTH = 8
_LONG_NUMBER = rf"(?:[0-9][ .()/-]{{0,2}}){{{_MIN_BARE_DIGIT_COUNT}}}"
_DATE = r"[0-9]{4}[-/.][0-9]{2}[-/.][0-9]{2}|[0-9]{2}[-/.][0-9]{2}[-/.][0-9]{4}"
_MEASUREMENT = rf"^(?:[-+]?[0-9]*[.,][0-9]+(?:[eE][-+]?[0-9]+)?|(?:{_DATE})(?:[T ][-+0-9:. Z]*)?)$"
_PLACE_NAME = r"^[^ 0-9:;_@]+(?: [^ 0-9:;_@]+){0,5}$"
_LABEL = "^[A-Za-zÀ-ÿ]+(?: [A-Za-zÀ-ÿ]+){0,3}$"
_WORD_START = r"(?i)(?:^|[^a-zà-ÿ가-힣])"
_LABEL_END = r"[ -/:=_]{0,3}(?:(?:id|n[oº°]|number|n[uú]mero|번호)[ -/:=_]{0,3})?$"
_PERSON_LABEL = (
    rf"{_WORD_START}(?:(?:mrn|chart|patient|member|employee|student|customer|client|user|badge|person|paciente|aluno"
    rf"|cliente|funcion[aá]rio|usu[aá]rio|prontu[aá]rio|matr[ií]cula)s?|환자|회원|고객|사번|학번|차트){_LABEL_END}"
)
_OBJECT_LABEL = (
    rf"{_WORD_START}(?:(?:order|invoice|ticket|product|item|sku|lot|batch|build|post|page|img|dsc|qty|total|amount"
    rf"|pedido|fatura|produto|lote|valor)s?|주문|상품|usd|brl|eur|krw){_LABEL_END}|[$€£₩¥] ?$"
)
_UNIT = r"(?i)^ ?(?:%|원|개|(?:[kmµ]?g|[kcm]?m|ml|ms|[kmg]b|bytes|units|unidades|reais|dollars|usd|brl|eur|krw)\b)"
_LOGIN_LABEL = (
    rf"{_WORD_START}(?:@|(?:user(?:name)?|login|usu[aá]rio|아이디) ?[:=] ?|(?:users?|u|author|home)/)$"
)
_ROLE_ACCOUNT = (
    r"(?i)^(?:(?:sys|web|db|super)?(?:admin|administra[dt]or|user|root)|test[e]?r?|demo|guest|anonymous|system|sistema"
    r"|default|support|suporte|staff|webmaster|postmaster|no.?reply|postgres|mysql|wordpress|django|daemon|cron"
    r"|api|bot|helpdesk|devops|backend|frontend|info|contato|financeiro|관리자|운영자|최고관리자)$"
)
_NAMED_PLACE = (
    rf"{_WORD_START}(?:rua|r\.|avenida|av\.?|travessa|alameda|rodovia|pra[cç]a|escola|col[eé]gio|hospital|instituto"
    r"|s[aã]o|santa|santo|saint|st\.|fort|lake|mount)[ _-]$"
)
_BEFORE_LETTER_CODE = (
    r"(?i)(?:\p{L}\.?|\b(?:vitamina?|hepatit[ie]s?|type|tipo|plano?|group|grupo|class|block|bloco) )$"
)
_TITLE = rf"{_WORD_START}(?:dra?|sra?|srta|profa?|mrs?|miss|(?-i:Ms))\.? $"
_PERSON_CUE = (
    rf"{_WORD_START}(?:by|per|attn:?|cc:?|called|ask|told|(?:spoke|met|lives) (?:to|with)|por|falar com) $"
)
_EPONYM_NOUN = r"(?i)^(?:['’]s)? (?:disease|syndrome|sign|test|scale|score|method|procedure)"
_KOREAN_SUFFIX_CUES = ("ko_honorifics", "ko_titles", "ko_people", "ko_particles")


def select_searchable_cells(cells: Cells) -> Mask:
    """Return a mask of the `cells` that may contain an indexed value, whatever the index holds.

    Place names, amounts, dates, short numbers and labels that consist of ordinary words are excluded.
    """
    values = cells.unique_values
    is_searchable = contains_pattern(
        values, f"{LETTER_PATTERN}(?s:..)|(?s:.){LETTER_PATTERN}(?s:.)|(?s:..){LETTER_PATTERN}|{_LONG_NUMBER}"
    )
    if is_searchable.any():
        is_searchable &= ~contains_pattern(values, _MEASUREMENT)
    if cells.category == Category.LOCALITY:
        is_searchable &= ~contains_pattern(values, _PLACE_NAME)
    if is_searchable.any() and (is_label := is_searchable & contains_pattern(values, _LABEL)).any():
        labels = values.filter(is_label)
        words = _count_word_roles(labels).with_columns(text=labels)
        is_searchable[is_label] = words.select(
            pl.when(pl.col("word_count") == 1)
            .then((pl.col("unknown_count") > 0) | _is_lowercase_given_name())
            .otherwise(pl.col("ordinary_count") < pl.col("word_count"))
        ).to_series()
    return cells.expand_to_cells(is_searchable)


def accept_hits(hits: pl.DataFrame, category: Category) -> Mask:
    """Return a mask of the `hits` that are no coincidence, in a kept column of `category`.

    A hit has its `text` and `length` in letters and digits, the text `before` and `after` it, its entry's `form`,
    and the flags `is_exact` (same spelling), `is_sequential` (adjacent ids exist), `in_path` and `in_uuid`.
    """
    rules = {
        **_build_name_rules(category),
        **_build_login_rules(),
        Form.ADDRESS: pl.lit(True),
        Form.SECRET: pl.col("is_exact"),
        Form.NUMBER: _build_number_rule(),
        Form.CODE: _build_code_rule(),
    }
    hits = hits.hstack(_count_word_roles(hits["text"]))
    is_accepted, forms = np.zeros(hits.height, bool), hits["form"].to_numpy()
    for form in np.unique(forms):
        selected = hits.filter(forms == form)
        is_accepted[forms == form] = selected.with_columns(result=rules[Form(form)])["result"]
    return is_accepted


def contains_uuid(cells: Cells) -> Mask:
    """Return a mask of the `cells` that contain a UUID, whose groups may equal a short id."""
    return cells.contains_pattern(UUID_PATTERN)


def _count_word_roles(values: pl.Series) -> pl.DataFrame:
    """Return, for each of `values`, its number of words, and of words with certain roles."""
    spans = find_words(values)
    words, codes = spans.factorize_text()
    roles = get_word_roles(to_canonical_key(words))[codes] if len(spans) else np.empty(0, np.uint8)

    def count_words(*selected: WordRole) -> pl.Series:
        return pl.Series(np.bincount(spans.rows[np.isin(roles, selected)], minlength=len(values)))

    return pl.DataFrame(
        {
            "word_count": spans.counts,
            "ordinary_count": count_words(WordRole.ORDINARY),
            "given_count": count_words(WordRole.GIVEN),
            "unknown_count": count_words(WordRole.UNKNOWN),
            "name_count": count_words(WordRole.GIVEN, WordRole.FAMILY, WordRole.UNKNOWN),
        }
    )


def _matches(column: str, pattern: str) -> pl.Expr:
    return pl.col(column).str.contains(pattern)


def _is_delimited() -> pl.Expr:
    """Return whether a hit is not part of a longer token. A Korean particle may follow it."""
    return ~_matches("before", r"[\p{Latin}0-9]$") & ~_matches("after", r"^[\p{Latin}0-9]")


def _is_whole_cell() -> pl.Expr:
    return (pl.col("before") == "") & (pl.col("after") == "")


def _is_in_file_name() -> pl.Expr:
    return pl.col("in_path") & _matches("after", r"^[^/]*\.[A-Za-z][A-Za-z0-9]{1,3}$")


def _is_lowercase_given_name() -> pl.Expr:
    """Return whether the text is a given name that is no ordinary word, in the lower case of a login."""
    return (pl.col("given_count") == 1) & _matches("text", "^[a-z]{3,}$")


def _build_name_rules(category: Category) -> dict[Form, pl.Expr]:
    word_count, length, in_path = pl.col("word_count"), pl.col("length"), pl.col("in_path")
    is_unknown_word = (word_count == 1) & (pl.col("unknown_count") == 1)
    has_name_word = pl.col("name_count") > 0
    is_phrase = (
        (word_count > 1)
        & (pl.col("ordinary_count") < word_count)
        & (_is_delimited() | (length >= _MIN_UNAMBIGUOUS_LENGTH) | in_path)
        & ~_matches("text", r"[;!?|()]|\p{L}{4}[.:] ")
    )
    is_concatenated = is_unknown_word & (
        (length >= _MIN_UNAMBIGUOUS_LENGTH) | _matches("text", r"^\p{Lu}\p{Ll}+\p{Lu}\p{Ll}+$")
    )
    # `will young` in a sentence is two ordinary words, but `will-young` and `Will Young` are names.
    is_latin_name = is_concatenated | (is_phrase & (has_name_word | _matches("text", r"\p{Lu}|^\S+$")))

    starts_word, ends_word = ~_matches("before", r"\p{Hangul}$"), ~_matches("after", r"^\p{Hangul}")
    has_suffix = _matches(
        "after", rf"^(?:{build_cue_pattern(*_KOREAN_SUFFIX_CUES)}){{1,4}}(?:\P{{Hangul}}|$)"
    )
    is_korean_name = (
        pl.col("is_exact") | (word_count == 1) | _is_whole_cell() | _matches("after", "^ ?[님씨]")
    ) & (
        (starts_word & (ends_word | has_suffix))
        | (in_path & (starts_word | ends_word))
        | _matches("after", "^[님씨]")
    )
    is_name = (
        pl.when(_matches("text", r"\p{Hangul}"))
        .then(is_korean_name)
        .otherwise(_matches("text", UNSPACED_LETTER) | is_latin_name)
    )
    # Streets and institutions are named after people whose given and family names many others share.
    is_person_context = ~_matches("before", _NAMED_PLACE) & pl.lit(category != Category.ORGANIZATION)
    is_capitalized = _matches("text", r"^\p{Lu}")
    is_titled = is_capitalized & _matches("before", _TITLE)
    # Brands and diseases are named after people too, so even a rare family name needs a context.
    is_rare = (
        is_unknown_word
        & (length >= 6)
        & (
            _is_in_file_name()
            | (is_capitalized & _matches("before", _PERSON_CUE) & ~_matches("after", _EPONYM_NOUN))
        )
    )
    has_initial = _matches("text", r"^\p{Lu}\. ?\p{Lu}") & ~_matches("before", _BEFORE_LETTER_CODE)
    return {
        Form.NAME: is_name,
        Form.NAME_PART: is_latin_name & is_person_context & (has_name_word | _matches("text", ",")),
        Form.INITIAL_AND_FAMILY_NAME: is_person_context
        & (has_initial | (is_unknown_word & (length >= 7) & _is_delimited())),
        Form.FAMILY_NAME: (word_count == 1) & _is_delimited() & (is_titled | (is_rare & is_person_context)),
    }


def _build_login_rules() -> dict[Form, pl.Expr]:
    length, word_count, is_exact = pl.col("length"), pl.col("word_count"), pl.col("is_exact")
    is_token = (
        ~_matches("text", _ROLE_ACCOUNT)
        & _is_delimited()
        & ~_matches("before", UNSPACED_LETTER + "$")
        & (is_exact | ((length >= _MIN_UNAMBIGUOUS_LENGTH) & ~_matches("text", r"\s")))
    )
    has_digit, has_rare_word = _matches("text", "[0-9]"), pl.col("unknown_count") > 0
    # The lexicon has no Korean words, so a Korean nickname counts only as a whole cell or after a label.
    is_unspaced = _matches("text", f"^{UNSPACED_LETTER}+$")
    is_distinctive = ~is_unspaced & (
        (length >= 5) & (has_digit | has_rare_word | ((word_count > 1) & (pl.col("name_count") > 0)))
    )
    is_compound = is_exact & (word_count > 1) & (length >= 5) & ~_matches("text", r"\s")
    is_plausible = (
        (has_rare_word & _matches("text", "^[a-z]{4}$"))
        | (is_unspaced & _is_whole_cell())
        | (
            _is_lowercase_given_name()
            & (_is_whole_cell() | _matches("before", f"{_WORD_START}(?:user|by) $"))
        )
    )
    return {
        Form.LOGIN: is_token
        & (is_distinctive | is_compound | is_plausible | _matches("before", _LOGIN_LABEL)),
        Form.LOCAL_PART: is_token & is_distinctive,
    }


def _build_number_rule() -> pl.Expr:
    length, is_sequential = pl.col("length"), pl.col("is_sequential")
    is_long = length >= _MIN_BARE_DIGIT_COUNT
    is_number = (
        (pl.col("is_exact") | _matches("text", "^[0-9]+$") | (is_long & ~_matches("text", r"^0+\W")))
        & ~_matches("text", rf"[:,]|^[0-9]+\.[0-9]+$|{_DATE}")
        & ~_matches("before", r"[0-9][.,]$")
        & ~_matches("after", r"^[.,][0-9]")
        & ~_matches("after", _UNIT)
        & ~pl.col("in_uuid")
        & (is_long | ~(_matches("before", "[0-9][-/:]$") | _matches("after", "^[-/:][0-9]")))
    )
    is_among_words = (_matches("before", r"\p{L}") | _matches("after", r"\p{L}")) & _is_delimited()
    min_length = (
        pl.when(is_sequential)
        .then(pl.when(_is_in_file_name()).then(6).otherwise(_MIN_UNAMBIGUOUS_LENGTH))
        .otherwise(pl.when("in_path").then(5).otherwise(6))
    )
    is_compact_date = _matches("text", "^(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:[0-2][0-9]|3[01])?$")
    return is_number & (
        _matches("before", _PERSON_LABEL)
        | (is_long & ~is_sequential)
        | (is_among_words & (length >= min_length) & ~is_compact_date & ~_matches("before", _OBJECT_LABEL))
    )


def _build_code_rule() -> pl.Expr:
    is_short_code = _is_delimited() & ~pl.col("in_uuid") & (pl.col("is_exact") | ~_matches("text", r"\s"))
    # `P0042` may number both patients and products.
    is_generic = pl.col("is_sequential") & _matches("text", r"^\p{L}\W?[0-9]+$")
    return (is_short_code | (pl.col("length") >= _MIN_UNAMBIGUOUS_LENGTH)) & ~(
        is_generic & (_is_whole_cell() | _matches("before", _OBJECT_LABEL))
    )
