"""The baseline: pandas, with one call to a fake-data library for each cell.

python mask_peers.py mimesis|faker SOURCE DESTINATION
"""

import sys

import pandas as pd


def build_mimesis_generators():
    from mimesis import Address, Datetime, Person
    from mimesis.locales import Locale

    person, address, dates = Person(Locale.PT_BR), Address(Locale.PT_BR), Datetime(Locale.PT_BR)
    return {
        "name": person.full_name,
        "email": person.email,
        "cpf": lambda: person.identifier("###.###.###-##"),
        "phone": person.phone_number,
        "address": address.address,
        "birth_date": lambda: dates.date(1940, 2005),
    }


def build_faker_generators():
    from faker import Faker

    faker = Faker("pt_BR")
    return {
        "name": faker.name,
        "email": faker.email,
        "cpf": faker.cpf,
        "phone": faker.cellphone_number,
        "address": faker.street_address,
        "birth_date": faker.date_of_birth,
    }


if __name__ == "__main__":
    library, source, destination = sys.argv[1:]
    table = pd.read_csv(source, dtype=str)
    for column, generate in {"mimesis": build_mimesis_generators, "faker": build_faker_generators}[
        library
    ]().items():
        table[column] = [generate() for _ in range(len(table))]
    table.to_csv(destination, index=False)
