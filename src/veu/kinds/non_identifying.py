"""Kinds that have no surrogates. Free text and binary data may be blanked; the rest are kept."""

from veu.kinds.kind import Category, Kind

FREE_TEXT = Kind(
    name="free_text",
    category=Category.FREE_TEXT,
    label="free text",
    examples=("Cliente ligou e pediu a segunda via do boleto.",),
    headers="""
        notes note comment comments remarks remark memo message feedback narrative bio biography transcript
        free_text observacao observacoes observ obs comentario comentarios anotacoes mensagem relato anamnese
        parecer justificativa 비고 메모 메시지 메세지 특이사항 요청사항 상담내용 문의내용 의견 소견 후기
        ponto_referencia nm_referen landmark delivery_instructions special_instructions 배송요청 전달사항
    """,
    ambiguous_headers="""
        description descr desc details text body summary review reason complaint instructions about content
        descricao detalhes texto resumo historico motivo queixa evolucao reclamacao resposta 내용 설명 사유
        리뷰 답변
    """,
)

BINARY = Kind(
    name="binary",
    category=Category.BINARY,
    label="binary data",
    examples=("0x151C2F00020000000D000E0014002100FFFFFFFF",),
    headers="photo picture image avatar blob foto imagem 사진 이미지",
)

AGE = Kind(
    name="age",
    category=Category.AGE,
    label="age",
    examples=("42",),
    headers="""
        age age_group age_band age_range birth_year year_birth yob idade faixa_etaria ano_nascimento ano_nasc
        나이 만나이 연령 연령대 출생년도 출생연도
    """,
    loose_pattern=r".{0,12}\d.{0,24}",
)

SEX = Kind(
    name="sex",
    category=Category.SEX,
    label="sex",
    examples=("F",),
    headers="sex gender sexo 성별",
    ambiguous_headers="genero",
    terms="""
        m f male female man woman men women masculino feminino masc fem homem mulher 남 여 남자 여자 남성 여성
    """,
)

LOCALITY = Kind(
    name="locality",
    category=Category.LOCALITY,
    label="place",
    examples=("Campinas", "강남구"),
    headers="""
        city town village suburb borough county province country region district neighborhood neighbourhood
        territory birthplace birth_place place_birth hometown cidade municipio municip munic mun bairro distrito uf
        pais regiao localidade naturalidade comarca local_nascimento 시도 시군구 읍면동 행정동 법정동 자치구 지역
        국가 도시 출생지
    """,
    ambiguous_headers="state estado cty place location local 시 구 동 군",
    terms="""
        ac al ap am ba ce df es go ma mt ms mg pa pb pr pe pi rj rn rs ro rr sc sp se to ak az ar ca co ct de
        dc fl ga hi id il in ia ks ky la me md mi mn mo ne nv nh nj nm ny nc nd oh ok or ri sd tn tx ut vt va
        wa wv wi wy acre alagoas amapa amazonas bahia ceara distrito_federal espirito_santo goias maranhao
        mato_grosso mato_grosso_do_sul minas_gerais para paraiba parana pernambuco piaui rio_de_janeiro
        rio_grande_do_norte rio_grande_do_sul rondonia roraima santa_catarina sao_paulo sergipe tocantins
        norte nordeste sul sudeste centro_oeste alabama alaska arizona arkansas california colorado
        connecticut delaware florida georgia hawaii idaho illinois indiana iowa kansas kentucky louisiana
        maine maryland massachusetts michigan minnesota mississippi missouri montana nebraska nevada
        new_hampshire new_jersey new_mexico new_york north_carolina north_dakota ohio oklahoma oregon
        pennsylvania rhode_island south_carolina south_dakota tennessee texas utah vermont virginia washington
        west_virginia wisconsin wyoming usa us uk br kr united_states united_kingdom brazil brasil korea
        south_korea canada mexico argentina chile colombia peru venezuela portugal spain france germany italy
        ireland netherlands belgium switzerland austria sweden norway denmark finland poland russia ukraine
        china japan india indonesia philippines thailand vietnam australia nigeria egypt 대한민국 한국 미국
        중국 일본
    """,
)

ORGANIZATION = Kind(
    name="organization",
    category=Category.ORGANIZATION,
    label="organisation",
    examples=("Padaria Pão Quente Ltda",),
    headers="""
        company employer organization organisation org institution business firm corporation hospital clinic
        facility school university college bank agency carrier manufacturer publisher insurer airline store
        restaurant hotel empresa empregador razao_social fantasia instituicao entidade orgao estabelecimento
        escola colegio universidade faculdade clinica banco transportadora fabricante operadora revenda loja
        filial 회사 기관 상호 업체 법인 기업 단체 학교 병원 은행 시설 센터 사업장 업소 매장 지점 가맹점 택배사
        도서관 시장 직장 소속
    """,
    ambiguous_headers="""
        supplier vendor provider merchant account_name brand fornecedor credor favorecido prestador marca
        bandeira unidade 거래처
    """,
)

OTHER = Kind(name="other", category=Category.OTHER, label="not personal", examples=("active",))
