"""NumPy array types, named by what their elements mean."""

import numpy as np
from numpy.typing import NDArray

type Mask = NDArray[np.bool_]
"""One boolean for each row or item."""

type Indices = NDArray[np.signedinteger]
"""Positions or offsets into another array."""

type Hashes = NDArray[np.uint64]
"""64-bit hashes, or random bits derived from them."""

type Bytes = NDArray[np.uint8]
type Integers = NDArray[np.integer]
type Floats = NDArray[np.floating]
type Dates = NDArray[np.datetime64]
