"""FF1 format-preserving encryption (NIST SP 800-38G), with one AES call per round for a whole batch."""

import numpy as np
from numpy.typing import NDArray

from veu.arrays import Bytes, Hashes
from veu.crypto.aes import Aes

_ROUNDS = 10


def apply_ff1(
    key: bytes,
    radix: int,
    length: int,
    halves: tuple[NDArray[np.uint64], NDArray[np.uint64]],
    tweaks: Bytes,
    *,
    reverse: bool = False,
) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
    """Encrypt numerals of `length` digits, or decrypt them if `reverse`, and return their two halves.

    `halves` holds the values of the first `length // 2` digits and of the rest, each below 2**56. `tweaks`
    holds one row of bytes per numeral, or one row for all.
    """
    aes = Aes(key)
    left, right = halves
    moduli = radix ** (length // 2), radix ** (length - length // 2)
    half_bytes = ((moduli[1] - 1).bit_length() + 7) // 8
    prefix = _compute_mac_prefix(aes, radix, length, tweaks, half_bytes)
    blocks = np.empty((len(left), 2), np.uint64)
    blocks[:, 0] = prefix[:, 0]
    prefix_tail = prefix[:, 1].byteswap()

    def compute_round_value(round_index: int, half: NDArray[np.uint64]) -> NDArray[np.uint64]:
        blocks.view(">u8")[:, 1] = half ^ (prefix_tail ^ np.uint64(round_index << 8 * half_bytes))
        output, modulus = aes(blocks).view(">u8"), moduli[round_index % 2]
        if half_bytes > 4:  # The standard then reads 12 bytes, which is more than a machine word.
            wide = output[:, 0].astype(object) << 32 | output[:, 1].astype(object) >> 32
            return np.asarray(wide % modulus, np.uint64)
        value = output[:, 0].astype(np.uint64)
        value -= value // np.uint64(modulus) * np.uint64(modulus)  # Several times faster than `%`.
        return value

    def reduce_modulo(total: NDArray[np.uint64], round_index: int) -> NDArray[np.uint64]:
        """Return `total % modulus` for a `total` below twice the modulus, using unsigned underflow."""
        np.minimum(total, total - np.uint64(moduli[round_index % 2]), out=total)
        return total

    if reverse:
        for round_index in reversed(range(_ROUNDS)):
            left, right = (
                reduce_modulo(
                    right + np.uint64(moduli[round_index % 2]) - compute_round_value(round_index, left),
                    round_index,
                ),
                left,
            )
    else:
        for round_index in range(_ROUNDS):
            left, right = right, reduce_modulo(left + compute_round_value(round_index, right), round_index)
    return left, right


def _compute_mac_prefix(aes: Aes, radix: int, length: int, tweaks: Bytes, half_bytes: int) -> Hashes:
    """Return the CBC-MAC state of the standard's P and Q before the last AES call, without the round's bytes."""
    tweak_count, tweak_bytes = tweaks.shape
    header = bytes([1, 2, 1, *radix.to_bytes(3), _ROUNDS, length // 2 % 256, *length.to_bytes(4)])
    state = np.frombuffer(header + tweak_bytes.to_bytes(4), np.uint64).reshape(1, 2)
    message = np.zeros((tweak_count, (tweak_bytes + half_bytes + 16) // 16 * 16), np.uint8)
    message[:, :tweak_bytes] = tweaks
    for start in range(0, message.shape[1] // 8, 2):
        state = aes(state) ^ message.view(np.uint64)[:, start : start + 2]
    return state
