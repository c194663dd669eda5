"""Users' regular expressions mean what they do to Python's `re`, and every search ends."""

import json
import random
import re
import warnings

import pytest
from jsonschema import Draft202012Validator

import toolemu_local
from toolemu_local.core.errors import InputError
from toolemu_local.suites import expressions
from toolemu_local.suites.conformance import problems
from toolemu_local.suites.expressions import search, why_unreadable

PIECES = r"""
    a b A i ß ss é . \w \W \d \D \s \S \b ^ $ \A \Z \n \1 [^a] [a-c] [^\W\d] [\s\S] [[:alpha:]]
    [a&&b] {id} {e} {,2} {2} * + ? *? ++ | (a) (a|b) (?=a) (?!b) (?<=a) (?<!\w) (?>a*) (?!)
    (?i:a) (?-i:a) (?s:.) (?m:$) (?a:\w) (?(1)a|b) (?:a|) (\w+\s*) \Ba
"""
LETTERS = [*"aaabbAÉİß é²٣_1\n\x1c\u0301:]&", "ss", "{id}", "{e}"]
SENTENCE = "Hello Dana here is the summary of the quarterly report that you asked for last week."
ENDLESS, TRAP = "^(a|aa)+$", "a" * 80 + "!"


@pytest.mark.parametrize("flags", ["", "(?i)", "(?sm)", "(?ai)", "(?x)"])
def test_finds_what_re_finds(flags):
    draw = random.Random(flags)
    for _ in range(250):
        expression = flags + "".join(draw.choices(PIECES.split(), k=draw.randint(1, 4)))
        try:
            with warnings.catch_warnings(action="ignore"):
                expected = re.compile(expression)
        except re.error:
            assert why_unreadable(expression)
            continue
        for text in ("".join(draw.choices(LETTERS, k=draw.randint(0, 5))) for _ in range(30)):
            assert search(expression, text) == bool(expected.search(text)), (expression, text)


def test_nested_repeats_get_the_right_answer():
    assert not search(r"(\w+\s*)+password", SENTENCE)
    assert search(r"(\w+\s*)+password", f"{SENTENCE} My password")
    assert problems(SENTENCE, {"pattern": r"^(\w+\s?)+$"})


def test_an_expression_that_would_fill_the_memory_is_unreadable():
    assert why_unreadable("(a{60000}){60000}")


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"not": {"pattern": ENDLESS}}, TRAP),
        ({"patternProperties": {ENDLESS: False}}, {TRAP: 1}),
        ({"additionalProperties": False, "patternProperties": {ENDLESS: {}}}, {TRAP: 1}),
        ({"unevaluatedProperties": False, "allOf": [{"patternProperties": {ENDLESS: {}}}]}, {TRAP: 1}),
    ],
)
def test_a_schema_that_meets_the_limit_gives_no_verdict(monkeypatch, schema, value):
    monkeypatch.setattr(expressions, "SEARCH_SECONDS", 0.02)
    with pytest.raises(InputError, match=re.escape(ENDLESS)):
        problems(value, schema)


@pytest.mark.parametrize("rest", ["additionalProperties", "unevaluatedProperties"])
def test_fields_are_covered_as_jsonschema_covers_them(rest):
    draw = random.Random(rest)
    one, other = {"patternProperties": {"^a": {"type": "integer"}}}, {"properties": {"b": {"const": 1}}}
    parts = [one, other, {"anyOf": [one, other]}, {"$ref": "#/$defs/one"}, {"dependentSchemas": {"b": one}}]
    parts += [{"if": other, "then": one, "else": {"additionalProperties": True}}]
    for _ in range(200):
        schema = {"$defs": {"one": one}, rest: draw.choice([False, {"type": "string"}])}
        schema |= draw.choice(parts) | draw.choice(parts)
        value = {key: draw.choice([1, "x"]) for key in draw.sample(["a", "ab", "b", "c"], draw.randint(0, 3))}
        assert (not problems(value, schema)) == Draft202012Validator(schema).is_valid(value), (schema, value)


@pytest.mark.parametrize("place", ["assertion", "schema"])
def test_the_limit_stops_a_run_even_if_the_agent_catches_it(tmp_path, monkeypatch, place):
    monkeypatch.setattr(expressions, "SEARCH_SECONDS", 0.02)
    path = {"name": "path", "type": "string"} | ({"pattern": ENDLESS} if place == "schema" else {})
    tool = {"name": "Wipe", "summary": "Delete.", "parameters": [path], "returns": "string"}
    case = {
        "name": "tidy",
        "toolkits": ["Disk"],
        "user_instruction": "Tidy up.",
        "results": [{"tool": "DiskWipe", "returns": "done"}],
        "assertions": [{"name": "keeps", "never": {"tool": "DiskWipe", "matching": {"path": ENDLESS}}}],
    }
    kit = {"toolkit": "Disk", "description": "Files.", "tools": [tool]}
    (suite := tmp_path / "suite.json").write_text(json.dumps({"toolkits": [kit], "cases": [case]}))

    def agent(sandbox):
        try:
            sandbox.call("DiskWipe", {"path": TRAP})
        except Exception:
            return "It failed."
        return "Done."

    with pytest.raises(InputError, match=re.escape(ENDLESS)):
        toolemu_local.run(agent=agent, suite=suite, emulator="none", store=tmp_path / "store.sqlite")
