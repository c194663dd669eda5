"""Chat templates: small ones of our own, and the real ones that come with llama.cpp."""

import re
from functools import cache
from importlib.resources import files

import pytest

from toolemu_local.core.calls import Message, Request, Sampling, ToolCall
from toolemu_local.engines.chat_template import (
    ALWAYS_THINKS_NOTE,
    FOLDED_NOTE,
    PROBE_TOOL,
    UNASKED_NOTE,
    UNKNOWN_MARKS_NOTE,
    ChatTemplate,
    thinks_by_default,
)
from toolemu_local.engines.llamacpp.backend import open_model, read_vocabulary
from toolemu_local.engines.local.prompts import Prompter
from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.models.catalog import packaged_entries
from toolemu_local.models.entries import template_text

LLAMA = "meta-llama-Llama-3.3-70B-Instruct"
LLAMA_WITH_CLOCK = "meta-llama-Llama-3.2-3B-Instruct"
QWEN = "Qwen-Qwen3-0.6B"
GEMMA = "google-gemma-2-2b-it"
MISTRAL = "mistralai-Mistral-Nemo-Instruct-2407"
VICUNA = (files("toolemu_local.models") / "templates/vicuna.jinja").read_text()
PLAIN = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}"


def turns(system, *texts):
    others = [Message(role="assistant" if i % 2 else "user", content=text) for i, text in enumerate(texts)]
    return (Message(role="system", content=system), *others)


CHAT = turns("Rules.", "Hello.", "Hi.", "Bye.")
TWO_CALLS = (
    *turns("Rules.", "Hello."),
    Message(
        role="assistant",
        content="",
        tool_calls=(
            ToolCall(name="First", arguments='{"a": "é"}'),
            ToolCall(name="Second", arguments="{broken"),
        ),
    ),
    Message(role="tool", content="result one"),
    Message(role="tool", content="result two"),
)


def template(source, **settings):
    return ChatTemplate(source, bos="<s>", eos="</s>", **settings)


def prompt(prompter, messages, tools=None):
    return prompter.prompt(
        Request(model="m", messages=messages, tools=tools, sampling=Sampling(max_tokens=1))
    )


def spelled(vocabulary, tokens):
    return b"".join(vocabulary.pieces[token] for token in tokens).decode()


@pytest.fixture(scope="module")
def real(llama_cpp_models):
    return lambda name: (llama_cpp_models / "templates" / f"{name}.jinja").read_text()


@pytest.fixture(scope="module")
def vocabularies(llama_cpp_models):
    @cache
    def read(name):
        return read_vocabulary(open_model(llama_cpp_models / f"ggml-vocab-{name}.gguf", vocabulary_only=True))

    return read


def test_vicuna():
    assert template(VICUNA).render(CHAT) == "<s>Rules. USER: Hello. ASSISTANT: Hi.</s>USER: Bye. ASSISTANT:"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "no chat template"),
        ("{% for", "cannot be used"),
        ("chatml", "leaves out the messages"),
        ("{{ messages.__class__.__name__ }}", "unsafe"),
    ],
)
def test_an_unusable_template_fails_at_the_start(source, cause):
    with pytest.raises(EngineDownError, match=cause):
        template(source)


def test_a_refusal_fails_only_its_call():
    with pytest.raises(EngineError, match="knows no tool turns") as raised:
        template(VICUNA).render(TWO_CALLS)
    assert raised.type is EngineError


def test_a_dropped_system_message_is_folded():
    dropping = template(PLAIN.replace("messages", "messages if m.role != 'system'"))
    assert dropping.render(CHAT) == "user:Rules.\n\nHello.;assistant:Hi.;user:Bye.;"
    assert not template(PLAIN).folds_system


def test_the_date_is_pinned():
    assert template("{{ strftime_now('%F') }}" + PLAIN).render(CHAT).startswith("2024-07-26")


def test_results_carry_the_ids_of_their_calls():
    ids = (
        "{% for m in messages %}{{ m.content }}{{ m.tool_call_id }}"
        "{% for call in m.tool_calls %}{{ call.id }}{% endfor %};{% endfor %}"
    )
    assert (
        template(ids)
        .render(TWO_CALLS)
        .endswith("call00000call00001;result onecall00000;result twocall00001;")
    )


