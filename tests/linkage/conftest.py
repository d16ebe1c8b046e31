import random
import secrets
from datetime import date, timedelta

import polars as pl
import pytest

from veu import Key, link

_SYLLABLES = [
    start + end for start in "b c d f g j l m n p r s t v br".split() for end in "a e i o u an el".split()
]


class PersonGenerator:
    """A generator of synthetic people with a skewed name distribution."""

    def __init__(self):
        self.random = random.Random(0)
        self.words = [
            "".join(self.random.choices(_SYLLABLES, k=self.random.choice([2, 3]))) for _ in range(1500)
        ]

    def _draw_word(self, start):
        return self.words[start + int(500 * self.random.random() ** 3)].title()

    def _generate_person(self):
        birth_date = date(1940, 1, 1) + timedelta(self.random.randrange(25_000))
        return [self._draw_word(0), self._draw_word(500), str(birth_date), self._draw_word(1000)]

    def _add_typo(self, person):
        person, field = list(person), self.random.choice([0, 1, 3])
        position = self.random.randrange(len(person[field]))
        person[field] = person[field][:position] + "x" + person[field][position + 1 :]
        return person

    def generate_tables(self, row_count, match_count):
        """Return two tables of `row_count` rows, in which the ids below `match_count` are the same people."""
        a = [self._generate_person() for _ in range(row_count)]
        b = [self._add_typo(person) for person in a[:match_count]] + [
            self._generate_person() for _ in range(row_count - match_count)
        ]
        names = ["given_name", "surname", "birth_date", "city"]
        return [
            pl.DataFrame(people, names, orient="row").with_columns(id=pl.Series(ids))
            for people, ids in (
                (a, range(row_count)),
                (b, [*range(match_count), *range(row_count, 2 * row_count - match_count)]),
            )
        ]


@pytest.fixture(autouse=True)
def seed_keys_and_handles(monkeypatch):
    monkeypatch.setattr(secrets, "token_bytes", random.Random(0).randbytes)


@pytest.fixture
def people():
    return PersonGenerator()


@pytest.fixture(scope="session")
def link_key():
    return Key(bytes(range(32)), "linkage")


@pytest.fixture(scope="session")
def schema():
    return link.Schema(
        {
            "given_name": link.Field("name", 11, 6, "name"),
            "surname": link.Field("name", 11, 6, "name"),
            "birth_date": link.Field("date", 14, 8),
            "city": link.Field("text", 6, 6),
        }
    )
