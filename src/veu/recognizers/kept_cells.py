"""Recognizers that masking adds for kept cells. They are not registered: a match is no evidence about its column.

Kept columns hold labels, products and places, so these demand more context than the recognizers of `scrub`.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from veu.arrays import Mask
from veu.kinds import Category
from veu.kinds.generic.name import FULL_NAME
from veu.kinds.generic.secret import SECRET
from veu.recognizers import Cells, Match, PatternRecognizer, Recognizer, Scope
from veu.recognizers.base import SCORE_CERTAIN
from veu.recognizers.engine import find_matches
from veu.recognizers.free_text import AddressRecognizer, NameRecognizer
from veu.recognizers.free_text.cues import build_cue_pattern, get_cue_words
from veu.recognizers.free_text.labelled import LABELLED_VALUES
from veu.recognizers.free_text.lexicon import WordRole
from veu.recognizers.free_text.tokens import WORD_BOUNDARY, TokenizedText
from veu.recognizers.word_lists import LexiconLabel, classify_value
from veu.text.columns import HANGUL_PATTERN
from veu.text.spans import Spans, find_overlaps, find_spans

BARE_NUMBER_PATTERN = r'^[\s"\']*\d{11,19}[\s"\']*$'
_NAME_FORMAT = r"^\s*(?:[A-ZÀ-Þ][A-Za-zÀ-ÿ'’.-]*,?(?: [A-Za-zÀ-ÿ'’.-]+){1,6}|[가-힣] ?[가-힣]{2,3})\s*$"
LEGAL_FORM_PATTERN = (
    rf"(?:(?i:inc|llc|llp|ltd|ltda|corp|corporation|company|co|cia|plc|gmbh|eireli|epp|s/a|s\.a)|ME|MEI|SA)"
    rf"{WORD_BOUNDARY}"
)
_COMPANY_NAME = rf"(?:[A-ZÀ-Þ][^ ,;]* (?:(?:&|e|and|d[aeo]s?) )?){{1,6}}{LEGAL_FORM_PATTERN}"
_NOTE_CATEGORIES = (Category.OTHER, Category.SENSITIVE, Category.FREE_TEXT)
_TITLE_CONNECTIVES = ("a", "an", "the", "of", "and", "e", "o", "os", "as", "no", "na", "on", "in")
"""Function words that the names of places, works and products contain too."""
_PERSONAL_TITLE = rf"{WORD_BOUNDARY}(?:Mrs?|Ms|Sra?|Srta)\.? [A-ZÀ-Þ]"
_KOREAN_PREDICATE = (
    "[가-힣](?:요|니다|바람|요망|함|됨|음)(?:[^가-힣]|$)|전달|연락|배송|부탁|요청|방문|에게|한테"
)

_ENTRANCE = (
    "gate|door|entry|entrance|access|building|lobby|garage|alarm"
    "|buzzer|keypad|lock ?box|key ?(?:box|safe)|locker"
)
_ENTRANCE_PT = "port[aã]o|porta|portaria|entrada|pr[eé]dio|garagem|alarme|fechadura|cadeado|condom[ií]nio"
_ACCESS_LABEL = (
    rf"{WORD_BOUNDARY}(?i:(?:{_ENTRANCE}) ?(?:code|pin|passcode|password|combo|combination)|keypad|lock ?box"
    rf"|(?:code|pin|combination) (?:for|to|at) (?:the )?(?:[a-z]+ )?(?:{_ENTRANCE})"
    rf"|(?:senha|c[oó]d(?:igo|\.)?|segredo) (?:d[aeo] |para [ao] )?(?:{_ENTRANCE_PT}|acesso|interfone)(?: [a-zé]+)?"
    rf"|(?:{_ENTRANCE_PT}|{_ENTRANCE}),? (?:com )?(?:senha|c[oó]digo))"
    r"|공동 ?현관문?(?: ?(?:출입 ?)?(?:비밀 ?번호|비번|번호))?|도어 ?[락록]|출입 ?(?:번호|코드)"
    r"|(?:현관문?|출입문?|대문|로비|도어 ?[락록]|보관함|택배함) ?(?:비밀 ?번호|비번|암호)"
)
_ACCESS_SEPARATOR = "(?:[은는]| (?i:is|é))?[ :=(-]{0,3}(?:[#*] ?|종 ?|열쇠 ?|별 ?|샵 ?)*"
_ACCESS_CODE = r"(?:\d{1,4} ?(?:[#*]|열쇠|종) ?)?[A-Z]?\d(?:[-#*]?\d){2,9}[A-Z]?"
_END_OF_CODE = "$|[^0-9A-Za-z호동층]"

ACCESS_CODES = (
    PatternRecognizer(
        SECRET, _ACCESS_CODE, before=f"(?:{_ACCESS_LABEL}){_ACCESS_SEPARATOR}", after=_END_OF_CODE
    ),
    # After a bare cue word, a keypad's `#` or `*` tells a code from the number of a gate.
    PatternRecognizer(SECRET, _ACCESS_CODE, before="현관문? ?[#*]", after=_END_OF_CODE),
    PatternRecognizer(
        SECRET,
        r"\d{3,8}",
        before=f"(?:{WORD_BOUNDARY}(?i:{_ENTRANCE}|{_ENTRANCE_PT})|현관문?):? ?[#*]?",
        after="[#*]",
    ),
    PatternRecognizer(
        SECRET,
        r"\d{4,8}",
        before=f"(?:비번|비밀 ?번호){_ACCESS_SEPARATOR}",
        after="$|[^0-9A-Za-z호동층년./-]",
    ),
    PatternRecognizer(SECRET, r"\d{4,8}", before="^|[^0-9-]", after="[#*]?번?[을를]? ?(?:누르|눌러)"),
)
"""Codes that open a door or a gate, after or before their cue words."""


class BareIdentifierRecognizer(Recognizer):
    """Recognizes a cell that is a valid unformatted identifier. In a column of codes, some would pass by chance."""

    def select_candidates(self, text: Cells, min_score: float) -> Mask:
        """Return a mask of the cells that are one long number."""
        return text.contains_pattern(BARE_NUMBER_PATTERN)

    def find_spans(self, text: Cells) -> Iterable[Match]:
        """Yield the identifiers that `text` would have among words. Check digits take precedence over a format."""
        for category in (Category.SENSITIVE, Category.FREE_TEXT):
            yield from find_matches(Cells(text.values, category), Scope.KEPT)


class _DeduplicatedRecognizer(Recognizer):
    """A slow recognizer, which first tries each unique value once."""

    @abstractmethod
    def select_by_format(self, text: Cells) -> Mask:
        """Return a mask of the cells of `text` that may be searched."""

    def select_candidates(self, text: Cells, min_score: float) -> Mask:
        """Return a mask of the cells that have a match."""
        if not self.select_by_format(text).any():
            return np.zeros(len(text), bool)
        unique_cells = Cells(text.unique_values, text.category)
        indices = np.flatnonzero(self.select_by_format(unique_cells))
        has_match = np.zeros(len(unique_cells), bool)
        for match in self.find_spans(unique_cells[indices]):
            has_match[indices[match.spans.rows]] = True
        return text.expand_to_cells(has_match)


class BareNameRecognizer(_DeduplicatedRecognizer):
    """Recognizes a cell that is one person's full name. A brand or a place named after a person matches too."""

    def select_by_format(self, text: Cells) -> Mask:
        """Return a mask of the cells that have the format of a full name, and no legal form."""
        return text.contains_pattern(_NAME_FORMAT) & ~text.contains_pattern(f" {LEGAL_FORM_PATTERN}")

    def find_spans(self, text: Cells) -> Iterator[Match]:
        """Yield the cells of `text` that both the word lists and the lexicon take for a full name."""
        labels = [classify_value(value) for value in text.values]
        is_listed = np.array([label is LexiconLabel.FULL_NAME for label in labels])
        is_likely = np.array([label in (LexiconLabel.LIKELY_NAME, LexiconLabel.UNLISTED) for label in labels])
        tokens, is_korean = text.tokens, text.contains_pattern(HANGUL_PATTERN)
        is_certain = _is_certain_name_word(tokens)
        is_first = tokens.words.positions == 0
        has_certain_word = tokens.words[is_certain].counts > 0
        # A partnership, such as Goldman Sachs, starts with a family name.
        is_given = (tokens.roles == WordRole.GIVEN) | (tokens.roles == WordRole.UNKNOWN)
        has_given_name = tokens.words[is_first & is_given].counts > 0
        is_accepted = np.where(
            is_korean, is_listed, has_certain_word & (is_listed | is_likely & has_given_name)
        )
        cells = find_spans(text.values, r"\S(?:.*\S)?")
        covered_counts = np.zeros(len(text), int)
        is_ordinary = (tokens.roles == WordRole.ORDINARY) & ~tokens.is_cue_word("particles", "suffixes")
        for match in NameRecognizer().find_spans(text):
            covered_counts += tokens.words[find_overlaps(tokens.words, match.spans) & ~is_ordinary].counts
        is_accepted &= covered_counts >= tokens.words[~tokens.is_cue_word("particles", "suffixes")].counts
        yield Match(FULL_NAME, cells[is_accepted[cells.rows]])


