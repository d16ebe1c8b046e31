"""Linkage benchmark data: three public data sets, variants of them, and synthetic sets built from name lists."""

import gzip
import random
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from itertools import accumulate
from pathlib import Path

import polars as pl

Row = dict[str, str | None]

_PARTICLES = {"DA", "DE", "DO", "DAS", "DOS", "E"}
_PHONETIC_SUBSTITUTIONS = [
    ("Z", "S"),
    ("SS", "S"),
    ("Y", "I"),
    ("TH", "T"),
    ("LL", "L"),
    ("W", "V"),
    ("PH", "F"),
    ("I", "Y"),
]
_LETTERS = "ABCDEFGHIJLMNOPRSTUVZ"


@dataclass(frozen=True)
class LinkageDataset:
    """Two tables and their ground-truth pairs."""

    name: str
    a: pl.DataFrame
    b: pl.DataFrame
    truth: pl.DataFrame

    def with_overlap(self, name: str, fraction: float) -> LinkageDataset:
        """Return the same people, with matches removed until only `fraction` of each file has one."""
        pairs = self.truth.sample(fraction=1, shuffle=True, seed=1)
        people = len(self.a) + len(self.b) - len(pairs)
        kept_count = round(fraction * people / (2 - fraction))
        removed = pairs[kept_count:]
        a = self.a.filter(~pl.col("id").is_in(removed["id_a"][::2].implode()))
        b = self.b.filter(~pl.col("id").is_in(removed["id_b"][1::2].implode()))
        return LinkageDataset(name, a, b, pairs[:kept_count])

    def with_columns(self, *names: str) -> LinkageDataset:
        return LinkageDataset(self.name, self.a.select("id", *names), self.b.select("id", *names), self.truth)


def build_datasets(data: Path) -> Iterator[LinkageDataset]:
    febrl, historical, census = (
        load_public_dataset(data, name) for name in ("febrl4", "historical", "census")
    )
    hard = febrl.with_columns("given_name", "surname", "date_of_birth", "postcode")
    brazil = generate_dataset("Brazilian", BrazilianGenerator(data), 10_000, 1).with_columns(
        "nome", "nome_mae", "municipio"
    )
    korea = generate_dataset("Korean", KoreanGenerator(data), 10_000, 1)
    yield from (febrl, hard.with_overlap("febrl4, hard", 0.5), historical, census)
    yield brazil.with_overlap("Brazilian", 0.5)
    yield brazil.with_columns("nome", "municipio").with_overlap("Brazilian, name and city", 0.5)
    yield korea.with_overlap("Korean", 0.5)
    for fraction, label in ((0.1, "a tenth"), (0, "nobody")):
        yield hard.with_overlap(f"febrl4, hard, {label}", fraction)
        for dataset in (historical, census, brazil, korea):
            yield dataset.with_overlap(f"{dataset.name}, {label}", fraction)


def load_public_dataset(data: Path, name: str) -> LinkageDataset:
    files = (data / "linkage" / name / f"{part}.csv" for part in ("a", "b", "truth"))
    return LinkageDataset(name, *(pl.read_csv(file, infer_schema=False) for file in files))


def generate_dataset(
    name: str, people: BrazilianGenerator | KoreanGenerator, row_count: int, overlap: float
) -> LinkageDataset:
    """Return two files of `row_count` records. Each record is an independently corrupted copy of its person."""
    match_count = round(row_count * overlap)
    a, b = [], []
    for number in range(2 * row_count - match_count):
        person = people.generate_person()
        if number < row_count:
            a.append({"id": f"a{number}", **people.corrupt_record(person)})
        if number < match_count or number >= row_count:
            b.append({"id": f"b{number}", **people.corrupt_record(person)})
    truth = pl.DataFrame(
        {f"id_{side}": [f"{side}{number}" for number in range(match_count)] for side in "ab"}
    )
    return LinkageDataset(name, pl.DataFrame(a), pl.DataFrame(b), truth)


