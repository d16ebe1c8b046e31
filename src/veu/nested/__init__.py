"""Flatten structs, lists and JSON text into fields, which are scanned and masked like columns.

A field is named by its path: `order.items[].sku`. Where an object's keys are data, as in a map from e-mail
address to score, `scores.*key` holds the keys and `scores.*` the values.
"""

from veu.nested.field import Field, PathSchema
from veu.nested.flatten import flatten_field, infer_paths

__all__ = ["Field", "PathSchema", "flatten_field", "infer_paths"]
