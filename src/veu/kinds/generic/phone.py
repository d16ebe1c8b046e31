"""Phone numbers of any country.

The last seven digits are permuted, or eight in a Brazilian or Korean mobile number. All before them is kept, so
a number has one surrogate with or without its country and area code, and it stays valid.
"""

import numpy as np
import polars as pl

from veu.arrays import Integers, Mask
from veu.crypto.permutation import KeyedPermutation, cycle_walk, digits_to_integers, integers_to_digits
from veu.kinds.codes import (
    make_permuting_generator,
    make_scrambling_generator,
    preserve_prefix,
    transform_codes_where,
)
from veu.kinds.kind import Category, Kind, SurrogateConfig, allow_learned_generator
from veu.text.columns import apply_where, concat_strings, contains_any_byte, contains_pattern

_DIGIT = r"(?:[-–. ()]{0,3}\d)"
# A long number without a known prefix may be two numbers, so it does not match.
_NUMBER = (
    rf"\(?\+{_DIGIT}{{8,15}}|{_DIGIT}{{7,11}}|\(?0(?:xx)?{_DIGIT}{{10,14}}|\(?(?:55|82){_DIGIT}{{10,11}}"
)
_AREA = "(?:[14689][1-9]|2[12478]|3[1-578]|5[1345]|7[134579])"  # Brazil's area codes.
_EXTENSION = r"(?i: ?(?:x|ext\.?|ramal|r\.|내선|~) ?)"
_MARKER_BYTES = "+xXrR내~".encode()  # Every country code or extension has one.


