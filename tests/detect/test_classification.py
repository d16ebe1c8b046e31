"""Column classification. All data is synthetic."""

import datetime
import random

import numpy as np
import polars as pl
import pytest
from faker import Faker

from veu.detect.classification import classify_table, find_personal_labels, is_data_row, score_locale
from veu.detect.classifiers import Detector
from veu.kinds import get_all_kinds
from veu.text.dates import DateConvention


def generate_fakes(locale, method, count=60):
    faker = Faker(locale)
    faker.seed_instance(7)
    return [getattr(faker, method)() for _ in range(count)]


def generate_digits(length, count=200):
    rng = random.Random(length)
    return ["".join(rng.choices("0123456789", k=length)) for _ in range(count)]


def strip_non_digits(values):
    return ["".join(filter(str.isdigit, value)) for value in values]


def classify_columns(columns, **options):
    return classify_table({name: pl.Series(values) for name, values in columns.items()}, **options)


def classify_kinds(columns, **options):
    return ["+".join(kind.name for kind in finding.kinds) for finding in classify_columns(columns, **options)]


NAMES, CPFS, EMAILS = (
    generate_fakes("pt_BR", "name"),
    generate_fakes("pt_BR", "cpf"),
    generate_fakes("en_US", "free_email"),
)
EMPTY = pl.Series([None, None], dtype=pl.String)
PRODUCTS = ["Wireless Mouse", "Steel Water Bottle", "Desk Lamp", "Organic Green Tea", "USB Cable"]


@pytest.mark.parametrize(
    "kind", [kind for kind in get_all_kinds().values() if kind.headers], ids=lambda kind: kind.name
)
def test_header_terms_match_their_kind(kind):
    columns = {word: [kind.examples[0]] for word in kind.headers.split()}
    missed = [finding.name for finding in classify_columns(columns) if finding.category is not kind.category]
    assert not missed


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("NM_MAE", "full_name"),
        ("NO_PACIENTE", "full_name"),
        ("NOMEPAI", "full_name"),
        ("nome", "full_name"),
        ("수하인", "full_name"),
        ("대표자명", "full_name"),
        ("lname", "family_name"),
        ("$.user.name.first", "given_name"),
        ("dtNasc", "birth_date"),
        ("ano_nascimento", "age"),
        ("cidade_nascimento", "locality"),
        ("payload.contacts[].phone", "phone"),
        ("phones[].number", "phone"),
        ("Email Address", "email"),
        ("address_zip", "zip"),
        ("company_city", "locality"),
        ("email_verified", "other"),
        ("phone_type", "other"),
        ("product_name", "other"),
        ("ip_count", "other"),
        ("홈페이지주소", "other"),
        ("address_id", "other"),
        ("capacidade", "other"),
        ("qualidade de vida", "other"),
        ("percentage", "other"),
    ],
)
def test_scan_classifies_empty_column_by_header(header, kind):
    assert classify_kinds({header: EMPTY}) == [kind]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (NAMES, "full_name"),
        (generate_fakes("ko_KR", "name"), "full_name"),
        (["김*석", "이*형", "박*"], "full_name"),
        (generate_fakes("en_US", "first_name"), "given_name"),
        (generate_fakes("ko_KR", "address"), "street_address"),
        (generate_fakes("en_US", "street_address"), "street_address"),
        (CPFS, "cpf"),
        ([int(cpf) for cpf in strip_non_digits(CPFS)], "cpf"),
        ([float(cpf) for cpf in strip_non_digits(CPFS)], "cpf"),
        ([f"{int(cpf)}.0" for cpf in strip_non_digits(CPFS)], "cpf"),
        ([f"***{cpf[3:12]}**" for cpf in CPFS], "cpf"),
        (strip_non_digits(CPFS + generate_fakes("pt_BR", "cnpj", 20)), "cpf+cnpj"),
        (generate_fakes("ko_KR", "ssn"), "kr_rrn"),
        ([f"(11) 9{line[:4]}-{line[4:]} / (11) 3123-4567" for line in generate_digits(8)], "phone"),
        (EMAILS[:3] + ["#NULO#", "NÃO INFORMADO", "-", ""] * 100, "email"),
        (EMAILS[:10] + generate_digits(5, 90), "email"),
        (generate_fakes("en_US", "credit_card_number"), "card"),
        (generate_fakes("en_US", "ipv6"), "ip_address"),
        (["0x" + "1F2E" * 30, "0x" + "A0B1" * 30], "binary"),
        ([b"\x89PNG\x00", None], "binary"),
        (generate_digits(11), "other"),
        (generate_digits(15), "other"),
        (list(range(1_701_011_200_000, 1_701_011_300_000, 999)), "other"),
        (generate_fakes("en_US", "uuid4"), "other"),
        (PRODUCTS, "other"),
        (
            ["The order left the warehouse and is on its way", "The order was cancelled by the shop"] * 30,
            "other",
        ),
    ],
)
def test_scan_classifies_values_without_header(values, kind):
    assert classify_kinds({"c0": values}) == [kind]


