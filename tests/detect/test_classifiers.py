"""The shipped detector, and the normalization of values."""

import subprocess
import sys
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veu.detect.classifiers import load
from veu.detect.classifiers.characters import normalize_values
from veu.detect.classifiers.detector import SHIPPED_DETECTOR_PATH
from veu.errors import VeuError

EXAMPLES = {
    "person_name": [
        *("Mariana Teixeira Quintela", "Juliana", "Oliveira", "Dra. Helena Prado", "Whitfield, Dorothy"),
        *("J. R. Hollister", "Jennifer", "박서윤", "김*석", "Kim Min-jun", "Wolfgang Schneider"),
    ],
    "street_address": [
        *("Rua das Acácias, 120, apto 31", "Avenida Beira Rio", "4821 Maple Hollow Dr Apt 4", "Oak Street"),
        *("서울특별시 마포구 은행나무로 12, 101동 1203호", "은행나무로 12"),
    ],
    "free_text": ["O cliente pediu para ligar amanhã", "please call me back", "내일 다시 연락 주세요"],
    "locality": ["Belo Horizonte", "Vila Esperança", "California", "경기도 수원시", "역삼동"],
    "organization": ["Padaria Estrela Ltda", "Northfield Logistics Inc.", "(주)한빛전자"],
    "occupation": ["Auxiliar de enfermagem", "Senior Data Analyst", "간호사"],
    "product": ["Geladeira inox", "Wireless Keyboard", "Furniture", "냉장고", "고혈압"],
    "code": ["SKU-20391", "2024-03-09", "https://example.org/a", "pending", "배송완료", "NÃO INFORMADO"],
}
VALUES = pl.Series([value for values in EXAMPLES.values() for value in values])


@pytest.mark.parametrize(("label", "values"), EXAMPLES.items())
def test_shipped_detector_recognizes_every_class(label, values):
    assert load().classify(pl.Series(values)).to_list() == [label] * len(values)


def test_shipped_detector_is_small_and_cached():
    assert set(load().classes) == set(EXAMPLES)
    assert SHIPPED_DETECTOR_PATH.stat().st_size < 10_000_000
    assert load() is load()


def test_classify_imports_no_training_library():
    script = (
        "import sys, polars; from veu.detect.classifiers import load; load().classify(polars.Series(['a']));"
        "assert not {'sklearn', 'scipy', 'chardet'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "reformat",
    [str.upper, str.lower, "  {}\t".format, lambda text: unicodedata.normalize("NFD", text)],
    ids=["upper", "lower", "padded", "decomposed"],
)
def test_probabilities_ignore_case_padding_and_decomposition(reformat):
    reformatted = pl.Series([reformat(value) for value in VALUES])
    assert np.array_equal(load().probabilities(reformatted), load().probabilities(VALUES))


@pytest.mark.parametrize(
    ("value", "folded"),
    [
        ("  Rua  SÃO_João,\n41", "rua sao joao, 00"),
        ("ＡＢＣ１２\u00a0nº", "abc00 no"),
        ("\ufeff김\u200b철수", "김철수"),
        ("a\x03\x02b\0c", "a b c"),
        ("x" * 1000, "x" * 30),
        (None, ""),
    ],
)
def test_normalization_folds_case_accents_and_digits(value, folded):
    assert normalize_values(pl.Series([value], dtype=pl.String), 30).to_list() == [folded]


@settings(deadline=None, max_examples=50)
@given(st.lists(st.none() | st.text(max_size=80), max_size=6))
def test_probabilities_are_independent_of_batch(values):
    series = pl.Series(values, dtype=pl.String)
    together = load().probabilities(series)
    assert together.dtype == np.float32
    assert together.shape == (len(values), len(load().classes))
    assert np.allclose(together.sum(axis=1), 1)
    for row, probabilities in enumerate(together):
        assert np.allclose(probabilities, load().probabilities(series.slice(row, 1))[0])


def test_classify_preserves_order_across_batches():
    repeats = 200
    assert (
        load().classify(pl.concat([VALUES] * repeats)).to_list()
        == load().classify(VALUES).to_list() * repeats
    )


def test_classify_preserves_nulls_and_casts_to_text():
    assert load().classify(pl.Series([20391, None])).to_list() == ["code", None]
    assert load().classify(pl.Series(["Jennifer"], dtype=pl.Categorical)).to_list() == ["person_name"]
    assert load().classify(pl.Series([], dtype=pl.String)).to_list() == []


def test_classify_rejects_bytes_without_quoting_them():
    with pytest.raises(VeuError, match="only text") as error:
        load().classify(pl.Series("photo", [b"MARKER\xff"]))
    assert "MARKER" not in str(error.value)


def test_among_restricts_classes():
    assert set(load().classify(VALUES, among=["product", "free_text"])) == {"product", "free_text"}


@pytest.mark.parametrize("among", [["person_name", "planet"], []])
def test_among_rejects_unknown_class(among):
    with pytest.raises(VeuError, match="street_address"):
        load().classify(VALUES, among)
