"""Generate columns of any kind, and tables of unusual shapes, for everything.py."""

from pathlib import Path

import numpy as np
import polars as pl
from customers import generate_customers
from formats import to_korean

import veu
from veu.kinds import Category, Kind, SurrogateConfig
from veu.kinds.surrogates import generate_surrogates
from veu.text.dates import DateConvention
from veu.text.symbols import map_symbols

WIDE_COPIES = 50
LONG_CELL_ITEMS = 100
SMALL_FILE_ROWS = 100


def generate_kind_values(kind: Kind, row_count: int) -> pl.Series:
    """Return the examples of `kind` and their repeated surrogates: all its formats, with maximal variety."""
    values = pl.Series(kind.examples)
    while len(values) < row_count:
        config = SurrogateConfig(veu.Key(len(values).to_bytes(32)))
        values = pl.concat(
            [values, generate_surrogates(values.head(row_count - len(values)), [kind], config)]
        )
    values = values.shuffle(seed=1).head(row_count)
    if kind.category == Category.COORDINATE:  # Their surrogates are rounded.
        decimals = (
            pl.int_range(100_000, 100_000 + row_count, eager=True).cast(pl.String).str.reverse().str.head(5)
        )
        values = pl.select(pl.lit(values).str.replace(r"([.,][0-9])[0-9]*", "${1}" + decimals)).to_series()
    return values


def generate_similar_values(example: str, row_count: int) -> pl.Series:
    """Return variants of `example`: other dates in its format, else other digits, else a numeric suffix."""
    random, values = np.random.default_rng(1), pl.repeat(example, row_count, eager=True)
    dates = DateConvention().shift_dates(
        values, lambda dates, _: dates - random.integers(20_000, size=len(dates)).astype("timedelta64[D]")
    )
    if not dates.has_nulls():
        return dates
    if any(map(str.isdigit, example)):
        return map_symbols(values, lambda block: random.integers(1, 10, size=block.shape), letters=False)
    return values + " " + pl.int_range(row_count, eager=True).cast(pl.String)


def generate_wide_table(row_count: int) -> pl.DataFrame:
    """Return a table of 500 columns, with as many cells as `row_count` customers have."""
    parts = (
        generate_customers(max(row_count // WIDE_COPIES, 20), 1 + copy * row_count)
        for copy in range(WIDE_COPIES)
    )
    return pl.DataFrame(
        [column.alias(f"{column.name}_{copy}") for copy, part in enumerate(parts) for column in part]
    )


def generate_long_cells(row_count: int) -> pl.DataFrame:
    """Return `row_count` / 100 customers, each with 6 kB of kept product codes and 6 kB of free text."""
    table, random = generate_customers(max(row_count // LONG_CELL_ITEMS, 10)), np.random.default_rng(1)
    numbers = pl.Series(random.integers(10**6, size=table.height * LONG_CELL_ITEMS)).cast(pl.String)

    def build_cells(prefix: str, suffix: str) -> pl.Series:
        return (prefix + numbers + suffix).reshape((table.height, -1)).arr.join("")

    return table.with_columns(
        product_codes=build_cells("SKU-", "/BR-SP/A1/shelf-17/box-4/carton-22/pallet-3/dock-B;"),
        notes=build_cells("O pedido ", " foi entregue ontem e o cliente pediu a nota. "),
    )


def generate_orders(row_count: int) -> pl.DataFrame:
    """Return customers with kept columns of unique values, so that redaction must read every cell."""
    table, random = generate_customers(row_count), np.random.default_rng(1)
    goods = pl.Series("Cabo Mouse Teclado Cadeira Mesa Garrafa Azul Preto Grande Premium Kit Sem Fio".split())
    first, second = (goods.gather(random.integers(len(goods), size=row_count)) for _ in range(2))
    number = pl.Series(random.integers(10**7, size=row_count)).cast(pl.String)
    hexadecimal = pl.Series(np.frombuffer(random.bytes(16 * row_count).hex().encode(), "S32")).cast(pl.String)
    return table.with_columns(
        order_uuid=hexadecimal.str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-"),
        ordered_at=pl.Series(random.integers(1.6e15, 1.7e15, size=row_count))
        .cast(pl.Datetime)
        .cast(pl.String),
        sku="SKU-" + number,
        product=first + " " + second + " " + number.str.head(4),
        product_url="https://loja.example/p/" + first.str.to_lowercase() + "-" + number,
    )


def generate_low_cardinality(row_count: int) -> pl.DataFrame:
    return generate_customers(50).sample(row_count, with_replacement=True, seed=1)


def generate_sparse_table(row_count: int) -> pl.DataFrame:
    table, random = generate_customers(row_count), np.random.default_rng(1)
    sparse_columns = (
        pl.when(pl.Series(random.random(row_count) < 0.03)).then(column) for column in table.drop("id")
    )
    return table.with_columns(sparse_columns)


SHAPES = {
    "Korean": lambda row_count: to_korean(generate_customers(row_count)),
    "500 columns": generate_wide_table,
    "long cells": generate_long_cells,
    "varied kept text": generate_orders,
    "few distinct": generate_low_cardinality,
    "mostly null": generate_sparse_table,
}


def write_small_files(directory: Path, row_count: int) -> int:
    """Write `row_count` / 50 customers in at least ten files of 100 rows. Return the number written."""
    directory.mkdir()
    table = generate_customers(max(row_count // 50, 10 * SMALL_FILE_ROWS))
    for number, part in enumerate(table.iter_slices(SMALL_FILE_ROWS)):
        part.write_csv(directory / f"customers_{number}.csv")
    return table.height
