"""clkhash and anonlink on two CSV files, for link_speed.py. It runs in the peers' own environment."""

import csv
import json
import sys
import time

import anonlink
from clkhash import clk
from clkhash.comparators import NgramComparison
from clkhash.field_formats import BitsPerFeatureStrategy, FieldHashingProperties, Ignore, StringSpec
from clkhash.schema import Schema

path_a, path_b, compared_count = sys.argv[1], sys.argv[2], int(sys.argv[3])
with open(path_a, encoding="utf-8") as file:  # noqa: PTH123
    header = next(csv.reader(file))
# As many draws as veu makes, in a filter of the same length.
hashing = FieldHashingProperties(comparator=NgramComparison(2), strategy=BitsPerFeatureStrategy(108))
schema = Schema([Ignore("id"), *(StringSpec(name, hashing) for name in header[1:])], l=1024)

start, filters = time.perf_counter(), []
for path in (path_a, path_b):
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        filters.append(clk.generate_clk_from_csv(file, "secret", schema, validate=False, progress_bar=False))
encoding_rate = sum(map(len, filters)) / (time.perf_counter() - start)

a, b = filters[0][:compared_count], filters[1]
start = time.perf_counter()
anonlink.candidate_generation.find_candidate_pairs(
    [a, b], anonlink.similarities.dice_coefficient_accelerated, 0.8
)
print(json.dumps({"encoding": encoding_rate, "comparison": len(a) * len(b) / (time.perf_counter() - start)}))
