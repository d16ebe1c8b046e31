"""Score person names in the scripts that neither the detector nor the word lists cover."""

import re
import unicodedata

PROBABILITY_CERTAIN, PROBABILITY_LIKELY, _PROBABILITY_SHAPE, _PROBABILITY_WORD = 0.95, 0.8, 0.65, 0.35
_HAN = "\u3005\u3400-\u9fff\U00020000-\U0003ffff"
_KANA = "\u3041-\u30fa\u30fc"
_LETTER = re.compile(f"[\u0370-\u10ff\u1200-\u1cff\u1f00-\u1fff{_KANA}{_HAN}]")
_EXCLUDED = re.compile(r"[\d가-힣@:/«»\"。!?]")
_SEPARATOR = re.compile(r"[\s,.・·=()]+")
_CJK_WORD = re.compile(f"[{_HAN}{_KANA}*]+")
_HAN_WORD = re.compile(f"[{_HAN}*]{{2,4}}")
# Common Chinese and Korean family names, in simplified and traditional forms.
_HAN_FAMILY = re.compile(
    "[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林高罗羅郑鄭梁谢謝宋唐许許韩韓邓鄧冯馮曹曺彭曾肖蕭萧田董潘袁蔡蒋蔣余"
    "于杜叶葉程魏苏蘇吕呂丁任卢盧姚沈钟鍾姜崔谭譚陆陸范汪廖石金韦韋贾賈夏付傅方邹鄒熊白孟秦邱侯江尹薛闫閻段雷龙龍黎史陶贺賀毛郝"
    "顾顧龚龔邵万萬覃武钱錢戴严嚴莫孔向常汤湯康易乔喬赖賴文施洪莊庄游詹簡柯翁顏温溫朴申權安柳全裵裴南河成車具禹閔兪俞池元千玄咸"
    "卞廉秋魯都辛慎宣吉延表奇琴玉印卓片奉]|欧阳|歐陽|司马|司馬|上官|皇甫|鮮于"
)
_JAPANESE_FAMILY = re.compile(
    f"鈴木|高橋|渡[辺邊部]|[{_HAN}]{{1,2}}[田藤川山本井村野木原島崎林口谷沢澤橋中上下水部内岡池森松尾浦保]"
)
_CJK_OTHER_ENDING = re.compile(
    "(?:[市区區县縣省町村都府県郡国國州色部課科局店駅站驛路街院校员員师師士者品]|公司|会社)$|^(?:株式|有限|合同)"
)
_FAMILY_ENDING = re.compile(
    "(?:[оеё]ва?|[иы]на?|[сц]ь?к(?:ий|ая|а)|ко|[ую]к|[ив]ич|вна|ић|ян|дзе|швили"
    "|ουλος|ούλου|[άίώ][κδτ]ης|[άί][κδ]ου?|άκη|յան|ძე|შვილი)$"
)
_ORGANIZATION_WORDS = frozenset(
    "ооо оао зао пао ао нпо рао тов групп инк лтд лимитед شركة บริษัท บจก หจก".split()
)
_MAX_WORD_COUNT, _MAX_LENGTH = 5, 60


def score_script_name(value: str) -> float | None:
    """Return the probability that `value` is a person's name, or None if it has only Latin or Hangul letters."""
    if value.isascii() or not _LETTER.search(text := unicodedata.normalize("NFKC", value[: 2 * _MAX_LENGTH])):
        return None
    words = [word for word in _SEPARATOR.split(text) if word]
    if len(text) > _MAX_LENGTH or len(words) > _MAX_WORD_COUNT or _EXCLUDED.search(text):
        return 0
    if all(map(_CJK_WORD.fullmatch, words)):
        return _score_cjk_words(words)
    names = [word.lower() for word in words if word != "и"]
    if not _ORGANIZATION_WORDS.isdisjoint(names) or any(word.islower() for word in words):
        return 0
    has_family_ending = any(map(_FAMILY_ENDING.search, names))
    if len(words) == 1:
        return _PROBABILITY_SHAPE + 0.1 if has_family_ending else _PROBABILITY_WORD
    return PROBABILITY_CERTAIN if has_family_ending else _PROBABILITY_SHAPE


def _score_cjk_words(words: list[str]) -> float:
    """Return the probability that `words`, in Han characters or kana, are a person's name."""
    name = "".join(words)
    if _CJK_OTHER_ENDING.search(name) and not _JAPANESE_FAMILY.fullmatch(name):
        return 0
    if len(words) > 1:
        return PROBABILITY_CERTAIN if _JAPANESE_FAMILY.fullmatch(words[0]) else PROBABILITY_LIKELY
    if _HAN_WORD.fullmatch(name) and _HAN_FAMILY.match(name):
        return PROBABILITY_LIKELY if len(name) == 3 else _PROBABILITY_SHAPE + 0.1
    if len(name) <= 6 and _JAPANESE_FAMILY.match(name):
        return _PROBABILITY_SHAPE + 0.1
    return _PROBABILITY_WORD if len(name) <= 6 else 0
