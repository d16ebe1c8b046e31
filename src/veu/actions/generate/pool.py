"""Sampling from a model's pool by keyed hash. Every choice here is part of the masked output, and must not change."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.actions.generate.addresses import KoreanAddressFeatures, LatinAddressFeatures
from veu.actions.generate.features import ValueFeatures, count_characters
from veu.actions.generate.modelfile import GeneratorModel, LearnableKind
from veu.actions.generate.names import KoreanNameFeatures, LatinNameFeatures, to_name_part
from veu.actions.generate.phones import PhoneFeatures
from veu.arrays import Indices, Integers
from veu.crypto.digest import sample_integers
from veu.crypto.key import Key
from veu.errors import VeuError
from veu.kinds import Category, SurrogateConfig, get_kind
from veu.kinds.kind import SurrogateGenerator
from veu.text.columns import apply_where, contains_hangul, scatter_values
from veu.text.normalization import normalize_nfc, strip_accents

FEATURE_CLASSES: dict[Category, tuple[type[ValueFeatures], type[ValueFeatures]]] = {
    Category.PERSON_NAME: (KoreanNameFeatures, LatinNameFeatures),
    Category.STREET_ADDRESS: (KoreanAddressFeatures, LatinAddressFeatures),
    Category.PHONE: (PhoneFeatures, PhoneFeatures),
}
"""The feature classes for values with Hangul, and for the others."""
UNKEYED_CONFIG = SurrogateConfig(Key(bytes(32)))
"""The configuration for computing features whose seeds are not used."""

_MIN_BUCKET_SIZE, _MAX_ATTEMPTS, _MAX_FALLBACK_ATTEMPTS = 20, 32, 12


@dataclass(frozen=True)
class _BucketIndex:
    """The indices of the pool's values, grouped by one of their bucket keys."""

    order: Indices
    keys: NDArray[np.integer]
    starts: Indices
    sizes: Integers

    @classmethod
    def from_keys(cls, keys: NDArray[np.integer]) -> _BucketIndex:
        order = np.argsort(keys, kind="stable")
        return cls(order, *np.unique(keys[order], return_index=True, return_counts=True))

    def find_buckets(self, keys: NDArray[np.integer]) -> Indices:
        """Return the bucket of each of `keys`, or -1 if the key is 0 or has fewer than `_MIN_BUCKET_SIZE` values."""
        positions = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        is_usable = (self.keys[positions] == keys) & (self.sizes[positions] >= _MIN_BUCKET_SIZE)
        return np.where(is_usable & (keys != 0), positions, -1)


