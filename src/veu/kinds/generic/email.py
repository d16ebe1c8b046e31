"""E-mail addresses. A surrogate is at a reserved domain (RFC 2606), so a test system mails nobody."""

from functools import cache

import polars as pl

from veu.crypto.digest import encode_base32_bytes
from veu.kinds.kind import Category, Kind, SurrogateConfig
from veu.kinds.vocabulary import WordPools, load_word_lists
from veu.text.columns import apply_where, to_bool_array
from veu.text.ragged import RaggedArray

_TAG_LENGTH = 10  # 50 bits, and 69 with the names.
EMAIL_SURROGATE_PATTERN = rf"^[a-z]+\.[a-z]+\.[0-9a-z]{{{_TAG_LENGTH}}}@example\.com$"


@cache
def _load_name_pools() -> WordPools:
    """Return short given and family names of both languages, so that a surrogate does not depend on the locale."""
    lists = [load_word_lists("pt_BR"), load_word_lists("en_US")]
    pools = [
        [word for locale_lists in lists for part in parts for word in locale_lists[part]]
        for parts in (["female", "male"], ["family"])
    ]
    return WordPools([[word for word in pool if len(word) <= 7] for pool in pools], ascii_only=True)


def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    text, names = RaggedArray.from_utf8(values), _load_name_pools()
    is_lower = not ((text.items - ord("A") < 26) | (text.items >= 0x80)).any()
    lowered = values if is_lower else values.str.to_lowercase()
    seeds, hashes = config.hash_values("email", text if is_lower else lowered).T
    given, family = (names.lower_bytes.take(names.sample_indices(pool, seeds, pool)) for pool in (0, 1))
    new = RaggedArray.from_parts(
        given, b".", family, b".", encode_base32_bytes(hashes, _TAG_LENGTH), b"@example.com"
    ).to_series()
    if is_lower:
        return new
    is_upper = to_bool_array(lowered != values) & to_bool_array(values.str.to_uppercase() == values)
    return apply_where(is_upper, new, lambda subset: subset.str.to_uppercase())


EMAIL = Kind(
    name="email",
    category=Category.EMAIL,
    label="e-mail address",
    examples=("ana.silva@gmail.com", "GILDONG@NAVER.COM", "j_doe+shop@mail.co.uk"),
    headers="""
        email e_mail email_address mail_address email_id endereco_email endereco_eletronico correio_eletronico
        correo 이메일 이메일주소 메일주소 전자우편 전자우편주소 메일
    """,
    ambiguous_headers="mail eml",
    distinctive_pattern=r"[\w.*+-]+@[\w*-]+(?:\.[\w*-]+)*\.[A-Za-z*]+",
    pattern=r"[^\s@,;|/<>]+@[^\s@,;|/<>.]+(?:\.[^\s@,;|/<>.]+)+",
    search_pattern=r"[0-9A-Za-zÀ-ÿ_][0-9A-Za-zÀ-ÿ._%+'-]*@[0-9A-Za-zÀ-ÿ-]+(?:\.[0-9A-Za-z-]+)*\.[A-Za-z]{2,}",
    replace=_replace_values,
)