def _permute_subscriber(block: Integers, length: int, permutation: KeyedPermutation) -> Integers:
    """Permute the last `length` digits.

    Numbering plans reserve a first digit of 0 or 1, so those are preserved, and 2 to 9 map to 2 to 9.
    """
    unit = 10 ** (length - 1)

    def step(numbers: Integers) -> Integers:
        lowest = np.minimum(numbers // unit, 2) * unit
        sizes = np.where(lowest == 2 * unit, 8 * unit, unit)
        return np.asarray(lowest + permutation.permute_integers(numbers - lowest, sizes))

    def is_unassigned(numbers: Integers) -> Mask:
        return np.asarray((numbers >= 59_700_000) & (numbers < 60_000_000))  # Korea's 010-597x to 010-599x.

    def permute_numbers(numbers: Integers) -> Integers:
        if not (unassigned := is_unassigned(numbers)).any():
            return cycle_walk(numbers, step, is_unassigned)
        numbers[unassigned] = 59_700_000 + permutation.permute_integers(
            numbers[unassigned] - 59_700_000, 300_000
        )
        numbers[~unassigned] = cycle_walk(numbers[~unassigned], step, is_unassigned)
        return numbers

    return np.vstack(
        [block[:-length], integers_to_digits(permute_numbers(digits_to_integers(block[-length:])), length)]
    )


def _permute_domestic(block: Integers, permutation: KeyedPermutation) -> Integers:
    """Permute numbers that have no country code, or that of Brazil or Korea."""

    def permute_landline(subset: Integers) -> Integers:
        return _permute_subscriber(subset, 7, permutation)

    if len(block) == 8:  # Korea's nationwide numbers, such as 1588-0000.
        return transform_codes_where(
            block[0] == 1, block, lambda subset: preserve_prefix(4)(subset, permutation), permute_landline
        )
    if len(block) < 9:
        return permute_landline(block)
    mobile = (block[-9] == 9) & (len(block) != 10)
    if len(block) > 9:
        mobile |= (
            (block[-10] == 1) & (block[-9] == 0) & np.isin(digits_to_integers(block[:-10]), (0, 82, 820))
        )
    return transform_codes_where(
        mobile, block, lambda subset: _permute_subscriber(subset, 8, permutation), permute_landline
    )


_replace_domestic = make_permuting_generator("phone", _permute_domestic)
_replace_foreign = make_permuting_generator(
    "phone", lambda block, permutation: _permute_subscriber(block, 7, permutation)
)
_replace_extension = make_scrambling_generator("phone_extension")


@allow_learned_generator
def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    def replace_number(subset: pl.Series) -> pl.Series:
        is_foreign = contains_pattern(subset, r"^\(?\+ ?\(?(?:[^58 (]|5[^5]|8[^2])")
        return apply_where(
            is_foreign,
            subset,
            lambda subset: _replace_foreign(subset, config),
            lambda subset: _replace_domestic(subset, config),
        )

    def replace_with_extension(subset: pl.Series) -> pl.Series:
        number, marker, extension = subset.str.extract_groups(
            rf"^(.*?)({_EXTENSION})([0-9]+)$"
        ).struct.unnest()
        return concat_strings(replace_number(number), marker, _replace_extension(extension, config))

    if not contains_any_byte(values, _MARKER_BYTES):
        return _replace_domestic(values, config)
    return apply_where(
        contains_pattern(values, rf"{_EXTENSION}[0-9]{{1,5}}$"),
        values,
        replace_with_extension,
        replace_number,
    )


PHONE = Kind(
    name="phone",
    category=Category.PHONE,
    label="phone number",
    examples=("(11) 98765-4321", "+55 21 3123-4567", "010-2345-6789", "02-312-3456", "(206) 555-9857 x12"),
    headers="""
        phone telephone tel telno cellphone mobile_number mobile_no cell_number contact_number contact_no fax
        whatsapp msisdn telefone telefono telef fone celular telcel 전화번호 전화 휴대폰 휴대폰번호 휴대전화
        핸드폰 핸드폰번호 연락처 팩스 팩스번호 안심번호 대표번호 발신번호 수신번호 폰번호 telf
        電話 電話番号 电话 手机 手机号 телефон
    """,
    ambiguous_headers="""
        mobile cell cel ph phn hp mob mbl contact contato zap whats caller callee ani sms movel fixo recado
    """,
    distinctive_pattern="|".join(
        (
            rf"(?:\+?55 ?)?\(?0?{_AREA}\)?[- ]?(?:9[- .]?\d{{4}}|[2-9]\d{{3}})[- ]\d{{4}}",
            rf"(?:\+?55)?{_AREA} ?9[6-9]\d{{7}}|(?:0|\+?82)1[016-9]\d{{7,8}}|\+\d{{10,14}}",
            rf"(?:(?:\+?1|001)[-. ]?)?\(?[2-9]\d\d[-. )] ?\d{{3}}[-. ]\d{{4}}(?:{_EXTENSION}\d{{1,5}})?",
            r"\+[1-9]\d{0,2}(?:[-. ()]{1,3}\d{1,5}){3,6}|0[1-9](?: \d\d){4}|8 \(?\d{3}\)? \d{3}[- ]\d\d[- ]?\d\d",
            r"(?i:ext\.? ?|ramal )\d{2,5}",
        )
    ),
    common_pattern="|".join(
        (
            rf"(?:55)?{_AREA}(?:9\d|[2-9])\d{{7}}|1?[2-9]\d\d[2-9]\d{{6}}|10[2-9]\d{{7}}|0[2-7]\d{{7,9}}",
            r"9?[2-9]\d{2,3}-\d{4}|(?:9[6-9]|3)\d{7}|x\d{3,5}",  # No area code.
        )
    ),
    context_categories=(Category.PERSON_NAME, Category.STREET_ADDRESS, Category.EMAIL),
    pattern=rf"(?:{_NUMBER})(?:{_EXTENSION}\d{{1,5}})?",
    search_pattern="|".join(
        (
            r"\+[1-9]\d{0,2}[-. ]?\(?\d{1,4}\)?(?:[-. ]?\d){7,9}",
            r"\(0?\d{2,3}\) ?(?:9[ .]?)?\d{3,4}[-. ]?\d{4}",
            r"[1-9]{2}[- ](?:9 ?\d{4}[- ]?|[2-5]\d{3}-)\d{4}|9\d{4}-\d{4}",
            r"0(?:2|1[016-9]|[3-6][1-5]|70|50\d)[-.)] ?\d{3,4}[-.]\d{4}|010 ?\d{4} ?\d{4}",
            r"(?:1-)?[2-9]\d{2}-\d{3}-\d{4}|[2-9]\d{2}\.\d{3}\.\d{4}",
        )
    ),
    replace=_replace_values,
    reversible=True,
)
