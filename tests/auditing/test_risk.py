import pickle
from collections import Counter, defaultdict
from itertools import accumulate

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veu
from veu.actions.keep import Keep
from veu.auditing.class_counts import EquivalenceClassCounter, compute_risk_from_class_counts
from veu.auditing.risk import RiskAccumulator
from veu.auditing.roles import ColumnRoles, infer_roles
from veu.io.memory.table import MemoryTable

RULES = dict.fromkeys(["who", "a", "b", "number", "word"], Keep())
QUASI = {"a": "whole", "b": "whole"}
ROW_STRATEGY = st.lists(
    st.tuples(
        st.integers(0, 9),
        st.integers(0, 2),
        st.sampled_from("xy"),
        st.integers(-3, 12),
        st.sampled_from("pqr"),
    ),
    min_size=1,
    max_size=40,
)


def compute_reference_diversity(groups, ordered):
    """Compute l and t directly from their definitions."""
    overall = Counter(value for group in groups for value in group)
    distances = []
    for group in groups:
        differences = [
            group.count(value) / len(group) - overall[value] / overall.total() for value in sorted(overall)
        ]
        ordered_distance = sum(map(abs, accumulate(differences))) / max(len(differences) - 1, 1)
        distances.append(ordered_distance if ordered else sum(map(abs, differences)) / 2)
    return min(len(set(group)) for group in groups), pytest.approx(max(distances), abs=1e-9)


@given(ROW_STRATEGY, st.booleans())
def test_risk_accumulator_matches_reference_counts(cells, by_person):
    table = pl.DataFrame(cells, schema=list(RULES), orient="row")
    roles = ColumnRoles(RULES, QUASI, ("number", "word"), ("who",) * by_person)
    accumulator, counter = RiskAccumulator(roles), EquivalenceClassCounter(roles)
    for batch in (table[:7], table[7:]):
        accumulator.add_batch(batch)
        counter.add_batch(batch)
    table_audit = accumulator.build_table_audit("t")

    classes = defaultdict(list)
    for index, (person, a, b, *sensitive_values) in enumerate(cells):
        classes[a, b].append((person if by_person else index, *sensitive_values))
    min_class_sizes = {}
    for members in classes.values():
        people = {member[0] for member in members}
        min_class_sizes |= {person: min(len(people), min_class_sizes.get(person, 99)) for person in people}
    risk, sizes = table_audit.risk, list(min_class_sizes.values())
    assert counter.compute_risk() == risk
    assert (risk.people, risk.classes, risk.k, risk.unique) == (
        len(sizes),
        len(classes),
        min(sizes),
        sizes.count(1),
    )
    assert risk.marketer == pytest.approx(np.mean([1 / size for size in sizes]))
    assert sum(band.people for band in risk.sizes) == risk.people
    for index, diversity in enumerate(table_audit.sensitive, 1):
        groups = [
            [value for _, value in {(member[0], member[index]) for member in members}]
            for members in classes.values()
        ]
        assert (diversity.l, diversity.t) == compute_reference_diversity(groups, ordered=index == 1)


def test_risk_is_computed_from_class_counts():
    risk = compute_risk_from_class_counts({1: 3, 2: 1, 120: 1})
    assert (risk.people, risk.k, risk.prosecutor, risk.unique_share) == (125, 1, 1, 3 / 125)
    assert risk.marketer == pytest.approx(5 / 125)
    assert [(band.smallest, band.largest, band.people) for band in risk.sizes if band.people] == [
        (1, 1, 3),
        (2, 2, 2),
        (100, None, 120),
    ]


def scan_roles(table):
    roles = infer_roles(veu.scan(table).plan.tables["data"].columns, MemoryTable(table))
    assert pickle.loads(pickle.dumps(roles)) == roles
    return roles


def test_risk_counts_parts_preserved_by_surrogates(key):
    people = pl.DataFrame(
        {
            "주민등록번호": ["900101-1234568", "901231-1456789", "900505-2345678"],
            "주소": [
                "서울특별시 강남구 테헤란로 152",
                "서울특별시 강남구 논현로 8",
                "서울특별시 강남구 학동로 3",
            ],
            "우편번호": ["06236", "06210", "06299"],
            "직업": ["교사"] * 3,
            "진단명": ["천식", "당뇨", "천식"],
            "금액": [1, 2, 3],
        }
    )
    roles = scan_roles(people)
    assert roles.quasi == {
        "주민등록번호": "year_and_sex",
        "주소": "district",
        "우편번호": "prefix",
        "직업": "whole",
    }
    assert (roles.sensitive, roles.person) == (("진단명",), ("주민등록번호",))
    table = veu.audit(veu.mask(people, key=key), people).tables[0]
    assert (table.risk.classes, table.risk.unique, table.quasi[0].column) == (2, 1, "주민등록번호")
    assert table.quasi[0].unique_without == 0


def test_risk_counts_person_with_many_rows_once(original):
    visits = pl.concat([original.head(30).select("cpf", "birth_date", "city")] * 5)
    by_key = visits.with_columns(patient_id=pl.int_range(150) % 30).drop("cpf")
    for table in (visits, by_key):
        risk = veu.audit(table).tables[0].risk
        assert (risk.people, risk.k, risk.unique) == (30, 1, 30)
    assert veu.audit(visits, person=[]).tables[0].risk.k == 5


