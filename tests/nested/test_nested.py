import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import veu
from veu import Plan, VeuError
from veu.nested import Field, PathSchema, flatten_field, infer_paths

documents = st.recursive(
    st.none() | st.integers(1) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('ab."\\é', max_size=2), inner, max_size=3)
    ),
    max_leaves=8,
)


def create_plan(**rules):
    return Plan.from_dict({"version": 1, "locale": "pt_BR", "tables": {"data": {"columns": rules}}})


def create_replace_rule(kind):
    return {"action": "replace", "kind": kind}


@pytest.fixture
def mask_scalar(key):
    return lambda kind, value: veu.mask(
        pl.DataFrame({"a": [value]}), create_plan(a=create_replace_rule(kind)), key
    ).item()


@pytest.fixture
def mask_json(key):
    def mask(cells, rules):
        return veu.mask(pl.DataFrame({"j": cells}), create_plan(j="json", **rules), key)["j"].to_list()

    return mask


def prefix_values(node):
    """Return `node` with 7 prepended to every string and number."""
    if isinstance(node, dict):
        return {name: prefix_values(value) for name, value in node.items()}
    if isinstance(node, list):
        return list(map(prefix_values, node))
    return f"7{node}" if isinstance(node, str) else node and int(f"7{node}")


@given(st.lists(documents, min_size=1, max_size=4), st.booleans(), st.sampled_from([None, 1]))
def test_flatten_reaches_every_value_and_preserves_type(nodes, ascii_only, indent):
    cells = [json.dumps([node], ensure_ascii=ascii_only, indent=indent) for node in nodes]
    column, outline = Field.from_column(pl.Series("j", cells)), PathSchema()
    infer_paths(column, outline, lambda keys: (keys == "never").to_numpy())
    outline.json = {"j"}
    fields, unflatten = flatten_field(column, outline)
    assert unflatten(field.values for field in fields) is column.values
    result = unflatten("7" + field.values for field in fields)
    assert list(map(json.loads, result)) == [[prefix_values(node)] for node in nodes]


def test_mask_preserves_json_spacing_order_and_types(mask_json, mask_scalar):
    cell = '{ "z":1.50, "cpf" : 52998224725,\n "tel":["(11) 98765-4321", null, "(21) 3123-4567"], "ok":true}'
    rules = {
        "j.z": "keep",
        "j.cpf": create_replace_rule("cpf"),
        "j.tel[]": create_replace_rule("phone"),
        "j.ok": "keep",
    }
    expected = cell.replace("52998224725", str(mask_scalar("cpf", 52998224725)))
    for phone in ("(11) 98765-4321", "(21) 3123-4567"):
        expected = expected.replace(phone, mask_scalar("phone", phone))
    assert mask_json([cell, None, ""], rules) == [expected, None, ""]


def test_mask_treats_each_list_item_as_one_person(mask_json, mask_scalar):
    people = [{"first": "Ana", "last": "York", "photo": "york.jpg"}, {"last": "Hall", "photo": "york.jpg"}]
    rules = {
        "j[].first": create_replace_rule("given_name"),
        "j[].last": create_replace_rule("family_name"),
        "j[].photo": "keep",
    }
    first, second = json.loads(mask_json([json.dumps(people)], rules)[0])
    assert f"{first['first']} {first['last']}" == mask_scalar("full_name", "Ana York")
    assert second == {"last": mask_scalar("family_name", "Hall"), "photo": "york.jpg"}
    assert first["photo"] != "york.jpg"


def test_mask_fails_closed_on_unsampled_path(mask_json):
    cells = ['{"n": 1}'] * 9000
    cells[4321] = '{"n": 1, "mother": {"name": "Marta Nogueira", "doc": 52998224725}, "ana@gmail.com": true}'
    cells[4322] = '{"n": 1, "name": "Marta Nogueira'
    masked = mask_json(cells, {"j.n": "keep"})
    assert masked[:4321] == cells[:4321]
    assert not any(
        word in masked[4321] + masked[4322] for word in ("Marta", "Nogueira", "52998224725", "gmail")
    )
    assert isinstance(json.loads(masked[4321])["mother"]["doc"], int)


def test_mask_replaces_data_keys_and_plan_omits_them(key, mask_scalar):
    frame = pl.DataFrame({"scores": [json.dumps({f"ana{row}@gmail.com": row}) for row in range(30)]})
    assert "gmail" not in veu.scan(frame).plan.to_toml()
    assert json.loads(veu.mask(frame, key=key)["scores"][3]) == {mask_scalar("email", "ana3@gmail.com"): 3}


def test_mask_flattens_json_within_json_string(key, mask_scalar):
    frame = pl.DataFrame({"event": [json.dumps({"body": json.dumps({"cpf": "529.982.247-25"})})]})
    body = json.loads(veu.mask(frame, key=key).item())["body"]
    assert json.loads(body) == {"cpf": mask_scalar("cpf", "529.982.247-25")}


def test_mask_preserves_nested_types_and_nulls(key, mask_scalar):
    old, new = "ana@gmail.com", mask_scalar("email", "ana@gmail.com")

    def create_frame(email):
        return pl.DataFrame(
            [
                pl.Series(
                    "contact",
                    [{"emails": [email, None], "n": 1}, None, {"emails": None, "n": 2}, {"emails": []}],
                ),
                pl.Series("email_pair", [[email, email], None, None, None], pl.Array(pl.String, 2)),
                pl.Series("scores", [{email: 1}, None, {}, {}], pl.Map(pl.String, pl.Int8)),
            ]
        )

    masked = veu.mask(create_frame(old), key=key)
    assert masked.schema == create_frame(old).schema
    assert masked.to_dicts() == create_frame(new).to_dicts()


@pytest.mark.parametrize("depth", [100, 100_000])
def test_mask_rejects_deeply_nested_json(depth):
    with pytest.raises(VeuError, match=r'column "j".*nested more than 64'):
        veu.mask(pl.DataFrame({"j": ["[" * depth + "]" * depth]}))
