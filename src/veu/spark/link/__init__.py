"""Private record linkage on Spark DataFrames: the owners' `schema` and `encode`, and the matcher's `match`."""

from veu.spark.link.encoding import Encoded, encode, schema
from veu.spark.link.matching import match

__all__ = ["Encoded", "encode", "match", "schema"]
