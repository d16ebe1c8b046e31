"""Recognize Korean names, which have no capitalization and form one word with their titles and particles."""

import numpy as np

from veu.arrays import Mask
from veu.kinds.generic.name import FAMILY_NAME, FULL_NAME, GIVEN_NAME
from veu.recognizers.base import SCORE_CERTAIN, SCORE_PROBABLE, Match
from veu.recognizers.free_text.cues import build_cue_pattern, get_cue_words
from veu.recognizers.free_text.lexicon import WordRole, compute_name_log_odds, get_word_roles
from veu.recognizers.free_text.tokens import TokenizedText
from veu.text.columns import HANGUL_PATTERN
from veu.text.spans import Spans

_FAMILY = build_cue_pattern("ko_family")
_PARTICLES = f"{build_cue_pattern('ko_particles')}{{0,2}}"
_HONORIFIC = build_cue_pattern("ko_honorifics")
_TITLE = f"{build_cue_pattern('ko_titles')}[님분]?"
_PERSON = f"{build_cue_pattern('ko_people')}[님분]?"
_HONORIFIC_SUFFIX = f"(?:{_HONORIFIC}|{_TITLE}|{_PERSON}){_PARTICLES}"
_SUFFIX = f"(?:{_HONORIFIC_SUFFIX}|{_PARTICLES})"
TITLED_NAME_PATTERN = (
    rf"{_FAMILY}{HANGUL_PATTERN}{{2}}[\s(]*(?:{_HONORIFIC}|{_TITLE}|{_PERSON})|{_PERSON}명?\s*:"
)
"""Occurs in every text in which a name scores `SCORE_CERTAIN`."""

# The minimum n-gram log odds of a name: alone, after a word for a person, and before a title.
_MIN_LOG_ODDS_ALONE, _MIN_LOG_ODDS_INTRODUCED, _MIN_LOG_ODDS_TITLED = 0.5, -1.5, -3.0
_BYTES_PER_SYLLABLE = 3


def find_korean_names(prose: TokenizedText) -> list[Match]:
    """Return the Korean names in `prose`."""
    if not prose.contains_pattern(HANGUL_PATTERN).any():
        return []
    is_introduced = prose.is_after(
        prose.contains_pattern(f"^(?:{_TITLE}|{_PERSON})(?:명|[은는인])?$"), " ?[:(=,]? ?"
    )
    is_cue = prose.contains_pattern(f"^{_HONORIFIC_SUFFIX}$")
    is_full, is_titled = _find_full_names(prose, is_introduced, is_cue)
    is_long = prose.contains_pattern(f"^{build_cue_pattern('ko_long_family')}{HANGUL_PATTERN}{{2}}{_SUFFIX}$")
    is_long &= prose.expand_to_occurrences(
        compute_name_log_odds(prose.unique_words.str.slice(1, 3)) > _MIN_LOG_ODDS_INTRODUCED
    )
    is_full &= ~is_long
    is_short = _find_short_names(prose, is_introduced) & ~is_full & ~is_long
    is_given = _find_given_names(prose, is_introduced) & ~is_full & ~is_long
    is_family = _find_family_names(prose) & ~is_full & ~is_long & ~is_short & ~is_given
    scores = np.where(is_full & is_titled, SCORE_CERTAIN, SCORE_PROBABLE)
    return [
        Match(kind, _get_prefix_spans(prose, mask, syllable_count), scores[mask])
        for kind, mask, syllable_count in (
            (FULL_NAME, is_long, 4),
            (FULL_NAME, is_full, 3),
            (FULL_NAME, is_short & ~is_given, 2),
            (GIVEN_NAME, is_given, 2),
            (FAMILY_NAME, is_family, 1),
        )
    ]


def _find_full_names(prose: TokenizedText, is_introduced: Mask, is_cue: Mask) -> tuple[Mask, Mask]:
    """Return masks of the full names (김민수), and of the words that have an honorific or a label (김민수님께서)."""
    stems, name_pattern = prose.unique_words.str.head(3), f"^{_FAMILY}{HANGUL_PATTERN}{{2}}"
    is_candidate = (
        prose.contains_pattern(f"{name_pattern}{_SUFFIX}$")
        & ~is_cue
        & ~prose.contains_pattern(f"^.(?:{_TITLE}|.?[님씨]){_PARTICLES}$")
    )
    is_titled = prose.contains_pattern(f"{name_pattern}{_HONORIFIC_SUFFIX}$") | prose.contains_pattern(
        f"{name_pattern}$"
    ) & prose.is_before(is_cue, r" |\(")
    is_candidate &= ~prose.contains_pattern("^..팀") & ~prose.expand_to_occurrences(
        stems.is_in(get_cue_words("ko_ordinary"))
    )
    is_introduced = is_introduced | prose.contains_pattern(f"{name_pattern}(?:에게|한테|께)")
    is_titled |= prose.is_after(prose.contains_pattern(f"^{_PERSON}명?$"), " ?: ?")
    log_odds = prose.expand_to_occurrences(
        compute_name_log_odds(stems) - 3 * (get_word_roles(stems) == WordRole.ORDINARY)
    )
    is_name = is_candidate & (
        log_odds
        > np.select(
            [is_titled, is_introduced], [_MIN_LOG_ODDS_TITLED, _MIN_LOG_ODDS_INTRODUCED], _MIN_LOG_ODDS_ALONE
        )
    )
    return np.asarray(is_name), np.asarray(is_titled)


