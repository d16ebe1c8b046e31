"""Vectorized search for the string delimiters of JSON text."""

import numpy as np

from veu.arrays import Bytes, Mask

_QUOTE, _BACKSLASH = b'"\\'


def find_unescaped_quotes(text: Bytes) -> Mask:
    """Return a mask of the bytes of `text` that are unescaped double quotes."""
    quotes = text == _QUOTE
    if (backslashes := np.flatnonzero(text == _BACKSLASH)).size:
        run_starts = np.flatnonzero(np.diff(backslashes, prepend=-2) > 1)
        run_lengths = np.diff(run_starts, append=len(backslashes))
        escaped = (backslashes[run_starts] + run_lengths)[run_lengths % 2 == 1]
        quotes[escaped[escaped < len(text)]] = False
    return np.asarray(quotes)
