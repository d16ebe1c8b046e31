import datetime
import itertools
from decimal import Decimal

import polars as pl
import pytest

import veu
from veu import Plan, VeuError
from veu.actions import get_actions

EXAMPLES = [(name, *example) for name, action in get_actions().items() for example in action.examples]
TYPED_COLUMNS = [
    pl.Series([52998224725, None]),
    pl.Series([120, None], dtype=pl.Int8),
    pl.Series([52998224725.0, None]),
    pl.Series([Decimal("1234.50"), None]),
    pl.Series([True, None]),
    pl.Series([datetime.date(1985, 3, 17), None]),
    pl.Series([datetime.datetime(1985, 3, 17, 10, tzinfo=datetime.UTC), None]),
    pl.Series([datetime.time(10, 30), None]),
    pl.Series([datetime.timedelta(3), None]),
    pl.Series([b"\xff\x00photo", None]),
    pl.Series(["Ana", None], dtype=pl.Categorical),
    pl.Series(["Ana", None], dtype=pl.Enum(["Ana"])),
    pl.Series([None, None]),
    pl.Series([["Ana"], None]),
]


def create_plan(action, **options):
    columns = {"id": "copy", "value": {"action": action, **options}}
    return Plan.from_dict({"version": 1, "locale": "pt_BR", "tables": {"data": {"columns": columns}}})


@pytest.fixture
def apply_action(key):
    def apply_action(action, values, ids=None, operation=veu.mask, **options):
        frame = pl.DataFrame({"id": ids or [7] * len(values), "value": values})
        return operation(frame, create_plan(action, **options).pin_key(key), key).get_column(
            "value", default=None
        )

    return apply_action


@pytest.mark.parametrize(("action", "options", "value"), EXAMPLES)
class TestActionContract:
    """Runs on the examples of every registered action."""

    def test_apply_is_independent_of_batch(self, apply_action, action, options, value):
        alone, in_batch = (
            apply_action(action, [value], **options),
            apply_action(action, [None, "홍길동", value, ""], **options),
        )
        if action == "drop":
            assert alone is None
        else:
            assert (alone[0] == value) == (action in ("copy", "json"))
            assert (in_batch[0], in_batch[3]) == (None, "")
            assert in_batch[2] == alone[0] or not get_actions()[action].is_deterministic

    def test_apply_accepts_empty_table(self, apply_action, action, options, value):
        result = apply_action(action, pl.Series([], dtype=pl.String), **options)
        assert action == "drop" or (len(result), result.dtype) == (0, pl.String)

    def test_dtype_is_accepted_or_rejected_by_plan_validation(self, apply_action, action, options, value):
        for values in TYPED_COLUMNS:
            try:
                result = apply_action(action, values, **options)
            except VeuError as error:
                assert "plan cannot be used" in str(error), values.dtype
            else:
                assert action == "drop" or result[1] is None

    def test_rule_round_trips_through_plan_file(self, tmp_path, action, options, value):
        create_plan(action, **options).save(tmp_path / "veu.toml")
        assert Plan.load(tmp_path / "veu.toml") == create_plan(action, **options)

    @pytest.mark.filterwarnings("ignore:These columns cannot be reversed")
    def test_unmask_restores_value_if_reversible(self, apply_action, action, options, value):
        masked = apply_action(action, [value], **options)
        if masked is not None:
            reversible = create_plan(action, **options).tables["data"].columns["value"].is_reversible
            assert apply_action(action, masked, operation=veu.unmask, **options)[0] == (
                value if reversible else masked[0]
            )


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({"kind": "cpf"}, "123.456.789-09", "***.456.789-**"),
        ({"kind": "cpf"}, "1234567890", "***345678**"),
        ({"kind": "cpf"}, "Ana 12", "*** **"),
        ({"kind": "kr_rrn"}, "900101-1234568", "900101-1******"),
        ({"kind": "full_name"}, "홍길동", "홍*동"),
        ({"kind": "full_name"}, "이준", "이*"),
        ({"kind": "full_name"}, "João da Silva", "J*** d* S****"),
        ({"kind": "email"}, "ana.silva@gmail.com", "a**.*****@gmail.com"),
        ({"kind": "card"}, "4111 1111 1111 1234", "**** **** **** 1234"),
        ({"first": 2, "last": 1}, "AB-1234", "AB-***4"),
        ({"last": 4}, "123", "***"),
    ],
)
def test_partial_reveals_expected_characters(apply_action, options, before, after):
    assert apply_action("partial", [before], **options).to_list() == [after]


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({"band": 10}, ["37", "40", "-3", "old"], ["30-39", "40-49", "-10--1", "*"]),
        ({"band": 1000}, ["R$ 2.350,90", "1,234,567.5", "999,5"], ["2000-2999", "1234000-1234999", "0-999"]),
        ({"band": 1000, "decimal": ","}, ["1.234"], ["1000-1999"]),
        ({"band": 0.1}, [1.7, 0.3], ["1.7-1.8", "0.3-0.4"]),
        ({"date": "year"}, ["17/03/1985", "soon"], ["1985", "*"]),
        ({"date": "month", "dates": "mdy"}, ["03/04/1985"], ["1985-03"]),
        ({"date": "quarter"}, [datetime.date(1985, 5, 1)], ["1985-Q2"]),
        ({"prefix": 3, "kind": "cep"}, ["01310-100", "1310100"], ["013**-***", "013*****"]),
    ],
)
def test_generalize_returns_band_date_part_or_prefix(apply_action, options, before, after):
    assert apply_action("generalize", before, **options).to_list() == after