class BrazilianGenerator:
    """Generates given and family names by their real frequencies. A child has one of its mother's surnames."""

    def __init__(self, data: Path, seed: int = 1) -> None:
        self.random = random.Random(seed)
        directory = data / "corpus/pt_BR"
        given = pl.read_csv(directory / "given_name.csv.gz", infer_schema_length=None)
        self.women = _create_sampler(self.random, given["name"].str.to_uppercase(), given["count_female"])
        self.men = _create_sampler(self.random, given["name"].str.to_uppercase(), given["count_male"])
        family = pl.read_csv(directory / "family_name.csv.gz")
        self.family = _create_sampler(self.random, family["name"].str.to_uppercase(), family["count"])
        cities = _read_lines(directory / "city.txt.gz")
        self.city = _create_sampler(self.random, cities, [1 / rank for rank in range(1, len(cities) + 1)])

    def generate_person(self) -> Row:
        inherited = self.family()
        return {
            "nome": self._generate_name(self.random.choice([self.women, self.men]), inherited, self.family()),
            "nome_mae": self._generate_name(self.women, self.family(), inherited),
            "municipio": self.city(),
            "nascimento": _generate_birth_date(self.random),
        }

    def corrupt_record(self, person: Row) -> Row:
        draw_uniform = self.random.random
        return {
            "nome": self._corrupt_name(person["nome"]),
            "nome_mae": None if draw_uniform() < 0.05 else self._corrupt_name(person["nome_mae"]),
            "municipio": self.city() if draw_uniform() < 0.05 else person["municipio"],
            "nascimento": _corrupt_date(self.random, person["nascimento"]),
        }

    def _generate_name(self, given: Callable[[], str], first: str, last: str) -> str:
        draw_uniform = self.random.random
        particle = self.random.choice(["DA", "DE", "DOS"])
        words = [
            given(),
            *[given()] * (draw_uniform() < 0.4),
            first,
            *[particle] * (draw_uniform() < 0.4),
            last,
        ]
        return " ".join(words)

    def _corrupt_name(self, name: str) -> str:
        draw_uniform, words = self.random.random, name.split()
        if draw_uniform() < 0.3:
            words = [word for word in words if word not in _PARTICLES]
        if (draw := draw_uniform()) < 0.15:
            words[1:2] = [] if draw < 0.1 else [words[1][0] + "."]
        name = " ".join(words)
        if draw_uniform() < 0.15:
            name = name.replace(*self.random.choice(_PHONETIC_SUBSTITUTIONS), 1)
        if draw_uniform() < 0.2:
            name = _add_typo(self.random, name, _LETTERS)
        return name.title() if draw_uniform() < 0.5 else name


class KoreanGenerator:
    """Generates names, birth dates and addresses. A typo changes one jamo, and one person in ten has moved."""

    def __init__(self, data: Path, seed: int = 1) -> None:
        self.random = random.Random(seed)
        directory = data / "corpus/ko_KR"
        given, family = (
            pl.read_csv(directory / f"{name}.csv.gz") for name in ("given_name_adult", "family_name")
        )
        self.given = _create_sampler(self.random, given["name"], given["count"])
        self.family = _create_sampler(self.random, family["name"], family["count"])
        self.addresses = _read_lines(directory / "street_address.txt.gz")

    def generate_person(self) -> Row:
        address = self.random.choice(self.addresses)
        return {
            "성명": self.family() + self.given(),
            "생년월일": _generate_birth_date(self.random),
            "주소": address,
        }

    def corrupt_record(self, person: Row) -> Row:
        draw_uniform, name, address = self.random.random, person["성명"], person["주소"]
        if draw_uniform() < 0.1:
            jamo = list(unicodedata.normalize("NFD", name))
            vowels = [position for position, letter in enumerate(jamo) if 0x1161 <= ord(letter) <= 0x1175]
            jamo[self.random.choice(vowels)] = chr(self.random.randrange(0x1161, 0x1176))
            name = unicodedata.normalize("NFC", "".join(jamo))
        if draw_uniform() < 0.05:
            address = self.random.choice(self.addresses)
        if draw_uniform() < 0.3:
            address = address.replace("특별시", "").replace("광역시", "").partition("(")[0]
        return {
            "성명": f"{name[0]} {name[1:]}" if draw_uniform() < 0.1 else name,
            "생년월일": _corrupt_date(self.random, person["생년월일"]),
            "주소": None if draw_uniform() < 0.05 else address,
        }


def _create_sampler(generator: random.Random, values, counts) -> Callable[[], str]:
    values, totals = list(values), list(accumulate(count or 0 for count in counts))
    return lambda: generator.choices(values, cum_weights=totals)[0]


@cache
def _read_lines(path: Path) -> list[str]:
    return gzip.decompress(path.read_bytes()).decode().splitlines()


def _generate_birth_date(generator: random.Random) -> str:
    return str(date(1935, 1, 1) + timedelta(generator.randrange(70 * 365)))


def _corrupt_date(generator: random.Random, day: str) -> str | None:
    if (draw := generator.random()) < 0.05:
        position = generator.choice([2, 3, 6, 8, 9])
        return day[:position] + generator.choice("0123456789") + day[position + 1 :]
    return None if draw < 0.08 else day


def _add_typo(generator: random.Random, text: str, letters: str) -> str:
    position, letter = generator.randrange(len(text) - 1), generator.choice(letters)
    typos = [
        letter + text[position + 1],
        text[position + 1],
        letter + text[position : position + 2],
        text[position + 1] + text[position],
    ]
    return text[:position] + generator.choice(typos) + text[position + 2 :]
