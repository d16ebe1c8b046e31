"""Names, addresses, e-mail addresses and dates of birth."""

import datetime
import re
from collections import Counter
from dataclasses import replace
from itertools import product

import polars as pl
import pytest

from veu.kinds import get_kind
from veu.kinds.generic.name import replace_name_parts
from veu.kinds.surrogates import generate_surrogates
from veu.kinds.vocabulary import load_word_lists
from veu.text.normalization import to_canonical_key

PORTUGUESE, KOREAN = load_word_lists("pt_BR"), load_word_lists("ko_KR")


@pytest.fixture
def mask(style):
    return lambda kind, *values, **changes: generate_surrogates(
        pl.Series(values), [get_kind(kind)], replace(style, **changes)
    ).to_list()


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("Ana Paula da Silva", r"\w+ \w+ d(?:e|a|o|os|as) \w+"),
        ("Dr. João P. Souza Filho", r"Dr\. \w+ [A-Z]\. \w+ Filho"),
        ("SOUZA, JOSÉ", r"[A-ZÀ-Ý]+, [A-ZÀ-Ý]+"),
        ("ana-maria costa", r"[a-zà-ÿ]+-[a-zà-ÿ]+ [a-zà-ÿ]+"),
        ("Anh Le", r"\w+ (?!Le$)\w+"),
        ("Junior", r"(?!Junior$)\w+"),
        ("홍길동", "[가-힣]{3}"),
        ("남궁민수", "[가-힣]{4}"),
        ("이 준", "[가-힣] [가-힣]"),
        ("김*석", r"[가-힣]\*[가-힣]"),
        ("김기철, 이영희", "[가-힣]{3}, [가-힣]{3}"),
        ("박민지 님", "[가-힣]{3} 님"),
        ("박진호 과장", "[가-힣]{3} 과장"),
    ],
)
def test_name_preserves_structure(mask, name, pattern):
    (new,) = mask("full_name", name)
    assert re.fullmatch(pattern, new)
    assert new != name


def test_name_variants_share_surrogate(mask):
    plain, upper, decomposed, inverted = mask(
        "full_name", "João Silva", "JOAO  SILVA", "Joa\u0303o Silva", "Silva, João"
    )
    assert upper == plain.upper().replace(" ", "  ")
    assert decomposed == plain
    assert inverted == ", ".join(plain.split()[::-1])
    joined, spaced = mask("full_name", "홍길동", "홍 길동")
    assert spaced.replace(" ", "") == joined


def test_name_preserves_sex(mask):
    for given, sex in (("Maria", "female"), ("Roberto", "male"), ("Josivalda", "female")):
        new = mask("full_name", *(f"{given} {family}" for family in PORTUGUESE["family"]))
        assert {name.split()[0] for name in new} <= {*PORTUGUESE[sex], *PORTUGUESE[f"rare_{sex}"]}
    assert {name[-1] for name in mask("full_name", *(f"{family}영숙" for family in KOREAN["family"]))} <= {
        *KOREAN["female_last"]
    }


def test_name_surrogates_hide_word_frequency(mask):
    new = mask("full_name", *(f"{given} Silva" for given in PORTUGUESE["rare_female"]))
    assert Counter(name.split()[1] for name in new).most_common(1)[0][1] < 12


def test_name_surrogates_rarely_collide(mask):
    names = [" ".join(words) for words in product(PORTUGUESE["male"], PORTUGUESE["family"])]
    assert len(set(mask("full_name", *names))) > 0.97 * len(names)


def test_korean_family_names_follow_real_frequencies(mask):
    new = mask("full_name", *(f"탁{a}{b}" for a, b in product(KOREAN["male_first"], KOREAN["male_last"])))
    assert 0.19 < sum(name[0] == "김" for name in new) / len(new) < 0.25


def test_split_names_are_keyed_together_and_match_full_name(mask, style):
    given, family = replace_name_parts(
        [pl.Series(["Ana", "Ana", "길동"])], [pl.Series(["Silva", "Costa", "홍"])], style
    )
    assert given[0] != given[1]
    assert [f"{given[0]} {family[0]}", family[2] + given[2]] == mask("full_name", "Ana Silva", "홍길동")


def test_ascii_only_strips_accents(mask):
    names = [f"Maria {family}" for family in PORTUGUESE["family"]]
    accented, plain = mask("full_name", *names), mask("full_name", *names, ascii_only=True)
    assert not "".join(accented).isascii()
    assert "".join(plain).isascii()
    assert to_canonical_key(pl.Series(accented)).equals(to_canonical_key(pl.Series(plain)))


