"""Recognize person names in Latin script.

Each word is tagged with one character, so that a cell reads like `. T-G-d-F .`, and a name is a pattern of tags.
A dash joins two words that could be parts of one name. A tag is uppercase if its word is Capitalized, and lowercase
if the word is all lowercase or all uppercase, where case is no evidence.

    G  given name     A  given name or ordinary word     N  unknown, name-like n-grams     O  ordinary word
    F  family name    B  family name or ordinary word    U  unknown, other n-grams         P  other proper noun
    I  initial        d  particle, as da and van         j  Junior, Filho                  .  never in a name
"""

import numpy as np
import polars as pl

from veu.arrays import Bytes, Indices, Mask
from veu.kinds.generic.name import FAMILY_NAME, FULL_NAME, GIVEN_NAME
from veu.recognizers.base import SCORE_CERTAIN, SCORE_PROBABLE, Match
from veu.recognizers.free_text.cues import get_cue_words
from veu.recognizers.free_text.lexicon import WordRole, compute_name_log_odds
from veu.recognizers.free_text.tokens import TokenizedText
from veu.text.columns import HANGUL_PATTERN
from veu.text.normalization import to_canonical_key
from veu.text.ragged import RaggedArray, compute_offsets
from veu.text.spans import find_spans

_TAG_OF_ROLE = np.frombuffer(b"GAFBOPU", np.uint8)
_LOWERCASE_BIT = 0x20
_MIN_NAME_LOG_ODDS = -0.5
_INFLECTED = "(?i)(?:ou|ram|ndo|mente|ção|ções|ava|[ai]d[oa]s?|ing|ed|tions?|ment|ness)$"
_DRUG = "(?i)...(?:sartana?|pril|olol|azole?|m[iy]cina?|cill?ina?|statina?|formina?|pam|pin[ae]|xetin[ae]|[sr]ona)$"

_INITIALS = "(?:I-){0,3}"
_LINK = "(?:-[dI]){0,3}-"
_CONTINUATION = f"(?:(?:-d-O)?{_LINK}[GAFBNUPj])"
_UNCASED_CONTINUATION = f"(?:(?:-d-o-[fb])|{_LINK}[gafbnuj])"
_ORDINARY_WORD_SURNAME = "(?:(?:-I)?-O)"
_NAME = "|".join(
    (
        f"{_INITIALS}(?:[ABNUPj]{_LINK})?G{_CONTINUATION}*{_ORDINARY_WORD_SURNAME}?{_CONTINUATION}*",
        f"{_INITIALS}(?:[ABNUPj]{_LINK})?F{_CONTINUATION}*",
        f"{_INITIALS}(?:[AN]{_CONTINUATION}|[BU]{_LINK}[AN]|P-N|[BU]-I-[BNU]|B-[BU]|I-[BN]){_CONTINUATION}*",
        f"{_INITIALS}(?:[anu]{_LINK})?g{_UNCASED_CONTINUATION}*(?:-o{_LINK}[gf]{_UNCASED_CONTINUATION}*)?",
        f"(?:[abfnuI]{_LINK}f|f{_LINK}[abn]|[an]-d-b|a{_LINK}n|n-[abn]|a-[ab]{_LINK}[abfn]){_UNCASED_CONTINUATION}*",
    )
)


def find_latin_names(prose: TokenizedText) -> list[Match]:
    """Return the Latin-script names in `prose`."""
    tags, is_continuation = _tag_words(prose), _find_continuations(prose)
    is_titled = prose.is_after(
        prose.is_cue_word("titles") | prose.contains_pattern("^D$"), r"[ªa]?\.[ªa]? ?|ª? "
    )
    is_titled |= prose.is_after(prose.is_cue_word("spelt_titles")) & ~_has_tag(tags, "oup")
    tags = _disambiguate_tags(prose, tags, is_titled)
    first_indices, last_indices = _match_tag_patterns(prose, tags, is_continuation, is_titled)

    # A full name is often repeated in its cell as a single ambiguous word.
    is_repeated = np.isin(prose.word_ids, prose.word_ids[np.append(first_indices, last_indices)]) & _has_tag(
        tags, "ABNUPOfn"
    )
    first_indices, last_indices = _match_tag_patterns(
        prose, np.where(is_repeated, _copy_tag_case("F", tags), tags), is_continuation, is_titled
    )

    is_alone = first_indices == last_indices
    is_given = np.isin(prose.roles[first_indices], (WordRole.GIVEN, WordRole.GIVEN_OR_WORD))
    spans = prose.get_range_spans(first_indices, last_indices)
    # A title, or a known given name directly before a known family name, leaves no other interpretation.
    pair_counts = compute_offsets(_starts_known_pair(prose))
    is_certain = (is_titled & ~prose.is_lower)[first_indices] | (
        pair_counts[last_indices] > pair_counts[first_indices]
    )
    scores = np.where(is_certain, SCORE_CERTAIN, SCORE_PROBABLE)
    masks = {FULL_NAME: ~is_alone, GIVEN_NAME: is_alone & is_given, FAMILY_NAME: is_alone & ~is_given}
    return [Match(kind, spans[mask], scores[mask]) for kind, mask in masks.items()]