def test_generalize_rejects_ambiguous_number(apply_action):
    with pytest.raises(VeuError, match=r'column "value".*two ways'):
        apply_action("generalize", ["1.234"], band=10)


def test_shift_uses_one_offset_per_person_for_any_dtype(apply_action):
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 2, 15)] * 200
    ids = [number // 2 for number in range(400)]
    typed = apply_action("shift", days, ids, person="id", days=5)
    offsets = [(new - old).days for old, new in zip(days, typed, strict=True)]
    assert offsets[::2] == offsets[1::2]
    assert set(offsets) == set(range(-5, 6)) - {0}
    text = apply_action(
        "shift",
        [f"{day:%d/%m/%Y}" for day in days],
        [f"{person_id:04}" for person_id in ids],
        person="id",
        days=5,
    )
    assert text.to_list() == [f"{day:%d/%m/%Y}" for day in typed]


def test_hash_canonicalizes_identifiers_but_not_amounts(apply_action):
    assert apply_action("hash", ["012.345.678-90", "1234567890", "01234567890.0"], kind="cpf").n_unique() == 1
    assert apply_action("hash", ["1.5", "15"]).n_unique() == 2


@pytest.mark.parametrize(
    ("dtype", "max_value"), [(pl.Int8, 127), (pl.Int32, 2**31 - 1), (pl.Int64, 2**63 - 1)]
)
def test_rekey_is_bijective_within_dtype(apply_action, dtype, max_value):
    ids = pl.Series([*range(100), *range(max_value - 27, max_value + 1)], dtype=dtype)
    new = apply_action("rekey", ids)
    assert (new.dtype, new.n_unique()) == (dtype, len(ids))
    assert (new == ids).to_list() == [True] + [False] * 127
    assert apply_action("rekey", new, operation=veu.unmask).equals(ids)


def test_rekey_maps_numbers_and_text_consistently(apply_action):
    assert (
        apply_action("rekey", ["42", "000042", "42.0"]).cast(pl.Float64).to_list()
        == [apply_action("rekey", [42])[0]] * 3
    )


def test_replace_gives_numeric_identifier_the_surrogate_of_its_text(apply_action):
    expected = int(apply_action("replace", ["01234567890"], kind="cpf")[0])
    for values in (pl.Series([1234567890]), pl.Series([1234567890.0]), pl.Series([Decimal(1234567890)])):
        new = apply_action("replace", values, kind="cpf")
        assert (new[0], new.dtype) == (expected, values.dtype)


def test_encrypt_detects_wrong_key_or_modified_ciphertext(apply_action):
    (token,) = apply_action("encrypt", ["Ana"])
    with pytest.raises(VeuError, match="cannot be decrypted"):
        apply_action("encrypt", [token[:-1] + "01"[token[-1] == "0"]], operation=veu.unmask)
    with pytest.raises(VeuError, match="cannot be decrypted"):
        veu.unmask(pl.DataFrame({"id": [1], "value": [token]}), create_plan("encrypt"), veu.Key.generate())


@pytest.mark.parametrize("kind", ["full_name", "given_name", "street_address", "secret", "email"])
@pytest.mark.parametrize("width", [16, 30, 200])
def test_replace_satisfies_width_and_unique(apply_action, kind, width):
    words = ["".join(letters) for letters in itertools.product("aAãbB", repeat=5)]
    values = [f"{word}@x.com" if kind == "email" else word for word in words]
    values += ["CA@X.COM", "ca@x.com"]
    new = apply_action("replace", [*values, None, ""], kind=kind, width=width, unique=True)
    assert new.n_unique() == len(values) + 2
    assert new.str.len_chars().max() <= width
    assert new[-2:].to_list() == [None, ""]
    assert kind != "email" or new[:-2].str.contains(r"(?i)^[a-z0-9.]+@(example\.com|x\.test)$").all()