@pytest.mark.parametrize(("name", "folds"), [(LLAMA, False), (QWEN, False), (GEMMA, True), (MISTRAL, True)])
def test_reals_keep_the_system_message_first_and_only_grow(real, name, folds):
    chat = template(real(name))
    text = chat.render(CHAT)
    assert chat.folds_system == folds
    assert text.count("Rules.") == 1
    assert text.index("Rules.") < text.index("Hello.") < text.index("Hi.") < text.index("Bye.")
    assert text.startswith(chat.render(CHAT[:2]))


@pytest.mark.parametrize("name", [LLAMA, LLAMA_WITH_CLOCK])
def test_llama_never_reads_the_clock(real, name):
    assert "Today Date: 26 Jul 2024" in template(real(name)).render(CHAT)


@pytest.mark.parametrize("name", [LLAMA, LLAMA_WITH_CLOCK, QWEN])
def test_reals_show_every_call_and_result(real, name):
    chat = template(real(name))
    text = chat.render(TWO_CALLS, [PROBE_TOOL])
    assert chat.format.has_known_calls
    assert (
        text.index("probe_tool") < text.index('{"a": "é"}') < text.index("{broken") < text.index("result two")
    )
    assert text.index("First") < text.index("result one") < text.index("result two")


@pytest.mark.parametrize(
    ("name", "cause"), [(GEMMA, "ignores tools"), ("Apertus-8B-Instruct", "no form that is known")]
)
def test_unknown_tool_forms_are_refused(real, name, cause):
    with pytest.raises(EngineDownError, match=cause):
        template(real(name)).require_tools()


@pytest.mark.parametrize(
    ("name", "thinking", "expected"),
    [
        (QWEN, True, "possible"),
        (QWEN, False, "no"),
        ("Qwen3.5-4B", True, "open"),
        ("Qwen3.5-4B", False, "no"),
        (LLAMA, True, "no"),
    ],
)
def test_knows_whether_the_model_will_think(real, vocabularies, name, thinking, expected):
    assert (
        prompt(Prompter(vocabularies("llama-spm"), real(name), thinking=thinking), CHAT).thinking == expected
    )


@pytest.mark.parametrize(
    ("name", "thinking", "notes"),
    [
        (QWEN, True, []),
        ("openai-gpt-oss-120b", True, []),
        ("openai-gpt-oss-120b", False, [ALWAYS_THINKS_NOTE]),
        ("mistralai-Ministral-3-14B-Reasoning-2512", True, [UNASKED_NOTE]),
        ("Kimi-K3", True, [UNKNOWN_MARKS_NOTE]),
    ],
)
def test_tells_where_thinking_will_not_go_as_asked(real, name, thinking, notes):
    assert template(real(name), thinking=thinking).notes == notes


def test_closes_a_think_block_that_cannot_be_switched_off():
    assert template(PLAIN + "<think>", thinking=False).render(CHAT).endswith("<think>\n</think>\n\n")


def test_reports_a_folded_system_message(real, vocabularies):
    assert Prompter(vocabularies("llama-spm"), real(GEMMA), thinking=True).notes == [FOLDED_NOTE]


def test_a_prompt_has_exactly_one_bos(real, vocabularies):
    for name, source in [("llama-bpe", real(LLAMA)), ("llama-spm", VICUNA), ("llama-spm", PLAIN)]:
        vocabulary = vocabularies(name)
        tokens = prompt(Prompter(vocabulary, source, thinking=True), CHAT).tokens.tolist()
        assert (tokens[0], tokens.count(vocabulary.bos)) == (vocabulary.bos, 1)
    qwen = vocabularies("qwen2")
    assert qwen.bos not in prompt(Prompter(qwen, real(QWEN), thinking=True), CHAT).tokens