class NoteRecognizer(_DeduplicatedRecognizer):
    """Recognizes names, addresses and labelled values in a cell that reads as a note."""

    def select_by_format(self, text: Cells) -> Mask:
        """Return a mask of the cells of several words, in a column that is neither of places nor of organizations."""
        if text.category not in _NOTE_CATEGORIES:
            return np.zeros(len(text), bool)
        return text.contains_pattern(r"[A-Za-zÀ-ÿ]\S*\s+\S+\s+\S|[가-힣]\S*\s+\S")

    def find_spans(self, text: Cells) -> Iterator[Match]:
        """Yield the matches in the notes among `text`, addresses first."""
        is_note = _is_note(text)
        has_number = is_note & text.has_digit
        yield from find_matches(
            text, Scope.PROSE, min_score=SCORE_CERTAIN, mask=has_number, recognizers=LABELLED_VALUES
        )
        yield from find_matches(text, Scope.PROSE, mask=has_number, recognizers=[AddressRecognizer()])
        tokens = text.tokens
        is_cued = _is_cued_word(tokens)
        may_have_name = NameRecognizer().select_candidates(text, SCORE_CERTAIN) | (
            tokens.words[is_cued].counts > 0
        )
        for kind, spans, scores in find_matches(
            text, Scope.PROSE, mask=is_note & may_have_name, recognizers=[NameRecognizer()]
        ):
            is_certain = (scores == SCORE_CERTAIN) & _contains_word(
                spans, tokens, _is_certain_name_word(tokens) | _is_titled_word(tokens)
            )
            is_person = is_certain | (kind is FULL_NAME) & _contains_word(spans, tokens, is_cued)
            yield Match(
                kind, spans[is_person & ~find_overlaps(spans, find_spans(text.values, _COMPANY_NAME))]
            )


