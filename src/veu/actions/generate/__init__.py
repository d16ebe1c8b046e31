"""Surrogates sampled from a trained model's pool. Training is in `veu.generator`; nothing here needs JAX."""

import dataclasses
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import msgspec
import polars as pl

from veu.actions.action import describe_option
from veu.actions.replace import Replace
from veu.errors import VeuError
from veu.kinds import Category, SurrogateConfig, kind
from veu.text.typed import is_text
lazy from veu.actions.generate.pool import SurrogatePool, load_pool

_EXAMPLE = {"kind": "full_name", "model": "examples/recipients.model", "fingerprint": "5a8ab44aff751849"}


class Generate(Replace, frozen=True, kw_only=True):
    """A surrogate from a model that `veu generator train` made; as `replace` if it has none of the value's format."""

    model: Annotated[
        str,
        describe_option(
            "The model's path, relative to the plan's directory", min_length=1, extra={"names": "file"}
        ),
    ]
    fingerprint: Annotated[
        str, describe_option("Printed by training. With any other model, the plan is refused")
    ] = ""

    examples: ClassVar[Any] = ((_EXAMPLE, "홍길동"),)

    @property
    def is_reversible(self) -> bool:
        return False

    @property
    def is_partly_reversible(self) -> bool:
        return False

    def apply_options(self, base: SurrogateConfig) -> SurrogateConfig:
        return dataclasses.replace(super().apply_options(base), learned_generator=self._sample_surrogates)

    def with_paths(self, convert_path: Callable[[str], str]) -> Self:
        return msgspec.structs.replace(self, model=convert_path(self.model))

    def find_problems(self, dtype: pl.DataType, columns: Collection[str]) -> Iterator[str]:
        if not (is_text(dtype) or dtype == pl.Null):
            yield f'a model gives text, which a column of type {dtype} cannot hold. Try "replace"'
        if self.unique and self.kinds[0].category == Category.PHONE:
            yield 'learned phone numbers do not stay unique. "replace" permutes them, and does'
        try:
            pool = self._load_pool()
        except VeuError as error:
            yield str(error).removesuffix(".")
        else:
            if not isinstance(self.kind, str) or not pool.supports_kind(self.kind):
                yield f'its model needs kind = "{pool.kind}"'

    def _load_pool(self) -> SurrogatePool:
        return load_pool(Path(self.model), self.fingerprint)

    def _sample_surrogates(
        self, values: pl.Series, style: SurrogateConfig, fallback: kind.SurrogateGenerator
    ) -> pl.Series:
        # The parts of a split name are sampled together, so the width of one part must not affect the result.
        width = None if self.kind in ("given_name", "family_name") else self.width
        return self._load_pool().generate_surrogates(values, style, fallback, width)
