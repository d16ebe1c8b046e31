"""A code's letters and digits as integer symbols, so that a new code keeps the punctuation and case."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import polars as pl

from veu.arrays import Integers, Mask
from veu.text.columns import apply_where
from veu.text.ragged import RaggedArray

# A symbol is a character's index in these alphabets: 0 to 9 for digits, 10 to 35 for A to Z, and so on.
_ALPHABETS: tuple[Sequence[int], ...] = (
    range(ord("0"), ord("9") + 1),
    range(ord("A"), ord("Z") + 1),
    [ord(letter) for letter in "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖØÙÚÛÜÝÞ"],
    range(ord("가"), ord("힣") + 1),
    [ord("*")],
)
_ALPHABET_SIZES = np.array([len(alphabet) for alphabet in _ALPHABETS])
_ALPHABET_STARTS = np.cumsum(_ALPHABET_SIZES) - _ALPHABET_SIZES
LETTER_A, FIRST_HANGUL, ASTERISK_SYMBOL = (
    int(_ALPHABET_STARTS[1]),
    int(_ALPHABET_STARTS[3]),
    int(_ALPHABET_STARTS[4]),
)
_END_OF_ASCII, _GAP_BEFORE_A = LETTER_A + 26, ord("A") - ord("9") - 1
_START_BY_SYMBOL, _SIZE_BY_SYMBOL = (
    np.repeat(array, _ALPHABET_SIZES).astype(np.int16) for array in (_ALPHABET_STARTS, _ALPHABET_SIZES)
)

_OTHER_SCRIPTS = (range(0x100, 0x2B0), range(0x370, 0x2000), range(0x3040, 0xAC00), range(0xF900, 0xFE00))


def map_symbols(
    values: pl.Series, transform: Callable[[Integers], Integers], *, letters: bool = True
) -> pl.Series:
    """Apply `transform` to the symbols of `values`, preserving all other characters and letter case.

    `transform` receives codes of equal length as `block[position, row]`. If `letters` is false, only digits
    are symbols.
    """
    characters = RaggedArray.from_characters(values)
    symbols, is_symbol = _extract_symbols(characters, letters)
    new = symbols.map_blocks(transform)
    if new.max(initial=0) < LETTER_A:
        code_points = new + ord("0")
    elif characters.items.dtype == np.uint8 and new.max() < _END_OF_ASCII:
        is_lower = characters.filter_items(is_symbol).items >= ord("a")
        code_points = (
            new + ord("0") + (new >= LETTER_A) * (np.uint8(_GAP_BEFORE_A) + is_lower * np.uint8(0x20))
        )
    else:
        _, upper_case, is_lower = _build_tables()
        is_cased = (new >= LETTER_A) & (new < FIRST_HANGUL)
        code_points = upper_case[new] + 0x20 * (
            is_lower.take(characters.items[is_symbol], mode="clip") & is_cased
        )
    items = characters.items.copy()
    items[slice(None) if len(code_points) == len(items) else is_symbol] = code_points
    return RaggedArray(items, characters.offsets).to_series()


def map_hex_symbols(values: pl.Series, transform: Callable[[Integers], Integers]) -> pl.Series:
    """Like `map_symbols`, but digits may become letters, which are lower case unless the value has A to F."""
    old, new = RaggedArray.from_utf8(values), map_symbols(values, transform)
    return apply_where(
        old.count_per_row(old.items - ord("A") < 6) == 0, new, lambda subset: subset.str.to_lowercase()
    )


def check_symbols(values: pl.Series, check: Callable[[Integers], Mask], *, letters: bool = True) -> Mask:
    """Return a mask of the `values` whose symbols pass `check`. A value without symbols fails."""
    symbols, _ = _extract_symbols(RaggedArray.from_characters(values), letters)
    results = symbols.map_blocks(lambda block: np.broadcast_to(check(block), block.shape))
    passed: Mask = np.append(results, 0)[symbols.offsets[:-1]].astype(bool) & (symbols.lengths > 0)
    return passed


def get_alphabet_ranges(symbols: Integers) -> tuple[Integers, Integers]:
    """Return the first symbol and the size of the alphabet of each of `symbols`."""
    index = symbols.astype(np.intp)
    return _START_BY_SYMBOL.take(index), _SIZE_BY_SYMBOL.take(index)


def _extract_symbols(characters: RaggedArray, letters: bool) -> tuple[RaggedArray, Mask]:
    """Return the symbols of each row, and a mask of the `characters` that are symbols."""
    if letters and characters.items.dtype == np.uint8:  # Arithmetic is faster than the table.
        digits, letter_indices = characters.items - ord("0"), (characters.items | 0x20) - ord("a")
        symbols, is_symbol = (
            np.minimum(digits, letter_indices + LETTER_A),
            (digits < 10) | (letter_indices < 26),
        )
    elif letters:
        symbols = _build_tables()[0].take(characters.items, mode="clip")
        is_symbol = symbols >= 0
    else:
        symbols = characters.items - ord("0")
        is_symbol = symbols < 10
    extracted = RaggedArray(symbols, characters.offsets).filter_items(is_symbol)
    return RaggedArray(extracted.items.astype(np.int16, copy=False), extracted.offsets), is_symbol


@cache
def _build_tables() -> tuple[Integers, Integers, Mask]:
    """Return tables from code point to symbol, from symbol to code point, and of lower-case code points."""
    upper_case = np.concatenate([np.array(alphabet) for alphabet in _ALPHABETS])
    symbol_table, is_lower = np.full(0x10001, -1, np.int16), np.zeros(0x10001, bool)
    # Letters of other scripts map to Latin ones, so they are replaced but cannot be restored.
    for script in (*_OTHER_SCRIPTS, range(0xFF21, 0xFF5B), range(0x10000, 0x10001)):
        symbol_table[script.start : script.stop] = LETTER_A + np.arange(script.start, script.stop) % 26
    symbol_table[0xFF10:0xFF1A] = np.arange(10)
    symbol_table[upper_case[:ASTERISK_SYMBOL]] = np.arange(ASTERISK_SYMBOL)
    lower_case = upper_case[LETTER_A:FIRST_HANGUL] + 0x20
    symbol_table[lower_case], is_lower[lower_case] = np.arange(LETTER_A, FIRST_HANGUL), True
    return symbol_table, upper_case, is_lower
