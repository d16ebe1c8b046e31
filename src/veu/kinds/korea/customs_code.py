"""개인통관고유부호: P, the year of issue, and ten digits whose check rule is not published."""

from veu.kinds.codes import make_permuting_generator, preserve_prefix
from veu.kinds.kind import Category, Kind

CUSTOMS_CODE = Kind(
    name="kr_customs_code",
    category=Category.NATIONAL_ID,
    label="personal customs code",
    examples=("P231234567890", "p190000123456"),
    headers="개인통관고유부호 통관고유부호 통관부호 통관번호 pccc customs_code",
    pattern=r"[Pp]\d{12}",
    search_pattern=r"P\d{12}",
    replace=make_permuting_generator("kr_customs_code", preserve_prefix(2)),
    reversible=True,
)
