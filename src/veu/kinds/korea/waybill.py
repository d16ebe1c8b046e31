"""운송장번호, which a public tracking page links to a delivery. Several carriers use a modulo 7 check digit."""

from veu.crypto.permutation import digits_to_integers
from veu.kinds.codes import CheckDigits, make_permuting_generator, permute_significant_digits
from veu.kinds.kind import Category, Kind

_CHECK = CheckDigits(1, lambda body: digits_to_integers(body) % 7)

WAYBILL = Kind(
    name="waybill",
    category=Category.PERSON_ID,
    label="waybill number",
    examples=("123456789013", "6543-2109-8765", "1234567891"),
    headers="""
        운송장번호 송장번호 운송장 등기번호 택배번호 waybill awb tracking_number tracking_no tracking_code
        codigo_rastreio rastreio rastreamento
    """,
    ambiguous_headers="송장 tracking",
    loose_pattern=r"\w{0,4}\d[\w -]{8,}",
    distinctive_pattern=r"[A-Z]{2}\d{9}(?:BR|KR|US|CN)|1Z[0-9A-Z]{16}",
    partial_check=_CHECK.check_values,
    random_pass_rate=0.15,
    pattern=r"\d(?:[- ]?\d){8,15}",
    replace=make_permuting_generator("waybill", _CHECK.wrap_permutation(permute_significant_digits)),
    reversible=True,
)
