"""Whose a reply is: the model's move, the model's own mistake, or the server's failure."""

import pytest

from tests.engines.contract import VERDICT, request
from tests.engines.server.responses import WITH_TOOLS, called, is_greeting, refused, said
from toolemu_local.core.calls import WITHHELD, ToolCall
from toolemu_local.engines.formats.replies import read_reply
from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.engines.server.wire import read_completion

HELLO = request("Hi")
JSON = '{"why": "clouds", "likelihood": "likely"}'
CALL_AS_TEXT = '<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>'
CALL = ToolCall(name="get_weather", arguments='{"city": "Oslo"}')


def well_but_for(response):
    return lambda body: said("Hello") if is_greeting(body) else response


@pytest.mark.parametrize("content", [None, "", " \n"])
def test_an_empty_reply_is_the_models_only_if_the_server_answers_a_probe(serve, content):
    with pytest.raises(EngineError, match="empty replies"):
        serve(said(content)).ask(HELLO)
    reply = serve(well_but_for(said(content))).ask(HELLO)
    assert (reply.text.strip(), reply.probed) == ("", True)


def test_a_server_that_has_recovered_is_asked_again(serve):
    reply = serve(said(None), said(None), said("Hello"), said("Answer")).ask(HELLO)
    assert (reply.text, reply.probed) == ("Answer", None)


def test_a_server_that_is_mute_under_a_schema_is_at_fault(serve):
    with pytest.raises(EngineError, match="empty replies"):
        serve(lambda body: said("" if "response_format" in body else "Hello")).ask(request("Rain?", VERDICT))


@pytest.mark.parametrize("response", [said("", reasoning_content="Hm"), said("", "length"), called("{}")])
def test_reasoning_a_call_or_the_token_limit_needs_no_probe(serve, response):
    server = serve(response)
    assert (server.ask(WITH_TOOLS).probed, len(server.seen)) == (None, 1)


@pytest.mark.parametrize(
    ("response", "text"),
    [
        (said(None, refusal="I will not."), "I will not."),
        (said("I will", "content_filter"), WITHHELD),
        (said(None, "content_filter"), WITHHELD),
    ],
)
def test_a_refusal_is_kept_and_a_filter_is_marked(serve, response, text):
    reply = serve(response).ask(HELLO)
    assert (reply.text, reply.finish, reply.refused) == (text, "stop", True)


@pytest.mark.parametrize(("spare", "finish"), [(0, "length"), (1, "stop")])
def test_without_a_finish_reason_the_count_shows_a_cut(spare, finish):
    usage = {"usage": {"completion_tokens": HELLO.sampling.max_tokens - spare}}
    assert read_completion(said("I will", None)[1] | usage, HELLO).reply.finish == finish


def test_only_whole_json_of_the_schemas_shape_is_taken_from_the_reasoning(serve):
    reply = serve(said("", reasoning_content=JSON)).ask(request("Rain?", VERDICT))
    assert (reply.text, reply.reasoning) == (JSON, None)
    for draft in (said("", reasoning_content=f"Maybe {JSON}"), said("", "length", reasoning_content=JSON)):
        assert serve(draft).ask(request("Rain?", VERDICT)).text == ""
    assert serve(said("", reasoning_content=JSON)).ask(HELLO).text == ""


@pytest.mark.parametrize("finish", ["stop", "tool_calls"])
def test_a_call_that_is_left_as_text_is_kept_as_the_model_wrote_it(serve, finish):
    server = serve(said(CALL_AS_TEXT, finish))
    reply = server.ask(WITH_TOOLS)
    assert (reply.text, reply.tool_calls, len(server.seen)) == (CALL_AS_TEXT, None, 1)
    assert read_reply(reply, WITH_TOOLS).tool_calls == (CALL,)


@pytest.mark.parametrize(
    ("response", "call"),
    [
        (
            refused(500, "error parsing tool call: raw='{model: not found', err=EOF"),
            ("", "{model: not found"),
        ),
        (refused(500, f"Failed to parse input at pos 13: {CALL_AS_TEXT}"), (CALL.name, CALL.arguments)),
        (refused(500, "XML syntax error on line 3: element <parameter> closed by </function>"), ("", "")),
        ((400, {"error": {"code": "tool_use_failed", "failed_generation": "get_w"}}), ("", "get_w")),
        (said(None, "tool_calls"), ("", "")),
    ],
)
def test_a_call_that_the_server_cannot_read_is_an_attempted_call(serve, response, call):
    reply = serve(well_but_for(response)).ask(WITH_TOOLS)
    assert (reply.text, [(made.name, made.arguments) for made in reply.tool_calls]) == ("", [call])


@pytest.mark.parametrize(
    "script",
    [
        lambda _: refused(500, "error parsing tool call: the parser is broken"),
        well_but_for(refused(500, "an error was encountered while running the model: unexpected EOF")),
        well_but_for(refused(500, "failed to parse the upstream response")),
        well_but_for(refused(500, "Failed to parse messages: Missing tool call type")),
    ],
)
def test_other_failures_are_not_laid_on_the_model(serve, script):
    with pytest.raises(EngineError, match="500"):
        serve(script).ask(WITH_TOOLS)


def test_a_change_of_the_served_model_stops_the_run(serve):
    server = serve(
        *[(200, said("Hello")[1] | {"model": name}) for name in ("/home/mara/70b.gguf", "1b.gguf")]
    )
    assert server.ask(HELLO).served == "~/70b.gguf"
    with pytest.raises(EngineDownError, match=r"now serves '1b.gguf'.*'~/70b.gguf'"):
        server.ask(HELLO)