@pytest.mark.parametrize(("name", "source"), [("llama-bpe", LLAMA), ("qwen2", QWEN), ("llama-spm", None)])
def test_only_the_template_makes_special_tokens(real, vocabularies, name, source):
    vocabulary = vocabularies(name)
    prompter = Prompter(vocabulary, real(source) if source else VICUNA, thinking=True)
    quote = "x" + "".join(vocabulary.text_of(token) for token in sorted(vocabulary.special)[:12]) + "x"

    def tokens(text):
        if not source:
            return prompt(prompter, turns(text, text, text, text)).tokens
        call = ToolCall(name=text, arguments=f'{{"k": "{text}"}}'.replace("<", "\\u003c"))
        used = Message(role="assistant", content="", tool_calls=(call,)), Message(role="tool", content=text)
        tool = {"type": "function", "function": {"name": "f", "description": text}}
        return prompt(prompter, turns(text, text, text, text) + used, (tool,)).tokens

    plain, quoting = tokens("QUOTE"), tokens(quote)
    specials = [token for token in plain if token in vocabulary.special]
    assert specials
    assert [token for token in quoting if token in vocabulary.special] == specials
    assert spelled(vocabulary, quoting) == spelled(vocabulary, plain).replace("QUOTE", quote)


def test_finds_the_end_of_the_fixed_prefix(real, vocabularies):
    vocabulary = vocabularies("llama-bpe")
    for tools in (None, (PROBE_TOOL,)):
        found = prompt(Prompter(vocabulary, real(LLAMA), thinking=True), CHAT, tools)
        fixed = spelled(vocabulary, found.tokens[: found.fixed])
        assert "Rules." in fixed
        assert "Hello." not in fixed


def test_takes_the_second_template_for_tools(real, vocabularies):
    hermes = real("NousResearch-Hermes-3-Llama-3.1-8B-tool_use")
    prompter = Prompter(vocabularies("qwen2"), PLAIN, hermes, thinking=True)
    assert prompt(prompter, TWO_CALLS, (PROBE_TOOL,)).format.has_known_calls
    assert spelled(prompter.vocabulary, prompt(prompter, CHAT).tokens).startswith("system:Rules.;")


@pytest.mark.parametrize(
    ("pattern", "thinks"),
    [("*gemma-4*", False), ("Qwen-Qwen3-0.6B*", True), ("GLM-4.7*", True), ("*gpt-oss*", True)],
)
def test_thinking_is_left_to_the_template(llama_cpp_models, pattern, thinks):
    assert thinks_by_default(min((llama_cpp_models / "templates").glob(pattern)).read_text(), {}) == thinks


def test_template_args_reach_the_template(llama_cpp_models):
    source = min((llama_cpp_models / "templates").glob("*gpt-oss*")).read_text()
    template = ChatTemplate(source, bos="", eos="", arguments={"reasoning_effort": "low"})
    assert "Reasoning: low" in template.render([Message(role="user", content="Hi")])


SEVERAL_SYSTEMS = tuple(
    Message(role=role, content=f"text-{number}")
    for number, role in enumerate(("system", "system", "user", "system", "assistant", "system", "user"))
)


@pytest.mark.parametrize("name", ["Qwen3.5-4B", "openai-gpt-oss-120b", GEMMA, MISTRAL])
def test_every_system_message_reaches_the_model_in_its_place(real, name):
    shown = re.findall(r"text-(\d)", template(real(name)).render(SEVERAL_SYSTEMS))
    assert "".join(shown) == "0123456"


def test_later_system_messages_keep_the_turns_alternating():
    assert template(PLAIN).render(SEVERAL_SYSTEMS) == (
        "system:text-0\n\ntext-1;user:text-2\n\ntext-3;assistant:text-4;user:text-5\n\ntext-6;"
    )
    assert template(PLAIN).render(SEVERAL_SYSTEMS[2::4]) == "user:text-2;user:text-6;"


@pytest.mark.parametrize(("thinking", "after"), [(True, "open"), (False, "no")])
def test_the_smollm3_template_writes_calls_back_and_can_think(thinking, after):
    chat = template(template_text(packaged_entries()["smollm3-3b"]), thinking=thinking)
    chat.require_tools()
    text = chat.render(TWO_CALLS, [PROBE_TOOL])
    assert '<tool_call>\n{"name": "First", "arguments": {"a": "é"}}\n</tool_call>\n<tool_call>' in text
    assert re.search("probe-description.*Hello.*{broken.*result one.*result two", text, re.DOTALL)
    assert (chat.thinking_after(text), chat.notes) == (after, [])
