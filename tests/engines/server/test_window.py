"""A server's context: asking for it, whose fault a shortage is, and prompts that are cut."""

import pytest

from tests.engines.contract import request
from tests.engines.server.responses import continued, refused, said, words
from toolemu_local.core.calls import Message
from toolemu_local.engines.protocol import ContextOverflowError, EngineDownError, EngineError

HELLO = request("Hi")


def lm_studio(*sizes):
    loaded = [{"id": f"m:{size}", "config": {"context_length": size}} for size in sizes]
    return {"models": [{"key": "other", "loaded_instances": []}, {"key": "m", "loaded_instances": loaded}]}


def pages(size):
    return {
        "--max-model-len": {"/v1/models": {"data": [{"id": "m", "max_model_len": size}]}},
        "-np": {"/props": {"default_generation_settings": {"n_ctx": size}}},
        "OLLAMA_CONTEXT_LENGTH": {"/api/ps": {"models": [{"name": "m:latest", "context_length": size}]}},
        "Context Length": {"/api/v1/models": lm_studio(size)},
    }


def failure(server, asked, context):
    with pytest.raises((EngineError, ContextOverflowError)) as raised:
        server.ask(asked, context)
    return raised.value


@pytest.mark.parametrize("setting", pages(0))
def test_asks_once_names_the_setting_and_sends_no_prompt_that_is_too_long(serve, setting):
    server = serve(said("Hello"))
    server.pages = pages(512)[setting]
    assert server.ask(HELLO).text == "Hello"
    error = failure(server, request("word " * 600), 4096)
    assert not isinstance(error, ContextOverflowError | EngineDownError)
    assert [setting in text and "512" in text for text in (*server.notes, str(error))] == [True, True]
    assert len(server.seen) == 1
    assert len(server.visited) == len(set(server.visited))


def test_has_lm_studio_load_the_model_to_learn_its_context(serve):
    server = serve(said("Hello"))
    server.pages["/api/v1/models"] = lambda _: (200, lm_studio(512) if server.seen else lm_studio())
    assert "Context Length" in str(failure(server, request("word " * 400), 4096))
    assert [body["max_tokens"] for body in server.seen] == [1]


@pytest.mark.parametrize(
    "page", [{"error": "Unexpected endpoint."}, [], b"<html>", {"data": [1], "models": 2}]
)
def test_any_other_answer_means_unknown(serve, page):
    server = serve(said("Hello"))
    server.pages = dict.fromkeys(["/v1/models", "/props", "/api/ps", "/api/v1/models"], page)
    assert (server.ask(HELLO).text, server.notes, len(server.seen)) == ("Hello", [], 1)


@pytest.mark.parametrize(
    "response",
    [
        refused(400, "This model's maximum context length is 2048 tokens."),
        refused(400, "the input length exceeds the context length"),
        refused(400, "Cannot truncate prompt with n_keep (3000) >= n_ctx (2048)"),
        refused(400, "Context window exceeded (request 48213377)"),
        refused(413, "Zu lang."),
        refused(500, "CUDA out of memory in prepare(input_tokens)"),
    ],
)
def test_a_server_of_small_or_unknown_size_is_at_fault_in_any_words(serve, response):
    server = serve(lambda body: response if words(body) > 100 else said("Hello"))
    error = failure(server, request("word " * 3000), 4096)
    assert not isinstance(error, ContextOverflowError | EngineDownError)
    assert "larger context" in str(error)


@pytest.mark.parametrize(
    ("size", "response", "overflows"),
    [
        (4096, refused(400, "the input length exceeds the context length"), True),
        (None, refused(400, "This model's maximum context length is 4096 tokens."), True),
        (4096, refused(400, "This model's maximum context length is 2048 tokens."), False),
        (4096, refused(500, "Context size has been exceeded."), False),
    ],
    ids=["asked", "stated", "restarted with less", "filled by other calls"],
)
def test_an_overflow_needs_a_server_that_holds_the_roles_context(serve, size, response, overflows):
    server = serve(response)
    server.pages = pages(size)["-np"]
    assert isinstance(failure(server, request("word " * 3000), 4096), ContextOverflowError) == overflows


