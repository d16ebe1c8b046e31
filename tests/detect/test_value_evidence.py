"""Values outrank headers, and names, sites and extensions are detected. All data is synthetic."""

import polars as pl
import pytest
from faker import Faker

import veu
from veu.detect.classification import classify_table

LOCALES = ["ja_JP", "zh_CN", "zh_TW", "ru_RU", "ar_AA", "el_GR", "th_TH", "hi_IN"]


def generate_fakes(locale, method, count=30):
    faker = Faker(locale)
    faker.seed_instance(3)
    return [getattr(faker, method)() for _ in range(count)]


def classify_last_column(columns, table=""):
    return classify_table({name: pl.Series(values) for name, values in columns.items()}, table)[-1].category


NAMES = generate_fakes("en_US", "name")
SITES = [f"https://www.{word}{index}.org" for index, word in enumerate(generate_fakes("en_US", "word"))]


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("Phone", ["iPhone 13 Mini", "Moto G54", "Redmi Note 12"], "other"),
        ("Phone", ["refused"] * 20 + ["no answer"] * 9 + ["55 12 34"], "phone"),
        ("Phone", ["five five five one two", "five five five nine one"], "phone"),
        ("cpf", ["Ngozi Adeyemi", "Thessaly Okonkwo", "Imogen Szabados"], "national_id"),
        ("passport", ["KZHWDFG", "QWPRTYU"] * 9, "national_id"),
        ("username", ["shadow", "dragon", "sunshine"] * 9, "network"),
        ("address", ["Mill House", "The Old Rectory"] * 9, "street_address"),
        ("address", ["home", "work", "other"] * 9, "other"),
        ("address", ["/", "/shop/cart", "/help"], "other"),
        ("link", ["/home/news/", "/home/careers/", "/home/privacy/", "/home/help/"], "other"),
        ("guardian", ["Mother", "Father", "Grandparent"] * 9, "other"),
        ("guardian_name", ["Mother", "Father", "Okafor"] * 9, "person_name"),
        ("보호자", ["부", "모", "조부"] * 9, "other"),
        ("login_timeout", [30] * 20, "other"),
        ("num_parcels_to_address", [0] * 20, "other"),
        ("comment_karma", [0] * 20, "other"),
        ("Endereço de e-mail", generate_fakes("pt_BR", "email"), "email"),
    ],
)
def test_values_outrank_header(header, values, expected):
    assert classify_last_column({header: values}) == expected


def test_checksum_ignores_short_codes_with_leading_zero():
    def append_pis_digit(body):
        total = sum(
            int(digit) * weight for digit, weight in zip(body, (2, 9, 8, 7, 6, 5, 4, 3, 2), strict=True)
        )
        return f"{body}{-total % 11 % 10}"

    codes = [append_pis_digit(f"0{30_101_001 + 370_013 * index}") for index in range(40)]
    assert classify_last_column({"c0": codes}) == "other"


def test_migration_history_is_kept_but_migrants_are_not():
    columns = {"id": range(30), "author": NAMES}
    assert classify_last_column(columns, "DATABASECHANGELOG") == "other"
    assert classify_last_column({"visa": range(30)} | columns, "migrations") == "person_name"


@pytest.mark.parametrize("locale", LOCALES)
def test_names_in_any_script_are_detected(locale):
    assert classify_last_column({"c0": generate_fakes(locale, "name")}) == "person_name"


def test_surrogates_of_mixed_scripts_share_no_letter_with_the_originals():
    names = [name for locale in LOCALES for name in generate_fakes(locale, "name", 3)] + ["金民俊"]
    masked = veu.mask(pl.DataFrame({"c0": names}), key=veu.Key.generate())
    assert not {character for character in "".join(names) if character.isalpha()} & set("".join(masked["c0"]))


@pytest.mark.parametrize(("locale", "method"), [("ja_JP", "company"), ("zh_CN", "city"), ("ru_RU", "job")])
def test_other_words_in_those_scripts_are_not_names(locale, method):
    assert classify_last_column({"c0": generate_fakes(locale, method)}) != "person_name"


def test_site_is_personal_only_in_a_table_about_people():
    assert classify_last_column({"name": NAMES, "homepage": SITES}) == "network"
    firms = generate_fakes("en_US", "company")
    assert classify_last_column({"company": firms, "contact": NAMES, "homepage": SITES}) == "other"


def test_handle_with_own_name_is_detected_without_header():
    assert (
        classify_last_column({"c0": NAMES, "c1": [f"Real{name.split()[1]}" for name in NAMES]}) == "network"
    )


def test_extension_is_a_phone_unless_it_is_of_a_file():
    assert classify_last_column({"name": NAMES, "ext": range(2100, 2400, 10)}) == "phone"
    assert classify_last_column({"name": NAMES, "ext": ["pdf", "png"] * 15}) == "other"
