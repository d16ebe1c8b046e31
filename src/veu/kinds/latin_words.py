"""Portuguese and English words for surrogate names and addresses."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from veu.arrays import Indices, Integers, Mask
from veu.kinds.column_words import ColumnWords
from veu.kinds.kind import SurrogateConfig
from veu.kinds.vocabulary import WordPools, load_word_lists

PARTICLES = "da das de del della di do dos du e la le van von der den y and ou or".split()

# Pool indices: three of common names, then the same three with rare names, in Portuguese and then in English.
FEMALE, MALE, FAMILY, RARE_OFFSET, ENGLISH_OFFSET, _INITIAL = 0, 1, 2, 3, 6, 12
_PARTS = ("female", "male", "family")
_SURNAMES_BY_PARTICLE = {
    "de": "",
    "da": "Silva Costa Cunha Cruz Rocha Mota Luz Paz Rosa Mata Fonseca Silveira Conceição Veiga Gama Paixão Serra",
    "do": "Nascimento Amaral Prado Carmo Couto Monte Rego Sacramento",
    "dos": "Santos Reis Anjos Passos Rios",
    "das": "Neves Chagas",
}


@cache
def load_name_pools(ascii_only: bool) -> WordPools:
    """Return the pools of given and family names, followed by initials and particles."""
    pools: list[Sequence[str]] = []
    for lists in (load_word_lists("pt_BR"), load_word_lists("en_US")):
        pools += [lists[part] for part in _PARTS] + [
            lists[part] * 2 + lists[f"rare_{part}"] for part in _PARTS
        ]
    return WordPools(
        [*pools, "ABCDEFGHIJLMNOPRSTV", [word.title() for word in _SURNAMES_BY_PARTICLE]],
        ascii_only=ascii_only,
    )


def get_language_offsets(portuguese: Mask, english: Mask, config: SurrogateConfig) -> Integers:
    """Return each value's pool index offset, from masks of the evidence for each language.

    `config.locale` only breaks ties, so a value of a known language has one surrogate under any locale.
    """
    return np.where(portuguese == english, config.locale == "en_US", english) * ENGLISH_OFFSET


def replace_latin_words(
    text: ColumnWords, selected: Mask, pool: Integers, counters: Integers, config: SurrogateConfig
) -> pl.Series:
    """Return the values with each `selected` word replaced by a different word from its `pool`, in the same case."""
    pools, indices = load_name_pools(config.ascii_only), np.flatnonzero(selected)
    codes, word_indices = text.codes[indices], np.zeros(len(selected), np.intp)
    if text.is_letter.any():
        pool = np.where(text.is_letter[codes], _INITIAL, pool)
    word_indices[indices] = pools.sample_indices(
        pool, text.seeds[text.spans.rows[indices]], counters, text.get_canonical_ids(pools)[codes]
    )

    # A particle must agree with the new word after it. If kept, `dos` would almost reveal Santos.
    particles = np.flatnonzero(text.expand_to_occurrences(text.is_in(_SURNAMES_BY_PARTICLE)) & ~selected)
    particles = particles[~text.is_last[particles]]
    particles = particles[selected[particles + 1]]
    word_indices[particles] = _build_particle_table(config.ascii_only)[word_indices[particles + 1]]
    if particles.size:
        indices = np.flatnonzero(selected | (np.bincount(particles, minlength=len(selected)) > 0))
    return text.replace_words_from(
        indices, pools.case_variants, word_indices[indices] + (text.case * len(pools))[text.codes[indices]]
    )


@cache
def _build_particle_table(ascii_only: bool) -> Indices:
    """Return a table from each word index to the index of the particle that precedes that word."""
    pools = load_name_pools(ascii_only)
    table = np.zeros(len(pools), np.int64)
    for particle, surnames in _SURNAMES_BY_PARTICLE.items():
        table[pools.find_indices(surnames.split()) if surnames else slice(None)] = pools.find_indices(
            [particle]
        )[0]
    return table
