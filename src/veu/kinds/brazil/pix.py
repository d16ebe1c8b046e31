"""A Pix key is a CPF, a CNPJ, a phone number, an e-mail address or a random UUID, and is replaced as that kind."""

from veu.kinds.brazil.cnpj import CNPJ
from veu.kinds.brazil.cpf import CPF
from veu.kinds.codes import UUID_PATTERN, make_scrambling_generator
from veu.kinds.generic.email import EMAIL
from veu.kinds.generic.phone import PHONE
from veu.kinds.kind import Category, Kind

RANDOM_KEY = Kind(
    name="pix_random_key",
    category=Category.PAYMENT,
    label="random Pix key",
    examples=("123e4567-e89b-42d3-a456-426614174000",),
    headers="chave_aleatoria",
    ambiguous_headers="evp",
    pattern=UUID_PATTERN,
    replace=make_scrambling_generator("id"),
    reversible=True,
)

PIX = Kind(
    name="pix",
    category=Category.PAYMENT,
    label="Pix key",
    examples=("52998224725", "11222333000181", "+5511987654321", "ana@gmail.com", *RANDOM_KEY.examples),
    headers="chave_pix pix_key",
    ambiguous_headers="pix",
    parts=(CPF, CNPJ, PHONE, EMAIL, RANDOM_KEY),
)
