"""A whitened cosine score, in which agreement on a rare value counts for more than agreement on a common one.

The bits of a common value, such as Silva or São Paulo, are correlated across many filters. They therefore appear as
principal components of the bit covariance, whose estimation needs neither the key nor labels. Shrinking those
components leaves what is specific to a record, and the score is the cosine between two such residuals.
"""

from dataclasses import dataclass

import numpy as np

from veu.arrays import Floats, Indices, Integers
from veu.io.parallel import map_in_parallel
from veu.linkage.jit import count_shared_bits, jit_kernel, limit_blas_threads
from veu.linkage.schema import FILTER_BITS
from veu.linkage.similarities import Filters, count_set_bits, unpack_bits

WHITENING_SAMPLE_SIZE = 20_000

_COMPONENT_COUNT = 256
_MIN_RECORDS_PER_COMPONENT = 30  # With fewer, one person's two records would form a component.
_BATCH_SIZE = 4096
_FIXED_POINT_SCALE = 512  # Projections are below 32, and are stored as 16-bit multiples of 1/512.


@dataclass(frozen=True)
class WhitenedFilters:
    """Filters with the precomputed terms of their whitened dot products."""

    filters: Filters
    projections: Integers
    """The part of each filter that is removed along each principal component, in fixed point."""
    centring: Floats
    """The term that mean centring subtracts from each filter's dot products."""
    norms: Floats
    median_norm: float

    def compute_scores(self, rows: Indices, other: WhitenedFilters, other_rows: Indices) -> Floats:
        """Return the whitened cosine of each of `rows` with the corresponding one of `other_rows` in `other`."""
        products = _compute_dot_products(
            self.filters, self.projections, rows, other.filters, other.projections, other_rows
        )
        products -= self.centring[rows] + other.centring[other_rows]
        return np.asarray(products / (self.norms[rows] * other.norms[other_rows]))


@dataclass(frozen=True)
class WhiteningTransform:
    """A fitted whitening transform. Only filters whitened by the same transform can be scored against each other."""

    mean: Floats
    projection: Floats
    median_norm: float

    @classmethod
    def from_files(cls, *files: Filters) -> WhiteningTransform:
        """Fit a transform to the first records of each of `files`."""
        with limit_blas_threads():
            return cls(
                *_fit_transform(np.concatenate([filters[:WHITENING_SAMPLE_SIZE] for filters in files]))
            )

    def whiten_filters(self, filters: Filters) -> WhitenedFilters:
        """Apply the transform to `filters`."""
        with limit_blas_threads():
            return _project_filters(filters, self.mean, self.projection, self.median_norm)


def whiten_files(*files: Filters) -> list[WhitenedFilters]:
    """Fit one transform to all `files`, and return each of them whitened."""
    return list(map(WhiteningTransform.from_files(*files).whiten_filters, files))


def _fit_transform(sample: Filters) -> tuple[Floats, Floats, float]:
    """Return the mean filter of `sample`, the projection onto the part to remove, and the median residual norm."""
    bits = unpack_bits(sample).astype(np.float32)
    # Regularize: in a small sample the mean overfits, and noise alone produces large eigenvalues.
    mean = (bits.sum(axis=0) + 20 * bits.mean()) / (len(bits) + 20)
    bits -= mean
    variances, components = np.linalg.eigh(bits.T @ bits / len(bits))
    variances = np.maximum(variances, 0) + (variances.mean() + 1e-6) * (0.1 + FILTER_BITS / len(bits))
    floor = variances[-1 - min(_COMPONENT_COUNT, len(bits) // _MIN_RECORDS_PER_COMPONENT)]
    shrinkage = np.sqrt(np.maximum(1 - floor / variances[-_COMPONENT_COUNT:], 0))
    projection = (components[:, -_COMPONENT_COUNT:] * shrinkage).astype(np.float32)
    squared_norms = np.einsum("ij,ij->i", bits, bits) - np.square(bits @ projection).sum(axis=1)
    median_norm = float(np.sqrt(max(np.median(squared_norms), 1e-3)))
    return mean, projection, median_norm


def _project_filters(
    filters: Filters, mean: Floats, projection: Floats, median_norm: float
) -> WhitenedFilters:
    projections = np.empty((len(filters), _COMPONENT_COUNT), np.int16)
    centring, norms = np.empty((2, len(filters)), np.float32)

    def project_batch(start: int) -> None:
        batch = slice(start, start + _BATCH_SIZE)
        bits = unpack_bits(filters[batch]).astype(np.float32)
        projections[batch] = coordinates = np.rint(
            (bits @ projection - mean @ projection) * _FIXED_POINT_SCALE
        )
        centring[batch] = bits @ mean - mean @ mean / 2
        squared_norms = (
            count_set_bits(filters[batch])
            - 2 * centring[batch]
            - np.einsum("ij,ij->i", coordinates, coordinates) / _FIXED_POINT_SCALE**2
        )
        norms[batch] = np.sqrt(np.maximum(squared_norms, 1e-3))

    map_in_parallel(range(0, len(filters), _BATCH_SIZE), project_batch, lambda _: None)
    return WhitenedFilters(filters, projections, centring, norms, median_norm)


@jit_kernel
def _compute_dot_products(
    a: Filters, projections_a: Integers, rows_a: Indices, b: Filters, projections_b: Integers, rows_b: Indices
) -> Floats:
    """Return the shared bit count of each pair, minus the dot product of its removed components."""
    products = np.empty(len(rows_a), np.float32)
    for pair in range(len(rows_a)):
        i, j, removed = rows_a[pair], rows_b[pair], np.int32(0)
        for component in range(_COMPONENT_COUNT):
            removed = np.int32(
                removed + np.int32(projections_a[i, component]) * np.int32(projections_b[j, component])
            )
        products[pair] = count_shared_bits(a, i, b, j) - removed / _FIXED_POINT_SCALE**2
    return products
