"""Identifiers that follow no public rule. A surrogate has the same shape."""

from veu.kinds.codes import make_scrambling_generator
from veu.kinds.kind import Category, Kind

_SERIAL_PATTERN = r"[A-Za-z]{0,5}[-. /]?\d[\w.*/ -]{4,}"

PASSPORT = Kind(
    name="passport",
    category=Category.NATIONAL_ID,
    label="passport number",
    examples=("FZ123456", "M123A4567", "123456789"),
    headers="passport passaporte 여권번호 여권",
    loose_pattern=_SERIAL_PATTERN,
    common_pattern=r"[A-Z]{1,2}\d{6,8}[A-Z]?|[A-Z]\d{3}[A-Z]\d{4}",
    context_categories=(Category.NATIONAL_ID, Category.BIRTH_DATE),
    replace=make_scrambling_generator("passport"),
    reversible=True,
)

DOCUMENT = Kind(
    name="document_number",
    category=Category.NATIONAL_ID,
    label="official document number",
    examples=("S99936511", "1234567/001-0"),
    headers="""
        driver_license drivers_license driver_licence drivers_licence driving_licence driving_license
        dl_number national_id national_insurance nino tax_id taxpayer_id id_card identity_card identity_number
        medicare_number medicaid_id ctps carteira_trabalho rne rnm renavam reservista certidao nif dni curp
        mbi hicn medicare_id medicaid_number alien_number green_card visa_number military_id state_id_number
        taxpayer_number stcd cnis identidade_militar 신분증번호 신분증 국내거소신고번호 거소번호
    """,
    ambiguous_headers="""
        drivers license licence dl dln tin sin npi nhs crm coren oab crea chassi chassis vin 차대번호 자격번호
    """,
    loose_pattern=_SERIAL_PATTERN,
    distinctive_pattern=r"[1-9][AC-HJKMNP-RT-Y][0-9A-Z]\d-[A-Z][0-9A-Z]\d-[A-Z]{2}\d{2}",  # A Medicare beneficiary's.
    replace=make_scrambling_generator("document_number"),
    reversible=True,
)

BANK_ACCOUNT = Kind(
    name="bank_account",
    category=Category.PAYMENT,
    label="bank account",
    examples=("0012345-6", "110-123-456789"),
    headers="""
        bank_account bank_acct account_number account_no acct_no acct_num acct_number checking_account
        conta_corrente conta_bancaria conta_poupanca conta_salario numero_conta nr_conta num_conta
        agencia_conta bankn 계좌번호 계좌
    """,
    ambiguous_headers="account acct conta",
    common_pattern=r"\d{5,10}-[\dxX]|\d{3,6}-\d{2,6}-\d{6,7}|\d{3,4}-\d{4}-\d{4}-\d{2}",
    context_categories=(Category.PERSON_NAME,),
    loose_pattern=r"[\d*][\d* ./]{2,}-[\d*xX-]+|[\d*]{7,}",
    replace=make_scrambling_generator("bank_account"),
    reversible=True,
)

MEMBER_NUMBER = Kind(
    name="member_number",
    category=Category.PERSON_ID,
    label="patient or member number",
    examples=("20231234", "PAT-004217", "73ff9fcc02f0a99919906c942c2e1a1042cdcf98"),
    headers="""
        mrn medical_record chart_number chart_no policy_number insurance_number insurance_id badge_number
        badge_id loyalty_number membership_number frequent_flyer prontuario matricula carteirinha
        numero_beneficio nu_inscricao numero_inscricao 환자번호 회원번호 학번 사번 사원번호 직원번호 수험번호
        차트번호 병록번호 군번 증번호 고객번호 aih apac dnv numero_dn numero_dnv numero_sinan nu_notific
        numero_notificacao declaracao_obito declaracao_nascido_vivo numero_apolice numero_carteira pernr
        medical_record_number health_plan_number inmate_number emplid 보험번호 증권번호 교번 수급자번호 장기요양인정번호
        payroll_number payroll_no roll_number roll_no nhs_number nhs_no hospital_number hosp_no
    """,
    ambiguous_headers="inscricao ra siape chapa enrollment enrolment badge apolice 등록번호",
    loose_pattern=r"[A-Za-z]{0,8}[-_. /]?\d[\w./-]{4,}|[A-Za-z]{1,4}[-_. /]?\d{3,4}",
    replace=make_scrambling_generator("id"),
    reversible=True,
)

_BRAZILIAN_CASE = r"\d{7}-\d{2}\.\d{4}\.\d\.\d{2}\.\d{4}"
_KOREAN_CASE = (
    r"(?:19|20)\d\d ?(?:[가고구드][단합소정]|[나노느르도므][단합]?|개회|하단|타경|타채|형제) ?\d{1,7}"
)

CASE_NUMBER = Kind(
    name="case_number",
    category=Category.PERSON_ID,
    label="court case number",
    examples=("0001234-56.2023.8.26.0100", "2023가단12345", "1:23-cv-01234"),
    headers="processo_judicial numero_cnj docket_number court_case 사건번호",
    ambiguous_headers="processo autos cnj case docket 사건",
    loose_pattern=rf"{_BRAZILIAN_CASE}|\d{{20}}|{_KOREAN_CASE}|(?:\d:)?\d{{2,4}}-?(?i:c[vr])-?\d{{3,6}}\S*",
    distinctive_pattern=rf"{_BRAZILIAN_CASE}|{_KOREAN_CASE}",
    replace=make_scrambling_generator("case_number"),
    reversible=True,
)
