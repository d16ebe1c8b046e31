"""Each compiled kernel against a reference implementation, and the similarities against their definitions."""

import os
import subprocess
import sys

import numpy as np
import pytest

from veu.linkage import assignment, blocking
from veu.linkage.filters import set_bits
from veu.linkage.neighbours import FilterIndex
from veu.linkage.similarities import SIMILARITIES, compute_dice, unpack_bits
from veu.linkage.whitening import whiten_files


def pack_bits(bits):
    return np.packbits(bits, axis=-1, bitorder="little").view(np.uint64)


def generate_filters(seed, count, densities=(0.2, 0.5)):
    random = np.random.default_rng(seed)
    return pack_bits(random.random((count, 1024)) < random.uniform(*densities, (count, 1)))


def compute_reference_dice(queries, targets):
    left, right = unpack_bits(queries).astype(float), unpack_bits(targets).astype(float)
    return (2 * left @ right.T / np.maximum(left.sum(1)[:, None] + right.sum(1), 1)).astype(np.float32)


@pytest.mark.parametrize("count", [1, 511, 512, 513, 1500])
@pytest.mark.parametrize("densities", [(0.2, 0.5), (0, 0.01), (0.99, 1.01), (-0.1, 1.1)])
def test_index_matches_reference_dice(count, densities):
    queries, targets = generate_filters(1, 300, densities), generate_filters(2, count, densities)
    targets[::7] = queries[: len(targets[::7])]
    actual, scores = FilterIndex(targets).find_nearest(queries, 5), compute_reference_dice(queries, targets)
    best = -np.sort(-np.pad(scores, ((0, 0), (0, 5))), axis=1)[:, :5]
    assert np.array_equal(actual.dice, best)
    assert np.array_equal(scores[actual.to_pairs()], best[best > 0])


def test_index_excludes_query_from_its_neighbours():
    filters = generate_filters(3, 400)
    scores = compute_reference_dice(filters, filters) - np.eye(400, dtype=np.float32)
    assert np.array_equal(
        FilterIndex(filters).find_nearest(filters, 1, np.arange(400)).dice[:, 0], scores.max(axis=1)
    )


def test_index_runs_without_vector_extensions(tmp_path):
    code = (
        "import runpy, sys; module = runpy.run_path(sys.argv[1]);"
        "module['test_index_matches_reference_dice'](600, (0.2, 0.5))"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code, __file__], env=environment, check=True)


def test_set_bits_matches_reference():
    random = np.random.default_rng(4)
    seeds, draws = random.integers(0, 2**64, 60, np.uint64), random.uniform(0, 20, 20)
    bits, expected = np.zeros((20, 16), np.uint64), np.zeros((20, 1024), bool)
    set_bits(bits, seeds, np.arange(0, 61, 3), draws)
    for token, seed in enumerate(map(int, seeds)):
        for draw in range(max(1, int(draws[token // 3] + seed % 256 / 256))):
            state = (seed + (draw + 1) * 0x9E3779B97F4A7C15) % 2**64
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
                state = (state ^ state >> shift) * factor % 2**64
            expected[token // 3, state >> 54] = True
    assert np.array_equal(bits, pack_bits(expected))


def test_blocking_is_exact_when_window_covers_file():
    a, b = generate_filters(5, 1500), generate_filters(6, blocking.WINDOW)
    scores, actual = compute_reference_dice(a, b), np.zeros((len(a), len(b)), bool)
    actual[blocking.find_neighbours(a, b, 1)] = True
    assert np.array_equal((scores * actual).max(axis=1), scores.max(axis=1))
    assert np.array_equal((scores * actual).max(axis=0), scores.max(axis=0))


def test_whitened_scores_are_cosines():
    a, b = whiten_files(generate_filters(7, 500), generate_filters(8, 400))
    mean = unpack_bits(np.vstack([a.filters, b.filters])).astype(float)
    mean = (mean.sum(axis=0) + 20 * mean.mean()) / 920
    products = (unpack_bits(a.filters[:400]) - mean) * (unpack_bits(b.filters) - mean)
    expected = products.sum(axis=1) - (a.projections[:400] / 512 * b.projections / 512).sum(axis=1)
    rows = np.arange(400)
    assert a.compute_scores(rows, b, rows) == pytest.approx(expected / a.norms[:400] / b.norms, abs=1e-4)
    assert a.compute_scores(rows, a, rows) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("many", [False, True])
def test_assignment_selects_most_probable_pairs_first(many):
    random = np.random.default_rng(9)
    (rows_a, rows_b), probabilities = random.integers(0, 40, (2, 200), np.int32), random.random(200)
    expected = []
    for pair in np.argsort(-probabilities):
        if rows_a[pair] not in rows_a[expected] and (many or rows_b[pair] not in rows_b[expected]):
            expected.append(pair)
    assert np.flatnonzero(
        assignment.select_best_pairs(rows_a, rows_b, probabilities, many=many)
    ).tolist() == sorted(expected)


def test_competing_pairs_split_probability():
    rows_a, rows_b = np.array([0, 0, 1]), np.array([0, 1, 2])
    probabilities = assignment.compute_match_probabilities(
        rows_a, rows_b, np.log([8, 1, 3]), (10**9, 10**9), many=False
    )
    assert probabilities == pytest.approx([0.8, 0.1, 0.75])


def test_similarities_match_worked_example():
    positions = np.arange(1024)[None]
    a, b = pack_bits(positions < 4), pack_bits((positions >= 2) & (positions < 10))
    p, q = unpack_bits(a)[0] / 4, unpack_bits(b)[0] / 8
    divergence = sum((x[x > 0] * np.log2(2 * x[x > 0] / (p + q)[x > 0])).sum() for x in (p, q)) / 2
    expected = {
        "dice": 1 / 3,
        "jaccard": 0.2,
        "overlap": 0.5,
        "hamming": 1 - 8 / 1024,
        "entropy": 1 - divergence,
    }
    assert {name: measure(a, b)[0] for name, measure in SIMILARITIES.items()} == pytest.approx(expected)


@pytest.mark.parametrize("measure", SIMILARITIES.values())
def test_similarities_are_symmetric_and_bounded(measure):
    a, b = generate_filters(10, 300, (-0.1, 1.1)), generate_filters(11, 300, (-0.1, 1.1))
    assert measure(a, a) == pytest.approx(1)
    assert measure(a, ~a) == pytest.approx(0)
    assert measure(a, b) == pytest.approx(measure(b, a))
    assert ((measure(a, b) >= 0) & (measure(a, b) <= 1)).all()


def test_dice_matches_reference():
    a, b = generate_filters(12, 50), generate_filters(13, 50)
    assert compute_dice(a, b) == pytest.approx(compute_reference_dice(a, b).diagonal())
