"""Check digits, and permutations that preserve them, shared by the identifier kinds.

A block holds codes of one length as symbols, `block[position, row]`; see `veu.text.symbols`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from veu.arrays import Integers, Mask
from veu.crypto.permutation import KeyedPermutation, cycle_walk, digits_to_integers, integers_to_digits
from veu.kinds.kind import SurrogateConfig, SurrogateGenerator
from veu.text.columns import apply_where
from veu.text.ragged import RaggedArray
from veu.text.symbols import check_symbols, map_hex_symbols, map_symbols

type BlockPermutation = Callable[[Integers, KeyedPermutation], Integers]
type BlockFunction = Callable[[Integers], Integers]

UUID_PATTERN = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
# A random row key: a UUID with or without hyphens, or a MongoDB object id.
UUID_KEY_PATTERN = (
    rf"\{{?{UUID_PATTERN}\}}?|[0-9a-f]{{12}}[147][0-9a-f]{{3}}[89ab][0-9a-f]{{15}}|[4-7][0-9a-f]{{23}}"
)
_MIN_HEX_LENGTH = 24  # MongoDB's object ids; UUIDs and digests are longer.
_MAX_INTEGER_DIGITS = 18
_INVERSES = np.array([0, *(pow(number, -1, 11) for number in range(1, 11))], np.int16)


def make_permuting_generator(
    label: str, permute: BlockPermutation, *, letters: bool = False
) -> SurrogateGenerator:
    """Return a generator that applies `permute` to the digits of each value, and to its letters if `letters`.

    `label` is the key derivation label.
    """

    def replace(values: pl.Series, config: SurrogateConfig) -> pl.Series:
        permutation = config.derive_permutation(label)
        return map_symbols(values, lambda block: permute(block, permutation), letters=letters)

    return replace


def make_scrambling_generator(label: str) -> SurrogateGenerator:
    """Return a format-preserving generator for codes without a rule: digits stay digits, letters stay letters.

    Long hexadecimal codes stay hexadecimal. `label` is the key derivation label.
    """

    def replace(values: pl.Series, config: SurrogateConfig) -> pl.Series:
        permutation = config.derive_permutation(label)

        def permute_hex(block: Integers) -> Integers:
            return permutation.permute_numerals(block, 16)

        def permute_other(block: Integers) -> Integers:
            return transform_codes_where(
                block.max(axis=0) < 10,
                block,
                lambda subset: permute_significant_digits(subset, permutation),
                permutation.permute_symbols,
            )

        def make_transform(
            map_blocks: Callable[[pl.Series, BlockFunction], pl.Series], step: BlockFunction
        ) -> Callable[[pl.Series], pl.Series]:
            return lambda subset: map_blocks(subset, lambda block: cycle_walk(block, step, _is_hexadecimal))

        text = RaggedArray.from_utf8(values)
        is_hexadecimal = text.lengths >= _MIN_HEX_LENGTH
        if is_hexadecimal.any():
            is_hexadecimal &= text.count_per_row((text.items | 0x20) - ord("g") < 20) == 0
        if is_hexadecimal.any():
            is_hexadecimal &= check_symbols(values, _is_hexadecimal)
        return apply_where(
            is_hexadecimal,
            values,
            make_transform(map_hex_symbols, permute_hex),
            make_transform(map_symbols, permute_other),
        )

    return replace


def _is_hexadecimal(block: Integers) -> Mask:
    highest: Integers = block.max(axis=0)
    return (highest >= 10) & (highest < 16) & (len(block) >= _MIN_HEX_LENGTH)


def permute_significant_digits(digits: Integers, permutation: KeyedPermutation) -> Integers:
    """Permute `digits` among the numbers with as many significant digits.

    Leading zeros are preserved, so `0042` and `42` still join. 0 maps to itself.
    """
    result, pending = digits.copy(), np.ones(digits.shape[1], bool)
    for zero_count in np.flatnonzero(digits.any(axis=1)):
        if not (starting := pending & (digits[zero_count] != 0)).any():
            continue
        rows, length = (
            slice(None) if starting.all() else np.flatnonzero(starting),
            len(digits) - int(zero_count),
        )
        significant, smallest = digits[zero_count:, rows], 10 ** (length - 1)
        if length > _MAX_INTEGER_DIGITS:
            result[zero_count:, rows] = cycle_walk(
                significant, permutation.permute_symbols, lambda subset: subset[0] == 0
            )
        else:
            shuffled = smallest + permutation.permute_integers(
                digits_to_integers(significant) - smallest, 9 * smallest
            )
            result[zero_count:, rows] = integers_to_digits(shuffled, length)
        if not (pending := pending & ~starting).any():
            break
    return result


def preserve_prefix(prefix_length: int) -> BlockPermutation:
    """Return a permutation that preserves the first `prefix_length` symbols, and uses them as its tweak."""
    return lambda block, permutation: np.vstack(
        [
            block[:prefix_length],
            permutation.permute_symbols(block[prefix_length:], digits_to_integers(block[:prefix_length], 36)),
        ]
    )


def preserve_invariant(
    invariant: Callable[[Integers], Integers | Mask],
    permute: BlockPermutation = lambda block, permutation: permutation.permute_symbols(block),
) -> BlockPermutation:
    """Return `permute`, restricted by cycle walking to codes with the same value of `invariant`."""
    return lambda block, permutation: cycle_walk(
        block, lambda subset: permute(subset, permutation), invariant
    )


def preserve_remainder_ten(
    remainder: BlockFunction,
    permute: BlockPermutation = lambda block, permutation: permutation.permute_symbols(block),
) -> BlockPermutation:
    """Return a permutation that preserves whether a code's weighted `remainder` modulo 11 is 10.

    Such codes are rare, so cycle walking to the next is slow. Their last digit is computed from the rest
    instead.
    """

    def compute_last_digit(head: Integers) -> Integers:
        remainders = [remainder(np.vstack([head, np.full_like(head[0], digit)])) for digit in (0, 1)]
        return np.asarray((10 - remainders[0]) * _INVERSES.take((remainders[1] - remainders[0]) % 11) % 11)

    def permute_tens(block: Integers, permutation: KeyedPermutation) -> Integers:
        head = preserve_invariant(lambda subset: compute_last_digit(subset) == 10, permute)(
            block[:-1], permutation
        )
        return np.vstack([head, compute_last_digit(head)])

    permute_others = preserve_invariant(lambda block: remainder(block) == 10, permute)
    return lambda block, permutation: transform_codes_where(
        remainder(block) == 10,
        block,
        lambda subset: permute_tens(subset, permutation),
        lambda subset: permute_others(subset, permutation),
    )


def transform_codes_where(
    selected: Mask, block: Integers, transform: BlockFunction, otherwise: BlockFunction
) -> Integers:
    """Apply `transform` to the `selected` codes of `block`, and `otherwise` to the rest."""
    if selected.all() or not selected.any():
        return (transform if selected.all() else otherwise)(block)
    result = np.empty_like(block)
    for rows, function in ((np.flatnonzero(selected), transform), (np.flatnonzero(~selected), otherwise)):
        result[:, rows] = function(block.take(rows, axis=1))
    return result


@dataclass(frozen=True)
class CheckDigits:
    """The last `count` digits of a code, which `compute` derives from the preceding symbols."""

    count: int
    compute: BlockFunction

    def check_block(self, block: Integers) -> Mask:
        """Return a mask of the codes in `block` whose check digits are correct."""
        return np.asarray((block[-self.count :] == self.compute(block[: -self.count])).all(axis=0))

    def check_values(self, values: pl.Series) -> Mask:
        """Return a mask of the `values` whose check digits are correct."""
        return check_symbols(values, self.check_block)

    def wrap_permutation(
        self, permute: BlockPermutation = lambda body, permutation: permutation.permute_symbols(body)
    ) -> BlockPermutation:
        """Return a permutation that applies `permute` to the body and recomputes the check digits.

        They differ from the correct digits by the same amount as the original's, so validity is preserved.
        """

        def permute_with_checks(block: Integers, permutation: KeyedPermutation) -> Integers:
            body = block[: -self.count]
            new = permute(body, permutation)
            return np.vstack(
                [new, reduce_modulo(block[-self.count :] - self.compute(body) + self.compute(new), 10)]
            )

        return permute_with_checks


def reduce_modulo(numbers: Integers, modulus: int) -> Integers:
    """Return `numbers % modulus`, several times faster than the operator."""
    return np.asarray(numbers - numbers // modulus * modulus)


def compute_weighted_sum(block: Integers, weights: Iterable[int]) -> Integers:
    """Return the sum of each code's symbols, multiplied by `weights`."""
    total = np.zeros(block.shape[1], np.int16)
    for symbols, weight in zip(block, weights, strict=True):
        total += symbols * weight
    return total


def make_mod11_check(*weights: Iterable[int]) -> CheckDigits:
    """Return Brazil's usual check, with one digit per list of `weights`: 11 minus the remainder, or 0 if over 9."""

    def compute(block: Integers) -> Integers:
        for digit_weights in weights:
            block = np.vstack(
                [block, reduce_modulo(reduce_modulo(-compute_weighted_sum(block, digit_weights), 11), 10)]
            )
        return block[-len(weights) :]

    return CheckDigits(len(weights), compute)


def _compute_luhn_digit(body: Integers) -> Integers:
    doubled = body[::-2] * 2
    return np.asarray(-((doubled - 9 * (doubled > 9)).sum(axis=0) + body[-2::-2].sum(axis=0)) % 10)


LUHN = CheckDigits(1, _compute_luhn_digit)
