"""Run anjana or pycanon for anonymity.py, in their own virtual environment."""

import sys

import pandas as pd

tool, source, quasi, *output = sys.argv[1:]
names = quasi.split(",")

if tool == "pycanon":
    from pycanon import anonymity

    table = pd.read_csv(source, dtype=str, keep_default_na=False)
    print(f"k = {anonymity.k_anonymity(table, names)}, l = {anonymity.l_diversity(table, names, ['income'])}")
else:
    from anjana.anonymity import k_anonymity

    def build_hierarchy(column):
        """Return bands of doubling width for numbers. A category is kept or suppressed, as veu gets no hierarchy."""
        values = column.drop_duplicates()
        widths = (2, 4, 8, 16, 32) if values.dtype.kind == "i" else ()
        levels = [
            values,
            *((values // width).map(f"{{}} of {width}".format) for width in widths),
            values.map(lambda _: "*"),
        ]
        return {index: level.to_numpy() for index, level in enumerate(levels)}

    table = pd.read_csv(source)
    k_anonymity(table, [], names, 10, 5, {name: build_hierarchy(table[name]) for name in names}).to_csv(
        *output, index=False
    )