def _is_note(text: Cells) -> Mask:
    """Return a mask of the cells of `text` that have the words of a sentence, unlike a label or a proper name."""
    tokens = text.tokens
    is_connective = tokens.is_cue_word("particles") | tokens.expand_to_occurrences(
        tokens.canonical_keys.is_in(_TITLE_CONNECTIVES)
    )
    is_uncased = (
        tokens.is_lower
        | (tokens.words.positions == 0)
        | ~tokens.is_in_cell_with(tokens.contains_pattern(r"\p{Ll}"))
    )
    is_cue = tokens.is_cue_word("function_words", "leads", "acts", "people", "actions") & is_uncased
    is_plain = tokens.is_lower & tokens.contains_pattern("...")
    return np.asarray(
        (tokens.words[is_cue & ~is_connective].counts > 0)
        | (tokens.words[is_plain & ~is_connective].counts >= 2)
        | text.contains_pattern(
            f"{_KOREAN_PREDICATE}|[가-힣] ?[님씨]|{build_cue_pattern('ko_people')} ?:|{_PERSONAL_TITLE}"
        )
    )


def _is_certain_name_word(tokens: TokenizedText) -> Mask:
    """Return a mask of the words that are known names and not also ordinary words."""
    return np.isin(tokens.roles, (WordRole.GIVEN, WordRole.FAMILY))


def _is_titled_word(tokens: TokenizedText) -> Mask:
    """Return a mask of the Korean words, and of the words after a title that are not ordinary (`Mr. Coffee`)."""
    is_titled = tokens.is_after(tokens.is_cue_word("titles", "spelt_titles"), r"\.? ?")
    return np.asarray(
        is_titled & (tokens.roles != WordRole.ORDINARY) | tokens.contains_pattern(HANGUL_PATTERN)
    )


def _is_cued_word(tokens: TokenizedText) -> Mask:
    """Return a mask of the capitalized or Korean words that their neighbours mark as a person's."""
    follows_action = tokens.is_after(tokens.is_cue_word("actions"), ":? ")
    is_cued = (
        tokens.is_after(tokens.is_cue_word("people"), " ?[,:]? ")
        | tokens.is_before(tokens.is_cue_word("acts"))
        | follows_action
        | tokens.is_after(follows_action & tokens.is_function_word)
    )
    korean_cue: Mask = tokens.expand_to_occurrences(tokens.unique_words.is_in(get_cue_words("ko_people")))
    return np.asarray(
        is_cued & ~tokens.is_lower
        | tokens.is_after(korean_cue)
        | tokens.contains_pattern("(?:에게|한테|께)$")
    )


def _contains_word(spans: Spans, tokens: TokenizedText, mask: Mask) -> Mask:
    """Return a mask of the `spans` that overlap a word of `tokens` that `mask` selects."""
    return find_overlaps(spans, tokens.words[mask])
