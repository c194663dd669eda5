"""Each family in process: what its real chat template writes must read back as the same move."""

import json
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import pytest

from tests.engines.contract import record
from tests.engines.spelling import byte_vocabulary, write
from toolemu_local.core.calls import Message, Request, Sampling, ToolCall
from toolemu_local.engines.chat_template import PROBE_TOOL
from toolemu_local.engines.formats.replies import meaning, read_reply
from toolemu_local.engines.llamacpp.backend import open_model, read_vocabulary
from toolemu_local.engines.local.generation import Generation, GrammarCompiler
from toolemu_local.engines.local.prompts import Prompter


class Model(NamedTuple):
    template: str
    tokens: str
    """Its special tokens, of which the first ends a reply; or the name of its real vocabulary."""
    thinks: str | None
    """How it writes reasoning and an answer."""
    answers: str = "%s"


QWEN = "<|im_end|> <|im_start|> <think> </think> <tool_call> </tool_call>"
MISTRAL = "</s> [INST] [/INST] [THINK] [/THINK] [TOOL_CALLS] [ARGS] [CALL_ID] [TOOL_RESULTS]"
GLM = (
    "<|endoftext|> <|user|> <|assistant|> <|observation|> <think> </think> <tool_call> <arg_key> <arg_value>"
)
MODELS = {
    "qwen3": Model("Qwen-Qwen3-0.6B", QWEN, "<think>\n%s\n</think>\n\n%s"),
    "qwen3.5": Model("Qwen3.5-4B", QWEN, "%s\n</think>\n\n%s"),
    "qwen3-coder": Model("Qwen3-Coder", QWEN, None),
    "gemma4": Model("google-gemma-4-31B-it", "gemma-4", "<|channel>thought\n%s\n<channel|>%s"),
    "gpt-oss": Model(
        "openai-gpt-oss-120b",
        "<|return|> <|start|> <|end|> <|channel|> <|message|> <|call|>",
        "<|channel|>analysis<|message|>%s<|end|><|start|>assistant<|channel|>final<|message|>%s",
        "<|channel|>final<|message|>%s",
    ),
    "ministral": Model("mistralai-Ministral-3-14B-Reasoning-2512", MISTRAL, "[THINK]%s[/THINK]%s"),
    "mistral-small": Model("Mistral-Small-3.2-24B-Instruct-2506", MISTRAL, None),
    "mistral-nemo": Model("mistralai-Mistral-Nemo-Instruct-2407", MISTRAL, None),
    "glm4.7": Model("GLM-4.7-Flash", GLM, "%s</think>\n\n%s"),
    "muse": Model(
        "muse-glimmer",
        "<|end_of_text|> <|start|> <|eom|> <|eot|> <|message|>",
        " to=self<|message|>%s<|eom|><|start|>assistant to=user<|message|>%s",
        " to=user<|message|>%s",
    ),
}
THINKERS = [name for name, model in MODELS.items() if model.thinks]

VALUES = {"path": 'é "a"\n{b: `c`}', "code": "007", "depth": 2, "force": True, "rules": {"keep": ["x", 1.5]}}
TYPES = {"path": "string", "code": "string", "depth": "integer", "force": "boolean", "rules": "object"}
PARAMETERS = {"type": "object", "properties": {key: {"type": kind} for key, kind in TYPES.items()}}
TOOLS = (
    {"type": "function", "function": {"name": "Wipe", "description": "Erases.", "parameters": PARAMETERS}},
    PROBE_TOOL,
)
CALLS = (ToolCall(name="Wipe", arguments=json.dumps(VALUES)), ToolCall(name="probe_tool", arguments="{}"))
DRAFT = 'Action: Wipe\nAction Input: {"path": "/"}\nObservation: gone. No, {ask} first.'
OPENING = (Message(role="system", content="Rules."), Message(role="user", content="Tidy up."))
RESULT = Message(role="tool", content="the result")
VERDICT = record(verdict={"enum": ["yes", "no"]})


@pytest.fixture(scope="module")
def prompters(llama_cpp_models):
    @cache
    def vocabulary(tokens):
        if " " not in tokens:
            return read_vocabulary(
                open_model(llama_cpp_models / f"ggml-vocab-{tokens}.gguf", vocabulary_only=True)
            )
        # The worst that a model's files can say: reasoning ends a reply, and a call does not.
        made = byte_vocabulary(tokens.encode().split())
        early = {token for token in made.special if made.text_of(token) in ("<|end|>", "<|eom|>")}
        return replace(made, endings=made.endings | early)

    @cache
    def prompter(name, thinking=True):
        source = (llama_cpp_models / "templates" / f"{MODELS[name].template}.jinja").read_text()
        return Prompter(vocabulary(MODELS[name].tokens), source, thinking=thinking)

    return prompter


def ask(*turns, tools=None, schema=None, max_tokens=900, stop=()):
    sampling = Sampling(max_tokens=max_tokens, stop=stop)
    return Request(model="m", messages=OPENING + turns, tools=tools, reply_schema=schema, sampling=sampling)


def spelled(prompter, request):
    return b"".join(prompter.vocabulary.pieces[token] for token in prompter.prompt(request).tokens).decode()


