"""The structural role of a column name: a key, a reference to a person, or a demographic attribute.

A profile rekeys columns by these results, so a change to them changes the output of existing plans.
"""

import re
from dataclasses import dataclass
from functools import cache

import polars as pl

from veu.text.normalization import strip_accents

_DEMOGRAPHIC = """
    marital marriage married civil_status estado_civil estcivil est_civil situacao_conjugal occupation profession
    job jobtitle job_title workclass work_class employment_status ocupacao profissao cargo education educ
    schooling escolaridade grau_instrucao nivel_instrucao nationality citizenship nacionalidade cidadania
    death_date deathdate date_death date_of_death data_obito dt_obito dtobito household_size family_size
    estciv ocup codmun codmunres codmunnatu cod_municipio codigo_municipio co_municipio id_municipio cod_ibge
    codigo_ibge fips 시군구코드 행정동코드 법정동코드
    직업 직종 직위 직급 학력 최종학력 혼인 혼인상태 결혼여부 혼인여부 국적 사망일 사망일자 가구원수
"""
_PEOPLE = """
    person people customer client patient user member student employee subject participant respondent citizen
    voter pessoa cliente paciente usuario aluno estudante funcionario servidor participante beneficiario
    segurado eleitor associado cust pat emp 고객 회원 환자 사용자 학생 직원 가입자
"""
_KEY_WORDS = frozenset("id uuid key code cod codigo cd no num nr 번호 코드".split())
_PERSON_KEY_WORDS = _KEY_WORDS | set("guid co nu number numero ref fk 아이디".split())
_ROW_ID = re.compile(
    r"(?:row|record|order|account|visit|session|case|item|transaction|uu|gu)?id|pk|fk|index|idx|아이디"
)
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?=번호$|코드$)")
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class HeaderAnalysis:
    """The result of `analyze_header`."""

    tokens: tuple[str, ...]
    """The words of the name, in lower case."""
    entity: str
    """What the name refers to: `customer` for `customer_id` and `idCustomer`, and "" for `id`."""
    is_key: bool
    """Whether any token is a word such as `id` or `code`."""
    is_row_id: bool
    """Whether the first or last token is a word such as `id`, `pk` or `orderid`."""
    is_person_key: bool
    """True for `customer_id`, `idPaciente` and `PATIENT`, but not for `customer_type`."""
    is_demographic: bool
    """Whether it names an attribute that acquaintances know, such as an occupation."""


@cache
def analyze_header(name: str) -> HeaderAnalysis:
    """Return the analysis of a column or table name. `is_person_key` and `is_demographic` use a path's last step."""
    tokens = _WORD.findall(_WORD_BOUNDARY.sub(" ", name).lower())
    leaf = _WORD_BOUNDARY.sub(" ", re.sub("(?=(?:아이디|ID)$)", " ", name.rpartition(".")[2] or name))
    words = _WORD.findall(strip_accents(pl.Series([leaf])).item().lower())
    owners = [word for word in words if word not in _PERSON_KEY_WORDS]
    is_job_metadata = "job" in words and not set(words) <= {"job", "title", "role", "position"}
    return HeaderAnalysis(
        tokens=tuple(tokens),
        entity="_".join(token for token in tokens if token not in _KEY_WORDS).removesuffix("s"),
        is_key=not _KEY_WORDS.isdisjoint(tokens),
        is_row_id=any(map(_ROW_ID.fullmatch, tokens[:1] + tokens[-1:])),
        is_person_key=len(owners) == 1 and owners[0].removesuffix("id") in _PEOPLE.split(),
        is_demographic=not is_job_metadata
        and any(f"_{term}_" in f"_{'_'.join(words)}_" for term in _DEMOGRAPHIC.split()),
    )
