"""AES over a whole array of blocks in one call."""

from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from veu.arrays import Hashes


class Aes:
    """The raw block cipher, from which CMAC and FF1 are built. Not thread-safe."""

    def __init__(self, key: bytes) -> None:
        self._context = Cipher(algorithms.AES(key), modes.ECB()).encryptor()

    def __call__(self, blocks: NDArray[Any]) -> Hashes:
        """Encrypt each 16-byte row, and return the rows as pairs of `uint64` in memory order."""
        result = np.empty((len(blocks) + 1, 2), np.uint64)  # The library requires one spare block.
        plaintext = np.ascontiguousarray(blocks).view(np.uint8).ravel()
        self._context.update_into(plaintext.data, result.view(np.uint8).ravel().data)
        return result[:-1]
