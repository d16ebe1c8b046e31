"""연계정보 (CI) and 중복가입확인정보 (DI): hashes of a resident number, by which services identify a person."""

from veu.kinds.codes import make_scrambling_generator
from veu.kinds.kind import Category, Kind

CONNECTING_INFORMATION = Kind(
    name="kr_ci",
    category=Category.NATIONAL_ID,
    label="connecting information (CI or DI)",
    examples=("MC0GCCqGSIb3DQIJAyEAq7Lw2Zr9TkVx4Hn8Ys1Bd6Uj3Pf5Xe0Ko+Ra/Wm2NtYc",),
    headers="연계정보 중복가입확인정보 본인확인값",
    ambiguous_headers="ci di conn_info dup_info",
    loose_pattern=r"[0-9A-Za-z+/]{86}==|[0-9A-Za-z+/=]{64}",
    replace=make_scrambling_generator("id"),
    reversible=True,
)
