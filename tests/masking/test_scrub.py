"""The `scrub` action. All people in these tests are fictitious."""

import re

import polars as pl
import pytest

from veu.actions.keep import Scrub
from veu.actions.replace import Replace
from veu.crypto.key import Key
from veu.kinds import SurrogateConfig, get_kind
from veu.kinds.surrogates import generate_surrogates
from veu.masking.masker import Masker

CONFIG = SurrogateConfig(Key.generate(), "pt_BR")
NOTE_RULES = {"note": Scrub(kind="free_text")}

KINDS = {"name": "full_name", "given": "given_name", "family": "family_name"}
KINDS |= {"at": "street_address", "born": "birth_date", "id": "member_number"}
ANNOTATION = re.compile(r"\[(\w+):([^]]+)]")

# Each [kind:value] must get the surrogate that a column of that kind gives it, and nothing else may change.
ANNOTATED_NOTES = """
    Emitido por [name:Marta Nogueira]
    A Sra. [name:Odete Valadares da Cunha] pediu retorno ao Dr. [family:Pinto].
    falei com [name:joão da silva] e com a [given:maria] ontem
    PACIENTE [name:JOSE CARLOS DOS SANTOS] REFERE DOR, EM USO DE DIPIRONA
    D. [given:Lourdes] e seu filho [name:Gleidivan Tavarnelli] não vieram.
    Will call [name:Mark Brown]'s wife, [given:Grace], in May.
    Mr. [family:O'Brien] met [name:John F. Whitlock Jr]. and [name:Priya Raghunathan].
    [name:john smith] said he will pay the bill
    [name:Tessa Baker] came late. [family:Baker] was warned.
    [name:김민수]님께서 [name:박지영] 과장에게 전화함
    [name:이서연]이 [given:민준]이랑 왔고 [name:남궁민수] 고객님도 옴
    어제 [family:김] 과장, [family:최]씨, [given:지영] 씨 참석
    2024년 매출 보고서 작성자: [name:한도윤]
    Mora na [at:Rua das Flores, 123, apto 42, Vila Mariana, São Paulo - SP, 04101-000] desde 2019.
    mora na [at:rua sete de setembro 45 casa 2] e trabalha na [at:Av. Paulista, nº 1000].
    Vive na [at:Rua Augusta] perto do metrô.
    Endereço: [at:Olavo Quintela, 347]. Tocar a campainha.
    Lives at [at:507 Maple Grove Ave, Suite 2B, Springfield, IL 62704] with a dog.
    send it to [at:12 elm street apt 4] or to [at:PO Box 881] please
    [at:서울특별시 강남구 테헤란로 152, 101동 1203호]로 배송
    [at:경기도 수원시 장안구 이목동 241-9]에서 [at:한빛아파트 102동 304호]로 이사
    Nascida em [born:17/03/1985], atendida em 02/05/2024.
    DOB: [born:March 17, 1985]; seen 03/04/2024
    [born:1985년 3월 17일]생, 2024년 5월 2일 내원
    Wrote to @[username:tess_b92] about MRN [id:A123456].
    senha: [secret:abc123], placa [br_plate:ABC1D23], 차량 [kr_plate:12가3456]
"""

NOTES_WITHOUT_PII = """
    Relatório de Vendas - Março
    RELATORIO DE VENDAS - MARCO 2024
    Folha de Pagamento - Filial São Paulo
    Campos Obrigatórios; Dias Úteis; Resumo Geral
    Sales Report May 2024, North Region
    Planilha1
    MORADOR DE RUA RELATA FEBRE
    Está na rua há 3 dias. Entregar em lotes de 20. Mora em casa própria, 2 filhos.
    Hipertensa, usa Losartana 50 mg desde 01/02/2020.
    Hx of Parkinson's disease, Foley catheter placed. Transferred to Mercy General Hospital.
    Replaced the 500 GB hard drive after a 2 hour drive, @ 10 am.
    정상적으로 배송이 완료되었고 고객님께 안내문을 전달함
    주문은 카드로 3개 결제. 담당자: 미지정. 배송팀 과장 이메일 확인
"""


def split_lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


def scrub_notes(*notes: str | None) -> list[str | None]:
    table = pl.DataFrame({"note": notes}, schema={"note": pl.String})
    return Masker("notes", NOTE_RULES, CONFIG).mask(table)["note"].to_list()


def generate_surrogate(kind: str, value: str) -> str:
    return generate_surrogates(pl.Series([value]), [get_kind(KINDS.get(kind, kind))], CONFIG).item()


@pytest.fixture(scope="module")
def scrubbed() -> dict[str, str | None]:
    marked = split_lines(ANNOTATED_NOTES) + split_lines(NOTES_WITHOUT_PII)
    return dict(zip(marked, scrub_notes(*(ANNOTATION.sub(r"\2", line) for line in marked)), strict=True))


@pytest.mark.parametrize("marked", split_lines(ANNOTATED_NOTES))
def test_scrub_replaces_each_match_with_column_surrogate(marked, scrubbed):
    assert scrubbed[marked] == ANNOTATION.sub(
        lambda annotation: generate_surrogate(*annotation.groups()), marked
    )


@pytest.mark.parametrize("text", split_lines(NOTES_WITHOUT_PII))
def test_scrub_preserves_text_without_pii(text, scrubbed):
    assert scrubbed[text] == text


def test_scrub_treats_cells_independently():
    notes = ["Falar com o Dr.", "Pinto novo no galinheiro", "Mora na Rua", "Azul, 12", "고객", "김민수"]
    assert scrub_notes(*notes) == [scrub_notes(note)[0] for note in notes]


@pytest.mark.parametrize("notes", [[], [None], ["", " ", None], ["12345678", "?!"], ["😀 \x02 | 漢字"]])
def test_scrub_preserves_cells_without_words(notes):
    assert scrub_notes(*notes) == notes


def test_scrub_replaces_ordinal_birth_date_with_date():
    assert scrub_notes("born March 3rd, 1985") == [f"born {generate_surrogate('born', 'March 3, 1985')}"]


def test_scrub_reuses_row_name_surrogate_among_other_names():
    table = pl.DataFrame({"name": ["Ana Paula Teles"], "note": ["Ana Teles veio com Marta Nogueira."]})
    name, note = Masker("notes", NOTE_RULES | {"name": Replace(kind="full_name")}, CONFIG).mask(table).row(0)
    first, _, last = name.split()
    assert note == f"{first} {last} veio com {generate_surrogate('name', 'Marta Nogueira')}."