def test_roles_exclude_doctor_id_from_person_columns(original):
    table = original.head(60).select("birth_date", cpf_medico=original["cpf"].gather(np.arange(60) % 6))
    assert scan_roles(table).person == ()


def test_risk_counts_rows_without_id_as_distinct_people(original):
    table = original.head(30).select(pl.when(pl.col("id") > 10).then("cpf"), "city")
    assert veu.audit(table).tables[0].risk.people == 30


def test_audit_reports_no_risk_for_organizations():
    table = pl.DataFrame(
        {
            "hospital": ["Santa Casa", "Hospital Central"],
            "phone": ["(11) 3123-4567", "(21) 3123-9876"],
            "city": ["Santos", "Niterói"],
        }
    )
    assert veu.audit(table).tables[0].risk is None


@pytest.mark.parametrize(
    "labels",
    [
        ("30-39", "40-49"),
        ("3~7", "8"),
        ("1980-01-01~1984-12-31", "*"),
        ("{A, B}", "C"),
        ("013*****", "014*****"),
    ],
)
def test_audit_infers_generalized_quasi_identifiers(labels):
    table = pl.DataFrame(
        {"sex": ["F"] * 10, "x": [labels[0]] * 4 + [labels[1]] * 6, "opens": ["09:00~18:00"] * 10}
    )
    table_audit = veu.audit(table).tables[0]
    assert ({item.column for item in table_audit.quasi}, table_audit.risk.k) == ({"sex", "x"}, 4)


def test_audit_lists_identifiers_with_or_without_original(original, copy):
    leaky = copy.with_columns(copy["status"].clone().scatter([3, 900], original["email"][0]))

    def get_states(*tables):
        return {
            finding.column: (finding.kind, finding.state, finding.cells)
            for finding in veu.audit(*tables).tables[0].identifiers
        }

    unverified, verified = get_states(leaky), get_states(leaky, original)
    assert list(unverified) == list(verified) == ["name", "email", "cpf", "phone", "address", "status"]
    assert (unverified["cpf"], unverified["status"]) == (
        ("cpf", "unverified", None),
        ("email", "unverified", 2),
    )
    assert (verified["cpf"], verified["status"]) == (("cpf", "replaced", None), ("email", "leaked", 2))


def test_utility_measures_distances_nulls_and_correlations():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 60, 1000)
    original = pl.DataFrame(
        {
            "age": age,
            "pay": age * 100.5 + rng.normal(0, 1, 1000),
            "team": ["a", "b"] * 500,
            "desk": age % 3,
            "x": 1,
        }
    )
    copy = original.drop("x").with_columns(
        age=pl.format("{}-{}", pl.col("age") // 10 * 10, pl.col("age") // 10 * 10 + 9),
        pay=pl.col("pay").reverse().cast(pl.String),
        team=pl.when(pl.int_range(1000) % 4 > 0).then("team"),
    )
    utility = veu.audit(copy, original).tables[0].utility
    columns = {column.column: column for column in utility.columns}
    assert [column.state for column in columns.values()] == [
        "generalised",
        "same",
        "changed",
        "same",
        "dropped",
    ]
    assert columns["age"].distance == pytest.approx(0.125, abs=0.04)
    assert (columns["team"].distance, columns["team"].nulls_after) == (pytest.approx(2 / 3 - 1 / 2), 0.25)
    correlation = utility.correlations[0]
    assert (correlation.first, correlation.second, correlation.measure) == ("age", "pay", "spearman")
    assert correlation.before > 0.99 and abs(correlation.after) < 0.1


def build_visits():
    """Return 40 people with four visits each, over four years and to two doctors."""
    given = "Ana Maria João José Pedro Paulo Carla Bruno".split()
    names = [f"{first} {last}" for first in given for last in ("Silva", "Souza", "Lima", "Costa", "Rocha")]
    return pl.DataFrame(
        {
            "paciente": name.upper() if year == 1 else name,
            "medico": ["Ivo Brandão Melo", "Marta Quintino Sá"][year % 2],
            "idade": 20 + person * 3 // 2 + year,
            "sexo": "FM"[person % 2],
            "cpf": f"{123456000 + person:09}09" if year % 2 else f"123.456.{person:03}-09",
            "prontuario": 700100 + person,
        }
        for year in range(4)
        for person, name in enumerate(names)
    )


@pytest.mark.parametrize("ids", [[], ["cpf"], ["prontuario"], ["cpf", "prontuario"]])
@pytest.mark.parametrize("placeholder", [False, "", "000.000.000-00"])
def test_risk_counts_person_once_when_attributes_vary(ids, placeholder):
    table = build_visits()
    if placeholder is not False:
        is_missing = pl.int_range(pl.len()) % 7 == 0
        table = table.with_columns(cpf=pl.when(is_missing).then(pl.lit(placeholder)).otherwise("cpf"))
    assert veu.audit(table.select("paciente", "medico", "idade", "sexo", *ids)).tables[0].risk.people == 40