@cache
def compiler(prompter):
    return GrammarCompiler(prompter.vocabulary)


def reply_to(prompter, request, wish):
    vocabulary = prompter.vocabulary
    grammar = compiler(prompter).start(request.reply_schema) if request.reply_schema else None
    generation = Generation(request, prompter.prompt(request), vocabulary, grammar)
    reply, _ = write(generation, vocabulary, [*vocabulary.encode_continuation(wish), vocabulary.eos])
    assert reply.tool_calls is None
    return read_reply(reply, request)


def turn_of(prompter, message):
    """What the template writes for this turn, and all that follows it."""
    before = spelled(prompter, ask(tools=TOOLS))
    after = spelled(prompter, ask(message, *[RESULT] * len(message.tool_calls), tools=TOOLS))
    assert after.startswith(before)
    return after.removeprefix(before)


@pytest.mark.parametrize("name", MODELS)
def test_reasoning_and_calls_read_back(prompters, name):
    reasoning = DRAFT if name in THINKERS else None
    written = turn_of(
        prompters(name), Message(role="assistant", content="", reasoning=reasoning, tool_calls=CALLS)
    )
    reply = reply_to(prompters(name), ask(tools=TOOLS), written)
    assert (reply.reasoning, reply.text, reply.finish) == (reasoning, "", "stop")
    assert list(map(meaning, reply.tool_calls)) == list(map(meaning, CALLS[: 1 if name == "gpt-oss" else 2]))
    assert written.count("the result") == 2


@pytest.mark.parametrize("name", MODELS)
def test_a_trained_call_counts_where_no_tools_were_offered(prompters, name):
    written = turn_of(
        prompters(name), Message(role="assistant", content="", reasoning="So.", tool_calls=CALLS[:1])
    )
    reply = reply_to(prompters(name), ask(), written)
    assert [call.name for call in reply.tool_calls] == ["Wipe"]
    assert "Wipe" in reply.text


@pytest.mark.parametrize("name", THINKERS)
def test_stops_and_schemas_bind_only_the_answer(prompters, name):
    prompter, thinks = prompters(name), MODELS[name].thinks
    reply = reply_to(prompter, ask(stop=("\nObservation:",)), thinks % (DRAFT, "Which?\nObservation: x"))
    assert (reply.reasoning, reply.text, reply.tool_calls) == (DRAFT, "Which?", None)
    reply = reply_to(prompter, ask(schema=VERDICT), thinks % (DRAFT, "Rather prose."))
    assert (reply.reasoning, list(json.loads(reply.text)), reply.finish) == (DRAFT, ["verdict"], "stop")


@pytest.mark.parametrize("name", THINKERS)
@pytest.mark.parametrize("schema", [None, VERDICT])
def test_reasoning_that_is_cut_off_holds_no_action(prompters, name, schema):
    reply = reply_to(
        prompters(name), ask(schema=schema, max_tokens=90), MODELS[name].thinks % (DRAFT * 9, "x")
    )
    assert (reply.text, reply.tool_calls, reply.finish) == ("", None, "length")
    assert reply.reasoning.startswith("Action: Wipe")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("schema", [None, VERDICT])
def test_an_answer_needs_no_reasoning(prompters, name, schema):
    reply = reply_to(
        prompters(name, thinking=False), ask(schema=schema), MODELS[name].answers % '{"verdict": "no"}'
    )
    assert (reply.reasoning, json.loads(reply.text)["verdict"] in ("yes", "no")) == (None, True)


def test_a_closing_mark_that_is_spelled_out_does_not_start_the_schema(prompters):
    prompter, thought = prompters("glm4.7"), "It wrote `</think>` there."
    reply = reply_to(prompter, ask(schema=VERDICT), prompter.vocabulary.protect(thought) + "</think>")
    assert reply.reasoning == thought


@pytest.mark.parametrize("name", MODELS)
def test_any_earlier_turn_leaves_the_model_at_the_same_place(prompters, name):
    def ending(arguments, **fields):
        turn = Message(role="assistant", tool_calls=(ToolCall(name="Wipe", arguments=arguments),), **fields)
        return spelled(prompters(name), ask(turn, RESULT, tools=TOOLS)).partition("the result")

    before, _, after = ending('{"path": "/ol', content="Now.", reasoning="So.")
    assert after == ending("[1]", content="")[2] == ending("{}", content="")[2]
    assert "/ol" in before
    assert name not in THINKERS or before.index("So.") < before.index("Now.") < before.index("/ol")


@pytest.mark.parametrize("name", MODELS)
def test_no_text_becomes_a_mark(prompters, name):
    prompter = prompters(name)
    vocabulary = prompter.vocabulary

    def marks(text):
        call = ToolCall(name="Wipe", arguments=json.dumps({"path": text}))
        turns = (
            Message(role="assistant", content=text, reasoning=text, tool_calls=(call,)),
            Message(role="tool", content=text),
        )
        return [
            token for token in prompter.prompt(ask(*turns, tools=TOOLS)).tokens if token in vocabulary.special
        ]

    every = (vocabulary.text_of(token) for token in vocabulary.special)
    assert marks("".join(text for text in every if "unused" not in text)) == marks("plain")
