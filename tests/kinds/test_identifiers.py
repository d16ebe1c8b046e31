"""Surrogates checked by third-party validators, and the edge cases of each identifier."""

import ipaddress
import random
import re
from dataclasses import replace

import phonenumbers
import polars as pl
import pytest
import validate_docbr
from faker import Faker
from stdnum import iban, luhn, mac
from stdnum.br import cnpj, cpf
from stdnum.kr import brn, rrn
from stdnum.us import ssn

from veu.kinds import get_kind
from veu.kinds.surrogates import BLANKS, generate_surrogates, is_normalized


@pytest.fixture
def mask(style):
    return lambda kinds, *values: generate_surrogates(
        pl.Series(values), list(map(get_kind, kinds.split())), style
    ).to_list()


def make_faker(locale, method, **options):
    faker = Faker(locale)
    faker.seed_instance(0)
    return lambda: getattr(faker, method)(**options)


def extract_digits(text):
    return re.sub(r"\D", "", text)


def generate_business_number():
    body = f"{random.randrange(101, 1000)}{random.randrange(1, 100):02}{random.randrange(1, 10_000):04}"
    total = sum(int(digit) * int(weight) for digit, weight in zip(body, "137137135", strict=True))
    return body + str(-(total + int(body[8]) * 5 // 10) % 10)


@pytest.mark.parametrize(
    ("kind", "generate", "is_valid"),
    [
        ("cpf", make_faker("pt_BR", "cpf"), cpf.is_valid),
        ("cnpj", make_faker("pt_BR", "cnpj"), cnpj.is_valid),
        ("cnpj", make_faker("pt_BR", "cnpj", use_alphanumeric=True), cnpj.is_valid),
        ("cns", validate_docbr.CNS().generate, validate_docbr.CNS().validate),
        ("pis", validate_docbr.PIS().generate, validate_docbr.PIS().validate),
        ("cnh", validate_docbr.CNH().generate, validate_docbr.CNH().validate),
        ("voter_title", validate_docbr.TituloEleitoral().generate, validate_docbr.TituloEleitoral().validate),
        ("kr_rrn", make_faker("ko_KR", "ssn"), rrn.is_valid),
        ("kr_business_number", generate_business_number, brn.is_valid),
        ("ssn", make_faker("en_US", "ssn"), ssn.is_valid),
        ("card", make_faker("en_US", "credit_card_number"), luhn.is_valid),
        ("iban", make_faker("de_DE", "iban"), iban.is_valid),
        ("iban", make_faker("en_GB", "iban"), iban.is_valid),
        ("mac_address", make_faker("en_US", "mac_address"), mac.is_valid),
        ("ip_address", make_faker("en_US", "ipv4_public"), lambda text: ipaddress.ip_address(text).is_global),
        (
            "ip_address",
            make_faker("en_US", "ipv4_private"),
            lambda text: ipaddress.ip_address(text).is_private,
        ),
        ("ip_address", make_faker("en_US", "ipv6"), ipaddress.ip_address),
    ],
)
def test_surrogates_preserve_validity_and_uniqueness(mask, kind, generate, is_valid):
    random.seed(0)
    values = sorted({generate() for _ in range(1500)})
    if kind == "mac_address":
        is_valid = lambda text: mac.is_valid(text, validate_manufacturer=False)  # noqa: E731
    values = [value for value in values if is_valid(value)]
    new = mask(kind, *values)
    assert len(values) > 1000
    assert [surrogate for surrogate in new if not is_valid(surrogate)] == []
    assert len(set(new)) == len(values)
    assert not any(old == surrogate for old, surrogate in zip(values, new, strict=True))


@pytest.mark.parametrize(
    ("region", "template"),
    [
        ("BR", "(11) 9####-####"),
        ("BR", "+55 55 3###-####"),
        ("BR", "0 21 48 9########"),
        ("KR", "010-####-####"),
        ("KR", "+82 10 #### ####"),
        ("KR", "02-###-####"),
        ("KR", "031-###-####"),
        ("KR", "070-####-####"),
        ("KR", "0504-####-####"),
        ("KR", "1588-####"),
        ("US", "(206) ###-####"),
        ("US", "+1-415-###-####"),
        ("GB", "+44 20 7### ####"),
    ],
)
def test_phone_preserves_validity_area_and_grouping(mask, region, template):
    rng = random.Random(0)
    values = {re.sub("#", lambda _: str(rng.randrange(10)), template) for _ in range(600)}
    values = [value for value in values if phonenumbers.is_valid_number(phonenumbers.parse(value, region))]
    new = mask("phone", *values)
    assert len(set(new)) == len(values) > 300
    for surrogate in new:
        assert re.fullmatch(re.escape(template).replace(r"\#", r"\d"), surrogate)
        assert phonenumbers.is_valid_number(phonenumbers.parse(surrogate, region))


@pytest.mark.parametrize(
    "variants",
    [
        ("(11) 98765-4321", "11987654321", "+55 11 98765-4321", "0 21 11 98765 4321", "98765-4321"),
        ("010-2345-6789", "+82 10 2345 6789", "+82 010-2345-6789", "1023456789"),
        ("(206) 555-9857", "+1 206 555 9857", "2065559857"),
    ],
)
def test_phone_surrogate_ignores_dialling_prefix(mask, variants):
    assert len({extract_digits(surrogate)[-8:] for surrogate in mask("phone", *variants)}) == 1


def test_formats_share_surrogate_and_preserve_punctuation(mask):
    dotted, bare = mask("cpf", "123.456.789-09", "12345678909")
    assert re.fullmatch(r"\d{3}\.\d{3}\.\d{3}-\d\d", dotted)
    assert extract_digits(dotted) == bare
    upper, lower = mask("cnpj", "12.ABC.345/01DE-35", "12abc34501de35")
    assert re.sub(r"\W", "", upper).lower() == lower


@pytest.mark.parametrize(
    "value", ["123.456.789-00", "111.111.111-11", "123.456.78", "***.456.789-**", "1.23457E+13"]
)
def test_malformed_cpf_gets_malformed_surrogate_of_same_shape(mask, value):
    (new,) = mask("cpf", value)
    assert new != value
    assert re.sub(r"\w", "9", new) == re.sub(r"\w", "9", value)
    assert not validate_docbr.CPF().validate(new)


def test_cnpj_branches_share_root(mask):
    head, branch = mask("cnpj", "11.222.333/0001-81", "11.222.333/0002-62")
    assert head[:10] == branch[:10] != "11.222.333"
    assert (head[11:15], branch[11:15]) == ("0001", "0002")


def test_mixed_column_replaces_each_value_by_its_kind(mask):
    values = ["529.982.247-25", "11222333000181", "191", "+5511987654321", "ana@gmail.com"]
    individual = [
        mask(kind, value)[0]
        for kind, value in zip(["cpf", "cnpj", "cpf", "phone", "email"], values, strict=True)
    ]
    assert mask("cpf cnpj", *values[:3]) == individual[:3]
    assert mask("pix", *values[:2], *values[3:]) == individual[:2] + individual[3:]


def test_multi_valued_cell_is_replaced_per_item(mask):
    first, second = mask("phone", "(11) 98765-4321", "3123-4567")
    assert mask("phone", "(11) 98765-4321 / 3123-4567") == [f"{first} / {second}"]
    first, second = mask("email", "a@x.com", "b@y.com")
    listed, named = mask("email", "a@x.com; b@y.com", "Ana Silva <a@x.com>")
    assert listed == f"{first}; {second}"
    assert re.fullmatch(rf"(?!Ana)\w{{3}} \w{{5}} <{first}>", named)


def test_resident_number_preserves_year_and_sex(mask):
    for old in ("900101-1234568", "210315-4999999", "000229-3000001", "850315-6123450"):
        (new,) = mask("kr_rrn", old)
        assert (new[:2], new[6:8]) == (old[:2], old[6:8])
        assert new[8:] != old[8:]
        assert rrn.get_birth_date(new, allow_future=True)


def test_resident_number_preserves_asterisks(mask):
    (new,) = mask("kr_rrn", "850304-2******")
    assert re.fullmatch(r"85(?!0304)(?:0[1-9]|1[0-2])[0-3]\d-2\*{6}", new)


def test_plate_surrogate_matches_across_mercosul_conversion(mask):
    old, mercosul = mask("br_plate", "ABC-1234", "ABC1C34")
    assert mercosul == old[:3] + old[4] + "ABCDEFGHIJ"[int(old[5])] + old[6:]


def test_postal_code_preserves_prefix(mask):
    short, long = mask("zip", "98122", "98122-4417")
    assert short[:3] == "981"
    assert short == long[:5] != "98122"


def test_ipv6_surrogate_ignores_notation(mask):
    new = mask("ip_address", "2001:db8::1", "2001:0DB8:0000:0000:0000:0000:0000:0001", "2001:db8:0:0::1")
    assert len(set(map(ipaddress.ip_address, new))) == 1


def test_vendor_mac_address_becomes_locally_administered(mask):
    assert mac.is_locally_administered(mask("mac_address", "00:1A:2B:3C:4D:5E")[0])


def test_coordinate_rounding_preserves_format(mask):
    values = ["-23.550520", "-46,633308", "37.5665, 126.9780", "-23550520", "953712.4"]
    assert mask("coordinate", *values) == ["-23.6", "-46,6", "37.6, 127.0", "-24000000", "950000"]


def test_profile_url_preserves_only_known_hosts(mask):
    known, custom = mask("username", "https://github.com/anasilva", "https://anasilva.blog/sobre")
    assert known == f"https://github.com/{mask('username', 'anasilva')[0]}"
    assert custom.startswith("https://")
    assert "anasilva" not in custom


def test_cnh_surrogate_passes_same_rule_as_original(style):
    def check_rules(number):
        digits = list(map(int, number))
        first = sum(map(int.__mul__, digits[:9], range(9, 0, -1), strict=True)) % 11
        second = sum(map(int.__mul__, digits[:9], range(1, 10), strict=True))
        endings = ([first % 10, (second - discount * (first == 10)) % 11 % 10] for discount in (0, 2))
        return [digits[9:] == ending for ending in endings]

    old = pl.Series([f"{body}{ending:02}" for body in range(123456000, 123456400) for ending in range(100)])
    new = generate_surrogates(old, [get_kind("cnh")], style)
    assert list(map(check_rules, new)) == list(map(check_rules, old))
    assert generate_surrogates(new, [get_kind("cnh")], replace(style, reverse=True)).equals(old)


@pytest.mark.parametrize(
    ("kind", "template"),
    [("rg", "24.67{:04}-X"), ("rg", "2{:04}-3"), ("cns", "70000000000{:04}"), ("kr_rrn", "900101-11{:04}1")],
)
def test_rare_check_digit_cases_round_trip(style, kind, template):
    old = pl.Series([template.format(number) for number in range(10_000)])
    new = generate_surrogates(old, [get_kind(kind)], style)
    assert (new != old).mean() > 0.999
    assert generate_surrogates(new, [get_kind(kind)], replace(style, reverse=True)).equals(old)


def test_is_normalized_detects_single_unnormalized_cell():
    assert is_normalized(pl.Series(["Ana", "Nilo", "0.50", "홍길동", "Goiás"]))
    for cell in [*BLANKS, None, "12.0", " Ana", "Ana\u00a0", "Ana\u3000", "\u2009Ana"]:
        assert not is_normalized(pl.Series(["Ana", cell, "Rui"]))


def test_zip_plus_four_surrogate_ignores_lost_zeros(mask):
    assert mask("zip", "21344417", "9011234", "2134") == mask("zip", "021344417", "009011234", "02134")
