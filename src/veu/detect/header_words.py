"""Header terms that name no kind but modify other terms. Terms that name a kind are in its definition."""

from enum import Enum


class HeaderRole(Enum):
    """How a term modifies the rest of a header. Each value lists the terms with that role."""

    NAME = "name nome nm nom nam nombre 이름 명 명칭 名 名前 名称 الاسم اسم ชื่อ שם नाम ονομα"
    """Whose name it is decides the kind."""

    PERSON = """
        person people customer client cust contact user owner manager supervisor author writer actor
        director player athlete coach driver passenger guest tenant landlord buyer seller recipient sender
        receiver payer payee applicant candidate holder cardholder guardian parent mother father spouse child kin
        doctor physician surgeon nurse teacher instructor professor agent rep representative salesperson
        assignee reporter reviewer approver requester attendee participant donor volunteer victim witness officer
        attorney borrower consignee ceo founder lead technician by ship_to bill_to sold_to attn
        pessoa cliente cli contato usuario responsavel resp gestor gerente diretor coordenador autor ator atleta
        motorista condutor passageiro hospede inquilino locatario locador proprietario comprador vendedor
        destinatario remetente pagador recebedor sacado favorecido credor devedor fiador candidato titular portador
        mae pai conjuge filho dependente medico enfermeiro profissional docente orientador representante socio
        solicitante requerente participante doador vitima testemunha reu advogado juiz parlamentar deputado
        senador vereador prefeito eleitor contribuinte morador atendente operador tecnico consultor corretor
        고객 사용자 이용자 담당자 대표자 대표 책임자 관리자 작성자 신청자 신청인 주문자 구매자 판매자 수하인
        송하인 수취인 수령인 수령자 수신자 발신자 발송인 받는분 받는사람 보내는분 보내는사람 보호자 배우자
        예약자 입금자 소유자 계약자 민원인 세대주 운전자 기사 의사 담당의 주치의 교사 강사 교수 원장 센터장
        시설장 교장 저자 감독 배우 선수 의원 후보자 참가자 참석자 지원자 상담원 대상자 영업자
        인수자 인계자 입력자 배송자 납부자
        결재자 승인자 기안자 검토자 요청자 접수자 처리자 추천인 송금인 받는이 보낸이 보낸사람
    """

    ENROLLED = """
        patient pat pt member employee emp staff worker student beneficiary subscriber insured policyholder
        paciente pacient pac membro funcionario func colaborador empregado servidor trabalhador aluno estudante
        discente beneficiario segurado associado 환자 회원 직원 사원 학생 근로자 가입자 수급자 피보험자 수강생
    """
    """People to whom an institution assigns an identifier."""

    THING = """
        product item article sku category subcategory class group file filename folder table tag label
        title track song album composer artist band
        playlist film movie book game genre event course subject project task plan program
        campaign department dept division team job role position occupation app application service server
        hostname domain database model device sensor station metric browser os user_agent language currency
        color colour species breed pet ingredient menu package method channel version url uri link website
        homepage site web_address path slug order invoice transaction ticket serial barcode ean gtin upc isbn
        column_name field_name nome_coluna nome_campo ticker symbol fund stock asset route airport park building marital
        produto prod mercadoria artigo categoria classe grupo arquivo tabela musica compositor artista banda
        filme livro jogo
        evento curso disciplina turma projeto tarefa plano programa campanha departamento setor equipe cargo funcao
        profissao ocupacao servico sistema modelo estacao idioma moeda cor especie pacote canal versao pedido
        nota_fiscal fatura transacao protocolo processo contrato lote serie barras ncm cnae cnes cbo ibge inep
        fundo acao rota natureza modalidade estado_civil conta_contabil centro_custo
        상품 제품 품목 물품 품명 옵션 카테고리 그룹 파일 제목 영화 도서 곡 앨범 행사 과목 강좌 학과 사업
        프로젝트 프로그램 부서 팀 직급 직위 직책 직업 업종 서비스 모델 메뉴 종목 노선 정류장 공원 건물 주문 버전
        작곡가 가수 아티스트 홈페이지 홈페이지주소 웹사이트 사이트주소 인터넷주소 누리집 url_주소 바코드
        loinc snomed icd ndc cpt sigtap tuss proc procedure procedimento stop terminal blog 블로그
        역명 역이름 역사명 정류소 정거장 대여소 측정소 관측소 터미널 商品 製品 产品 品名 部署 部门 駅名 站名 職業 职业
        товар название должность отдел
    """

    ABOUT = """
        type kind status flag is has verified valid validated confirmed enabled active allowed opt optin consent
        subscribed sent opened bounced count cnt qty quantity total sum avg mean min max length size score rank rate
        percentage qualidade totalidade
        ratio percent pct amount price cost fee balance value_usd weight height duration level format source
        provider_name preference template expiry expires expired expiration attempts strength prefix suffix
        extension ext area_code country_code issuer population rating footnote
        method model subject campaign category segment since satisfaction required room
        tipo tp categoria situacao flg fl ind indicador
        possui tem verificado valido validado confirmado ativo aceita enviado
        qtd qtde qt quantidade soma media tamanho taxa percentual perc valor vl vlr preco custo saldo aliquota
        base_calculo cst peso altura duracao nivel formato origem validade emissor expedidor ddd ddi ramal populacao
        유형 종류 구분 상태 여부 유무 동의 인증 수신동의 횟수 건수 개수 수량 합계 평균 비율 금액 가격 요금 잔액
        salary wage income revenue salario renda receita 단가 판매가 정가 원가 배송비 포인트 급여 매출
        점수 등급 면적 인구 인원 수 방법 통신사 지역번호 국가번호 내선 유효기간 분류 단위 주기 제목
    """
    """Metadata about a value rather than the value: `phone_type` contains no phone."""

    DATE = """
        date dt data dat time timestamp ts dttm day dia hora month mes year ano at last_login ultimo_login
        일자 날짜 일시 시각 일 연도 년도 월
    """

    DAY = "day dia dd 일 birthday bday 생일 출생일"
    MONTH = "month mes mm mon 월 생월 출생월"
    """The date part that a column of small numbers represents."""

    VALUE = "value val valor vl vlr answer response resposta dado data content conteudo 값 응답 답변 내용"
    """The value column of a key-value pair, whose key gives each row's meaning."""

    EVENT = """
        created updated modified changed deleted registered registration joined join signup hire hired start began
        stop ended opening closed issued issue due paid payment shipped delivered admission admitted discharge visit
        death died founded released published effective graduation termination update
        criacao cadastro atualizacao alteracao admissao demissao contratacao inicio fim termino abertura emissao
        expedicao vencimento pagamento entrega internacao alta visita atendimento obito fundacao lancamento
        publicacao notificacao posse ingresso casamento filiado
        등록 가입 수정 변경 입사 퇴사 시작 종료 발급 결제 입원 퇴원 방문 사망 설립 개업 상장 개봉 기준 인허가 지정
    """
    """An event other than a birth that a date may refer to."""

    KEY = "id ids key pk fk uuid guid code cod cd co codigo seq sq ref index idx 코드 순번 연번 일련번호"

    NUMBER = "number num no nbr numero nr nu nro n 번호"

    FILLER = """
        primary secondary main other alt alternate alternative home work office personal private current previous
        old new billing bill shipping ship delivery mailing emergency line value raw full hash hashed encrypted
        masked last4 txt str what_is qual quando voce your seu sua custom extra
        column col field coluna campo principal secundario outro residencial
        res comercial com pessoal atual anterior novo cobranca
        emergencia completo ds des tx sg 자택 집 개인 비상 긴급 배송 기본 상세 현재 한글 한자 영문
    """
    """Terms that do not affect the classification."""


STOP_WORDS = frozenset("de do da dos das of the e ou or and para s".split())
