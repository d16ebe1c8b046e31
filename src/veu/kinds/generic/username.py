"""User names, and links to a person's profile."""

import polars as pl

from veu.kinds.codes import make_scrambling_generator
from veu.kinds.kind import Category, Kind, SurrogateConfig
from veu.text.columns import apply_between

_SITES = "facebook|instagram|linkedin|twitter|x|github|gitlab|tiktok|youtube|reddit|medium|naver|kakao|t|wa"
# Any other host may be the person's own name.
_SITE = rf"(?i:(?:https?://)?(?:(?:www|m|br|kr|blog|open)\.)?(?:(?:{_SITES})\.(?:com|me)/(?:(?:in|u|user|users)/)?)?)"
_PROFILE_LINKS = "|".join(
    (
        r"(?:\w+\.)?(?:facebook|instagram|linkedin|twitter|tiktok)\.com/\S+",
        r"(?:www\.|m\.)?(?:(?:github|gitlab|x|blog\.naver)\.com|t\.me|orcid\.org|linktr\.ee)/[\w.-]+/?",
        r"(?:www\.)?youtube\.com/(?:user|c|channel)/\S+|[\w.-]+\.[a-z]+/(?:~\S+|@[\w.-]+/?)",
        r"[\w-]+\.(?:(?:wordpress|blogspot|tistory|tumblr|substack)\.com|github\.io|bsky\.social)/?",
    )
)

_scramble_handles = make_scrambling_generator("username")


def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    if not values.str.contains_any(["/", "www."]).any():
        return _scramble_handles(values, config)
    return apply_between(values, _SITE, "", lambda handles: _scramble_handles(handles, config))


USERNAME = Kind(
    name="username",
    category=Category.NETWORK,
    label="user name or profile",
    examples=("ana.silva92", "@JohnDoe", "https://www.linkedin.com/in/ana-silva-12ab"),
    headers="""
        username user_name usrname login login_id login_name logon screen_name nickname profile_url
        profile_link twitter instagram facebook linkedin github tiktok skype telegram nome_usuario 아이디
        닉네임 로그인id 카카오톡 netid onyen samaccountname upn user_principal_name uname ernam aenam gamertag
        discord snapchat venmo cashtag kakao_id 카톡id 카카오id 인스타 인스타그램 mastodon bluesky wechat weibo
        personal_website personal_site personal_url site_pessoal 개인홈페이지
    """,
    ambiguous_headers="""
        user usr userid user_id handle nick usuario perfil profile author by 사용자 계정 작성자 등록자
        수정자 구매자id 주문자id 회원id 고객id 사용자id 작성자id youtube youtube_id insta pinterest sns 유튜브
    """,
    loose_pattern=r"@?[A-Za-z][A-Za-z._\\-]{2,}\d*[\w.-]{0,8}|(?:https?://|www\.)\S+",
    distinctive_pattern=rf"@[A-Za-z][\w.]{{2,29}}(?:@[\w.-]+)?|(?:https?://)?(?:{_PROFILE_LINKS})",
    common_pattern=r"[a-z]{2,}\.[a-z]{2,}\d{0,4}|[a-z][a-z._]{2,}\d{1,4}",
    context_categories=(Category.PERSON_NAME, Category.STREET_ADDRESS, Category.EMAIL),
    search_pattern=r"(?:facebook|instagram|linkedin|twitter|tiktok)\.com/(?:in/)?@?[A-Za-z0-9_][A-Za-z0-9_.%-]*[A-Za-z0-9_]",
    replace=_replace_values,
    reversible=True,
)
