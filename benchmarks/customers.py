"""Write the fictional customer table that the benchmarks mask: nearly every personal value is distinct.

python benchmarks/customers.py customers.csv --rows 1000000
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from faker.providers.address.pt_BR import Provider as AddressProvider
from faker.providers.person.pt_BR import Provider as PersonProvider

AREA_CODES = [11, 12, 19, 21, 27, 31, 41, 47, 48, 51, 61, 62, 65, 71, 81, 85, 91, 92]
BATCH_SIZE = 500_000


def generate_customers(row_count: int, first_id: int = 1) -> pl.DataFrame:
    """Return `row_count` synthetic customers with consecutive ids, seeded by `first_id`."""
    random = np.random.default_rng(first_id)
    ids = np.arange(first_id, first_id + row_count)

    def sample_values(options):
        return pl.Series(list(options)).gather(random.integers(len(options), size=row_count))

    def sample_numbers(low, high):
        return pl.Series(random.integers(low, high, size=row_count)).cast(pl.String)

    def format_values(template, *parts):
        return pl.select(pl.format(template, *parts)).to_series()

    given, family = sample_values(PersonProvider.first_names), sample_values(PersonProvider.last_names)
    middle = format_values(
        "{}{}",
        sample_values(["", "", "", "de "]),
        sample_values([name for name in PersonProvider.last_names if " " not in name]),
    )
    local_part = (
        format_values("{}.{}", given, family).str.normalize("NFKD").str.replace_all(r"[^A-Za-z.]", "")
    )
    subscriber_number = pl.Series(ids * 7_919_993 % 100_000_000).cast(pl.String).str.zfill(8)
    street = format_values(
        "{} {} {}",
        sample_values(["Rua", "Rua", "Avenida", "Travessa"]),
        sample_values(PersonProvider.first_names),
        sample_values(PersonProvider.last_names),
    )
    return pl.DataFrame(
        {
            "id": ids,
            "name": format_values("{} {} {}", given, middle, family),
            "email": format_values(
                "{}{}@{}",
                local_part.str.to_lowercase(),
                pl.Series(ids),
                sample_values(["gmail.com", "hotmail.com", "uol.com.br"]),
            ),
            "cpf": _format_cpfs(ids * 387_420_489 % 1_000_000_000),
            "phone": format_values(
                "({}) 9{}-{}",
                sample_values(AREA_CODES),
                subscriber_number.str.head(4),
                subscriber_number.str.tail(4),
            ),
            "address": format_values("{}, {}", street, sample_numbers(1, 3000)),
            "birth_date": pl.Series(random.integers(-11_000, 13_000, size=row_count)).cast(pl.Date),
            "city": sample_values([name for _, name in AddressProvider.estados]),
            "status": sample_values(["active", "inactive", "pending"]),
            "balance": format_values("{}.{}", sample_numbers(0, 20_000), sample_numbers(10, 100)),
        }
    )


def _format_cpfs(bodies: np.ndarray) -> pl.Series:
    """Append the two check digits to the nine-digit `bodies`, and format them as CPFs."""
    for digit_count in (9, 10):
        total = sum(bodies // 10**position % 10 * (position + 2) for position in range(digit_count))
        bodies = bodies * 10 + total * 10 % 11 % 10
    return pl.Series(bodies).cast(pl.String).str.zfill(11).str.replace("(...)(...)(...)", "$1.$2.$3-")


def write_customers(path: Path, row_count: int) -> None:
    with path.open("wb") as file:
        for start in range(0, row_count, BATCH_SIZE):
            generate_customers(min(BATCH_SIZE, row_count - start), start + 1).write_csv(
                file, include_header=not start
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    write_customers(arguments.path, arguments.rows)
