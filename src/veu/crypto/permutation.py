"""Keyed permutations of integers and codes. They are one to one, and the key inverts them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Indices, Integers
from veu.crypto.aes import Aes
from veu.crypto.digest import hash_blocks, hash_integers, sample_integers
from veu.crypto.ff1 import apply_ff1
from veu.text.symbols import FIRST_HANGUL, LETTER_A, get_alphabet_ranges

_MIN_FF1_DOMAIN = 1_000_000
_ROUNDS = 10
_CACHED_SYMBOLS = 800_000  # About as many as stay in the CPU cache between rounds.
_NO_TWEAK = np.zeros(1, np.uint64)


@dataclass(frozen=True, repr=False)
class KeyedPermutation:
    """A family of permutations, inverted if `reverse`. A tweak selects a member."""

    key: bytes
    reverse: bool = False
    independent: bool = False
    """Whether the members are independent below a million values too, where they otherwise rotate one ring."""

    def permute_integers(
        self, numbers: Integers, sizes: Integers | int, tweaks: Integers = _NO_TWEAK
    ) -> Indices:
        """Permute each of `numbers` within `range(size)`, for its element of `sizes` (at most 2**63)."""
        numbers, tweaks = numbers.astype(np.uint64), tweaks.astype(np.uint64)
        if isinstance(sizes, int):
            return self._permute_domain(sizes, numbers, tweaks).view(np.int64)
        if len(sizes) and sizes.min() == sizes.max():
            return self._permute_domain(int(sizes[0]), numbers, tweaks).view(np.int64)
        for size in pl.Series(sizes).unique():
            rows = np.flatnonzero(sizes == size)
            numbers[rows] = self._permute_domain(int(size), numbers[rows], _select_tweaks(tweaks, rows))
        return numbers.view(np.int64)

    def permute_symbols(self, block: Integers, tweaks: Integers = _NO_TWEAK) -> Integers:
        """Permute the codes in `block[position, row]`, keeping each symbol within its alphabet."""
        if block.max(initial=0) < LETTER_A:
            return self.permute_numerals(block, 10, tweaks)
        highest, result = block.max(axis=0), block.copy()
        digit_rows = np.flatnonzero(highest < LETTER_A)
        result[:, digit_rows] = self.permute_numerals(
            block.take(digit_rows, axis=1), 10, _select_tweaks(tweaks, digit_rows)
        )
        for mask, max_length in (
            ((highest >= LETTER_A) & (highest < FIRST_HANGUL), 12),
            (highest >= FIRST_HANGUL, 4),
        ):
            if mask.any():
                rows = slice(None) if mask.all() else np.flatnonzero(mask)
                alphabet_starts, radices = get_alphabet_ranges(subset := np.ascontiguousarray(block[:, rows]))
                result[:, rows] = alphabet_starts + self._permute_digits(
                    subset - alphabet_starts, radices, max_length, _select_tweaks(tweaks, rows)
                )
        return result

    def permute_numerals(self, block: Integers, radix: int, tweaks: Integers = _NO_TWEAK) -> Integers:
        """Permute the numerals in `block[position, row]`, whose digits are all below `radix`."""
        return self._permute_digits(block, radix, int(62 / math.log2(radix)), tweaks)

    def _permute_digits(
        self, block: Integers, radices: Integers | int, max_length: int, tweaks: Integers
    ) -> Integers:
        """Permute codes as single integers if they have at most `max_length` digits, else by Feistel network."""
        if not block.size:
            return block
        if len(block) > max_length:
            radices, step = np.broadcast_to(radices, block.shape), max(1, _CACHED_SYMBOLS // len(block))
            chunks = (slice(start, start + step) for start in range(0, block.shape[1], step))
            return np.hstack(
                [
                    self._apply_feistel(block[:, rows], radices[:, rows], _select_tweaks(tweaks, rows))
                    for rows in chunks
                ]
            )
        sizes = radices ** len(block) if isinstance(radices, int) else radices.prod(axis=0, dtype=np.int64)
        return integers_to_digits(
            self.permute_integers(digits_to_integers(block, radices), sizes, tweaks), len(block), radices
        )

    def _apply_feistel(self, block: Integers, radices: Integers, tweaks: Integers) -> Integers:
        """Apply ten Feistel rounds, as in FF1, to codes of any length and mixed radix.

        Each round adds a keystream, seeded by the hash of one half, to the other half digit by digit.
        """
        # A step takes 16 bits of keystream, or 32 for Hangul, and a symbol is stored in as many.
        symbol_bytes = 2 if radices.max() < 256 else 4
        slices, aes = (slice(len(block) // 2), slice(len(block) // 2, None)), Aes(self.key)
        halves = [_pack_blocks(block[half_slice], symbol_bytes, 0) for half_slice in slices]
        moduli = [_pack_blocks(radices[half_slice], symbol_bytes, 1) for half_slice in slices]
        header = np.empty((1, block.shape[1], 2), "<u8")
        header[0, :, 0] = tweaks
        for round_index in reversed(range(_ROUNDS)) if self.reverse else range(_ROUNDS):
            changed, other, radix = (
                halves[round_index % 2],
                halves[1 - round_index % 2],
                moduli[round_index % 2],
            )
            header[0, :, 1] = (len(block) * _ROUNDS + round_index) * 8 + symbol_bytes
            seeds = hash_blocks(self.key, np.concatenate([header, other.view("<u8")]).view("V16")[..., 0])
            counters = np.repeat(seeds[None], len(changed), axis=0)
            counters[..., 0] += np.arange(len(changed), dtype=np.uint64)[:, None]
            stream = aes(counters.reshape(-1, 2)).view(radix.dtype).reshape(radix.shape)
            steps = (np.multiply(stream, radix, dtype=f"u{2 * symbol_bytes}") >> 8 * symbol_bytes).astype(
                radix.dtype
            )
            changed += radix - steps if self.reverse else steps
            np.minimum(changed, changed - radix, out=changed)  # A negative difference underflows.
        digits = [half.transpose(0, 2, 1).reshape(-1, block.shape[1]) for half in halves]
        return np.vstack(
            [half[: len(block[half_slice])] for half, half_slice in zip(digits, slices, strict=True)],
            dtype=np.int16,
            casting="unsafe",
        )

    def _permute_domain(
        self, size: int, numbers: NDArray[np.uint64], tweaks: NDArray[np.uint64]
    ) -> NDArray[np.uint64]:
        """Permute `numbers` within `range(size)`: by FF1 with cycle walking, or a ring if `size` is small."""
        if size >= _MIN_FF1_DOMAIN:
            return self._apply_ff1(size, numbers, tweaks, reverse=self.reverse)
        if not self.independent:
            return self._rotate_ring(size, numbers, tweaks)
        # FF1 orders a separate ring for each tweak. One step along it leaves no fixed point.
        ranks = self._apply_ff1(size, numbers, tweaks, reverse=False) + (size - 1 if self.reverse else 1)
        return self._apply_ff1(size, ranks % size, tweaks, reverse=True)

    def _apply_ff1(
        self, size: int, numbers: NDArray[np.uint64], tweaks: NDArray[np.uint64], *, reverse: bool
    ) -> NDArray[np.uint64]:
        """Encrypt `numbers` within `range(size)` by cycle walking, or decrypt them if `reverse`."""
        # FF1 takes any radix up to 65,536, so there is one whose numerals only just cover the size.
        length, radix = 2, math.isqrt(size - 1) + 1
        if radix > 1 << 16:
            length, radix = 4, math.isqrt(radix - 1) + 1
        half = np.uint64(radix ** (length // 2))

        def encrypt(numbers: NDArray[np.uint64], tweaks: NDArray[np.uint64]) -> NDArray[np.uint64]:
            left = numbers // half
            as_bytes = tweaks.astype(">u8").view(np.uint8).reshape(-1, 8)
            left, right = apply_ff1(
                self.key, radix, length, (left, numbers - left * half), as_bytes, reverse=reverse
            )
            result: NDArray[np.uint64] = left * half + right
            return result

        numbers = encrypt(numbers, tweaks)
        rows = np.flatnonzero(numbers >= size)
        while len(rows):
            numbers[rows] = encrypt(numbers[rows], _select_tweaks(tweaks, rows))
            rows = rows[numbers[rows] >= size]
        return numbers

    def _rotate_ring(
        self, size: int, numbers: NDArray[np.uint64], tweaks: NDArray[np.uint64]
    ) -> NDArray[np.uint64]:
        """Rotate `numbers` along a secret ordering of a domain too small for FF1. There is no fixed point."""
        ring, ring_indices = _build_ring(self.key, size)
        # Without a tweak the step is 1, so that cycle walking visits every other value before it returns.
        steps = 1 + sample_integers(hash_integers(self.key, tweaks), size, size - 1) * (tweaks != 0)
        rotated: Integers = ring[(ring_indices[numbers] + (-steps if self.reverse else steps)) % size]
        return rotated.astype(np.uint64)


def cycle_walk(
    block: NDArray[Any],
    step: Callable[[NDArray[Any]], NDArray[Any]],
    invariant: Callable[[NDArray[Any]], NDArray[Any]],
) -> NDArray[Any]:
    """Repeat the permutation `step` until `invariant` has its original value in each row.

    The result is still a permutation. An invariant that one value in n satisfies takes about n steps.
    """
    expected, result = invariant(block), step(block)
    rows = np.flatnonzero(invariant(result) != expected)
    while len(rows):
        result[..., rows] = stepped = step(result[..., rows])
        rows = rows[invariant(stepped) != expected[rows]]
    return result


def digits_to_integers(block: Integers, radices: Integers | int = 10) -> Indices:
    """Return the integer value of each numeral in `block[position, row]`, most significant digit first."""
    number = np.zeros(block.shape[1], np.int64)
    for position, symbols in enumerate(block):
        number *= radices if isinstance(radices, int) else radices[position]
        number += symbols
    return number


def integers_to_digits(number: Integers, length: int, radices: Integers | int = 10) -> Integers:
    """Return `length` digits of each `number` as `block[position, row]`: the inverse of `digits_to_integers`."""
    block = np.empty((length, len(number)), np.int16)
    for position in reversed(range(length)):
        radix = radices if isinstance(radices, int) else radices[position]
        quotient = number // radix
        block[position], number = number - quotient * radix, quotient
    return block


def _pack_blocks(digits: Integers, symbol_bytes: int, padding: int) -> NDArray[Any]:
    """Reshape `[position, row]` to `[block, row, position]`, with 16 bytes per block."""
    table = np.full(
        (-(-len(digits) * symbol_bytes // 16) * 16 // symbol_bytes, digits.shape[1]),
        padding,
        f"<u{symbol_bytes}",
    )
    table[: len(digits)] = digits
    return table.reshape(-1, 16 // symbol_bytes, digits.shape[1]).transpose(0, 2, 1).copy()


def _select_tweaks(tweaks: NDArray[Any], rows: Indices | slice) -> NDArray[Any]:
    return tweaks if len(tweaks) == 1 else tweaks[rows]


@lru_cache(maxsize=32)
def _build_ring(key: bytes, size: int) -> tuple[Indices, Indices]:
    """Return a keyed ordering of `range(size)`, and its inverse."""
    ring = np.argsort(hash_integers(key, np.arange(size) | size << 40)).astype(np.int32)
    ring_indices = np.empty_like(ring)
    ring_indices[ring] = np.arange(size, dtype=np.int32)
    return ring, ring_indices
