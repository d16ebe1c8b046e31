import polars as pl
import pytest

from veu.actions.keep import Copy, Keep
from veu.actions.remove import Drop
from veu.actions.replace import Replace
from veu.kinds import get_all_kinds, get_kind
from veu.kinds.surrogates import generate_surrogates
from veu.masking import Masker
from veu.masking.masker import RedactionCounts
from veu.text.columns import contains_pattern
from veu.text.normalization import to_canonical_key

PERSON = {
    "full_name": "Ana Paula York",
    "cpf": "012.345.678-90",
    "phone": "+55 11 98765-4321",
    "birth_date": "1985-03-17",
    "street_address": "Rua das Acácias, 120",
    "member_number": "482913",
}


@pytest.fixture
def redact(style):
    """Return a function that masks one row, and returns its redacted kept cell and the masked row."""

    def redact(cell, kind="other", person=PERSON, rule=Replace):
        rules = {name: rule(kind=name) for name in person} | {"kept": Keep(kind=kind)}
        masker, counts = Masker("t", rules, style), RedactionCounts()
        row = masker.mask(
            pl.DataFrame([person | {"kept": cell}], schema_overrides=dict.fromkeys(person, pl.String)),
            counts=counts,
        ).row(0, named=True)
        assert counts.redacted_cells["kept"] == (row["kept"] != cell)
        return row["kept"], row

    return redact


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("email", "bob.o'neil@mail.co.uk"),
        ("cpf", "529.982.247-25"),
        ("cpf", "529.982.247-00"),
        ("cpf", "52998224725"),
        ("cnpj", "12.ABC.345/01DE-35"),
        ("pis", "120.56412.54-5"),
        ("rg", "24.678.131-2"),
        ("kr_rrn", "210315-4999999"),
        ("kr_business_number", "220-81-62517"),
        ("kr_customs_code", "P231234567890"),
        ("ssn", "536-22-1234"),
        ("card", "4111 1111 1111 1111"),
        ("card", "4111111111111111"),
        ("iban", "DE89370400440532013000"),
        ("iban", "GB82 WEST 1234 5698 7654 32"),
        ("phone", "(21) 3123-4567"),
        ("phone", "+55 21 99876-5432"),
        ("phone", "010-2345-6789"),
        ("phone", "206-555-9857"),
        ("ip_address", "189.45.201.17"),
        ("mac_address", "00:1A:2B:3C:4D:5E"),
    ],
)
def test_redaction_replaces_third_party_identifier_with_surrogate(redact, style, kind, value):
    surrogate = generate_surrogates(pl.Series([value]), [get_kind(kind)], style)[0]
    assert redact(f"ver {value}, e ({value})로.")[0] == f"ver {surrogate}, e ({surrogate})로."


@pytest.mark.parametrize(
    "kind", [kind for kind in get_all_kinds().values() if kind.search_pattern], ids=lambda kind: kind.name
)
def test_redaction_covers_every_kind_with_search_pattern(redact, kind):
    examples = pl.Series(kind.examples)
    matching_examples = examples.filter(contains_pattern(examples, kind.search_pattern))
    assert len(matching_examples)
    assert not any(value in redact(f"x {value}", person={})[0] for value in matching_examples)


def test_redaction_replaces_unformatted_number_after_label(redact):
    redacted, _ = redact("tel: 31234567, RG 4567890, pedido 31234567")
    assert redacted.count("31234567") == 1
    assert "4567890" not in redacted


