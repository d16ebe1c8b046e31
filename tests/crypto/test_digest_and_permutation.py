import numpy as np
import polars as pl
import pytest
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from hypothesis import example, given
from hypothesis import strategies as st

from veu.crypto.digest import hash_blocks, hash_strings, sample_integers
from veu.crypto.permutation import KeyedPermutation

KEY = bytes(range(32))


def compute_reference_cmac(text):
    cmac = CMAC(AES(KEY))
    cmac.update(text.encode())
    return cmac.finalize()


@given(st.lists(st.text(max_size=120)))
@example(["x" * length for length in range(300)])
def test_hash_strings_matches_cmac(texts):
    hashes = hash_strings(KEY, pl.Series(texts, dtype=pl.String))
    assert [row.tobytes() for row in hashes] == [compute_reference_cmac(text) for text in texts]


@pytest.mark.parametrize("block_count", [1, 2, 16, 17])
def test_hash_blocks_matches_cmac(block_count):
    texts = [f"{row:{16 * block_count}}" for row in (1, 22, 333)]
    blocks = np.frombuffer("".join(texts).encode(), "V16").reshape(len(texts), block_count).T.copy()
    assert [row.tobytes() for row in hash_blocks(KEY, blocks)] == [
        compute_reference_cmac(text) for text in texts
    ]


def test_sample_integers_is_uniform_and_independent_across_counters():
    seeds = hash_strings(KEY, pl.int_range(60_000, eager=True).cast(pl.String))[:, 0]
    pairs = np.bincount(sample_integers(seeds, 0, 6) * 6 + sample_integers(seeds, 1, 6))
    assert len(pairs) == 36
    assert np.abs(pairs - 60_000 / 36).max() < 5 * np.sqrt(60_000 / 36)


@pytest.mark.parametrize("size", [2, 10, 999, 1_000_003])
def test_permute_integers_is_invertible(size):
    numbers = np.arange(size)
    shuffled = KeyedPermutation(KEY).permute_integers(numbers, size)
    assert np.array_equal(np.sort(shuffled), numbers)
    assert np.array_equal(KeyedPermutation(KEY, reverse=True).permute_integers(shuffled, size), numbers)
    assert (shuffled == numbers).sum() <= (0 if size < 1_000_000 else 8)


@given(st.integers(1, 60), st.sampled_from([10, 36, 66, 11_238]), st.integers(0, 99))
def test_permute_symbols_is_invertible(length, alphabet, seed):
    block = np.random.default_rng(seed).integers(alphabet, size=(length, 7)).astype(np.int16)
    shuffled = KeyedPermutation(KEY).permute_symbols(block)
    assert np.array_equal(shuffled < 10, block < 10)
    assert (shuffled != block).any(axis=0).all()
    assert np.array_equal(KeyedPermutation(KEY, reverse=True).permute_symbols(shuffled), block)


@pytest.mark.parametrize("position", [0, 30, 59])
def test_permute_symbols_diffuses_one_change_through_long_code(position):
    block = np.zeros((60, 2), np.int16)
    block[position, 1] = 1
    first, second = KeyedPermutation(KEY).permute_symbols(block).T
    assert all((first != second)[start : start + 15].sum() > 8 for start in range(0, 60, 15))
