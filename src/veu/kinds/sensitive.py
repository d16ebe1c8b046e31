"""Sensitive data under LGPD (art. 5) and PIPA (art. 23, and art. 18 of its decree).

It is kept, and counted.
"""

from veu.kinds.kind import Category, Kind

RACE = Kind(
    name="race",
    category=Category.SENSITIVE,
    label="race or ethnicity",
    examples=("Parda",),
    headers="""
        race ethnicity ethnic hispanic raca cor_raca raca_cor cor_pele etnia indigena quilombola 인종 민족
    """,
    terms="""
        branca preta parda amarela indigena branco preto pardo negra white black asian hispanic nonhispanic
        latino caucasian african_american native other
    """,
)

RELIGION = Kind(
    name="religion",
    category=Category.SENSITIVE,
    label="religion or belief",
    examples=("Católica",),
    headers="religion religious faith religiao religioso crenca credo sabatista 종교 신앙 세례명",
    terms="""
        catolica catolico evangelica evangelico espirita umbanda candomble ateu sem_religiao catholic
        protestant christian muslim jewish hindu buddhist atheist agnostic 기독교 개신교 천주교 불교 원불교
        무교
    """,
)

POLITICS = Kind(
    name="politics",
    category=Category.SENSITIVE,
    label="political opinion",
    examples=("PSB",),
    headers="""
        political political_party party_affiliation partido partidaria filiacao_partidaria ideologia 정당
        정치성향
    """,
    ambiguous_headers="party",
    terms="""
        pt psdb pmdb mdb dem pp pl psd psb pdt ptb psol pcdob prb pps pv psc psl novo rede pode republicanos
        uniao democrat democratic republican independent libertarian 더불어민주당 국민의힘 정의당 무소속
    """,
)

UNION = Kind(
    name="trade_union",
    category=Category.SENSITIVE,
    label="union membership",
    examples=("Sindicalizado",),
    headers="""
        union_member union_membership trade_union labor_union union_dues sindicato sindical sindicalizado 노조
        노동조합
    """,
)

HEALTH = Kind(
    name="health",
    category=Category.SENSITIVE,
    label="health data",
    examples=("J45.0", "Hipertensão"),
    headers="""
        diagnosis diagnoses diag dx icd disease illness symptom medication drug allergy allergies disability
        disabled comorbidity blood_type blood_group pregnant pregnancy hiv cancer diabetes hypertension smoker
        smoking vaccine medical_condition health_condition medical_history bmi diagnostico cid causa_basica
        causabas causa_obito doenca agravo sintoma medicamento alergia deficiencia deficiente pcd comorbidade
        tipo_sanguineo gestante gestant gravidez hipertensao tabagismo fumante vacina cegueira surdez
        baixa_visao dislexia discalculia autismo imc 진단 진단명 질병 질환 상병 병명 병력 증상 처방 약품
        알레르기 장애 혈액형 임신 흡연
    """,
    ambiguous_headers="condition procedure treatment procedimento tratamento",
    common_pattern=r"[A-TV-Z]\d{2}\.?\d?",
    context_categories=(Category.AGE, Category.SEX, Category.BIRTH_DATE),
    terms="a+ a- b+ b- ab+ ab- o+ o-",
)

SEX_LIFE = Kind(
    name="sex_life",
    category=Category.SENSITIVE,
    label="sex life or orientation",
    examples=("Bissexual",),
    headers="sexual sexuality gender_identity orientacao_sexual identidade_genero 성적지향 성생활",
    terms="""
        heterosexual homosexual bisexual straight gay lesbian heterossexual homossexual bissexual 이성애
        동성애 양성애
    """,
)

BIOMETRIC = Kind(
    name="biometric",
    category=Category.SENSITIVE,
    label="genetic or biometric data",
    examples=("rs429358 C/T",),
    headers="""
        biometric fingerprint genotype genetic dna biometria biometrico impressao_digital genetico genotipo
        지문 홍채 생체정보 유전자 유전정보
    """,
)

CRIMINAL_RECORD = Kind(
    name="criminal_record",
    category=Category.SENSITIVE,
    label="criminal record",
    examples=("Nada consta",),
    headers="criminal conviction felony antecedentes condenacao 범죄경력 전과 죄명",
)
