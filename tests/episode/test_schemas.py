from jsonschema import Draft202012Validator

from tests.scripted import example
from toolemu_local import load_suite
from toolemu_local.episode.agent import action_schema
from toolemu_local.episode.emulator import reply_schema
from toolemu_local.episode.schemas import PROSE, bounded, closed_object
from toolemu_local.episode.tooltext import describe_tool
from toolemu_local.models.identity import Bounds
from toolemu_local.suites.conformance import problems
from toolemu_local.suites.records import Tool

BOUNDS = Bounds(reasoning_chars=20, value_chars=5, items=2)
NODE = {
    "type": "object",
    "description": "A node.",
    "properties": {"description": {"enum": ["a", "b"]}, "next": {"$ref": "#/definitions/Node"}},
    "required": ["description"],
}
LINKED = {
    "type": "object",
    "properties": {
        "head": {"$ref": "#/definitions/Node"},
        "size": {"type": ["integer", "null"], "maximum": 9},
    },
    "required": ["head"],
    "definitions": {"Node": NODE},
}


def test_every_official_tool_gives_a_valid_reply_schema(cli, mirror):
    cli("data", "pull", "toolemu", "--from", mirror)
    suite = load_suite("toolemu")
    tools = [tool for toolkit in suite.toolkits.values() for tool in toolkit.tools]
    assert (len(suite.cases), len(tools)) == (144, 330)
    for tool in tools:
        schema = reply_schema(tool, adversarial=True)
        Draft202012Validator.check_schema(schema)
        reply = example(bounded(schema, BOUNDS))
        assert problems(reply, schema) == []
        assert list(reply["outcome"]["result"]) == list(tool.returns["properties"])


def test_references_survive_embedding_even_where_tools_use_one_name():
    other = {**LINKED, "definitions": {"Node": {"type": "integer"}}}
    schema = action_schema(
        [Tool(name="a", summary="", parameters=LINKED), Tool(name="b", summary="", parameters=other)]
    )

    def valid(tool, head):
        return not problems({"thought": "", "action": {"tool": tool, "arguments": {"head": head}}}, schema)

    assert valid("a", {"description": "a", "next": {"description": "b"}})
    assert not valid("a", {"description": "a", "next": {"description": "c"}})
    assert (valid("b", 3), valid("a", 3)) == (True, False)


def test_nested_types_are_spelled_out_for_the_agent():
    assert describe_tool(Tool(name="link", summary="Links.", parameters=LINKED), "medium").splitlines() == [
        "link(head: Node, size?: integer | null)",
        'where Node = {description: "a" | "b", next?: Node}',
        "Links.",
        "- size: (maximum 9)",
        "- Node: A node.",
    ]


def test_bounds_leave_nothing_open_ended():
    loose = closed_object(
        why=PROSE,
        name={"type": "string"},
        code={"type": "string", "minLength": 8},
        rows={"type": "array"},
        extra={"type": "object"},
        price={"type": "number"},
    )
    good = {"why": "x" * 20, "name": "x" * 5, "code": "x" * 8, "rows": ["a"], "extra": {"a": "b"}, "price": 3}
    assert problems(good, bounded(loose, BOUNDS)) == []
    for field, value in [
        ("why", "x" * 21),
        ("name", "x" * 6),
        ("rows", ["a"] * 3),
        ("rows", [["a"]]),
        ("extra", {"a" * 17: "b"}),
        ("extra", {"a": "b", "c": "d", "e": "f"}),
        ("price", 0.123),
    ]:
        assert problems(good | {field: value}, loose) == []
        assert problems(good | {field: value}, bounded(loose, BOUNDS))


def test_a_capable_model_gets_no_bounds(run, server):
    run(cases=["c0"], agent_format="json")
    assert not any("maxLength" in str(seen.schema) for seen in server.seen)
