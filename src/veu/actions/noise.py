"""Differential privacy for one column of numbers."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any

import polars as pl

from veu.actions.action import Action, ActionContext, describe_option
from veu.dp.privacy import Bounds, Mechanism, Privacy
from veu.dp.sampler import GRID_STEPS, NoiseSampler, add_bounded_noise, load_opendp
from veu.errors import VeuError
from veu.kinds import Kind
from veu.text.columns import scatter_values, to_bool_array
from veu.text.numbers import DecimalSeparator, parse_numbers
from veu.text.typed import as_text, is_text


class Noise(Action, frozen=True, kw_only=True):
    """Numbers clamped to their bounds, plus random noise. The one action that differs on every run."""

    bounds: Annotated[
        tuple[float, float],
        describe_option("The lowest and highest values, known without looking at the data"),
    ]
    epsilon: Annotated[float, describe_option("The privacy loss for each value")]
    mechanism: Annotated[Mechanism, describe_option("The kind of noise")] = "laplace"
    delta: Annotated[float, describe_option("Needed for Gaussian noise")] = 0.0
    person: (
        Annotated[
            str,
            describe_option(
                "The column that identifies the person, to state the loss for a person",
                extra={"names": "column"},
            ),
        ]
        | None
    ) = None
    decimal: (
        Annotated[
            DecimalSeparator,
            describe_option(
                "The decimal mark, to read 1.234 and to write. By default a comma in a file with semicolons"
            ),
        ]
        | None
    ) = None

    examples = (({"bounds": [0, 110], "epsilon": 1.0}, "37"),)
    is_deterministic = False
    sql_types = ("text", "number")

    @classmethod
    def get_inactive_options(cls, kinds: Collection[Kind], options: Mapping[str, Any]) -> set[str]:
        return set() if options.get("mechanism") == "gaussian" else {"delta"}

    @property
    def privacy(self) -> Privacy:
        return Privacy(self.epsilon, self.delta, self.mechanism)

    def parse_numbers(self, values: pl.Series) -> pl.Series:
        """Return `values` as floats. Unparsable values become null, since an error would disclose them."""
        return parse_numbers(values, self.decimal or ".")

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        bounds, numbers = Bounds(*self.bounds), self.parse_numbers(values)
        is_present = to_bool_array(numbers.is_not_null())
        noisy = pl.Series(
            add_bounded_noise(numbers.drop_nulls().to_numpy(), bounds, NoiseSampler(self.privacy, GRID_STEPS))
        )
        # The output format must not depend on the format of the original.
        noisy = scatter_values(
            numbers,
            is_present,
            noisy.round(4 - math.floor(math.log10(bounds.width)) if bounds.width < 1e4 else 0),
        )
        if values.dtype.is_integer():
            return noisy.round().cast(pl.Int64, strict=False)
        if not is_text(values.dtype):
            return noisy
        text = as_text(noisy).str.replace(".", self.decimal or ".", literal=True)
        return text.set(pl.Series(to_bool_array(as_text(values) == "")), "")

    def find_problems(self, dtype: pl.DataType, columns: Collection[str]) -> Iterator[str]:
        try:
            load_opendp()
            Privacy(self.epsilon, self.delta, self.mechanism)
            Bounds(*self.bounds)
        except VeuError as error:
            yield str(error).removesuffix(".")
        if self.person is not None and self.person not in columns:
            yield f'"person" names the column "{self.person}", which this table does not have'
        if not (is_text(dtype) or dtype.is_numeric() or dtype == pl.Null):
            yield f"noise is for numbers, and this column's type is {dtype}"