@pytest.mark.parametrize(
    ("header", "values", "kind"),
    [
        ("cpf", ["123", "abc", "x-1"], "cpf"),
        ("cpf_cnpj", CPFS, "cpf+cnpj"),
        ("name", PRODUCTS, "other"),
        ("email", [True, False], "other"),
        ("emails", [3, 14, 0, 27], "other"),
        ("no_of_children", [0, 3, 4, 5], "other"),
        ("birth", [1950, 1987, 2001], "age"),
        ("order_code", CPFS, "cpf"),
        ("patient_id", ["PAT-004217", "PAT-118823"], "member_number"),
        ("patient_id", [1, 2, 3], "other"),
        ("patient_id", generate_fakes("en_US", "uuid4"), "other"),
    ],
)
def test_scan_combines_header_and_value_evidence(header, values, kind):
    assert classify_kinds({header: values}) == [kind]


def test_scan_flags_ten_percent_names_with_low_confidence():
    firms = [f"Comércio de Peças {number} Ltda" for number in range(135)]
    (finding,) = classify_columns(
        {"c0": firms + [f"{given} Pereira da Silva" for given in generate_fakes("pt_BR", "first_name", 15)]}
    )
    assert finding.category == "person_name"
    assert finding.doubtful


def test_scan_flags_duplicate_of_personal_column():
    assert classify_kinds({"rg": generate_digits(7), "x7": generate_digits(7)}) == ["rg", "rg"]


def test_scan_infers_house_numbers_and_coordinates_from_context():
    assert classify_kinds({"rua": ["Rua das Flores", "Av. Brasil"], "numero": [12, 845]})[1] == "house_number"
    assert classify_kinds({"numero": [12, 845]}) == ["other"]
    assert classify_kinds({"a": [-23.5505, -22.9068], "b": [-46.6333, -43.1729]}) == ["coordinate"] * 2
    assert classify_kinds({"a": [23.5505, 22.9068], "b": [46.6333, 43.1729]}) == ["other"] * 2


def test_scan_infers_birth_dates_only_in_person_tables():
    dates = [datetime.date(1940 + year, 3, 9) for year in range(60)]
    finding = classify_columns({"c0": NAMES, "c1": dates})[1]
    assert (finding.category, finding.doubtful) == ("birth_date", True)
    assert classify_kinds({"c1": dates}) == ["other"]
    assert classify_kinds({"c0": NAMES, "hire_date": dates})[1] == "other"


@pytest.mark.parametrize(
    ("header", "values", "style"),
    [
        ("nascimento", ["03/25/1980", "01/02/1990"], DateConvention("mdy")),
        ("birth_date", ["25/3/1980", "1/2/1990"], DateConvention("dmy", padded=False)),
        ("birth_date", ["03/04/1980"], DateConvention("mdy")),
        ("data_nascimento", ["03/04/1980"], DateConvention("dmy")),
        ("생년월일", ["03.04.05"], DateConvention("ymd")),
    ],
)
def test_scan_infers_date_order_from_values_or_language(header, values, style):
    assert classify_columns({header: values})[0].dates == style


def test_scan_groups_parts_of_one_name():
    headers = [
        "first_name",
        "middle_name",
        "last_name",
        "maiden_name",
        "billing_first_name",
        "billing_last_name",
    ]
    groups = [finding.group for finding in classify_columns(dict.fromkeys(headers, EMPTY))]
    assert groups == ["", "", "", "maiden", "billing", "billing"]
    korean = classify_columns({"성": ["김", "이", "박"], "이름": ["민준", "서연", "지훈"]})
    assert [(finding.kinds[0].name, finding.group) for finding in korean] == [
        ("family_name", ""),
        ("given_name", ""),
    ]


def test_scan_reports_pii_in_free_text():
    plain, named = classify_columns(
        {"notes": ["Left at the door."], "obs": ["Falar com Maria Pereira amanhã."]}
    )
    assert (plain.category, plain.holds_personal_data) == ("free_text", False)
    assert (named.category, named.holds_personal_data) == ("free_text", True)


