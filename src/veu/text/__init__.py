"""Vectorized operations on string columns. Nothing here loops over cells, or depends on keys or PII."""