@pytest.mark.parametrize(
    ("cell", "kind", "expected"),
    [
        ("ANA PAULA YORK 01234567890", "organization", "{NAME} {digits}"),
        ("York & Filhos Ltda", "organization", "{last} & Filhos Ltda"),
        ("http://intra/photos/york.bmp", "other", "http://intra/photos/{path_last}.bmp"),
        ("ana_paula_york.jpg", "other", "{path_name}.jpg"),
        ("/home/ayork/cv.pdf", "other", "/home/{path_last}/cv.pdf"),
        ("York's order is late", "other", "{last}'s order is late"),
        ("nasc 850317", "other", "nasc {short_date}"),
        ("York, Ana", "other", "{last}, {first}"),
        ("Ana Paula York", "locality", "{name}"),
        ("Sra. York", "other", "Sra. {last}"),
        ("Falar com Ana antes de enviar", "other", "Falar com {first} antes de enviar"),
        ("1234567890", "other", "{short_digits}"),
        ("doc_012345678-90", "other", "doc_{dashed}"),
        ("ligar 987654321", "other", "ligar {mobile}"),
        ("ficha 482913", "other", "ficha {member_number}"),
        ("nascida em 17/03/1985", "other", "nascida em {dmy}"),
        ("entregar na RUA DAS ACACIAS 120", "other", "entregar na {ADDRESS}"),
    ],
)
def test_redaction_reuses_column_surrogates_for_row_identifiers(redact, cell, kind, expected):
    redacted, row = redact(cell, kind)
    words, digits = row["full_name"].split(), row["cpf"].replace(".", "").replace("-", "")
    ascii_words = to_canonical_key(pl.Series(words)).to_list()
    assert redacted == expected.format(
        name=row["full_name"],
        NAME=row["full_name"].upper(),
        first=words[0],
        last=words[-1],
        path_last=ascii_words[-1],
        path_name="_".join(ascii_words),
        digits=digits,
        short_digits=digits[1:],
        dashed=f"{digits[:9]}-{digits[9:]}",
        mobile=row["phone"][7:].replace("-", ""),
        member_number=row["member_number"],
        short_date=row["birth_date"][2:].replace("-", ""),
        dmy="/".join(row["birth_date"].split("-")[::-1]),
        ADDRESS=row["street_address"].upper(),
    )


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        ("York", "locality"),
        ("New York/NY", "locality"),
        ("York", "other"),
        ("York ham", "other"),
        ("Hospital Santa Ana", "organization"),
        ("banana-split.png", "other"),
        ("Escola Duque de York", "organization"),
        ("https://york.gov.br/api/9", "other"),
        ("Brasil/Yorkshire", "other"),
        ("482913", "other"),
        ("4829.13", "other"),
        ("52998224725", "other"),
        ("1985-03-17", "other"),
        ("2024-03-17T10:20:30.123456Z", "other"),
        ("9d1ca010-2345-6789-abcd-0123456789ab", "other"),
        ("v1.2.3.4", "other"),
        ("R$ 1.234.567,89", "other"),
        ("2019-2020", "other"),
        ("lote 9-536-22-1234-01", "other"),
        ("ISBN 978-85-359-0277-5", "other"),
        ("Joa\u0303o de Barro", "other"),
    ],
)
def test_redaction_preserves_coincidental_matches(redact, cell, kind):
    assert redact(cell, kind)[0] == cell


def test_redaction_replaces_korean_name_before_particle(redact):
    redacted, row = redact("홍길동님께 전달, 길동이는 부재", "free_text", {"full_name": "홍길동"})
    assert redacted == f"{row['full_name']}님께 전달, {row['full_name'][1:]}이는 부재"


def test_redaction_replaces_name_split_across_columns(redact):
    redacted, row = redact("Nancy Davolio", person={"given_name": "Nancy", "family_name": "Davolio"})
    assert redacted == f"{row['given_name']} {row['family_name']}"


def test_redaction_replaces_values_of_dropped_column(redact):
    redacted, _ = redact("Nancy Davolio", person={"given_name": "Nancy", "family_name": "Davolio"}, rule=Drop)
    assert "Nancy" not in redacted
    assert "Davolio" not in redacted


def test_redaction_replaces_row_identifier_in_numeric_column(redact):
    redacted, row = redact(52998224725, person={"cpf": "529.982.247-25"})
    assert redacted == int(row["cpf"].replace(".", "").replace("-", ""))


