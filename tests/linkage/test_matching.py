"""Matching from the encodings alone, without labels or a configured threshold."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from veu import Key, VeuError, link
from veu.linkage.matching import find_duplicates, match_filters


def count_true_and_false_links(run):
    true_count = (run.pairs["id_a"] == run.pairs["id_b"]).sum()
    return true_count, len(run.pairs) - true_count


@pytest.mark.parametrize("match_count", [1000, 100, 0])
def test_threshold_adapts_to_overlap(people, schema, match_count):
    run = link.run(*people.generate_tables(1000, match_count), id="id", schema=schema)
    true_count, false_count = count_true_and_false_links(run)
    assert true_count >= 0.98 * match_count
    assert false_count < 10
    assert abs(run.links.expected_wrong - false_count) < 5
    assert all(column.is_unique().all() for column in run.pairs)


@pytest.mark.parametrize(("row_count", "match_count"), [(1, 1), (1, 0), (2, 1), (6, 3), (6, 0)])
def test_run_links_tiny_files(people, schema, row_count, match_count):
    assert count_true_and_false_links(
        link.run(*people.generate_tables(row_count, match_count), id="id", schema=schema)
    ) == (match_count, 0)


def test_run_finds_one_person_in_large_file(people, schema):
    a, b = people.generate_tables(1000, 1)
    assert link.run(a[:1], b, id="id", schema=schema).pairs.rows() == [("0", "0")]


def test_run_detects_small_overlap_despite_duplicates(people, schema):
    (a, b), (x, duplicates_x), (y, duplicates_y) = (
        people.generate_tables(*sizes) for sizes in ((500, 40), (150, 150), (150, 150))
    )
    a, b = (
        pl.concat([table, pl.concat(duplicates).with_columns(id=-pl.int_range(start, start + 300))])
        for table, duplicates, start in ((a, [x, duplicates_x], 1), (b, [y, duplicates_y], 1000))
    )
    true_count, false_count = count_true_and_false_links(link.run(a, b, id="id", schema=schema))
    assert true_count >= 38
    assert false_count <= 3


_FEW_DECOYS = pytest.mark.xfail(
    strict=True, reason="In a small file with many namesakes, the threshold can be too low."
)


@pytest.mark.parametrize("row_count", [1000, pytest.param(300, marks=_FEW_DECOYS)])
def test_many_to_one_links_repeated_records(people, schema, row_count):
    a, b = people.generate_tables(row_count, 100)
    visits = pl.concat([a, a[:50], a[:50]]).with_row_index("visit")
    pairs = link.run(visits, b, id="visit", id_b="id", schema=schema, many_to_one=True).pairs
    actual, expected = (
        set(pairs.cast(int).rows()),
        set(visits.filter(pl.col("id") < 100).select("visit", "id").rows()),
    )
    assert expected <= actual
    assert len(actual - expected) <= 10
    assert pairs["id_a"].is_unique().all()


def test_run_finds_duplicates_in_one_table(people, schema):
    table = pl.concat(people.generate_tables(400, 60)).drop("id").with_row_index("id")
    run = link.run(table, table, id="id", schema=schema)
    expected = [(number, number + 400) for number in range(60)]
    assert sorted(tuple(sorted(pair)) for pair in run.pairs.cast(int).rows()) == expected
    assert run.evaluate(pl.DataFrame(expected, ["id_b", "id_a"], orient="row")).quality.f1 == 1


def test_sparse_records_are_counted_and_not_linked(people, schema):
    blank = pl.DataFrame({"surname": ["Lima", None], "id": [-1, -2]})
    run = link.run(
        *(pl.concat([table, blank], how="diagonal") for table in people.generate_tables(50, 50)),
        id="id",
        schema=schema,
    )
    assert (run.links.a.sparse_count, run.links.b.sparse_count) == (2, 2)
    assert sorted(run.pairs["id_a"].cast(int)) == list(range(50))


def test_blocking_finds_links_of_full_comparison(people, schema, link_key):
    a, b = (
        link.encode(table, schema, link_key, id="id").encodings.filters
        for table in people.generate_tables(2000, 1000)
    )
    for match_function, files in ((match_filters, (a[:1500], b)), (find_duplicates, (np.vstack([a, b]),))):
        full, blocked = match_function(*files), match_function(*files, block=True)
        assert (full.blocked, blocked.blocked) == (False, True)
        assert len(full.links) > 700
        assert len(np.setxor1d(full.links.codes, blocked.links.codes)) < 0.01 * len(full.links)


def test_match_rejects_incompatible_encodings(people, schema, link_key):
    a, b = people.generate_tables(5, 5)
    encodings_a = link.encode(a, schema, link_key, id="id").encodings
    reweighted = replace(schema, fields=schema.fields | {"city": link.Field("text", 7, 6)})
    for settings, word in (
        ((reweighted, link_key), "schemas"),
        ((schema, Key(bytes(32), "linkage")), "keys"),
    ):
        with pytest.raises(VeuError, match=f"different {word}"):
            link.match(encodings_a, link.encode(b, *settings, id="id").encodings)
    reordered = link.Schema(dict(reversed(schema.fields.items())))
    assert len(link.match(encodings_a, link.encode(b, reordered, link_key, id="id").encodings)) == 5


def test_evaluate_reports_quality_and_validates_ids(people, schema):
    run = link.run(*people.generate_tables(200, 40), id="id", schema=schema)
    truth = pl.DataFrame({"id_a": [*range(30), *range(100, 120)], "id_b": [*range(30), *range(200, 220)]})
    evaluation = run.evaluate(truth)
    quality = evaluation.quality
    assert (quality.precision, quality.recall, quality.f1, quality.reduction) == pytest.approx(
        (0.75, 0.6, 2 / 3, 0)
    )
    assert 0.6 <= quality.blocking_recall < 0.75
    assert "threshold: 40 linked" in evaluation.plot
    assert run.links.similarities.columns == ["dice", "jaccard", "overlap", "hamming", "entropy"]
    assert run.links.similarities["dice"].is_between(0.75, 1).sum() == 40
    with pytest.raises(VeuError, match="Known pair 31 has an id_a that is not in file A"):
        run.evaluate(truth.rename({"id_a": "id_b", "id_b": "id_a"}))
    with pytest.raises(VeuError, match="--ids-a does not belong"):
        link.evaluate(run.links, truth, run.ids_b, run.ids_a)
