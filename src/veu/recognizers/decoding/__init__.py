"""Decode a column of text before it is searched, and encode the replacements back.

`decode_text(values).values` is the fully decoded text. Decoding is a guess, because `%41` may be literal text and a
Base64 token may be a secret in itself, so a complete search reads every one of the `views`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from veu.arrays import Indices
from veu.recognizers.cells import Cells
from veu.recognizers.decoding.base64_tokens import Base64Encoding
from veu.recognizers.decoding.escapes import HtmlEncoding, JsonEncoding, PercentEncoding
from veu.recognizers.decoding.layer import Encoding, Layer, decode_layer
from veu.recognizers.decoding.unicode_forms import DecomposedEncoding, VariantEncoding
from veu.text.columns import contains_pattern

__all__ = ["ENCODED_PATTERN", "DecodedText", "Layer", "decode_text", "may_be_encoded"]

_DECOMPOSED, _BASE64 = DecomposedEncoding(), Base64Encoding()
_ENCODINGS = (JsonEncoding(), HtmlEncoding(), PercentEncoding(), VariantEncoding(), _BASE64)
_MAX_NESTING_DEPTH = 6

ENCODED_PATTERN = "|".join(f"(?:{encoding.prefilter})" for encoding in (_DECOMPOSED, *_ENCODINGS))
"""Occurs in every cell that `decode_text` changes."""


@dataclass(frozen=True)
class DecodedText:
    """The column `source`, and the `layers` that decode it, outermost first. There are none for plain text."""

    source: pl.Series
    layers: list[Layer]

    @property
    def values(self) -> pl.Series:
        """The fully decoded cells, in NFC. The content of a Base64 token is between double quotes."""
        return self.layers[-1].decoded if self.layers else self.source

    @property
    def views(self) -> list[tuple[pl.Series, Indices]]:
        """`source` and the output of each layer, each with the indices of the cells that are new in it."""
        return [(self.source, np.arange(len(self.source)))] + [
            (layer.decoded, layer.changed_indices) for layer in self.layers
        ]


def may_be_encoded(cells: Cells) -> bool:
    """Return False if `decode_text` would change none of `cells`. It reads only their unique values."""
    return bool(cells.contains_pattern(ENCODED_PATTERN).any())


def decode_text(values: pl.Series) -> DecodedText:
    """Return the decoded views of the String Series `values`. Null becomes "". No cell's result depends on another."""
    values = values.fill_null("")
    return DecodedText(values, list(_decode_layers(values)))


def _decode_layers(values: pl.Series) -> Iterator[Layer]:
    """Yield each layer that changes `values`, to a depth of `_MAX_NESTING_DEPTH` rounds of all encodings."""

    def apply_encoding(encoding: Encoding, indices: Indices) -> list[Layer]:
        nonlocal values
        if (layer := decode_layer(encoding, values, indices)) is None:
            return []
        values = layer.decoded
        return [layer]

    indices = np.flatnonzero(contains_pattern(values, ENCODED_PATTERN))
    yield from apply_encoding(_DECOMPOSED, indices)
    for _ in range(_MAX_NESTING_DEPTH):
        is_changed = np.zeros(len(values), bool)
        for encoding in _ENCODINGS:
            # Base64 comes last, so that some view has each token whole, with the text around it decoded.
            selected = indices[~is_changed[indices]] if encoding is _BASE64 else indices
            for layer in apply_encoding(encoding, selected):
                is_changed[layer.changed_indices] = True
                yield layer
                yield from apply_encoding(_DECOMPOSED, layer.changed_indices)
        indices = np.flatnonzero(is_changed)
