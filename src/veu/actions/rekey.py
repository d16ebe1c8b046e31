"""Keyed permutation of row ids, so that the masked copy's ids do not match the source's."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Annotated, Self

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.actions.action import Action, ActionContext, describe_option
from veu.crypto.permutation import cycle_walk
from veu.kinds import SurrogateConfig, get_kind
from veu.kinds.surrogates import generate_surrogates
from veu.text.columns import apply_where, fullmatch_pattern, to_bool_array
from veu.text.typed import is_text, map_as_string

_INTEGER = r"-?[1-9][0-9]{0,18}"
_MAX_MEAN_WALK_LENGTH = 32


class Rekey(Action, frozen=True, kw_only=True):
    """Other ids of the same shape and type, by one mapping for the whole source so that joins hold. 0 stays 0."""

    bounds: (
        Annotated[
            tuple[int, int],
            describe_option("The lowest and highest id: an integer in this range stays in it"),
        ]
        | None
    ) = None

    examples = (({}, "1047"), ({}, "123e4567-e89b-42d3-a456-426614174000"), ({"bounds": [1, 2000]}, "1047"))
    output_type = "token"
    sql_types = ("text", "number", "uuid")
    supports_unique = True
    supports_foreign_keys = True

    @property
    def is_reversible(self) -> bool:
        return True

    def to_canonical(self) -> Self:
        return msgspec.structs.replace(self, kind="other")

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        return self.permute_values(values, context.config)

    def permute_values(self, values: pl.Series, style: SurrogateConfig) -> pl.Series:
        """Return the surrogates of `values`, which depend on no other column."""
        if self.bounds:
            return map_as_string(values, partial(_permute_within_bounds, bounds=self.bounds, style=style))
        return map_as_string(values, partial(_permute_ids, style=style))

    def find_problems(self, dtype: pl.DataType, columns: Collection[str]) -> Iterator[str]:
        if not (is_text(dtype) or dtype.is_numeric() or dtype == pl.Null):
            yield f'ids are numbers or text, and this column\'s type is {dtype}. Try "hash"'
        if self.bounds and self.bounds[0] > self.bounds[1]:
            yield f"bounds = {list(self.bounds)} is empty. Give the lowest id first"


def _permute_ids(text: pl.Series, style: SurrogateConfig) -> pl.Series:
    return generate_surrogates(text, [get_kind("member_number")], style)


def _permute_within_bounds(text: pl.Series, bounds: tuple[int, int], style: SurrogateConfig) -> pl.Series:
    """Permute `text` so that no integer enters or leaves `bounds`. Integers keep their sign and digit count."""
    is_integer = fullmatch_pattern(text, _INTEGER)
    result = apply_where(~is_integer, text, partial(_permute_ids, style=style))
    signed_digit_counts = np.asarray(text.str.len_bytes().fill_null(0).cast(pl.Int64))
    signed_digit_counts = np.where(
        to_bool_array(text.str.starts_with("-")), 1 - signed_digit_counts, signed_digit_counts
    )
    for count in np.unique(signed_digit_counts[is_integer]).tolist():
        permute = partial(
            _permute_integers, is_negative=count < 0, digit_count=abs(count), bounds=bounds, style=style
        )
        result = apply_where(is_integer & (signed_digit_counts == count), result, permute)
    return result


def _permute_integers(
    text: pl.Series, is_negative: bool, digit_count: int, bounds: tuple[int, int], style: SurrogateConfig
) -> pl.Series:
    """Permute integers of one sign and digit count: those inside `bounds` and those outside, separately.

    Cycle walking gives the same surrogate as a rule without bounds wherever that surrogate is in range. A subset
    that is too small a fraction of the domain for cycle walking gets a permutation of its own.
    """
    sign, (lowest, highest) = ("-", (-bounds[1], -bounds[0])) if is_negative else ("", bounds)
    start = 10 ** (digit_count - 1)
    size = 9 * start
    first_inside, first_above = (min(max(limit - start, 0), size) for limit in (lowest, highest + 1))
    inside_count = first_above - first_inside

    # A rank counts cyclically from the first magnitude inside the bounds, so each subset is one range of ranks.
    def to_ranks(integers: pl.Series) -> NDArray[np.uint64]:
        magnitudes = integers.str.strip_prefix("-").cast(pl.UInt64).to_numpy()
        return np.asarray((magnitudes - start + (size - first_inside)) % size)

    def to_text(ranks: NDArray[np.uint64]) -> pl.Series:
        return sign + pl.Series(text.name, (ranks + first_inside) % size + start).cast(pl.String)

    ranks = to_ranks(text)
    for first_rank, count in ((0, inside_count), (inside_count, size - inside_count)):
        rows = np.flatnonzero((ranks >= first_rank) & (ranks < first_rank + count))
        if not rows.size or count == 1:
            continue
        if count * _MAX_MEAN_WALK_LENGTH >= size:
            ranks[rows] = cycle_walk(
                ranks[rows],
                lambda subset: to_ranks(_permute_ids(to_text(subset), style)),
                lambda subset: subset < inside_count,
            )
        else:
            permutation = style.derive_permutation(f"id/{sign}{start + first_inside}/{first_rank}/{count}")
            ranks[rows] = (
                permutation.permute_integers(ranks[rows] - first_rank, count).view(np.uint64) + first_rank
            )
    return to_text(ranks)
