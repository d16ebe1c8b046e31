"""Street addresses. Words such as Rua, Apt and SP are preserved; the rest is keyed on the whole address."""

import numpy as np
import polars as pl

from veu.kinds.column_words import ColumnWords
from veu.kinds.kind import Category, Kind, SurrogateConfig, allow_learned_generator
from veu.kinds.korea.address import replace_korean_addresses
from veu.kinds.latin_words import FAMILY, PARTICLES, get_language_offsets, replace_latin_words
from veu.text.columns import apply_where, contains_hangul
from veu.text.normalization import normalize_nfc

STREET_WORDS = """
    rua r avenida av avda alameda al travessa tv trav praca pc pca rodovia rod estrada est estr largo beco viela via
    ladeira quadra qd q lote lt conjunto conj cj setor sitio fazenda chacara condominio cond loteamento vila jardim jd
    parque residencial povoado distrito comunidade linha br km
    street st avenue ave road rd drive dr lane ln boulevard blvd court ct circle cir place pl way highway hwy parkway
    pkwy terrace trail square sq route rte pike plaza box po calle rue strasse str
""".split()
_OTHER_WORDS = """
    n no s sn numero apto apt ap apartamento bloco bl casa sala andar loja fundos terreo edificio ed torre bairro cep
    caixa postal centro zona rural urbana
    suite ste unit floor fl building bldg room rm apartment north south east west ne nw se sw w nd th of the
    manor meadow meadows hill hills ridge crossing loop row walk alley junction heights village valley creek park
""".split()
STATES = """
    AC AL AM AP BA CE DF ES GO MA MG MS MT PA PB PE PI PR RJ RN RO RR RS SC SE SP TO AK AR AZ CA CO CT DC DE FL GA HI
    IA ID IL IN KS KY LA MD ME MI MN MO NC ND NE NH NJ NM NV NY OH OK OR RI SD TN TX UT VA VT WA WI WV WY
""".split()
_BEFORE_NAME = {"rua", "avenida", "av", "alameda", "travessa", "praca", "rodovia", "estrada"}
_AFTER_NAME = {"street", "st", "avenue", "ave", "road", "rd", "drive", "lane", "blvd", "way"}
_PRESERVED_WORDS = frozenset(STREET_WORDS + _OTHER_WORDS + PARTICLES)
_POSSIBLE_STREET_NAMES = {
    word for word in _PRESERVED_WORDS - _BEFORE_NAME - _AFTER_NAME - set(PARTICLES) if len(word) > 2
}


def _replace_latin_addresses(text: ColumnWords, config: SurrogateConfig) -> pl.Series:
    """Return surrogates for non-Korean addresses, with personal names in place of identifying words."""
    spans, before, after = (
        text.spans,
        text.expand_to_occurrences(text.is_in(_BEFORE_NAME)),
        text.expand_to_occurrences(text.is_in(_AFTER_NAME)),
    )
    follows = (spans.starts == np.roll(spans.ends, 1) + 1) & (spans.positions > 0)
    # In Rua Jardim and 12 North Street, a common word is the street's name.
    is_name = (np.roll(before, 1) & follows) | np.roll(after & follows, -1)
    is_kept = text.expand_to_occurrences(
        text.is_in(_PRESERVED_WORDS) | text.unique_words.is_in(STATES).to_numpy()
    )
    selected = ~is_kept | (is_name & text.expand_to_occurrences(text.is_in(_POSSIBLE_STREET_NAMES)))
    selected = text.ensure_selection(selected, unless=text.digit_offsets.lengths > 0)

    # Streets are often named after people: a run of words starts with a given name.
    continues_run = follows & selected & np.roll(selected, 1)
    indices = np.flatnonzero(selected)
    rows = spans.rows[indices]
    pool = np.where((np.roll(continues_run, -1) & ~continues_run)[indices], text.random_bits[rows], FAMILY)
    language = get_language_offsets(text.any_per_value(before), text.any_per_value(after), config)
    return replace_latin_words(text, selected, pool + language[rows], spans.positions[indices], config)


@allow_learned_generator
def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    values = normalize_nfc(values)
    return apply_where(
        contains_hangul(values),
        values,
        lambda subset: replace_korean_addresses(ColumnWords(subset, config, "street_address"), config),
        lambda subset: _replace_latin_addresses(ColumnWords(subset, config, "street_address"), config),
    )


STREET_ADDRESS = Kind(
    name="street_address",
    category=Category.STREET_ADDRESS,
    label="street address",
    examples=(
        "Rua Sete de Setembro, 123, apto 42",
        "507 MAPLE GROVE AVE, SUITE 2B",
        "서울특별시 강남구 테헤란로 152, 101동 1203호",
    ),
    headers="""
        address street addr address_line street_name endereco ender logradouro lograd logr rua avenida
        direccion 주소 도로명주소 지번주소 상세주소 소재지 배송지 도로명 stras strasse
    """,
    ambiguous_headers="""
        end adres adr residence residencia domicilio location localizacao local destination destino pickup
        dropoff 거주지 위치 지번 도착지 출발지
    """,
    replace=_replace_values,
)

HOUSE_NUMBER = Kind(
    name="house_number",
    category=Category.STREET_ADDRESS,
    label="house or flat number",
    examples=("1350", "Apto 42 Bloco B", "101동 1203호"),
    headers="""
        house_number house_no street_number street_no address_number building_number apt_number
        apartment_number numero_endereco numero_rua numero_logradouro numero_casa numero_residencia
        numero_imovel 건물번호 동호수 번지
    """,
    ambiguous_headers="""
        number numero num nro nr nu_numero complemento complement compl comple apt apto apartment apartamento
        flat suite 호수 건물본번
    """,
    context_categories=(Category.STREET_ADDRESS,),
    replace=_replace_values,
)
