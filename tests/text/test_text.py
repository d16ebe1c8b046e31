"""Vectorized text functions, compared with simple reference implementations."""

import datetime
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veu.text.dates import DateConvention
from veu.text.normalization import to_canonical_key
from veu.text.ragged import RaggedArray
from veu.text.spans import find_canonical_matches, find_spans, find_words, replace_spans

columns = st.lists(st.text("abAB12 .-ãÉ홍길", max_size=12), max_size=8)


def make_series(texts):
    return pl.Series(texts, dtype=pl.String)


@given(st.lists(st.text()))
def test_ragged_array_round_trips_bytes_and_characters(texts):
    sliced = make_series(["before", *texts])[1:]
    assert RaggedArray.from_utf8(sliced).to_series().to_list() == texts
    assert RaggedArray.from_characters(sliced).to_series().to_list() == texts


@given(columns)
def test_span_search_matches_re(texts):
    for spans, pattern in (
        (find_words(make_series(texts)), r"[^\W\d]+"),
        (find_spans(make_series(texts), r"\d+|길"), r"\d+|길"),
    ):
        assert spans.text.to_list() == [word for text in texts for word in re.findall(pattern, text)]
        assert spans.replace("<" + spans.text + ">").to_list() == [
            re.sub(pattern, r"<\g<0>>", text) for text in texts
        ]


@given(columns)
def test_canonical_search_ignores_case_accents_and_punctuation(texts):
    spans = find_canonical_matches(make_series(texts), make_series(["ab"] * len(texts)))
    assert spans.text.to_list() == [match for text in texts for match in re.findall(r"[aAã][ .-]*[bB]", text)]


def test_replace_spans_prefers_earlier_then_longer_overlap():
    values = make_series(["abcdef", None])
    spans = [find_spans(values, pattern) for pattern in ("ab", "abc", "cde", "e")]
    assert replace_spans(values, [(span, span.text.str.to_uppercase()) for span in spans]).to_list() == [
        "ABCdEf",
        None,
    ]


def test_canonical_key_drops_case_accents_and_punctuation():
    variants = ["João D'Ávila", "JOA\u0303O DAVILA", "ｊｏａｏ–davila", "\u1112\u1169\u11bc 길동", "nº 1"]
    assert to_canonical_key(make_series(variants)).to_list() == ["joaodavila"] * 3 + ["홍길동", "n1"]


@pytest.mark.parametrize(
    ("style", "original", "expected"),
    [
        (DateConvention(), "1990-03-10", "1990-02-08"),
        (DateConvention(), "10/03/1990 14:05", "08/02/1990 14:05"),
        (DateConvention(), "1990-03-10T00:00:00.000Z", "1990-02-08T00:00:00.000Z"),
        (DateConvention(), "03/25/1990", "02/23/1990"),
        (DateConvention("mdy"), "03/10/1990", "02/08/1990"),
        (DateConvention("mdy"), "3/10/1990", "2/8/1990"),
        (DateConvention("mdy", padded=False), "10/10/1990", "9/10/1990"),
        (DateConvention(), "10.03.90", "08.02.90"),
        (DateConvention(), "1990. 3. 10.", "1990. 2. 8."),
        (DateConvention(), "1990년 03월 10일", "1990년 02월 08일"),
        (DateConvention(), "19900310", "19900208"),
        (DateConvention(), "10031990", "08021990"),
        (DateConvention("ymd"), "010310", "010208"),
        (DateConvention(), "10 de abril de 1990", "11 de março de 1990"),
        (DateConvention(), "10/mar/1990", "08/fev/1990"),
        (DateConvention(), "10-MAR-90", "08-FEB-90"),
        (DateConvention(), "March 5, 1990", "February 3, 1990"),
        (DateConvention(), "March 3rd, 1990", "February 1, 1990"),
        (DateConvention(), "1990-02-30", None),
        (DateConvention(), "0000-00-00", None),
        (DateConvention(), "1990-03-10 Ana", None),
    ],
)
def test_shift_preserves_date_format(style, original, expected):
    assert style.shift_dates(
        make_series([original]), lambda dates, rows: dates - np.timedelta64(30, "D")
    ).to_list() == [expected]


@given(
    st.lists(st.dates(datetime.date(1000, 1, 1)), min_size=1),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%d %B %Y"]),
)
def test_parse_dates_matches_strptime(dates, date_format):
    assert (
        DateConvention().parse_dates(make_series([date.strftime(date_format) for date in dates])).to_list()
        == dates
    )


def test_shift_formats_every_day_of_four_centuries():
    days = np.concatenate([np.arange(-73_000, 74_000), np.arange(2_932_800, 2_932_897)])
    values = pl.repeat("1970-01-01", len(days), eager=True)
    moved = DateConvention().shift_dates(
        values, lambda dates, rows: dates + days[rows].astype("timedelta64[D]")
    )
    assert moved.to_list() == [str(date) for date in days.astype("datetime64[D]")]


@pytest.mark.parametrize(
    ("original", "days", "expected"),
    [
        (datetime.date(1, 1, 1), -30, "0001-01-31"),
        (datetime.date(1, 1, 31), -30, "0001-01-01"),
        (datetime.date(9999, 12, 31), 30, "9999-12-01"),
        ("9999-12-31", 30, "9999-12-01"),
        ("9999-12-01", 30, "9999-12-31"),
    ],
)
def test_shift_reverses_only_if_result_is_outside_years_1_to_9999(original, days, expected):
    shifted = DateConvention().shift_dates(
        pl.Series([original]), lambda dates, rows: dates + np.timedelta64(days, "D")
    )
    assert shifted.cast(pl.String).to_list() == [expected]
