"""The contract of every kind that has surrogates. A new kind is included automatically."""

import random
import re
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veu import Key
from veu.kinds import Category, get_all_kinds
from veu.kinds.surrogates import generate_surrogates

PERSONAL = [kind for kind in get_all_kinds().values() if kind.is_personal]
KEYED = [kind for kind in PERSONAL if kind.category not in (Category.SECRET, Category.COORDINATE)]
REVERSIBLE = [kind for kind in PERSONAL if kind.reversible]
MALFORMED_VALUES = [
    "Maria Souza",
    "홍길동",
    "x9",
    "12-34",
    "Жанна",
    "a@b",
    "R$ 1,50 (pago)",
    "é" * 300,
    "9" * 40,
]


def parametrize_kinds(kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.name)


def mask_values(values, kind, style):
    return generate_surrogates(pl.Series(values, dtype=pl.String), [kind], style).to_list()


def mutate_examples(kind, count):
    """Return the examples with some digits changed: most fail their check, and some become malformed."""
    rng = random.Random(0)

    def mutate_digit(digit):
        return str(rng.randrange(10)) if rng.random() < 0.6 else digit[0]

    return sorted({re.sub("[1-9]", mutate_digit, rng.choice(kind.examples)) for _ in range(count)})


@parametrize_kinds(get_all_kinds().values())
def test_examples_are_valid(kind):
    assert kind.examples
    assert kind.is_valid(pl.Series(kind.examples)).all()


@parametrize_kinds(PERSONAL)
def test_surrogates_are_valid_and_differ_from_originals(kind, style):
    new = mask_values(kind.examples, kind, style)
    assert kind.is_valid(pl.Series(new)).all()
    assert all(old.lower() != surrogate.lower() for old, surrogate in zip(kind.examples, new, strict=True))


@parametrize_kinds(PERSONAL)
def test_surrogate_is_independent_of_batch(kind, style):
    values = [*kind.examples, *MALFORMED_VALUES, *mutate_examples(kind, 6)]
    individual = [mask_values([value], kind, style)[0] for value in values]
    assert mask_values(values, kind, style) == individual
    assert mask_values(values[::-1] * 200, kind, style) == individual[::-1] * 200


@parametrize_kinds(KEYED)
def test_surrogates_depend_on_key(kind, style):
    assert mask_values(kind.examples, kind, style) != mask_values(
        kind.examples, kind, replace(style, key=Key(bytes(32)))
    )


@parametrize_kinds(PERSONAL)
def test_surrogates_preserve_blanks_and_whitespace(kind, style):
    blanks = [None, "", "  ", "NULL", "N/A", "#NULO#", "NÃO INFORMADO", "-"]
    assert mask_values(blanks, kind, style) == blanks
    assert mask_values([], kind, style) == []
    assert mask_values([f" {kind.examples[0]}\t"], kind, style) == [
        f" {mask_values(kind.examples[:1], kind, style)[0]}\t"
    ]


@parametrize_kinds(PERSONAL)
def test_surrogates_replace_malformed_values(kind, style):
    assert not set(MALFORMED_VALUES) & set(mask_values(MALFORMED_VALUES, kind, style))


@parametrize_kinds(PERSONAL)
@given(values=st.lists(st.text(max_size=20) | st.text("019aZ-./,; @가\x1f\x1e\n'", max_size=20), max_size=30))
@settings(max_examples=8)
def test_surrogates_are_non_null_for_arbitrary_text(kind, style, values):
    assert None not in mask_values(values, kind, style)


@parametrize_kinds(REVERSIBLE)
def test_reversible_kinds_preserve_validity_and_uniqueness_and_round_trip(kind, style):
    values = mutate_examples(kind, 400)
    new = mask_values(values, kind, style)
    assert kind.is_valid(pl.Series(new)).tolist() == kind.is_valid(pl.Series(values)).tolist()
    restored = mask_values(new, kind, replace(style, reverse=True))
    assert len(set(new)) == len(values) or kind.name == "ip_address"  # 1.01 and 1.1 are one address.
    # Hexadecimal without letters loses its case, and an IP address loses its leading zeros.
    assert mask_values(restored, kind, style) == new or kind.name == "ip_address"
    assert sum(a == b for a, b in zip(restored, values, strict=True)) >= len(values) * (
        0.7 if kind.category == "network" else 1
    )


@parametrize_kinds([kind for kind in REVERSIBLE if kind.zero_padding_lengths])
def test_surrogates_ignore_lost_zeros_and_float_suffix(kind, style):
    length, rng = kind.zero_padding_lengths[1], random.Random(0)
    candidates = pl.Series(
        [str(rng.randrange(10 ** (length - 2), 10 ** (length - 1))).zfill(length) for _ in range(5000)]
    )
    padded = candidates.filter(kind.is_valid(candidates)).to_list()[:20]
    expected = mask_values(padded, kind, style)
    assert padded
    assert mask_values([value[1:] for value in padded], kind, style) == expected
    assert mask_values([f"{value[1:]}.0" for value in padded], kind, style) == [
        f"{value}.0" for value in expected
    ]
