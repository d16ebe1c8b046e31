"""Passwords, their hashes, and tokens. All get one surrogate, since a keyed one would show who shares a password."""

import polars as pl

from veu.kinds.kind import Category, Kind

TOKEN_PATTERN = "|".join(
    (
        r"eyJ[\w-]+\.[\w-]+\.[\w-]+",
        r"(?i:bearer) [\w.~+/=-]{16,}|Token [0-9a-f]{20,}",
        r"(?:[sr]k_(?:live|test)_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|AIza)[\w-]{16,}|AKIA[0-9A-Z]{16}",
    )
)
"""Credential formats distinctive enough to search for inside any text."""

SECRET = Kind(
    name="secret",
    category=Category.SECRET,
    label="password or token",
    examples=("CP0Gk6u7+#", "$2b$12$KIXQJ0u1Y5n3mZ8o0cF1UeQ7n1p9b3d5f7h9j1l3n5p7r9t1v3x5z"),
    headers="""
        password passwd pwd passphrase passcode password_hash secret api_key access_key secret_key private_key
        access_token refresh_token auth_token session_token reset_token api_token jwt cvv cvc cvv2
        security_code security_answer otp totp senha segredo codigo_seguranca 비밀번호 비번 패스워드 암호
        인증번호 bearer id_token csrf_token xsrf_token set_cookie recovery_code backup_code seed_phrase
        access_code door_code gate_code resposta_secreta chave_api 출입번호 공동현관
    """,
    ambiguous_headers="token salt pin pw pass credential cookie csrf 토큰",
    loose_pattern=r"\S+=\S+;.*|\S*\d\S{3,}|\S{3,}\d\S*|\S{16,}",
    distinctive_pattern="|".join(
        (
            r"\$(?:2[aby]?|argon2\w*|[156y]|scrypt|pbkdf2[\w-]*)\$\S{20,}|(?:pbkdf2|scrypt)[\w:]*\$\S{20,}",
            rf"{TOKEN_PATTERN}|Basic (?:[0-9A-Za-z+/]*[0-9a-z][A-Z]){{2}}[0-9A-Za-z+/]*=*",
            r"(?:[^ =]+=[^ ;]*; ?)*[^ =?/]*(?i:sid|sess(?:ion)?(?:_?id)?|token|auth)=[^ ;]{12,}(?:;.*)?",  # A cookie.
        )
    ),
    replace=lambda values, config: pl.repeat("!masked", len(values), eager=True),
)
