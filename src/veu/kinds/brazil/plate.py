"""Number plates, old (ABC-1234) and Mercosul (ABC1C34)."""

import numpy as np

from veu.arrays import Integers
from veu.crypto.permutation import KeyedPermutation, digits_to_integers, integers_to_digits
from veu.kinds.codes import make_permuting_generator
from veu.kinds.kind import Category, Kind


def _permute_block(block: Integers, permutation: KeyedPermutation) -> Integers:
    # Conversion turns a fifth character 0-9 into A-J, so those two ranges are permuted alike; K-Z are new.
    alphabet_starts, radices = np.zeros_like(block), np.full_like(block, 10)
    alphabet_starts[:3], radices[:3] = 10, 26
    alphabet_starts[4], radices[4] = np.minimum(block[4] // 10, 2) * 10, np.where(block[4] < 20, 10, 16)
    numbers = permutation.permute_integers(
        digits_to_integers(block - alphabet_starts, radices), radices.prod(axis=0)
    )
    return np.asarray(alphabet_starts + integers_to_digits(numbers, len(block), radices))


PLATE = Kind(
    name="br_plate",
    category=Category.NATIONAL_ID,
    label="number plate",
    examples=("ABC-1234", "BRA2E19", "rio2z34"),
    headers="placa_veiculo license_plate licence_plate number_plate plate_number",
    ambiguous_headers="placa plate",
    distinctive_pattern=r"[A-Z]{3}-?\d[A-Z]\d{2}",
    pattern=r"[A-Za-z]{3}[- ]?\d[0-9A-Za-z]\d{2}",
    replace=make_permuting_generator("br_plate", _permute_block, letters=True),
    reversible=True,
)
