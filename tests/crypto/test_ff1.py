import numpy as np
import pytest
from fastfpe import ff1 as reference
from hypothesis import given
from hypothesis import strategies as st

from veu.crypto.ff1 import apply_ff1

NUMERALS = "0123456789abcdefghijklmnopqrstuvwxyz"
KEY = bytes.fromhex("2B7E151628AED2A6ABF7158809CF4F3CEF4359D8D580AA4F7F036D6F04FC6A94")
TWEAK_10, TWEAK_36 = bytes.fromhex("39383736353433323130"), bytes.fromhex("3737373770717273373737")


def apply_to_text(key, radix, text, tweak, reverse=False):
    middle = len(text) // 2
    halves = tuple(np.array([int(half, radix)], np.uint64) for half in (text[:middle], text[middle:]))
    left, right = apply_ff1(
        key, radix, len(text), halves, np.frombuffer(tweak, np.uint8)[None], reverse=reverse
    )
    formatted = np.base_repr(int(left[0]), radix).zfill(middle) + np.base_repr(int(right[0]), radix).zfill(
        len(text) - middle
    )
    return formatted.lower()


@pytest.mark.parametrize(
    ("key_bytes", "radix", "tweak", "expected"),
    [
        (16, 10, b"", "2433477484"),
        (16, 10, TWEAK_10, "6124200773"),
        (16, 36, TWEAK_36, "a9tv40mll9kdu509eum"),
        (24, 10, b"", "2830668132"),
        (24, 10, TWEAK_10, "2496655549"),
        (24, 36, TWEAK_36, "xbj3kv35jrawxv32ysr"),
        (32, 10, b"", "6657667009"),
        (32, 10, TWEAK_10, "1001623463"),
        (32, 36, TWEAK_36, "xs8a0azh2avyalyzuwd"),
    ],
)
def test_ff1_matches_nist_samples(key_bytes, radix, tweak, expected):
    plaintext = NUMERALS[: len(expected)]
    assert apply_to_text(KEY[:key_bytes], radix, plaintext, tweak) == expected
    assert apply_to_text(KEY[:key_bytes], radix, expected, tweak, reverse=True) == plaintext


@given(
    st.binary(min_size=32, max_size=32), st.binary(max_size=40), st.sampled_from([10, 16, 26, 36]), st.data()
)
def test_ff1_matches_fastfpe(key, tweak, radix, data):
    text = data.draw(st.text(NUMERALS[:radix], min_size=6, max_size=20))
    assert apply_to_text(key, radix, text, tweak) == reference.encrypt(
        key.hex(), tweak.hex(), NUMERALS[:radix], text
    )


def test_ff1_matches_fastfpe_with_per_row_tweaks():
    radix, random = 251, np.random.default_rng(1)
    alphabet = "".join(map(chr, range(0x100, 0x100 + radix)))
    halves = random.integers(radix**2, size=(2, 10)).astype(np.uint64)
    tweaks = random.integers(256, size=(10, 8)).astype(np.uint8)

    def format_halves(pair):
        return "".join(alphabet[digit] for half in pair for digit in divmod(int(half), radix))

    encrypted = np.array(apply_ff1(KEY, radix, 4, tuple(halves), tweaks))
    for old, new, tweak in zip(halves.T, encrypted.T, tweaks, strict=True):
        assert format_halves(new) == reference.encrypt(
            KEY.hex(), tweak.tobytes().hex(), alphabet, format_halves(old)
        )