@pytest.mark.parametrize(
    ("address", "pattern", "removed"),
    [
        ("Rua Augusta, 1508, apto 42 - SP", r"Rua \w+, \d{4}, apto \d\d - SP", "Augusta|1508"),
        ("AV PAULISTA S/N", r"AV [A-ZÀ-Ý]+ S/N", "PAULISTA"),
        ("Praça Centro", r"\w+ \w+", "Praça Centro"),
        ("1121 Loja Avenue", r"\d{4} \w+ Avenue", "Loja"),
        ("Rua Jardim, 5, loja 2", r"Rua \w+, \d, loja \d", "Jardim"),
        ("Rua 7", r"Rua \d", "7"),
        ("1600 Pennsylvania Ave NW", r"\d{4} \w+ Ave NW", "1600|Penn"),
        ("경기도 용인시 수지구 광교마을로 63", r"경기도 용인시 수지구 \w+로 \d\d", "광교|63"),
        ("서울 노원구 하계동 산16-47", r"서울 노원구 \w+동 산\d\d-\d\d", "하계|16-47"),
        ("부산광역시사상구가야대로378번길68", r"부산광역시사상구\w+대로\d{3}번길\d\d", "가야|378"),
        ("김민구 래미안아파트 101동 1203호", r"\w+ \w+아파트 \d{3}동 \d{4}호", "김민구|래미안|101"),
    ],
)
def test_address_preserves_structure_and_removes_location(mask, address, pattern, removed):
    (new,) = mask("street_address", address)
    assert re.fullmatch(pattern, new)
    assert not re.search(removed, new)


def test_email_surrogates_are_unique_and_use_reserved_domain(mask):
    new = mask(
        "email", *(f"ana{number}@gmail.com" for number in range(50_000)), "Ana0@Gmail.com", "a.na0@gmail.com"
    )
    assert len(set(new)) == 50_001
    assert new[-2] == new[0]
    assert all(re.fullmatch(r"[a-z]+\.[a-z]+\.[a-z0-9]+@example\.com", surrogate) for surrogate in new)


def test_birth_date_shifts_back_by_up_to_180_days(mask):
    dates = [datetime.date(1980, 1, 1) + datetime.timedelta(days) for days in range(4000)]
    iso = list(map(datetime.date.fromisoformat, mask("birth_date", *map(str, dates))))
    assert {(old - new).days for old, new in zip(dates, iso, strict=True)} == set(range(1, 181))
    assert mask("birth_date", *(f"{date:%d/%m/%Y}" for date in dates)) == [f"{date:%d/%m/%Y}" for date in iso]


def test_surrogate_ignores_locale_if_language_is_detected(mask):
    for kind, values in (
        ("full_name", ["Mary Smith", "João Silva"]),
        ("street_address", ["Rua Azul, 1", "1 Elm St"]),
    ):
        assert mask(kind, *values, locale="en_US") == mask(kind, *values, locale="pt_BR")
    english = load_word_lists("en_US")
    assert mask("full_name", "Mary Ann Smith")[0].split()[-1] in english["family"]
    assert mask("full_name", "Zyx Wvu", locale="en_US") != mask("full_name", "Zyx Wvu", locale="pt_BR")


def test_partial_birth_dates_stay_valid(mask):
    serial, day_month, korean, lunar = mask("birth_date", "28191", "21/06", "2월 18일", "1985.03.04(음)")
    assert 0 < 28191 - int(serial) <= 180
    assert datetime.datetime.strptime(f"{day_month}/2000", "%d/%m/%Y") != datetime.datetime(2000, 6, 21)
    assert re.fullmatch(r"(?:[1-9]|1[0-2])월 \d\d?일", korean)
    assert re.fullmatch(r"198[45]\.\d\d\.\d\d\(음\)", lunar)


def test_birth_dates_stay_distinct_if_unique(mask):
    dates = [datetime.date(1960, 1, 1) + datetime.timedelta(days) for days in range(4000)]
    new = list(map(datetime.date.fromisoformat, mask("birth_date", *map(str, dates), unique=True)))
    assert len(set(new)) == len(dates)
    assert all(1 <= (old - surrogate).days <= 180 for old, surrogate in zip(dates, new, strict=True))


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("sentinel", [datetime.date(1, 1, 1), datetime.datetime(1, 1, 1)])
def test_birth_date_stays_in_year_one_for_minimum_date(style, sentinel, unique):
    generate = get_kind("birth_date").replace
    (surrogate,) = generate(pl.Series([sentinel]), replace(style, unique=unique)).cast(pl.String)
    assert "0001-01-02" <= surrogate < "0001-07-01"
