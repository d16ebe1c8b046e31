"""Private record linkage from Python. Each function is the `veu link` command of the same name.

result = veu.link.run(patients, deaths, id="id")
result.pairs  # id_a, id_b
"""

from veu.linkage.encodings import Encodings
from veu.linkage.schema import Field, Schema
from veu.pipeline.link.encode import Encoded, encode
from veu.pipeline.link.evaluate import Evaluation, evaluate
from veu.pipeline.link.join import join, release
from veu.pipeline.link.match import Links, match
from veu.pipeline.link.run import Run, run
from veu.pipeline.link.schema import schema

__all__ = [
    "Encoded",
    "Encodings",
    "Evaluation",
    "Field",
    "Links",
    "Run",
    "Schema",
    "encode",
    "evaluate",
    "join",
    "match",
    "release",
    "run",
    "schema",
]
