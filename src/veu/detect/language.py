"""Infer the language of a table."""

import re
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from veu.detect.dates import DateOrder
from veu.detect.finding import Finding
from veu.detect.sample import sample_evenly
from veu.kinds import Category
from veu.recognizers import word_lists

_BRAZILIAN_KINDS = {"cpf", "cnpj", "cep", "cns", "pis", "rg", "cnh", "voter_title", "pix"}
_AMERICAN_KINDS = {"ssn", "zip"}
_PORTUGUESE = re.compile(
    r"[ãõç]|(?<![a-z])(?:d[aeo]s?|rua|avenida|av|travessa|nome|data|dt|nasc\w*|cidade|valor|sexo|idade|"
    r"endereco|telefone|cliente|codigo|tipo|sim|cpf|cep|uf|bairro)(?![a-z])"
)
_ENGLISH = re.compile(
    r"(?<![a-z])(?:the|of|and|street|st|ave|road|rd|drive|lane|suite|name|date|birth\w*|dob|city|amount|"
    r"gender|age|address|phone|customer|first|last|type|yes|ssn|zip|state)(?![a-z])"
)
_HANGUL = re.compile("[가-힣]")


def score_locale(columns: Mapping[str, pl.Series], findings: Sequence[Finding]) -> float:
    """Return a score for the Latin-script names and addresses: above 0 for Portuguese, below 0 for English.

    Each such column contributes up to 1. Headers and national identifiers only break ties.
    """
    evidence = 0.1 * _score_language(finding.name for finding in findings)
    for finding in findings:
        if finding.category in (Category.PERSON_NAME, Category.STREET_ADDRESS):
            cells = columns[finding.name].drop_nulls()
            if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
                evidence += _score_language(sample_evenly(cells.to_list(), 50), names=True)
        name = finding.kinds[0].name
        evidence += 0.2 * ((name in _BRAZILIAN_KINDS) - (name in _AMERICAN_KINDS))
    return evidence


def infer_date_order(texts: Sequence[str]) -> DateOrder:
    """Return the date order of the language of `texts`, a table's headers and values."""
    if sum(1 for text in texts if _HANGUL.search(text)) > len(texts) / 10:
        return "ymd"
    return "mdy" if _score_language(texts, names=True) < 0 else "dmy"


def _score_language(texts: Iterable[str], *, names: bool = False) -> float:
    """Return a score from -1 (English) to 1 (Portuguese). With `names`, also count listed personal names."""
    text = "\n".join(item[:80] for item in texts).lower()
    portuguese, english = len(_PORTUGUESE.findall(text)), len(_ENGLISH.findall(text))
    if names:
        words = word_lists.extract_name_words(text)
        portuguese += _count_listed(words, "pt_BR")
        english += _count_listed(words, "en_US")
    return (portuguese - english) / (portuguese + english + 1)


def _count_listed(words: Sequence[str], locale: str) -> int:
    given, family = (word_lists.load_names(part, (locale,), rare=False) for part in ("given", "family"))
    return sum(word in given or word in family for word in words)
