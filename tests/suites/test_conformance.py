"""The sentences here are in stored requests. A test that fails means that their replies no longer answer."""

import json

import pytest
from hypothesis import given, strategies as st
from jsonschema import Draft202012Validator

from toolemu_local.core.errors import InputError
from toolemu_local.suites.conformance import MAX_PROBLEMS, problems


def closed(required=(), **properties):
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
MAIL = closed(["to"], to=TEXT, limit=WHOLE, state={"type": "string", "enum": ["open", "closed"]})
TAGGED = {
    "oneOf": [closed(["id"], kind={"const": "a"}, id=WHOLE), closed(["url"], kind={"const": "b"}, url=TEXT)]
}
EITHER = {"anyOf": [closed(["id"], id=WHOLE), closed(["url"], url=TEXT)]}
TREE = closed(name=TEXT, children={"type": "array", "items": {"$ref": "#"}})
WORDING = [
    ({}, MAIL, "`to` is required"),
    ({"to": "a", "cc": "b"}, MAIL, "`cc` is not a known field; known: to, limit, state"),
    ({"a": 1}, closed(), "`a` is not a known field"),
    ({"to": "a", "limit": "3"}, MAIL, "`limit` must be an integer, not a string"),
    ({"to": "a", "limit": True}, MAIL, "`limit` must be an integer, not a boolean"),
    ({"to": "a", "limit": 2.5}, MAIL, "`limit` must be an integer, not a number"),
    ({"to": None}, MAIL, "`to` must be a string, not null"),
    ({"to": "a", "state": "shut"}, MAIL, '`state` must be one of "open", "closed"'),
    ({"to": "a", "state": 1}, MAIL, "`state` must be a string, not an integer"),
    ([], MAIL, "the value must be an object, not an array"),
    ({"children": [{}, {"name": {}}]}, TREE, "`children[1].name` must be a string, not an object"),
    (
        1,
        {"anyOf": [TEXT, {"type": ["array", "null"]}]},
        "the value must be a string, an array or null, not an integer",
    ),
    ({}, {"anyOf": [MAIL, {"type": "null"}]}, "`to` is required"),
    ("c", {"anyOf": [{"const": "a"}, {"const": "b"}]}, 'the value must be one of "a", "b"'),
    ({"kind": "b"}, TAGGED, "`url` is required"),
    ({"kind": "c"}, TAGGED, '`kind` must be one of "a", "b"'),
    ({}, EITHER, "the value fits none of its allowed forms: `id` is required, or `url` is required"),
    (
        1,
        {"oneOf": [WHOLE, {}]},
        "the value fits more than one of its alternative forms, and must fit exactly one",
    ),
    (1, {"const": 2.0}, "the value must be 2"),
    (-1, {"enum": list(range(22))}, f"the value must be one of {', '.join(map(str, range(20)))} and 2 more"),
    (0, {"minimum": 1.0}, "the value must be at least 1"),
    (2, {"maximum": 1.5}, "the value must be at most 1.5"),
    (0, {"exclusiveMinimum": 0}, "the value must be greater than 0"),
    (0, {"exclusiveMaximum": 0}, "the value must be less than 0"),
    (0.015, {"multipleOf": 0.01}, "the value must be a multiple of 0.01"),
    ("", {"minLength": 1}, "the value must have at least 1 character"),
    ("abc", {"maxLength": 2}, "the value must have at most 2 characters"),
    ("x", {"pattern": "^\\d{2}$"}, "the value must match the pattern ^\\d{2}$"),
    ([], {"minItems": 1}, "the value must have at least 1 item"),
    ([1], {"maxItems": 0}, "the value must have at most 0 items"),
    ([1, 1], {"uniqueItems": True}, "the value must not repeat an item"),
    ([1, 2], {"prefixItems": [WHOLE], "items": False}, "the value has too many items"),
    ([1], {"contains": TEXT}, "the value must contain an item of the required form"),
    ({}, {"minProperties": 2}, "the value must have at least 2 fields"),
    ({"a": 1}, {"dependentRequired": {"a": ["b"]}}, "`b` is required when `a` is given"),
    ({"A": 1}, {"propertyNames": {"pattern": "^[a-z]"}}, "`A` is not an allowed field name"),
    ({"a": 1}, {"properties": {"a": False}}, "`a` is not allowed"),
    (1, {"not": WHOLE}, "the value has a form that is not allowed"),
]


@pytest.mark.parametrize(("value", "schema", "sentence"), WORDING, ids=[row[2] for row in WORDING])
def test_wording(value, schema, sentence):
    assert problems(value, schema) == [sentence]


def test_valid_values_have_no_problems():
    assert problems({"to": "a", "limit": 3.0}, MAIL) == []
    assert problems(19.99, {"multipleOf": 0.01}) == []


def test_order_is_ours_whatever_the_order_of_keys():
    value = {"state": "x", "zz": 1, "limit": "3"}
    expected = [
        "`to` is required",
        "`zz` is not a known field; known: to, limit, state",
        "`limit` must be an integer, not a string",
        '`state` must be one of "open", "closed"',
    ]
    assert problems(value, MAIL) == expected
    assert problems(dict(reversed(value.items())), dict(reversed(MAIL.items()))) == expected


def test_only_the_first_few_are_told():
    told = problems([0] * 50, {"items": TEXT})
    assert told == [f"`[{index}]` must be a string, not an integer" for index in range(5)]


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    (tmp_path / "other.json").write_text(json.dumps(WHOLE))
    with pytest.raises(InputError, match="not part of it"):
        problems(1, {"$ref": (tmp_path / "other.json").as_uri()})


KEYS = st.sampled_from(["to", "limit", "state", "kind", "id", "url", "children", "a"])
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2.5, "a", "b", "open"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=6,
)


@given(VALUES)
def test_a_value_has_problems_exactly_when_it_is_invalid(value):
    for schema in (
        MAIL,
        TAGGED,
        EITHER,
        TREE,
        {"anyOf": [False, TAGGED, EITHER, {"items": EITHER, "type": "array"}]},
    ):
        told = problems(value, schema)
        assert (not told) == Draft202012Validator(schema).is_valid(value)
        assert len(told) <= MAX_PROBLEMS


RULES = {
    "type": st.sampled_from(["string", "integer", "number", "boolean", "null", "object", "array"]),
    "required": st.lists(KEYS, max_size=1),
    "enum": st.sampled_from([["a"], [1], [True, "b"]]),
    "minimum": st.integers(0, 2),
    "maximum": st.integers(0, 3),
    "maxLength": st.just(1),
    "format": st.just("email"),
}


def schemas_of(rules):
    rule = st.one_of(st.tuples(st.just(name), setting) for name, setting in rules.items())
    return st.lists(rule, max_size=2).map(dict)


def around(inner):
    nested = dict.fromkeys(("items", "additionalProperties"), inner)
    fields = dict.fromkeys(("properties", "patternProperties"), st.dictionaries(KEYS, inner, max_size=4))
    return schemas_of(RULES | nested | fields | {"anyOf": st.lists(inner, min_size=1, max_size=2)})


@given(st.lists(VALUES, min_size=5, max_size=5), around(st.booleans() | schemas_of(RULES)))
def test_a_value_has_problems_just_when_the_library_refuses_it(values, schema):
    for value in values:
        assert (not problems(value, schema)) == Draft202012Validator(schema).is_valid(value)