def may_start_certain_name(prose: TokenizedText) -> Mask:
    """Return a mask of words that includes one in every cell where a name scores `SCORE_CERTAIN`."""
    return np.asarray(
        _starts_known_pair(prose)
        | prose.is_cue_word("titles", "spelt_titles")
        | prose.contains_pattern("^D$")
    )


def _starts_known_pair(prose: TokenizedText) -> Mask:
    """Return a mask of the known given names before a known family name, with at most a particle or initial between."""
    precedes_family = np.roll(np.isin(prose.roles, (WordRole.FAMILY, WordRole.FAMILY_OR_WORD)), -1)
    is_link = precedes_family & (prose.is_cue_word("particles") | prose.contains_pattern("^.$"))
    is_given = np.isin(prose.roles, (WordRole.GIVEN, WordRole.GIVEN_OR_WORD)) & np.roll(
        prose.words.positions > 0, -1
    )
    return np.asarray(is_given & (precedes_family | np.roll(is_link, -1)))


def _tag_words(prose: TokenizedText) -> Bytes:
    """Return the ASCII tag of each word in `prose`."""
    tags, is_unknown = _TAG_OF_ROLE[prose.roles], prose.roles == WordRole.UNKNOWN
    is_uncased = prose.is_lower | prose.is_upper
    tags[is_unknown & is_uncased & prose.contains_pattern(_INFLECTED)] = ord("O")
    tags[
        is_unknown
        & prose.expand_to_occurrences(compute_name_log_odds(prose.canonical_keys) > _MIN_NAME_LOG_ODDS)
    ] = ord("N")
    tags[is_unknown & prose.contains_pattern(_DRUG)] = ord("P")
    tags[prose.is_cue_word("short_names") & ~is_uncased] = ord("A")
    # Short words in uniform case are mostly abbreviations: UTI, ECG, pt.
    tags[is_uncased & prose.contains_pattern("^.{1,3}$") & _has_tag(tags, "NU")] = ord("P")
    tags[is_uncased & prose.contains_pattern("^..$")] = ord("O")
    tags[is_uncased] |= _LOWERCASE_BIT

    follows_name = prose.is_after(_has_tag(tags, "GF"))
    is_date: Mask = prose.expand_to_occurrences(
        prose.unique_words.str.to_lowercase().is_in(get_cue_words("calendar"))
    )
    is_date &= ~follows_name & ~prose.is_before(_has_tag(tags, "FN"))
    is_date |= prose.is_cue_word("months_or_names") & prose.is_beside_number
    is_label = prose.is_cue_word("titles", "spelt_titles", "people", "acts") & ~_has_tag(tags, "GFgf")
    is_label &= ~follows_name | is_uncased
    tags[prose.is_function_word | is_date | is_label | prose.contains_pattern(HANGUL_PATTERN)] = ord(".")
    tags[prose.is_cue_word("particles") & ~_has_tag(tags, "GA")] = ord("d")
    is_suffix = prose.is_cue_word("suffixes") & ~_has_tag(tags, "Gg")
    tags[is_suffix & (~is_uncased | prose.is_after(_has_tag(tags, "GAFBNUgafbnu")))] = ord("j")
    is_dotted = prose.words.get_byte_after() == ord(".")
    is_initial = prose.contains_pattern(r"^\p{Lu}$") & (is_dotted | follows_name | ~prose.is_function_word)
    is_initial |= (
        prose.contains_pattern("^.$")
        & prose.is_after(_has_tag(tags, "ga"))
        & (is_dotted | ~prose.is_function_word)
    )
    tags[is_initial] = ord("I")
    tags[
        prose.contains_pattern("^D$")
        & is_dotted
        & prose.is_before(_has_tag(tags, "G"), r"\. ")
        & ~follows_name
    ] = ord(".")  # Dona.
    # The end of a romanised Korean name, as in Min-jun.
    is_syllable = prose.is_lower & prose.contains_pattern("^.{2,5}$") & (prose.roles != WordRole.ORDINARY)
    tags[is_syllable & prose.is_after(_has_tag(tags, "GAFBNUO"), "-")] = ord("U")
    return tags


def _find_continuations(prose: TokenizedText) -> Mask:
    """Return a mask of the words that could continue a name that contains the previous word."""
    case = prose.is_lower + 2 * prose.is_upper
    is_letter = prose.contains_pattern("^.$")
    fits_any_case = is_letter | prose.is_cue_word("particles", "suffixes")
    has_same_case = (case == np.roll(case, 1)) | fits_any_case | np.roll(fits_any_case, 1)
    return np.asarray(
        prose.is_after(True, ' ["“]?|["”] ') & has_same_case
        | prose.is_after(True, "[-’]")
        | prose.is_after(is_letter, r"\. ?")
    )


