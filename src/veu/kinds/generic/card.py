"""Payment cards. The first two digits, which identify the network, are kept."""

from veu.kinds.codes import LUHN, make_permuting_generator, preserve_prefix
from veu.kinds.kind import Category, Kind
from veu.text.columns import contains_pattern

CARD = Kind(
    name="card",
    category=Category.PAYMENT,
    label="payment card",
    examples=("4111 1111 1111 1111", "5500-0000-0000-0004", "378282246310005"),
    headers="""
        card_number credit_card debit_card card_no card_num cc_number cc_num ccn cartao_credito cartao_debito
        numero_cartao 카드번호 신용카드
    """,
    ambiguous_headers="card cc pan cartao 카드",
    distinctive_pattern=r"[*xX]{4}(?:[- ]?[*xX]{4}){2}[- ]?\d{4}|[2-6]\d{3}(?:\d\d)?[*xX]{6,8}\d{4}",
    loose_pattern=r"[\d*xX](?:[-. ]?[\d*xX]){12,18}",
    pattern=r"\d(?:[-. ]?\d){11,18}",
    check=lambda values: LUHN.check_values(values) & contains_pattern(values, "^(?:[1-6]|0604)"),
    random_pass_rate=0.1,
    search_pattern=r"[2-6]\d{3}(?: \d{4}){3}|[2-6]\d{3}(?:-\d{4}){3}|3\d{3}[- ]\d{6}[- ]\d{4,5}",
    replace=make_permuting_generator("card", LUHN.wrap_permutation(preserve_prefix(2))),
    reversible=True,
)
