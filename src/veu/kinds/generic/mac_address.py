"""MAC addresses. A vendor's address becomes a locally administered one, which no device is sold with."""

import numpy as np
import polars as pl

from veu.arrays import Integers
from veu.kinds.kind import Category, Kind, SurrogateConfig
from veu.text.symbols import map_hex_symbols

_PAIR = "[0-9A-Fa-f]{2}"
_LOCAL_BIT = 2


def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    def permute_block(block: Integers) -> Integers:
        # The bit is flipped, not set, or two addresses could collide.
        new = config.derive_permutation("mac_address").permute_numerals(np.delete(block, 1, axis=0), 16)
        return np.insert(new, 1, block[1] ^ _LOCAL_BIT, axis=0)

    return map_hex_symbols(values, permute_block)


# With hyphens, one pair must have a letter: six pairs of digits may be a list of numbers.
_HYPHENATED = "|".join(
    "-".join([_PAIR] * index + ["(?:[A-Fa-f][0-9A-Fa-f]|[0-9][A-Fa-f])"] + [_PAIR] * (5 - index))
    for index in range(6)
)

MAC_ADDRESS = Kind(
    name="mac_address",
    category=Category.NETWORK,
    label="MAC address",
    examples=("00:1A:2B:3C:4D:5E", "a4-83-e7-12-9b-0c", "a483.e712.9b0c"),
    headers="mac_address mac_addr endereco_mac bssid mac_주소 맥주소",
    ambiguous_headers="mac hwaddr",
    distinctive_pattern=rf"{_PAIR}(?:-{_PAIR}){{5}}|(?:{_PAIR}{_PAIR}\.){{2}}{_PAIR}{_PAIR}",
    pattern=rf"{_PAIR}(?:[-:.]?{_PAIR}){{5}}",
    search_pattern=rf"{_PAIR}(?::{_PAIR}){{5}}|{_HYPHENATED}",
    replace=_replace_values,
    reversible=True,
)
