import pytest

from toolemu_local.suites.fields import Place
from toolemu_local.suites.script_checks import warn_if_unsatisfiable
from toolemu_local.suites.toolkit_reader import read_tool

SELF = {"$ref": "#/properties/x"}
EMPTY = {"type": "integer", "minimum": 2, "maximum": 1}


def warnings(field, side="parameters"):
    place = Place()
    schema = {"properties": {"x": field}, "required": ["x"], "$defs": {"Count": {"type": "integer"}}}
    warn_if_unsatisfiable(read_tool({"name": "t", "summary": "T.", side: schema}, place), place)
    return [finding.message for finding in place.findings]


@pytest.mark.parametrize(
    ("field", "reason"),
    [
        ({"type": "integer", "enum": ["1", "2"]}, "as with '1': the value must be an integer, not a string"),
        ({"$ref": "#/$defs/Count", "const": "1"}, "`x` rejects each of its own choices"),
        ({"enum": ["abc"], "maxLength": 2}, "at most 2 characters"),
        (EMPTY, "`x` has an empty range"),
        ({"type": "integer", "exclusiveMinimum": 0, "exclusiveMaximum": 1}, "empty range"),
        ({"type": "string", "minLength": 3, "maxLength": 2}, "`maxLength`"),
        ({"type": "array", "minItems": 1, "items": EMPTY}, "`x[0]` has an empty range"),
        ({"type": "object", "required": ["y"], "additionalProperties": False}, "`x.y` is required, but"),
        ({"type": "object", "required": ["y"], "properties": {"y": SELF}}, "without end"),
        ({"allOf": [{"$ref": "#/$defs/Count"}, {"type": "string"}]}, "several types"),
        ({"type": "string", "anyOf": [{"type": "null"}, {"const": 1}]}, "several types"),
        (False, "`x` is not allowed"),
    ],
)
def test_a_required_field_that_nothing_meets(field, reason):
    [message] = warnings(field)
    assert "can never be called" in message
    assert reason in message


@pytest.mark.parametrize(
    "field",
    [
        {},
        {"type": "integer", "enum": ["1", 2]},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {**EMPTY, "type": ["integer", "null"]},
        {"minimum": 2, "maximum": 1},
        {"type": "array", "items": SELF},
        {"type": "object", "required": ["y"]},
        {"type": "object", "required": ["y"], "patternProperties": {"y": {}}, "additionalProperties": False},
        {"type": "object", "required": ["y"], "properties": {"y": {"anyOf": [SELF, {"type": "null"}]}}},
        {"allOf": [{"type": "number"}, {"$ref": "#/$defs/Count"}]},
    ],
)
def test_a_field_that_some_value_meets(field):
    assert warnings(field) == []


def test_a_result_that_nothing_meets():
    assert "No result can meet" in warnings(EMPTY, "returns")[0]
