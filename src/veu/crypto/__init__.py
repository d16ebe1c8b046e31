"""The secret key, and the keyed hash and keyed permutations derived from it."""