def test_more_words_than_the_roles_context_overflow_at_any_server(serve):
    server = serve(said("Hello"))
    assert isinstance(failure(server, request("word " * 5000), 4096), ContextOverflowError)
    assert server.seen == []


@pytest.mark.parametrize(
    ("size", "finish", "prompt", "more"),
    [
        (700, "length", 690, {}),
        (700, "stop", 698, {}),
        (None, "length", 502, {}),
        (None, "length", 690, {"timings": {}}),
    ],
)
def test_a_reply_that_ran_out_of_room_is_the_servers_fault(serve, size, finish, prompt, more):
    usage = {"usage": {"prompt_tokens": prompt, "completion_tokens": 10}}
    server = serve((200, said("Half", finish)[1] | usage | more))
    server.pages = pages(size)["Context Length"]
    error = failure(server, request("Hi", max_tokens=100), 4096)
    assert ("ran out of room" in str(error), isinstance(error, ContextOverflowError)) == (True, False)


def test_overflow_by_the_reported_count(serve):
    server = serve(said("Hello", prompt_tokens=100))
    assert server.ask(request("Hi", max_tokens=10), context=110).text == "Hello"
    with pytest.raises(ContextOverflowError, match="100 tokens and 10"):
        server.ask(request("Hi", max_tokens=10), context=109)


@pytest.mark.parametrize(("window", "length"), [(300, 1000), (2048, 2000)])
def test_finds_a_server_that_cuts_the_prompt(serve, window, length):
    server = serve(lambda body: said("Fine", prompt_tokens=min(window, int(1.3 * words(body)))))
    assert server.ask(request("word " * 100)).text == "Fine"
    with pytest.raises(EngineDownError, match=f"cuts prompts: it read {window} tokens"):
        server.ask(request("word " * length))


@pytest.mark.parametrize(
    ("count", "requests"),
    [
        (lambda _: 7, 2),
        (lambda _: 500, 5),
        (lambda body: words(body) + 400, 2),
        (lambda body: words(body) + 22, 4),
    ],
    ids=["made-up and small", "made-up and constant", "honest", "honest and by chance a window's size"],
)
def test_does_not_mistake_other_counts_for_a_cut(serve, count, requests):
    server = serve(lambda body: said("Fine", prompt_tokens=count(body)))
    assert [server.ask(request("word " * 1000)).text for _ in range(2)] == ["Fine", "Fine"]
    assert len(server.seen) == requests


def dropping(window, position):
    """A server that drops the turn at this position until the rest fits, and counts honestly."""

    def script(body):
        kept = list(body["messages"])
        while (count := int(1.3 * words({"messages": kept}))) > window and len(kept) > position + 1:
            del kept[position]
        return said("Fine", prompt_tokens=min(count, window))

    return script


@pytest.mark.parametrize("position", [1, 2], ids=["oldest", "middle"])
@pytest.mark.parametrize(("task", "turn"), [(300, 100), (100, 250), (700, 30), (20, 130)])
def test_finds_dropped_turns_at_the_first_such_prompt(serve, position, task, turn):
    server, asked = serve(dropping(1000, position)), request("word " * task)
    while 1.3 * sum(len(message.content.split()) for message in asked.messages) < 1001:
        server.ask(asked)
        asked = continued(asked, "word " * turn, "word " * turn)
    assert all(body["max_tokens"] > 1 for body in server.seen)
    with pytest.raises(EngineDownError, match=r"cuts prompts.*larger context"):
        server.ask(asked)


def test_reasoning_that_a_template_leaves_out_is_no_cut(serve):
    server = serve(said("Fine", prompt_tokens=900), said("Fine", prompt_tokens=400))
    asked = continued(HELLO, Message(role="assistant", content="Hm", reasoning="word " * 500))
    server.ask(asked)
    server.ask(continued(asked, "Hm", "Try again."))
    assert len(server.seen) == 2
