"""Seeded random files, with the standard library's strict CSV reader as the reference."""

import csv
import io
import random

import polars as pl
import pytest

from veu.errors import VeuError
from veu.io import Layout
from veu.io.formats.csv.block import parse_block, render_block
from veu.io.formats.csv.records import CsvSyntaxError, find_last_boundary, iterate_records, quote_cell
from veu.io.formats.csv.regular import parse_regular

FRAGMENTS = [
    "a",
    "bc",
    "1",
    " ",
    ",",
    ";",
    "\t",
    '"',
    "\n",
    "\r",
    "\r\n",
    "é",
    "한",
    "\ufeff",
    "x^",
    "\\",
    "#",
    "\0",
]
NEWLINES = ["\n", "\r\n", "\r"]


def parse_reference(text, delimiter):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))


def generate_value(rng):
    return "".join(rng.choices(FRAGMENTS, k=rng.randrange(4)))


def generate_text(rng, delimiter, width, *, allow_irregular):
    has_literal_quotes = allow_irregular and rng.random() < 0.5
    optional_quote_rate = rng.choice([0, 0, 0.5, 1])
    newline = rng.choice(NEWLINES)

    def generate_cell():
        value = generate_value(rng)
        allows_literal_quote = has_literal_quotes and not value.startswith('"')
        special_characters = set(value) & set(delimiter + "\r\n" + ("" if allows_literal_quote else '"'))
        return quote_cell(value) if special_characters or rng.random() < optional_quote_rate else value

    def generate_line():
        is_irregular = allow_irregular and rng.random() < 0.2
        cells = [generate_cell() for _ in range(rng.randint(0, width) if is_irregular else width)]
        return delimiter.join(cells) + (rng.choice(NEWLINES) if is_irregular else newline)

    return "".join(generate_line() for _ in range(rng.randint(1, 12)))


def test_records_and_boundaries_match_csv_module_on_random_text():
    rng = random.Random(1)
    for _ in range(5000):
        text = "".join(rng.choices('a,"""\n\r', k=rng.randrange(14)))
        try:
            expected = parse_reference(text, ",")
        except csv.Error:
            with pytest.raises(CsvSyntaxError):
                list(iterate_records(text, ","))
            continue
        actual = list(iterate_records(text, ","))
        assert [[] if record.is_blank else record.values for record in actual] == expected
        limit = rng.randint(0, len(text))
        ends = [record.start for record in actual] + [len(text)] * text.endswith(("\n", "\r"))
        certain_ends = [end for end in ends if end < limit or (end == limit and text[:end].endswith("\n"))]
        assert find_last_boundary(text.encode(), ",", limit) == max(certain_ends, default=0)


def test_fast_parser_matches_fallback_or_returns_none():
    rng = random.Random(2)
    for trial in range(300):
        delimiter, names = rng.choice(",;\t"), list("abc"[: rng.randint(1, 3)])
        allow_irregular = trial % 2 == 1
        text = generate_text(rng, delimiter, len(names), allow_irregular=allow_irregular)
        block = parse_regular(text.encode(), delimiter, names)
        assert block or allow_irregular or len(names) == 1
        if block:
            assert block.rows.equals(parse_block(text, delimiter, names).rows), repr(text)
            assert render_block(block, block.rows, delimiter).decode() == text


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("seed", range(4))
def test_random_files_round_trip_with_and_without_transform(workspace, seed):
    rng = random.Random(seed)
    for _ in range(25):
        delimiter, width = rng.choice(",;\t|"), rng.randint(1, 4)
        text = (
            delimiter.join("abcd"[:width])
            + "\n"
            + generate_text(rng, delimiter, width, allow_irregular=rng.random() < 0.6)
        )
        text = text.rstrip("\r\n") if rng.random() < 0.3 else text
        path, layout = workspace.save(text), Layout("utf-8", delimiter, 0, True)
        lines = zip(parse_reference(text, delimiter), iterate_records(text, delimiter), strict=True)
        body = [row for row, record in lines if width == 1 or not record.is_blank][1:]
        expected = [row + [""] * (width - len(row)) for row in body]
        assert [list(row) for row in workspace.read(path, layout)[1].fill_null("").rows()] == expected
        assert workspace.copy(path, layout=layout).read_bytes() == path.read_bytes()

        kept_indices, suffix = (
            sorted(rng.sample(range(width), rng.randint(1, width))),
            generate_value(rng) + "!",
        )
        copy = workspace.copy(
            path,
            layout=layout,
            transform=lambda rows, kept_indices=kept_indices, suffix=suffix: rows.select(
                pl.nth(kept_indices).fill_null("") + suffix
            ),
        )
        actual = [
            row
            for row in parse_reference(copy.read_bytes().decode(), delimiter)[1:]
            if "".join(row).strip(" ")
        ]
        assert actual == [[row[index] + suffix for index in kept_indices] for row in expected]


@pytest.mark.usefixtures("small_chunks")
def test_random_text_is_copied_exactly_or_rejected(workspace):
    rng = random.Random(3)
    for _ in range(120):
        path = workspace.save(
            "".join(rng.choices([*FRAGMENTS, "name", "a,b\n", "sep=;\n"], k=rng.randrange(1, 25)))
        )
        try:
            copy = workspace.copy(path)
        except VeuError:
            continue
        assert copy.read_bytes() == path.read_bytes()