def test_evidence_omits_cell_values():
    (finding,) = classify_columns({"cpf": CPFS})
    assert finding.evidence == "header says CPF; 60 of 60 values pass the CPF check"


def test_scan_accepts_any_dtype_and_malformed_values():
    columns = {
        "": [None],
        "cpf": pl.Series([], dtype=pl.Int64),
        "nome": pl.Series(["Ana"], dtype=pl.Categorical),
        "lat": [float("nan"), float("inf"), 1e300],
        "wait": [datetime.timedelta(1)],
        "list": [[1, 2]],
        "email": ["\0", "²³", "٣", "\u0301", "@" * 5000, "9" * 5000, "a " * 5000, "😀", "***"],
    }
    assert [finding.name for finding in classify_columns(columns)] == list(columns)
    assert classify_table({}) == []


def test_scan_maps_custom_detector_class_to_kind():
    class Prefix:
        def predict_probabilities(self, values):
            chosen = values.str.starts_with("ZQ").to_numpy()
            return np.column_stack([chosen, ~chosen]).astype(np.float32)

    detector = Detector(("member_number", "anything_else"), Prefix())
    assert classify_kinds({"a": ["ZQ-1", "ZQ-2"], "b": ["AB-1", "AB-2"]}, detector=detector) == [
        "member_number",
        "other",
    ]


def test_locale_prefers_values_to_header():
    for header, values, sign in (("name", NAMES, 1), ("nome", generate_fakes("en_US", "name"), -1)):
        columns = {header: pl.Series(values)}
        assert sign * score_locale(columns, classify_table(columns)) > 0


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Carlos Pereira": NAMES}, True),
        ({"홍길동": generate_fakes("ko_KR", "name")}, True),
        ({"17": range(60), "ana@example.com": EMAILS}, True),
        ({"nome": NAMES, "cpf": CPFS}, False),
        ({"x1": NAMES, "x2": EMAILS}, False),
        ({"day": ["Mon", "Tue"], "Carlos Pereira": [8, 6]}, False),
    ],
)
def test_scan_distinguishes_data_row_from_header(columns, expected):
    assert is_data_row(list(columns), classify_columns(columns)) is expected


def test_scan_distinguishes_personal_keys_from_field_names():
    people = ["Maria da Silva", "John Smith", "김민준", "ana@example.com", "529.982.247-25", "52998224725"]
    fields = ["first_name", "Order Total", "Sheet1", "주문번호", "이름", "2024", "", None]
    assert find_personal_labels(pl.Series(people + fields)).tolist() == [True] * len(people) + [False] * len(
        fields
    )


@pytest.mark.parametrize(
    ("codes", "locale", "kind"),
    [
        ([f"{value[:5]}-{value[5:]}" for value in generate_digits(8)], "en_US", "cep"),
        (list(map(int, generate_digits(8))), "pt_BR", "cep"),
        (list(map(int, generate_digits(8))), None, "cep"),
        (list(map(int, generate_digits(8))), "en_US", "zip"),
        (list(map(int, generate_digits(9))), "pt_BR", "zip"),
        (list(map(int, generate_digits(8, 140) + generate_digits(5, 60))), None, "zip"),
        (generate_digits(5), "pt_BR", "zip"),
    ],
)
def test_scan_detects_ceps_under_zip_header(codes, locale, kind):
    names = {"name": generate_fakes(locale, "name", len(codes))} if locale else {}
    assert classify_kinds({"zip_code": codes} | names)[0] == kind


def test_sparse_column_inherits_kind_of_numbered_series():
    names = generate_fakes("en_US", "name", 120)
    table = {"slot1": names[:60], "slot2": names[60:], "slot3": ["Ongina", *[None] * 59]}
    assert classify_kinds(table) == ["full_name"] * 3
    assert classify_kinds(table | {"slot2": ["yes", "no"] * 30}) == ["full_name", "other", "other"]


def test_scan_rejects_encoded_categories_as_addresses():
    assert classify_kinds({"weakness_of_the_knees": ["1_mild", "2_moderate", "3_severe"] * 4}) == ["other"]


@pytest.mark.parametrize("header", ["Emp No", "Student ID", "Payroll No", "NHS Number"])
def test_scan_flags_short_prefixed_staff_number(header):
    assert classify_kinds({header: [f"E{1000 + number}" for number in range(50)]}) == ["member_number"]
