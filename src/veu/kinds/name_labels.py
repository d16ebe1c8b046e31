"""Labels that appear in a column of names: totals, roles, relations, delivery locations and statuses.

A value is a label only if it consists entirely of listed words, so an unlisted word always counts as a name. A word
that is also a common name (Porter, Neto, 정문) is not listed, or is listed only as a connective.
"""

from functools import cache

import polars as pl

from veu.arrays import Mask
from veu.text.columns import fullmatch_pattern, to_bool_array
from veu.text.normalization import normalize_nfc, strip_accents

_LATIN_TERMS = """
    total totals subtotal subtotals average median minimum maximum count balance summary overall remainder
    other others various multiple misc miscellaneous everyone anyone nobody someone none unknown anonymous
    unassigned assigned unallocated unclaimed unnamed unspecified unavailable available vacant vacancy pending tbd
    tba tbc closed cancelled canceled deleted removed redacted withheld refused declined returned reserved absent
    inactive deceased holiday vacation applicable required provided signature answer
    system automatic automated auto bot admin administrator administration default test import scheduler online
    self myself owner occupant resident tenant landlord recipient addressee sender customer client user patient
    member visitor guest employee staff team manager supervisor management agent operator driver courier
    contractor volunteer nurse doctor physician teacher receptionist concierge doorman janitor caretaker
    mother father parent parents spouse wife husband partner daughter sibling sister brother grandmother
    grandfather grandparent aunt uncle cousin relative family guardian caregiver friend neighbor neighbour
    roommate colleague coworker
    reception desk mailroom mailbox letterbox postbox locker lockers door doorstep porch garage lobby entrance
    office security warehouse dock room building parcel pickup delivery delivered counter pharmacy store shed
    department helpdesk support sales finance accounting marketing engineering operations maintenance payroll
    billing legal logistics purchasing queue pool shift triage walkin account resources
    totais soma somatorio media saldo resumo geral outro outra outros outras diversos varios todos ninguem nenhum
    nenhuma anonimo anonima desconhecido desconhecida identificado identificada atribuido informado declarado
    definir definido pendente vago vaga cancelado excluido removido recusado devolvido ausente falecido falecida
    folga ferias feriado sistema automatico administrador administracao teste proprio propria mesmo mesma titular
    responsavel morador moradora proprietario inquilino destinatario remetente cliente consumidor usuario paciente
    visitante funcionario equipe gerente gerencia diretoria motorista entregador terceiro terceiros plantonista
    plantao porteiro zelador sindico recepcionista pai pais conjuge esposa esposo marido irmao avo familiar
    parente vizinho vizinha amigo amiga portaria recepcao guarita correio correios balcao garagem escritorio
    seguranca almoxarifado deposito armario retirada secretaria setor suporte vendas compras financeiro comercial
    juridico atendimento expedicao manutencao
    totales promedio otros otras nadie ninguno desconocido asignar asignado pendiente vecino vecina conserje
    porteria recepcion buzon gesamt summe zwischensumme unbekannt nachbar empfang inconnu autres accueil
"""
_LATIN_CONNECTIVES = """
    a an the at in on to by of with for and or not no yet be per all any grand sub front back side rear main left
    mail post box gate guard safe place loading help service walk call duty human former next open off cash final
    o os as de da do das dos na em e ou com sem nao caixa porta loja sin el la del
"""
_LATIN_PHRASES = "(?:a |sua )?mae|no one|on call|walk in|safe place|(?:front|back|side|main) gate"
_KOREAN_TERMS = """
    합계 소계 총계 누계 총합 총액 평균 전체 기타 잔액 이월 미정자 미배정 미지정 미확인 미등록 미수령 미배송 없음 익명
    무기명 공석 결원 대기 보류 취소 삭제 탈퇴 반송 부재 부재중 거부 휴무 휴가 시스템 자동 테스트 관리자 운영자
    담당 담당자 본인 직접 대리 대리인 수령 수령인 수취인 고객 회원 비회원 손님 방문객 환자 사용자 직원 동료 직장 회사
    가족 배우자 남편 아내 부모 부모님 모친 부친 어머니 아버지 엄마 아빠 자녀 아들 형제 자매 동생 언니 누나 오빠 조모
    조부 조부모 할머니 할아버지 친척 보호자 동거인 지인 친구 이웃 옆집 집주인 세입자 기사 당직 당직자 경비 경비원
    관리 관리인 사무 사무소 보안 안내 데스크 프런트 프론트 카운터 로비 접수 택배 무인 보관 우편 우체통 문앞 집앞 현관
    공동 대문 소화전 계단 창고 편의점 매장 위탁 배송 완료 장소 지정 총무 영업 회계 인사 재무 개발 물류 공용 센터
"""
_KOREAN_CONNECTIVES = "실 함 소 팀 부 앞 옆 내 님 총 월"
_KOREAN_PHRASES = "계|부|모|딸|형"
_MAX_LABEL_BYTES = 60


def is_name_label(values: pl.Series) -> Mask:
    """Return a mask of the String `values` that are labels, such as `Total`, `Front desk` or `경비실`."""
    unique = values.filter(values.str.len_bytes() <= _MAX_LABEL_BYTES).unique()
    words = strip_accents(normalize_nfc(unique)).str.to_lowercase()
    words = words.str.replace_all(r"[\s\p{P}<>=]+", " ").str.strip_chars()
    # Korean spacing is optional, and reports write `합 계`.
    is_label = fullmatch_pattern(words, _build_latin_pattern()) | fullmatch_pattern(
        words.str.replace_all(" ", "", literal=True), _build_korean_pattern()
    )
    return to_bool_array(values.is_in(unique.filter(is_label).implode()))


@cache
def _build_latin_pattern() -> str:
    term, connective = _join_alternatives(_LATIN_TERMS), _join_alternatives(_LATIN_CONNECTIVES)
    number = "[0-9]{1,2}|(?:19|20)[0-9]{2}"
    return f"(?:(?:{connective}) )*(?:{term})(?: (?:{term}|{connective}|{number}))*|{_LATIN_PHRASES}"


@cache
def _build_korean_pattern() -> str:
    term, connective = _join_alternatives(_KOREAN_TERMS), _join_alternatives(_KOREAN_CONNECTIVES)
    return f"(?:총|[0-9]{{1,2}}월)?(?:{term})(?:{term}|{connective})*|{_KOREAN_PHRASES}"


def _join_alternatives(words: str) -> str:
    return "|".join(words.split())