def _disambiguate_tags(prose: TokenizedText, tags: Bytes, is_titled: Mask) -> Bytes:
    """Return `tags` with ambiguous words retagged as given names where their context indicates a name."""

    def has_tag(accepted_tags: str) -> Mask:
        return _has_tag(tags, accepted_tags)

    is_introduced = prose.is_after(prose.is_cue_word("people"), r" ?[,:(=-]? ?|,\s+")
    follows_cue = prose.is_after(prose.is_cue_word("leads"), ":? ")
    precedes_verb = prose.is_before(prose.is_cue_word("acts"))
    # Capitalization is strong evidence in mid-sentence, and none in a title.
    in_sentence = prose.is_after(
        prose.is_lower & ~prose.is_cue_word("articles"), ",? "
    ) & prose.is_in_cell_with(prose.is_lower & has_tag("o"))
    starts_pair = has_tag("an") & prose.is_before(has_tag("abfnu")) | has_tag("ANU") & prose.is_before(
        has_tag("BNU")
    )
    is_quantity = prose.is_beside_number & has_tag("N")
    is_emphasized = prose.is_upper & prose.is_in_cell_with(prose.is_lower)

    is_name = is_titled & has_tag("ABNUPOafbn")
    is_name |= is_introduced & has_tag("ABNf")
    is_name |= precedes_verb & has_tag("ABNUaf")
    is_name |= follows_cue & has_tag("Af")
    is_name |= in_sentence & has_tag("AN") & ~prose.is_cue_word("months_or_names") & ~is_quantity
    is_name |= starts_pair & (
        is_introduced | follows_cue | in_sentence | is_emphasized | prose.is_before(precedes_verb)
    )
    is_name |= has_tag("AN") & prose.is_before(precedes_verb & has_tag("O"))
    is_name |= (is_introduced | follows_cue | in_sentence) & has_tag("O") & prose.is_before(has_tag("F"))
    is_name |= is_emphasized & has_tag("f") & prose.is_before(has_tag("GAg"), ",? ")  # SMITH, John.
    return np.where(is_name, _copy_tag_case("G", tags), tags)


def _match_tag_patterns(
    prose: TokenizedText, tags: Bytes, is_continuation: Mask, is_titled: Mask
) -> tuple[Indices, Indices]:
    """Return the indices of the first and the last word of each person name in `tags`."""
    tag_bytes = (
        np.column_stack([np.where(is_continuation, ord("-"), ord(" ")), tags]).astype(np.uint8).ravel()
    )
    spans = find_spans(RaggedArray(tag_bytes, 2 * compute_offsets(prose.words.counts)).to_series(), _NAME)
    first_indices, last_indices = spans.starts // 2, spans.ends // 2 - 1
    is_person = is_titled[first_indices] | ~_is_location(prose, first_indices, last_indices)
    return first_indices[is_person], last_indices[is_person]


def _is_location(prose: TokenizedText, first_indices: Indices, last_indices: Indices) -> Mask:
    """Return a mask of the word ranges that name a location: São Paulo, Hospital Albert Einstein, Johnson County."""
    has_capital = ~prose.is_lower
    is_prefix, is_suffix = (
        prose.is_cue_word("place_openers"),
        prose.is_cue_word("place_closers") & has_capital,
    )
    is_prefix &= has_capital | prose.contains_pattern(
        "(?i)^(?:são|sao|santo|santa|san|new|los|las|doença|síndrome)$"
    )
    follows_prefix = prose.is_after(is_prefix) | prose.is_after(
        prose.is_after(is_prefix) & prose.is_cue_word("particles")
    )
    is_listed = (
        to_canonical_key(prose.get_range_spans(first_indices, last_indices).text)
        .is_in(pl.Series(get_cue_words("places", "countries")).implode())
        .to_numpy()
    )
    is_listed = is_listed & ~prose.is_after(prose.is_cue_word("people", "leads"), "[,:]? ")[first_indices]
    is_listed &= ~prose.is_before(prose.is_cue_word("acts"))[last_indices]
    follows_cue = prose.is_after(prose.is_cue_word("place_leads"))[first_indices] & (
        first_indices == last_indices
    )
    has_suffix = (is_suffix | prose.is_before(is_suffix))[last_indices]
    # Few location names are as long as a Brazilian full name.
    is_short = last_indices - first_indices < 3
    return np.asarray(
        (is_prefix | follows_prefix)[first_indices] & is_short | has_suffix | is_listed | follows_cue
    )


def _has_tag(tags: Bytes, accepted_tags: str) -> Mask:
    """Return a mask of the `tags` that are characters of `accepted_tags`."""
    table = np.zeros(0x80, bool)
    table[list(accepted_tags.encode())] = True
    return np.asarray(table[tags])


def _copy_tag_case(tag: str, tags: Bytes) -> Bytes:
    """Return `tag` once per element of `tags`, in that element's case."""
    return np.asarray(ord(tag) | (tags & _LOWERCASE_BIT))