def test_redaction_checks_every_cell_unless_action_is_copy(style):
    cells = ["ok"] * 50_000 + [None, "ana@gmail.com"]
    masked = Masker("t", {"a": Keep(), "b": Copy()}, style).mask(pl.DataFrame({"a": cells, "b": cells}))
    assert masked["b"].to_list() == cells
    assert masked["a"].to_list()[:-1] == cells[:-1]
    assert masked["a"][-1].endswith("@example.com")


@pytest.mark.parametrize("empty", ["", None, "N/A"])
def test_redaction_checks_row_without_identifiers(redact, empty):
    redacted, _ = redact(
        "Dúvidas: escreva para ana@gmail.com em 17/03/1985", person=dict.fromkeys(PERSON, empty)
    )
    assert "gmail" not in redacted


@pytest.mark.parametrize(
    ("cell", "secret"),
    [
        ("https://shop.example/unsub?e=bob%2Bx%40gmail.com&n=1", "gmail"),
        ("https://wa.me/5511950113070", "50113070"),
        ("https://maps.example/?q=-23.342491,-46.247205", "342491"),
        ("GET /cb?access_token=a1b2c3d4e5&n=1", "a1b2c3d4e5"),
        ("Authorization: Bearer abcDEF123456ghi", "abcDEF123456ghi"),
        ("jwt eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.c2ln", "eyJzdWIi"),
        ("scan_52998224725.pdf", "52998224725"),
        ("RRN 900101-1******", "900101"),
    ],
)
def test_redaction_replaces_identifiers_in_urls_and_file_names(redact, cell, secret):
    redacted, _ = redact(cell)
    assert secret not in redacted
    assert redacted[:4] == cell[:4]
    assert redacted.endswith("&n=1") == cell.endswith("&n=1")


def test_redaction_replaces_title_cell_after_label(style):
    cells = [
        "Data de nascimento:",
        "12/03/1961",
        "RG",
        "123456789",
        "Senha",
        "abcdef",
        "Emissão",
        "01/02/2024",
        "CPF",
        "Total",
    ]
    redacted = Masker("t", {}, style).redact_metadata_text(pl.Series(cells)).to_list()
    assert [original != masked for original, masked in zip(cells, redacted, strict=True)] == [
        False,
        True,
    ] * 3 + [False] * 4


def test_redaction_replaces_multiple_names_per_row(style):
    rules = {name: Replace(kind="full_name") for name in "ab"} | {"kept": Keep()}
    frame = pl.DataFrame(
        {"a": ["Ana York", "Rui Hall"], "b": ["Eva Ross", None], "kept": ["Eva Ross e Ana York", "hall.png"]}
    )
    first, second = Masker("t", rules, style).mask(frame).rows()
    assert first[2] == f"{first[1]} e {first[0]}"
    assert second[2] == to_canonical_key(pl.Series([second[0].split()[1]]))[0] + ".png"


def test_concatenation_preserves_per_column_results_and_counts(style):
    table = pl.DataFrame(
        {
            "name": ["Ana Paula York", "Rui Costa Lima", None],
            "mother": ["Rosa Maria York", " N/A", "Eva Dias"],
            "first": ["ok", "rui_costa_lima.jpg", "ana_paula_york.jpg"],
            "second": ["late", None, "ok"],
            "third": ["ask Rosa Maria York", "ana@gmail.com", "ok"],
        }
    )
    names = dict.fromkeys(["name", "mother"], Replace(kind="full_name"))
    masker = Masker("t", names | dict.fromkeys(["first", "second", "third"], Keep()), style)
    masked = masker.mask(table, counts=(counts := RedactionCounts()))
    assert counts.redacted_cells == {"first": 1, "third": 2}
    compare_column = masker.create_comparer(table)
    assert masked.equals(pl.DataFrame({name: compare_column(name)[1] for name in table.columns}))


@pytest.mark.parametrize(("cell", "leak"), [("85년 3월 17일 생", "85년 3월 17일"), ("York/Ana", "York")])
def test_redaction_finds_leak_regardless_of_other_cells(redact, cell, leak):
    assert leak not in redact(cell)[0]
