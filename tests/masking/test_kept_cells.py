import base64
import json
from urllib.parse import parse_qs, quote, quote_plus, unquote, urlsplit

import polars as pl
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from veu.actions.keep import Keep, Scrub
from veu.actions.replace import Replace
from veu.kinds import get_kind
from veu.kinds.surrogates import generate_surrogates
from veu.masking import Masker, redaction
from veu.planning.binding import scan_source

CPF, CARD = "12345678909", "4111111111111111"
FRAGMENTS = (
    "bob@gmail.com|bob%40gmail.com|Ym9iQGdtYWlsLmNvbQ==|a\u0303|\u200b|536–22–1234|?q=|+| |%|&#64;|/|ok|1|김"
    "|Refund to Mary Johnson"
).split("|")


@pytest.fixture
def mask_cell(style):
    def mask_cell(cell, rule=None):
        return Masker("t", {"c": rule or Keep()}, style).mask(pl.DataFrame({"c": [cell]})).item()

    return mask_cell


@pytest.fixture
def get_surrogate(style):
    return lambda value, kind: generate_surrogates(pl.Series([value]), [get_kind(kind)], style)[0]


def encode_base64(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize("rule", [Keep(), Scrub()], ids=["keep", "scrub"])
@pytest.mark.parametrize(
    ("kind", "value", "encode_value"),
    [
        ("email", "bob@gmail.com", lambda text: f"https://a.test/?next=%2Fu%3Fe%3D{quote(quote(text))}&n=1"),
        ("email", "bob@gmail.com", lambda text: f"https://a.test/?next=%2Fu%3Fe%3D{text}"),
        ("email", "bobby@gmail.com", lambda text: f"https://a.test/unsub/{encode_base64(text)}"),
        (
            "email",
            "bob@gmail.com",
            lambda text: f"s={quote(encode_base64(json.dumps({'to': text})), safe='')}",
        ),
        ("email", "bob@gmail.com", lambda text: f"<b>{text.replace('@', '&#64;')}</b>&nbsp;"),
        ("email", "bob@gmail.com", lambda text: text.replace("@", r"\u0040")),
        ("email", "bob+news@gmail.com", lambda text: f"https://a.test/?q=x+y&e={text}"),
        ("email", "bob@gmail.com", lambda text: f"cafe\u0301 {text} pa\u0303o"),
        ("ssn", "536-22-1234", lambda text: f"nº\u00a0{text.replace('-', '‑')} — ok"),
        ("phone", "010-2345-6789", lambda text: "회신 " + "".join(chr(ord(c) + 0xFEE0) for c in text)),
    ],
)
def test_encoded_identifier_gets_encoded_surrogate(mask_cell, get_surrogate, rule, kind, value, encode_value):
    assert mask_cell(encode_value(value), rule) == encode_value(get_surrogate(value, kind))


@pytest.mark.parametrize("name", ["João Conceição", "김민수"])
def test_row_name_in_link_is_replaced_and_link_stays_well_formed(style, name):
    frame = pl.DataFrame({"name": [name], "url": [f"https://a.test/?q={quote_plus(name)}&n=%2F"]})
    surrogate, url = Masker("t", {"name": Replace(kind="full_name"), "url": Keep()}, style).mask(frame).row(0)
    assert url.isascii()
    assert parse_qs(urlsplit(url).query) == {"q": [surrogate], "n": ["/"]}


@pytest.mark.parametrize(
    "token", [encode_base64("bob@gmail.com:1"), "ab%26cd%20efgh", "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln"]
)
def test_secret_is_replaced_whole_although_it_decodes(mask_cell, token):
    assert mask_cell(f"/cb?token={token}&n=1") == "/cb?token=!masked&n=1"
    assert unquote(mask_cell(quote(f"/cb?token={token}&n=1"))) == "/cb?token=!masked&n=1"


@seed(17)
@settings(
    max_examples=25, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    st.lists(
        st.lists(
            st.sampled_from(FRAGMENTS),
            max_size=5,
        ).map("".join),
        min_size=1,
        max_size=6,
    )
)
def test_skipping_and_batching_never_change_output(style, monkeypatch, cells):
    masker, frame = Masker("t", {"c": Keep()}, style), pl.DataFrame({"c": cells})
    expected = pl.concat(map(masker.mask, frame.iter_slices(1)))
    with monkeypatch.context() as patch:
        patch.setattr(redaction, "may_be_encoded", lambda cells: True)
        assert masker.mask(frame).equals(expected)


@pytest.mark.parametrize(
    ("cell", "leaks"),
    [
        ("Refund to Marisol Quintero, 12 Elm Street", ["Marisol", "Quintero", "12 Elm"]),
        ("Key is with Mrs. Thessaly Okonkwo", ["Thessaly", "Okonkwo"]),
        ("Delivered to Oluwaseun Adeyemi", ["Oluwaseun", "Adeyemi"]),
        ("ligar para maria da silva", ["maria", "silva"]),
        ("ENTREGAR PARA JOSÉ PEREIRA", ["JOSÉ", "PEREIRA"]),
        ("Deixar na Rua das Acácias, 120 com o porteiro", ["Acácias"]),
        ("김민수 고객님께 전달 바랍니다", ["김민수"]),
        ("patient was born on 03/17/1985", ["03/17/1985"]),
        ("공동현관 #1126", ["1126"]),
        ("공동현관 비밀번호는 101열쇠4821*", ["4821"]),
        ("현관 비번 7734입니다", ["7734"]),
        ("종3062 누르고 들어오세요", ["3062"]),
        ("portão: 4821#", ["4821"]),
        ("비번 1234*", ["1234"]),
        ("Gate code: 4821#", ["4821"]),
        ("the code for the side door is 55-12", ["55-12"]),
        ("senha do portão 738214#", ["738214"]),
        ("Código de acesso é *9031", ["9031"]),
    ],
)
def test_kept_note_loses_names_addresses_and_access_codes(mask_cell, cell, leaks):
    masked = mask_cell(cell)
    assert [leak for leak in leaks if leak in masked] == []


@pytest.mark.parametrize(
    "cell",
    [
        "Ralph Lauren",
        "Hospital Albert Einstein",
        "Escola Estadual Carlos Gomes",
        "Transfer to Maria Silva Transportes Ltda",
        "Mr. Coffee maker with timer",
        "Rose Gold case for phones",
        "Calvin Klein Slim Jeans",
        "Parkinson disease with late onset",
        "Flight from São Paulo to New York",
        "Can add log entry",
        "Pack of 12 for the price of 10",
        "Rua das Flores, 12",
        "Gate 12",
        "비번 2024-03-01",
        "Boarding at gate 101",
        "error code 4040",
        "공동현관 앞 101동 1203호",
        "공동현관 1203호 호출",
        "문 앞에 놓아 주세요",
        CPF,
    ],
)
def test_kept_label_place_product_and_firm_are_preserved(mask_cell, cell):
    assert mask_cell(cell) == cell


@pytest.mark.parametrize(("value", "kind"), [(CPF, "cpf"), (CARD, "card")])
def test_bare_ids_replaces_only_valid_identifier(mask_cell, get_surrogate, value, kind):
    assert mask_cell(value, Keep(bare_ids=True)) == get_surrogate(value, kind)
    assert mask_cell(f"{value[:-1]}7", Keep(bare_ids=True)) == f"{value[:-1]}7"


@pytest.mark.parametrize(
    ("cell", "is_person"),
    [
        *(
            (name, True)
            for name in ["Marisol Quintero", "Eudóxia Brandão Quaresmal", "JOSÉ DA SILVA", "김민수"]
        ),
        *(
            (name, False)
            for name in ["Maria Silva Ltda", "Johnson Controls", "Padaria Santa Maria", "Rose Gold"]
        ),
        *((name, False) for name in ["São Paulo", "Maria Silva Cosméticos", "삼성전자", "배송중"]),
    ],
)
def test_bare_names_replaces_only_person(mask_cell, cell, is_person):
    assert (mask_cell(cell, Keep(kind="organization", bare_names=True)) != cell) == is_person


def test_tag_marks_only_nearest_valid_value_of_its_row(style, get_surrogate):
    frame = pl.DataFrame(
        {
            "protocol": [CPF] * 4,
            "type": ["CPF", "PROTOCOLO", "billing_cpf", "credit card"],
            "number": [CPF] * 3 + [CARD],
        }
    )
    masked = Masker("t", dict.fromkeys(frame.columns, Keep()), style).mask(frame)
    surrogate = get_surrogate(CPF, "cpf")
    assert masked["number"].to_list() == [surrogate, CPF, surrogate, CARD]
    assert masked["protocol"].equals(frame["protocol"])


def test_tag_marks_number_in_its_list_item(style, get_surrogate):
    items = [{"number": int(CPF), "type": "CPF"}, {"number": int(CPF), "type": "NF"}]
    masker = Masker("t", dict.fromkeys(["files[].number", "files[].type"], Keep()), style)
    masked = masker.mask(pl.DataFrame({"files": [items]}))["files"][0]
    assert [item["number"] for item in masked] == [int(get_surrogate(CPF, "cpf")), int(CPF)]


def test_scan_sets_bare_options_only_where_such_cell_is_outlier(tmp_path):
    columns = {
        "terms": ["cash", "transfer", "cheque"] * 400,
        "barcode": [str(7_000_000_000_000_001 + 7919 * index) for index in range(1200)],
        "brand": ["Ralph Lauren", "Tommy Hilfiger", "Michael Kors", "Nike"] * 300,
        "company": [f"Acme {index} Inc" for index in range(1200)],
    }
    pl.DataFrame(columns).write_csv(tmp_path / "t.csv")
    (table,) = scan_source(tmp_path / "t.csv").plan.tables.values()
    assert table.columns["terms"].bare_ids
    assert table.columns["company"].bare_names
    assert not getattr(table.columns["barcode"], "bare_ids", False)
    assert not getattr(table.columns["brand"], "bare_names", False)
