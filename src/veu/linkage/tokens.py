"""Split normalized values into overlapping n-grams, so that a typo changes only a few tokens."""

import numpy as np
import polars as pl

from veu.arrays import Indices, Mask
from veu.crypto.digest import hash_integers, hash_strings
from veu.linkage.normalization import SPACE
from veu.linkage.schema import TokenizerName
from veu.text.ragged import RaggedArray

_CHARACTER_BITS = 16


def hash_tokens(values: pl.Series, tokeniser: TokenizerName, key: bytes) -> list[RaggedArray]:
    """Return the keyed hashes of the tokens of `values`, in one `Ragged` per token type."""
    ngram_key, value_key = key[:32], key[32:]
    is_filled = (values != "").to_numpy()
    seed_groups = []
    if tokeniser in ("code", "date", "category"):
        hashes = np.ascontiguousarray(hash_strings(value_key, values)[:, 0])
        seed_groups.append(RaggedArray(hashes, np.arange(len(values) + 1)).filter_items(is_filled))
    if tokeniser != "category":
        for ngrams in _extract_ngrams(values, is_filled, tokeniser):
            seed_groups.append(
                RaggedArray(np.ascontiguousarray(hash_integers(ngram_key, ngrams.items)), ngrams.offsets)
            )
    return seed_groups


def estimate_token_count(length: int, tokeniser: TokenizerName) -> int:
    """Return the approximate number of tokens in a value of `length` characters."""
    return {"category": 1, "date": length, "code": length + 2}.get(tokeniser, 2 * length + 1)


def _extract_ngrams(values: pl.Series, is_filled: Mask, tokeniser: TokenizerName) -> list[RaggedArray]:
    """Return the bigrams of `values` and, for names and text, their trigrams, each packed into an integer."""
    if tokeniser == "date":
        # Date bigrams include their position: the 12 of a year differs from the 12 of a month.
        digits = RaggedArray.from_utf8(values)
        bigrams, is_complete = _pack_ngrams(digits, 2)
        return [RaggedArray(bigrams | digits.positions << 48, digits.offsets).filter_items(is_complete)]
    text = RaggedArray.from_characters((" " + values + " ").zip_with(pl.Series(is_filled), values))
    bigrams, is_complete = _pack_ngrams(text, 2)
    ngrams = [RaggedArray(bigrams, text.offsets).filter_items(is_complete)]
    if tokeniser != "code":
        # No trigram spans two words, so word order does not matter.
        trigrams, is_complete = _pack_ngrams(text, 3)
        ngrams.append(
            RaggedArray(trigrams, text.offsets).filter_items(is_complete & (np.roll(text.items, -1) != SPACE))
        )
    return ngrams


def _pack_ngrams(text: RaggedArray, length: int) -> tuple[Indices, Mask]:
    """Return the packed n-gram of `length` that starts at each position, and a mask of those that end in their row."""
    ngrams = text.items.astype(np.int64)
    is_complete = np.ones(len(ngrams), bool)
    for step in range(1, length):
        ngrams <<= _CHARACTER_BITS
        ngrams[:-step] |= text.items[step:]
        is_complete[text.offsets[1:][text.lengths >= step] - step] = False
    return ngrams, is_complete