def _find_short_names(prose: TokenizedText, is_introduced: Mask) -> Mask:
    """Return a mask of the two-syllable full names (허준 씨). They resemble nouns, so they require a cue."""
    name_pattern = f"^{_FAMILY}{HANGUL_PATTERN}"
    stems = prose.unique_words.str.head(2)
    is_name_like = prose.expand_to_occurrences(
        (get_word_roles(stems) != WordRole.ORDINARY)
        & (compute_name_log_odds(stems) > _MIN_LOG_ODDS_INTRODUCED)
    )
    is_cued = _has_honorific(prose, name_pattern) | is_introduced & prose.contains_pattern(
        "^[김박최][^씨님]$"
    )
    return np.asarray(is_name_like & is_cued & ~prose.contains_pattern(f"^{_HONORIFIC_SUFFIX}$"))


def _find_given_names(prose: TokenizedText, is_introduced: Mask) -> Mask:
    """Return a mask of the given names that have no family name: 민수 씨, 지영이가, 아들 민준."""
    name_pattern, role = (
        f"^{HANGUL_PATTERN}{{2}}",
        prose.expand_to_occurrences(get_word_roles(prose.unique_words.str.head(2))),
    )
    is_familiar = prose.contains_pattern(
        f"{name_pattern}(?:이?(?:한테|에게|랑|네){_PARTICLES}|이[가는를도의와]|[아야])$"
    )
    is_confident = (role == WordRole.GIVEN) & (
        is_familiar | is_introduced & prose.contains_pattern(f"{name_pattern}{_PARTICLES}$")
    )
    has_honorific = np.isin(role, (WordRole.GIVEN, WordRole.GIVEN_OR_WORD)) & _has_honorific(
        prose, name_pattern
    )
    return np.asarray((is_confident | has_honorific) & ~prose.contains_pattern(f"^{_HONORIFIC_SUFFIX}$"))


def _find_family_names(prose: TokenizedText) -> Mask:
    """Return a mask of the family names with a title: 김 과장, 박씨. Alone, 이 usually means `this` and 안 `not`."""
    name_pattern, title = f"^{build_cue_pattern('ko_common_family')}", f"(?:{_TITLE}|모?씨){_PARTICLES}$"
    has_separate_title = prose.contains_pattern(f"{name_pattern}$") & prose.is_before(
        prose.contains_pattern(f"^{title}")
    )
    is_ambiguous = (
        prose.contains_pattern("^[이안](?:$|[^씨])")
        & ~prose.is_before(prose.contains_pattern("님|^씨"))
        & ~prose.contains_pattern("님")
    )
    is_word = prose.expand_to_occurrences(
        get_word_roles(prose.unique_words.str.head(3)) == WordRole.ORDINARY
    ) & ~prose.contains_pattern("님|^[김박최]")
    return np.asarray(
        (has_separate_title | prose.contains_pattern(name_pattern + title) & ~is_word) & ~is_ambiguous
    )


def _has_honorific(prose: TokenizedText, name_pattern: str) -> Mask:
    """Return a mask of the words that match `name_pattern` and have an attached or separate honorific."""
    honorific = f"[님씨쌤]{_PARTICLES}$"
    has_separate_title = prose.contains_pattern(f"{name_pattern}$") & prose.is_before(
        prose.contains_pattern(f"^(?:{honorific}|[군양]$)")
    )
    return np.asarray(has_separate_title | prose.contains_pattern(name_pattern + honorific))


def _get_prefix_spans(prose: TokenizedText, mask: Mask, syllable_count: int) -> Spans:
    """Return the spans of the first `syllable_count` syllables of the words in `mask`."""
    words = prose.words[mask]
    return Spans(words.cells, words.rows, words.starts, words.starts + _BYTES_PER_SYLLABLE * syllable_count)
