"""Names joined to other text, as in file names, paths and device names, which the prose tokenizer does not split."""

import re
from itertools import pairwise
from urllib.parse import unquote

from veu.recognizers import word_lists
from veu.recognizers.word_lists import LexiconLabel
from veu.text.normalization import normalize_text

_HOME = re.compile(r"(?:(?:^|[ =:\"'])/(?:home|Users)/|\\Users\\)([^/\\ ]+)")
_LETTERS = re.compile(r"[A-ZÀ-Þ]?[a-zß-ÿ]+|[A-ZÀ-Þ]+(?![a-zß-ÿ])")
_OWNER = re.compile(
    r"([^\W\d_]+)(?:['’]s[ -]|s-(?:iP|Mac)|의 )"
    r"|(?i:iphone|ipad|galaxy|macbook|celular|notebook)[^,;]{0,12}? d[aeo] (\w+)"
)
_HANGUL_RUN = re.compile("[가-힣]{3,}")
_ROLE_AFTER = re.compile("(?:고객님|님|씨)$")


def find_embedded_name(text: str) -> str | None:
    """Return a possible name in `text`, as in `laudo_ana_silva.pdf`, `토스 김민수` or `Kristen's iPhone`, or None.

    Ordinary words sometimes match, so callers require a name in a large fraction of a column.
    """
    text = unquote(text[:200])
    if home := _HOME.search(text):
        return home[1]
    if (owner := _OWNER.search(text)) and _is_owner(name := normalize_text(owner[1] or owner[2])):
        return name
    for run in _HANGUL_RUN.findall(text):
        if word_lists.classify_value(name := _ROLE_AFTER.sub("", run)[-3:]) is LexiconLabel.FULL_NAME:
            return name
    given_names, family_names = word_lists.load_names("given", rare=False), word_lists.load_names("family")
    words = word_lists.extract_name_words(" ".join(_LETTERS.findall(text)))
    return next(
        (
            f"{first} {second}"
            for first, second in pairwise(words)
            if first in given_names and second in family_names
        ),
        None,
    )


def _is_owner(name: str) -> bool:
    """Return whether `name`, the possessor in a device name, is or ends in a known given name."""
    is_korean = word_lists.is_korean_given_name(name[-2:]) and len(name) <= 3
    return is_korean or name in word_lists.load_names("given")
