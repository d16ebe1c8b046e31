"""Encode values as rows of token IDs, and decode them.

A token is a common word, else a common syllable, else one character. A Korean name is thus its syllables, a
number its digits, and `da Silva` two tokens. A value's letter case and Korean region form one prefix token, so a
sample never mixes provinces.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from veu.actions.generate.addresses import split_region, to_mixed_case
from veu.arrays import Integers
from veu.generator.networks import END
from veu.text.columns import apply_where, concat_strings, contains_pattern
from veu.text.normalization import detect_letter_case, to_canonical_key
from veu.text.ragged import RaggedArray

_CASE_MARKERS = pl.Series(["\x01", "\x02", "\x03"])  # Mixed case, upper and lower.
_PREFIX = "^[^\x01-\x03]*[\x01-\x03]"
_VOWELS = "aeiouyà-æè-ïò-öù-ü"
# Per level: the pattern that splits unknown text, the maximum token count, and a token's minimum frequency.
_LEVELS = (
    (rf"{_PREFIX}| ?\pL+| ?[0-9]|.", 1200, 8),
    (rf"{_PREFIX}| ?[가-힣]| ?[^{_VOWELS}가-힣 ]{{0,3}}[{_VOWELS}]|.", 400, 8),
    (rf"{_PREFIX}|.", 1000, 2),
)
_MAX_SEQUENCE_LENGTH, _LENGTH_QUANTILE = 96, 0.995


@dataclass(frozen=True)
class Vocabulary:
    """The tokens of a model. A token's ID is its index in `tokens`."""

    tokens: list[str]
    """The first is `END`, the empty string."""
    has_regions: bool

    @classmethod
    def from_values(cls, values: pl.Series, forbidden: pl.Series, *, has_regions: bool) -> Self:
        """Build a vocabulary from `values`.

        Tokens are stored in the model, so a word or syllable whose canonical key is in `forbidden` is excluded.
        """
        segments, tokens = _add_case_prefix(values, has_regions), [""]
        for pattern, max_tokens, min_count in _LEVELS:
            segments = segments.str.extract_all(pattern).explode(empty_as_null=False).alias("segment")
            counts = (
                segments.filter(~segments.is_in(tokens)).value_counts().filter(pl.col("count") >= min_count)
            )
            common = counts.sort("count", "segment", descending=True)["segment"]
            is_value = to_canonical_key(common).is_in(forbidden.implode()) & (common.str.len_chars() > 1)
            tokens += common.filter(~is_value).head(max_tokens).to_list()
            segments = segments.filter(~segments.is_in(tokens))
        return cls(tokens, has_regions)

    def encode(self, values: pl.Series, length: int | None = None) -> Integers:
        """Return one row of `length` token IDs per value, including its `END`.

        Omit values that are too long or contain an unknown character.
        """
        segment = pl.col("segment")
        segments = (
            _add_case_prefix(values, self.has_regions).alias("segment").to_frame().with_row_index("row")
        )
        for pattern, _, _ in _LEVELS:
            known_token = pl.when(segment.is_in(self.tokens)).then(pl.concat_list(segment))
            segments = segments.with_columns(known_token.otherwise(segment.str.extract_all(pattern)))
            segments = segments.explode("segment", empty_as_null=False)
        token_ids = (
            segments["segment"].replace_strict(self.tokens, range(len(self.tokens)), default=-1).to_numpy()
        )
        rows = segments["row"].to_numpy()
        sizes = np.bincount(rows, minlength=len(values))
        length = length or min(int(np.quantile(sizes, _LENGTH_QUANTILE)) + 1, _MAX_SEQUENCE_LENGTH)
        is_kept = (sizes < length) & (np.bincount(rows, token_ids < 0, len(values)) == 0)
        sequences = np.full((is_kept.sum(), length), END, np.int32)
        sequences[np.arange(length) < sizes[is_kept, None]] = token_ids[is_kept[rows]]
        return sequences

    def decode(self, sequences: Integers) -> pl.Series:
        """Return the values of the `sequences` that are terminated."""
        sequences = sequences[sequences[:, -1] == END]
        token_bytes = RaggedArray.from_utf8(pl.Series(self.tokens).gather(sequences.ravel()))
        marked = RaggedArray(token_bytes.items, token_bytes.offsets[:: sequences.shape[1]]).to_series()
        values = marked.str.replace("[\x01-\x03]", "")
        values = apply_where(contains_pattern(marked, "\x01.*[a-zà-ÿ]"), values, to_mixed_case)
        return apply_where(contains_pattern(marked, "\x02"), values, lambda subset: subset.str.to_uppercase())


def _add_case_prefix(values: pl.Series, has_regions: bool) -> pl.Series:
    """Lower-case `values`, inserting a case marker after the region.

    Values with no region or cased letter are unchanged.
    """
    region, rest = split_region(values) if has_regions else (values.str.head(0), values)
    needs_prefix = (region != "") | pl.Series(contains_pattern(rest, r"[\p{Lu}\p{Ll}]"))
    # A value without cased letters counts as upper case, like Korean addresses that have letters.
    case = np.where(contains_pattern(rest, r"\p{Ll}"), detect_letter_case(rest), 1)
    return concat_strings(region, _CASE_MARKERS.gather(case), rest.str.to_lowercase()).zip_with(
        needs_prefix, values
    )