class SurrogatePool:
    """The surrogates of one model, indexed on first use."""

    def __init__(self, kind: LearnableKind, values: pl.Series) -> None:
        self.kind, self._values = kind, to_name_part(kind, values)
        self._get_index = cache(self._build_index)
        self.count_real_parts: Callable[[pl.Series], Integers] | None = None
        """Counts the parts of each fallback surrogate that occur in the source. Only `veu mask --learn` sets it."""

    def supports_kind(self, kind: str) -> bool:
        """Return whether the pool has surrogates for `kind`. Full names also serve given and family names."""
        return kind == self.kind or (self.kind == "full_name" and kind in ("given_name", "family_name"))

    def generate_surrogates(
        self, values: pl.Series, style: SurrogateConfig, fallback: SurrogateGenerator, width: int | None
    ) -> pl.Series:
        """Return a surrogate of at most `width` characters for each of `values`, from `fallback` if none matches."""
        values = normalize_nfc(values)
        if self.count_real_parts:
            fallback = partial(_generate_without_real_parts, fallback, self.count_real_parts)
        korean, other = (
            partial(self._sample_surrogates, is_korean, style, fallback, width) for is_korean in (True, False)
        )
        return apply_where(contains_hangul(values), values, korean, other)

    def _build_index(
        self, is_korean: bool, ascii_only: bool
    ) -> tuple[ValueFeatures, list[_BucketIndex]] | None:
        """Return the features and bucket indexes of the pool's values in one script, or None if it has none."""
        values = self._values.filter(contains_hangul(self._values) == is_korean)
        if values.is_empty():
            return None
        feature_class = FEATURE_CLASSES[get_kind(self.kind).category][not is_korean]
        pool_features = feature_class(
            strip_accents(values) if ascii_only and not is_korean else values, UNKEYED_CONFIG
        )
        return pool_features, [_BucketIndex.from_keys(keys) for keys in pool_features.bucket_keys]

    def _sample_surrogates(
        self,
        is_korean: bool,
        style: SurrogateConfig,
        fallback: SurrogateGenerator,
        width: int | None,
        values: pl.Series,
    ) -> pl.Series:
        """Return surrogates for `values` of one script, each from the strictest bucket with an acceptable candidate."""
        if not (index := self._get_index(is_korean, style.ascii_only)):
            return fallback(values, style)
        pool_features, bucket_indexes = index
        features = type(pool_features)(values, style)
        max_lengths = width - count_characters(values) + features.replaced_lengths if width else None
        pool_indices = np.full(len(values), -1)
        for keys, bucket_index in zip(features.bucket_keys, bucket_indexes, strict=True):
            rows = np.flatnonzero(pool_indices < 0)
            buckets = bucket_index.find_buckets(keys[rows])
            rows, buckets = rows[buckets >= 0], buckets[buckets >= 0]
            for attempt in range(1, _MAX_ATTEMPTS + 1):
                if not rows.size:
                    break
                candidates = bucket_index.order[
                    bucket_index.starts[buckets]
                    + sample_integers(features.seeds[rows], attempt, bucket_index.sizes[buckets])
                ]
                is_rejected = features.overlaps_original(rows, pool_features, candidates)
                if max_lengths is not None:
                    is_rejected |= pool_features.replaced_lengths[candidates] > max_lengths[rows]
                pool_indices[rows[~is_rejected]] = candidates[~is_rejected]
                rows, buckets = rows[is_rejected], buckets[is_rejected]

        is_sampled = pool_indices >= 0
        fallbacks = apply_where(~is_sampled, values, lambda subset: fallback(subset, style))
        if not is_sampled.any():
            return fallbacks
        return scatter_values(
            fallbacks,
            is_sampled,
            features.format_surrogates(np.flatnonzero(is_sampled), pool_features, pool_indices[is_sampled]),
        )


def _generate_without_real_parts(
    fallback: SurrogateGenerator,
    real_parts: Callable[[pl.Series], Integers],
    values: pl.Series,
    style: SurrogateConfig,
) -> pl.Series:
    """Return surrogates from `fallback`, retried under derived keys to minimize their count of real parts.

    A part that every surrogate preserves, such as a job title, remains.
    """
    new = fallback(values, style)
    counts = real_parts(new.fill_null(""))
    for attempt in range(_MAX_FALLBACK_ATTEMPTS):
        if not (rows := np.flatnonzero(counts)).size:
            break
        retried = fallback(
            values.gather(rows), replace(style, key=Key(style.key.derive(f"generate/{attempt}")))
        )
        retried_counts = real_parts(retried.fill_null(""))
        if (is_better := retried_counts < counts[rows]).any():
            new = new.clone().scatter(rows[is_better], retried.filter(is_better))
            counts[rows[is_better]] = retried_counts[is_better]
    return new


@lru_cache(maxsize=16)
def load_pool(path: Path, fingerprint: str) -> SurrogatePool:
    """Return the pool of the model at `path`. Raise `VeuError` if `fingerprint` is empty or does not match."""
    model = GeneratorModel.load(path)
    if not fingerprint:
        raise VeuError(f'add fingerprint = "{model.fingerprint}", which ties the rule to this model.')
    if fingerprint != model.fingerprint:
        raise VeuError(
            f"{path}: is not the model that the plan was written for, and would give other surrogates. "
            f'Restore that one, or accept this one with fingerprint = "{model.fingerprint}".'
        )
    return SurrogatePool(model.kind, model.values)
