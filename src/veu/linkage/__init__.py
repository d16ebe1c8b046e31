"""Privacy-preserving record linkage, from normalized text to links. Only `schema` and `encodings` access files.

owner:    normalization → tokens → filters → encodings
matcher:  neighbours or blocking → whitening → odds → assignment
"""
