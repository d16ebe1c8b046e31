"""The value index: keyed hashes of a source's personal values, by which any kept cell of any table is searched.

It is built in two steps. The first records the anchors of the kept cells in a Bloom filter. The second indexes only
the personal values whose anchor is in that filter, so the index grows with the values that kept cells may contain.
"""
