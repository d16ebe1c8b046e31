"""Recognize Portuguese and English addresses, after excluding the words that no address contains."""

import numpy as np

from veu.arrays import Mask
from veu.kinds.generic.street_address import STREET_ADDRESS
from veu.recognizers.base import SCORE_PROBABLE, Match, find_between
from veu.recognizers.free_text.addresses import english, portuguese
from veu.recognizers.free_text.cues import build_cue_pattern
from veu.recognizers.free_text.lexicon import WordRole
from veu.recognizers.free_text.tokens import SENTINEL, WORD_BOUNDARY, TokenizedText, exclude_spans
from veu.text.spans import find_spans

_AMOUNT = (
    rf"{WORD_BOUNDARY}\d+[ -]?(?i:{build_cue_pattern('units')}){WORD_BOUNDARY}|\d+(?:[/:]\d\d+)+|\$ ?\d+"
)
_RESIDENCE_VERBS = "mora|moro|morava|reside|residente|domiciliad[oa]|mudou-se|mudou|entregar|entregue"
_ADDRESS_CUE = (
    f"(?i:(?:{_RESIDENCE_VERBS}) (?:em|n[ao]|[aà]|para) |(?:endere[cç]o|address)(?: [a-z]{{3,12}})?: ?)"
)


def find_latin_addresses(prose: TokenizedText) -> list[Match]:
    """Return the Latin-script addresses in `prose`."""
    text = exclude_spans(prose.values, prose.words[_is_stop_word(prose)], find_spans(prose.values, _AMOUNT))
    complete = find_spans(text, f"{portuguese.ADDRESS}|{english.ADDRESS}")

    # Without both a type and a number, a street name ends at the first ordinary word.
    text = exclude_spans(text, complete, prose.words[_is_ordinary_text(prose)])
    flagged = exclude_spans(text, flagged=find_spans(prose.values, _ADDRESS_CUE))
    cued = find_between(flagged, SENTINEL, f"{portuguese.WITHOUT_TYPE}|{english.WITHOUT_TYPE}")
    unnumbered = find_spans(exclude_spans(text, cued), portuguese.WITHOUT_NUMBER)
    return [
        Match(STREET_ADDRESS, spans.with_cells(prose.words.cells), SCORE_PROBABLE)
        for spans in (complete, cued, unnumbered)
    ]


def _is_stop_word(prose: TokenizedText) -> Mask:
    """Return a mask of the function words, except those in an address: Rua A; Salem, OR; Costa e Silva."""
    is_code = (
        prose.contains_pattern("^[A-Z]$")
        | prose.contains_pattern(r"^\p{Lu}{2}$|^(?i:no)$") & prose.is_beside_number
    )
    is_state = prose.contains_pattern(f"^(?:{portuguese.STATE}|IN|OR|ME|OK|ID|US)$") & prose.is_after(
        True, " ?[,/–-] ?"
    )
    is_state |= (
        prose.contains_pattern("^(?i:in|or|me|ok|id)$") & prose.is_after(True, ", ") & prose.is_beside_number
    )
    is_direction = prose.contains_pattern("^(?i:se)$") & prose.is_after(
        prose.contains_pattern(f"^{english.STREET_TYPE}$")
    )
    is_capitalised = ~prose.is_lower & ~prose.is_upper
    is_in_name = is_capitalised & prose.is_after(True, "[^.]* ")
    is_in_name |= (
        prose.contains_pattern("^e$") & prose.is_after(is_capitalised) & prose.is_before(is_capitalised)
    )
    return np.asarray(prose.is_function_word & ~(is_code | is_state | is_direction | is_in_name))


def _is_ordinary_text(prose: TokenizedText) -> Mask:
    """Return a mask of the ordinary words that neither case nor context marks as part of a street name."""
    is_uncased = prose.is_lower | prose.is_upper & ~prose.is_in_cell_with(prose.is_lower)
    is_particle = prose.contains_pattern(f"^{portuguese.PARTICLE}$")
    is_street_type = prose.contains_pattern(
        f"^(?:{portuguese.STREET_TYPE_WORD}|{portuguese.STREET_TYPE_ABBREVIATION})$"
    )
    is_unit = prose.contains_pattern(f"^(?:{portuguese.UNIT_TYPE}|(?i:bairro|cep))$") & prose.is_after(
        True, r".*\d.*"
    )
    is_ordinary = (prose.roles == WordRole.ORDINARY) & is_uncased & ~(is_particle | is_street_type | is_unit)
    return np.asarray(is_ordinary | is_particle & ~prose.is_before(~is_ordinary & ~prose.is_function_word))
