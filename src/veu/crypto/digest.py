"""The keyed hash: AES-CMAC (NIST SP 800-38B), one AES call for each block position of a whole column."""

from typing import Any

import numpy as np
import polars as pl
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from numpy.typing import NDArray

from veu.arrays import Hashes, Indices, Integers
from veu.crypto.aes import Aes
from veu.text.ragged import RaggedArray, view_windows

_MAX_VECTORIZED_LENGTH = 256  # In bytes. Above it, one library call per value is faster.
_TAG_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_TAG_PAIRS = np.array([first + second for second in _TAG_ALPHABET for first in _TAG_ALPHABET], "S2")
_BYTE_POSITIONS = np.arange(16)
_DATA_MASKS = np.where(np.arange(17)[:, None] > _BYTE_POSITIONS, 0xFF, 0).astype(np.uint8).view(np.uint64)
_PADDING = np.where(np.arange(17)[:, None] == _BYTE_POSITIONS, 0x80, 0).astype(np.uint8).view(np.uint64)


def hash_strings(key: bytes, values: pl.Series) -> Hashes:
    """Return the 16-byte CMAC of each of `values`, as a row of two `uint64`."""
    return hash_bytes(key, RaggedArray.from_utf8(values))


def hash_bytes(key: bytes, text: RaggedArray) -> Hashes:
    """Return the 16-byte CMAC of each row of `text`, as a row of two `uint64`."""
    aes = Aes(key)
    windows = view_windows(np.concatenate([text.items, np.zeros(16, np.uint8)]), 16)
    starts, lengths = text.offsets[:-1], text.lengths
    leading_counts = np.where(lengths > _MAX_VECTORIZED_LENGTH, 0, np.maximum(lengths - 1, 0) >> 4)

    state = np.zeros(len(text), "V16")
    for block in range(leading_counts.max(initial=0)):
        rows = slice(None) if leading_counts.min() > block else np.flatnonzero(leading_counts > block)
        mixed = _view_as_pairs(state[rows]) ^ _view_as_pairs(windows[starts[rows] + 16 * block])
        state[rows] = aes(mixed).view("V16").ravel()

    last_lengths = np.minimum(lengths - 16 * leading_counts, 16)
    last = _view_as_pairs(windows[starts + 16 * leading_counts]) & _DATA_MASKS.take(last_lengths, axis=0)
    hashes = aes(_view_as_pairs(state) ^ last ^ _build_final_masks(aes).take(last_lengths, axis=0))

    for row in np.flatnonzero(lengths > _MAX_VECTORIZED_LENGTH):
        cmac = CMAC(AES(key))
        cmac.update(text.items[starts[row] : starts[row] + lengths[row]].tobytes())
        hashes[row] = np.frombuffer(cmac.finalize(), np.uint64)
    return hashes


def hash_blocks(key: bytes, blocks: NDArray[np.void]) -> Hashes:
    """Like `hash_bytes`, for messages of equal length in whole 16-byte blocks: `blocks[position, row]`."""
    if len(blocks) * 16 > _MAX_VECTORIZED_LENGTH:
        offsets = np.arange(blocks.shape[1] + 1) * 16 * len(blocks)
        return hash_bytes(key, RaggedArray(blocks.T.ravel().view(np.uint8), offsets))
    aes, state = Aes(key), _view_as_pairs(blocks[0])
    for block in blocks[1:]:
        state = aes(state) ^ _view_as_pairs(block)
    return aes(state ^ _build_final_masks(aes)[16:].repeat(len(state), axis=0))


def hash_integers(key: bytes, numbers: Integers) -> Hashes:
    """Return a keyed `uint64` hash of each of `numbers`."""
    blocks = np.zeros((len(numbers), 2), np.uint64)
    blocks[:, 0] = numbers
    return Aes(key)(blocks)[:, 0]


def sample_integers(seeds: Hashes, counters: Integers | int, bounds: Integers | int) -> Indices:
    """Return a pseudorandom integer below `bounds` for each secret seed.

    `counters` is the index in the seed's SplitMix64 sequence.
    """
    state = seeds + np.atleast_1d(counters).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    state >>= np.uint64(33)
    result: Indices = (state.view(np.int64) * bounds) >> 31
    return result


def encode_base32(hashes: Hashes, length: int) -> pl.Series:
    """Encode each hash as `length` lower-case letters and digits of five bits each.

    `length` is at most 12.
    """
    return RaggedArray.from_parts(encode_base32_bytes(hashes, length)).to_series()


def encode_base32_bytes(hashes: Hashes, length: int) -> NDArray[np.bytes_]:
    """Like `encode_base32`, but return an array of byte strings."""
    pairs = np.empty((len(hashes), -(-length // 2)), "S2")
    for position in range(pairs.shape[1]):
        pairs[:, position] = _TAG_PAIRS.take((hashes >> np.uint64(10 * position)).view(np.int64) & 1023)
    return pairs.view(f"S{2 * pairs.shape[1]}").ravel().astype(f"S{length}", copy=False)


def _view_as_pairs(blocks: NDArray[Any]) -> Hashes:
    return blocks.view(np.uint64).reshape(-1, 2)


def _build_final_masks(aes: Aes) -> Hashes:
    """Return the padding XOR the CMAC subkey, for each length of the last block from 0 to 16 bytes."""
    number = int.from_bytes(aes(np.zeros((1, 2), np.uint64)).tobytes())
    subkeys = []
    for _ in range(2):
        number = (number << 1) ^ ((1 << 128 | 0x87) if number >> 127 else 0)
        subkeys.append(np.frombuffer(number.to_bytes(16), np.uint64))
    masks: Hashes = _PADDING ^ np.array([subkeys[1]] * 16 + [subkeys[0]])
    return masks
