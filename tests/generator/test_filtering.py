"""The sample filter, the token vocabulary and the sample score."""

import unicodedata

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veu.generator.filtering import SampleFilter
from veu.generator.scoring import SampleScorer
from veu.generator.tokens import Vocabulary

# A real value, samples that match it, and samples that do not.
CASES = [
    ("full_name", "João D'Ávila", ["JOAO DAVILA", "joão d ávila"], ["João Ávila Lima"]),
    ("full_name", "Silva, Ana da", ["Ana Silva", "Dra. Ana B. de Silva Filha"], ["Ana Silva Lima"]),
    ("full_name", unicodedata.normalize("NFD", " 홍 길동"), ["홍길동"], ["홍길순"]),
    ("full_name", "홍길동/김철수(부) 이영희님 박민수A", ["홍길동", "김철수", "이영희", "박민수"], ["홍철수"]),
    ("full_name", "RN de Ana Lima (falecida) e Rui Sá - pai", ["Ana Lima", "Rui Sá"], ["Ana Sá"]),
    ("phone", "010-5971-0000 / 02-555-1234 (집)", ["010-5971-0000", "02-555-1234"], ["02-555-1235"]),
    ("street_address", "중구 별로 5 (명동 31-2)\n중구 달로 7", ["명동 31-2", "중구 달로 7"], ["중구 달로 5"]),
    ("phone", "+82 10-5971-0000", ["010-5971-0000", "01059710000"], ["010-5971-0001"]),
    (
        "street_address",
        "서울특별시 강남구 별빛로10길 23, 101동 1203호 (역삼동)",
        [
            "서울 강남구 별빛로10길 23",
            "서울특별시 강남구 별빛로 10길 23, 7층",
            "강남구 별빛로10길 23 102-501",
        ],
        ["서울특별시 강남구 별빛로10길 24, 101동 1203호"],
    ),
    (
        "street_address",
        "역삼1동 62-3번지 별빛빌라 B01호",
        ["역삼1동 62-3 201호"],
        ["역삼1동 62-4 별빛빌라 B01호"],
    ),
    (
        "street_address",
        "Rua 7 de Setembro, 123, Apto. 42 Bloco B, Centro",
        ["RUA 7 DE SETEMBRO 123", "Rua 7 de Setembro, 123/501", "Rua 7 de Setembro, nº 123, ap 7"],
        ["Rua 7 de Setembro, 124, Apto. 42 Bloco B, Centro"],
    ),
    ("street_address", "Edifício Solar, apto 12", ["Edificio Solar Apto 99"], ["Edifício Lunar, apto 12"]),
    (
        "street_address",
        "507 Maple Ave Apt 2, Mesa, AZ 85201",
        ["507 Maple Ave #14", "507 MAPLE AVE 3B, Mesa, AZ 85203", "Suite 9, 507 Maple Ave"],
        ["509 Maple Ave Apt 2, Mesa, AZ 85201"],
    ),
    ("street_address", "507 E 42nd St Apt 2", ["507 E 42nd St 9C"], ["508 E 42nd St Apt 2"]),
]


@pytest.mark.parametrize(("kind", "real", "same", "other"), CASES)
def test_filter_matches_variants_of_real_value(kind, real, same, other):
    sample_filter = SampleFilter(kind, pl.Series([real, None, ""]))
    assert sample_filter.is_real(pl.Series(same + other)).tolist() == [True] * len(same) + [False] * len(
        other
    )


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (
            "full_name",
            ["홍길동", "Ana d'Ávila", "John F. Smith"],
            ["홍", "홍길동a", "Ana da", "Ana  Li", "Ana Xptr", ""],
        ),
        (
            "street_address",
            ["중구 별로 5 (명동)", "Rua A, 12"],
            ["중구 별로", "중구 별로 5 (명동", "Rua A,", "12", "Rua\x01 A"],
        ),
        ("phone", ["010-5971-0000"], ["010-597", "010-5971-00000000000"]),
    ],
)
def test_filter_rejects_malformed_values(kind, good, bad):
    is_well_formed = SampleFilter(kind, pl.Series(good)).is_well_formed(pl.Series(good + bad))
    assert is_well_formed.tolist() == [True] * len(good) + [False] * len(bad)


def test_filter_excludes_rare_districts():
    sample_filter = SampleFilter(
        "street_address", pl.Series([f"서울 중구 별로 {n}" for n in range(1, 9)] + ["부산 중구 달로 1"])
    )
    assert len(sample_filter.examples) == 8
    assert sample_filter.filter_samples(pl.Series(["부산 중구 달로 2", "서울 중구 별로 20"])).to_list() == [
        "서울 중구 별로 20"
    ]


WORDS = st.sampled_from(["Rua", "São", "Conceição", "Müller", "12,", "3-4", "별빛로", "Y2"])


@given(
    st.lists(st.lists(WORDS, min_size=1, max_size=5).map(" ".join), min_size=1),
    st.sampled_from([str, str.upper, str.lower]),
)
def test_vocabulary_round_trips_values(values, case):
    values = pl.Series([case(value) for value in [*values, "서울 중구 별빛로 1"]] * 8)
    vocabulary = Vocabulary.from_values(values, pl.Series(["conceicao"]), has_regions=True)
    assert vocabulary.decode(vocabulary.encode(values, 90)).to_list() == values.to_list()
    assert "conceição" not in [token.strip() for token in vocabulary.tokens]


def test_score_penalizes_low_quality_and_low_diversity():
    values = pl.Series([f"{number * 7919 % 10**6:06}" for number in range(3000)])
    score, good = SampleScorer(values[:1000], values[1000:2000]), values[2000:]
    assert score(good) < score(good.str.replace("7", "x"))
    assert 3 * score(good) < score(pl.concat([good[:200]] * 5))
