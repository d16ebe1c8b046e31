"""Encode records as keyed Bloom filters. All the fields of a record share one filter."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from veu.arrays import Floats, Hashes, Indices
from veu.crypto.key import Key
from veu.linkage.jit import jit_kernel
from veu.linkage.normalization import normalize_values
from veu.linkage.schema import FILTER_BITS, FILTER_WORDS, MIN_TOTAL_WEIGHT, Field, Schema
from veu.linkage.similarities import Filters
from veu.linkage.tokens import estimate_token_count, hash_tokens
from veu.text.columns import factorize_values
from veu.text.dates import DateConvention

# Bit positions drawn for a typical record. Some collide, which leaves about a third of the bits set.
_DRAWS_PER_RECORD = 0.42 * FILTER_BITS
_MAX_DRAWS_PER_TOKEN = 64


def encode_filters(
    rows: pl.DataFrame, schema: Schema, key: Key, dates: Mapping[str, DateConvention]
) -> Filters:
    """Return one filter per record of `rows`, whose text columns are named after the fields of `schema`.

    `dates` gives the date format of each field. A record with too little data gets an empty filter, because it could be
    neither linked nor protected from frequency analysis. Raise `VeuError` if `key` is not a linkage key.
    """
    filters = np.zeros((rows.height, FILTER_WORDS), np.uint64)
    weights, filled_fields = np.zeros(rows.height), np.zeros(rows.height, np.int64)
    for name, field in sorted(schema.fields.items()):
        values, indices = factorize_values(rows[name])
        values = normalize_values(values, field.tokens, dates.get(name, DateConvention()))
        field_key = key.require_purpose("linkage").derive(f"tokens/{field.group or name}", 64)
        _merge_bits(
            filters,
            _encode_values(values, field, _DRAWS_PER_RECORD * field.weight / schema.weight, field_key),
            indices,
        )
        is_filled = (values != "").to_numpy()[indices]
        weights += field.weight * is_filled
        filled_fields += is_filled
    filters[(weights < MIN_TOTAL_WEIGHT - 1e-6) | (filled_fields < min(2, len(schema.fields)))] = 0
    return filters


def _encode_values(values: pl.Series, field: Field, draws: float, key: bytes) -> Filters:
    """Return one filter per value, in which a value of typical length draws `draws` bit positions."""
    seed_groups = hash_tokens(values, field.tokens, key)
    token_counts = np.maximum(sum(seeds.lengths for seeds in seed_groups), 1)
    # Information grows sublinearly with the length of a value, hence the geometric mean.
    draws_per_token = draws / np.sqrt(token_counts * estimate_token_count(field.length, field.tokens))
    bits = np.zeros((len(values), FILTER_WORDS), np.uint64)
    for seeds in seed_groups:
        set_bits(bits, seeds.items, seeds.offsets, np.minimum(draws_per_token, _MAX_DRAWS_PER_TOKEN))
    return bits


@jit_kernel
def set_bits(bits: Filters, seeds: Hashes, offsets: Indices, draws: Floats) -> None:
    """Set about `draws[row]` bits of `bits[row]` for each of the row's `seeds`, which `offsets` delimits.

    Each seed starts a SplitMix64 sequence of bit positions. Its low byte rounds a fractional number of draws.
    """
    for row in range(len(bits)):
        for token in range(offsets[row], offsets[row + 1]):
            state = seeds[token]
            for _ in range(max(1, int(draws[row] + (state & np.uint64(255)) / 256))):
                state += np.uint64(0x9E3779B97F4A7C15)
                mixed = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
                mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
                position = mixed >> np.uint64(54)
                bits[row, position >> np.uint64(6)] |= np.uint64(1) << (position & np.uint64(63))


@jit_kernel
def _merge_bits(filters: Filters, bits: Filters, indices: Indices) -> None:
    """OR `bits[indices[row]]` into each row of `filters`."""
    for row in range(len(filters)):
        for word in range(FILTER_WORDS):
            filters[row, word] |= bits[indices[row], word]
