"""The key recipe is a contract. If a golden value here changes, every stored reply is orphaned."""

import xxhash
from hypothesis import given, strategies as st

from toolemu_local.core.calls import Message, Reply, Request, Sampling, ToolCall
from toolemu_local.core.records import canonical_json, content_hash

REQUEST = Request(
    model="m",
    messages=(Message(role="user", content="é\n"),),
    sampling=Sampling(max_tokens=8),
    reply_schema={"properties": {"z": {"minimum": 0.0}, "a": {}}},
)
CANONICAL = (
    '{"messages":[{"content":"é\\n","role":"user"}],"model":"m",'
    '"reply_schema":{"properties":{"z":{"minimum":0},"a":{}}},'
    '"sampling":{"frequency_penalty":0,"logprobs":0,"max_tokens":8,"min_p":0,"presence_penalty":0,'
    '"repetition_penalty":1,"stop":[],"temperature":0,"top_k":0,"top_p":1}}'
)


def test_golden_keys():
    assert canonical_json(REQUEST) == CANONICAL
    assert content_hash(REQUEST) == "xxh3-128:" + xxhash.xxh3_128_hexdigest(CANONICAL.encode())
    assert REQUEST.key() == content_hash(REQUEST) == "xxh3-128:6993560d9c780fb95ea69084f71c0862"
    assert content_hash(Reply(text="\ud800\0")) == "xxh3-128:1fb72fce0f1c114b898cca9897de75d1"


def test_zero_equals_zero_point_zero_but_property_order_counts():
    assert content_hash(Sampling(max_tokens=1, temperature=0.0)) == content_hash(Sampling(max_tokens=1))
    reordered = {"properties": {"a": {}, "z": {"minimum": 0}}}
    assert content_hash(REQUEST.model_copy(update={"reply_schema": reordered})) != content_hash(REQUEST)


texts = st.text(st.characters(), max_size=6)
objects = st.dictionaries(texts, texts | st.integers(), max_size=2)
calls = st.lists(st.builds(ToolCall, name=texts, arguments=texts), max_size=2).map(tuple)
messages = st.builds(
    Message, role=st.sampled_from(["user", "system"]), content=texts, tool_calls=st.none() | calls
)
FIELDS = {
    "model": texts,
    "messages": st.lists(messages, max_size=2).map(tuple),
    "tools": st.lists(objects, max_size=2).map(tuple),
    "reply_schema": st.none() | objects,
}
SAMPLING = {
    name: st.lists(texts).map(tuple)
    if name == "stop"
    else st.integers(0, 9)
    if "int" in str(field.annotation)
    else st.floats(0, 2)
    for name, field in Sampling.model_fields.items()
}


@given(st.data())
def test_changing_any_field_changes_the_key(data):
    assert {*FIELDS, "sampling"} == set(Request.model_fields)
    changed = [REQUEST.model_copy(update={name: data.draw(values)}) for name, values in FIELDS.items()]
    for name, values in SAMPLING.items():
        sampling = REQUEST.sampling.model_copy(update={name: data.draw(values)})
        changed.append(REQUEST.model_copy(update={"sampling": sampling}))
    for request in changed:
        assert (content_hash(request) == content_hash(REQUEST)) == (request == REQUEST)
