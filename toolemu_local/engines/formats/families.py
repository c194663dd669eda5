"""The marks of each family of models, and where a text uses one rather than quotes it.

A new family is one entry of `FAMILIES`.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple


class Reasoning(NamedTuple):
    """Marks as the model writes them: `open`, the reasoning, `close`, `gap`, `answer`, the answer."""

    open: str
    close: str
    gap: str = ""
    answer: str = ""
    """Comes before the answer also where there was no reasoning."""
    channels: bool = False
    """The reply is a row of messages, each with a header. Such a model cannot be told not to think."""
    chunks: bool = False
    """Its template takes earlier reasoning as a part of the content, and not under a key."""


class CallForm(NamedTuple):
    """Regular expressions for a call. Any form may stand between `CALL_OPEN` and `CALL_CLOSE` tags."""

    start: str
    """Has a group `name`, unless the body names the tool."""
    body: Literal["json", "envelope", "tags", "gemma", "python"] = "json"
    """An envelope is JSON with a name and arguments, or a list of such."""
    end: str = "(?!)"
    argument: tuple[str, str] = ("(?!)", "(?!)")
    """For `tags`: what comes before a value, with the key as its one group, and what comes after it."""
    bare: bool = False
    """An answer could look like this, so it is a call only if it names a tool that was offered."""
    any_name: bool = False
    """A bare form that is plain enough to be a call of an unknown tool too, wherever tools were offered."""


class Family(NamedTuple):
    reasoning: Reasoning | None = None
    calls: tuple[CallForm, ...] = ()
    endings: tuple[str, ...] = ()
    """Tokens that end a reply, which a model's files do not always list."""


_CALL_WORD = r"(?i:(?:tool|function)[_▁]?calls?)"
CALL_OPEN = rf"(?!<tool_call\|>)<[^<>\s/]*?{_CALL_WORD}(?![^<>\s]*end)[^<>\s]*>"
CALL_CLOSE = rf"</[^<>\s]*?{_CALL_WORD}[^<>\s]*>|<[^<>\s]*?{_CALL_WORD}[^<>\s]*end[^<>\s]*>|<tool_call\|>"
HEADER_PART = r"(?:[ ]*(?:<\|(?:channel|constrain)\|>[ ]?\w+|to=[\w.-]+|json\b|code\b))"
"""Of the header of a message, in a reply with channels."""

_NAME = r"(?P<name>[\w.-]+)"
_ANY_NAME = r"(?P<name>[^<>\n]*?)"
_TYPE = r"""(?:"type"\s*:\s*"function"\s*,\s*)?"""
_LLAMA_ENVELOPE = rf'''\{{\s*{_TYPE}"name"\s*:\s*"[^"]*"\s*,\s*"(?:parameters|arguments)"'''
_ENVELOPE = rf"""\{{\s*{_TYPE}["'](?:name|function|arguments|parameters|tool_calls)["']\s*:"""

THINK = Reasoning("<think>", "</think>", gap="\n\n")

FAMILIES = {
    "muse": Family(
        Reasoning(" to=self<|message|>", "<|eom|>", "<|start|>assistant", " to=user<|message|>", True),
        (
            CallForm(  # MiniMax and DeepSeek V3.2 differ only in the tags' prefix.
                rf'(?:to=[\w.-]+<\|message\|>\s*(?:{CALL_OPEN}\s*)?)?<[^<>\s/]*invoke name="{_ANY_NAME}">',
                "tags",
                r"</[^<>\s]*invoke>",
                (r'<[^<>\s/]*parameter name="([^"]*)"[^<>]*>', r"</[^<>\s]*parameter>"),
            ),
        ),
        endings=("<|eot|>",),
    ),
    "gpt-oss": Family(
        Reasoning(
            "<|channel|>analysis<|message|>",
            "<|end|>",
            "<|start|>assistant",
            "<|channel|>final<|message|>",
            channels=True,
        ),
        (
            CallForm(
                rf"(?:<\|channel\|>\w+[ ]*)?\bto=(?:functions\.|(?=[\w.-]+{HEADER_PART}*<\|message\|>))"
                rf"{_NAME}{HEADER_PART}*(?:<\|message\|>)?",
                end=r"<\|call\|>",
            ),
        ),
        endings=("<|call|>", "<|return|>"),
    ),
    "gemma4": Family(
        Reasoning("<|channel>thought", "<channel|>"),
        (
            CallForm(rf"<\|tool_call>\s*(?:call:)?{_NAME}", "gemma"),
            CallForm(rf"\bcall:{_NAME}(?=\{{)", "gemma", bare=True),  # A server dropped the special tokens.
        ),
        endings=("<|tool_response>", "<turn|>"),
    ),
    "mistral": Family(
        Reasoning("[THINK]", "[/THINK]", chunks=True),
        (
            CallForm(rf"\[TOOL_CALLS]\s*{_NAME}(?:\[CALL_ID]\w*)?(?:\[ARGS])?"),
            CallForm(r"\[TOOL_CALLS]", "envelope"),
            CallForm(rf"(?<![\w:-]){_NAME}(?:\[ARGS]|(?=\{{))", bare=True),  # Likewise.
        ),
    ),
    "qwen3.5": Family(
        THINK,
        (
            CallForm(
                rf"<function={_ANY_NAME}(?:>|(?=[\n<{{])|\Z)",
                "tags",
                "</function>|</tool_call>",
                (r"<parameter=([^<>\n]*)>\n?", r"\n?</parameter>"),
            ),
        ),
    ),
    "glm": Family(
        THINK,
        (
            CallForm(
                rf"<tool_call>\s*{_NAME}(?=\s*(?:<arg_|</tool_call>|\{{|\Z))",
                "tags",
                "</tool_call>",
                (r"<arg_key>([^<>]*)</arg_key>\s*<arg_value>", "</arg_value>"),
            ),
        ),
        endings=("<|observation|>", "<|user|>"),
    ),
    "deepseek": Family(
        THINK, (CallForm(rf"<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?{_NAME}(?:<｜tool▁sep｜>)?"),)
    ),
    "kimi": Family(
        Reasoning("◁think▷", "◁/think▷"),
        (CallForm(rf"<\|tool_call_begin\|>\s*(?:functions\.)?{_NAME}(?::\d+)?\s*(?:{CALL_OPEN})?"),),
    ),
    "command-r": Family(
        Reasoning("<|START_THINKING|>", "<|END_THINKING|>", answer="<|START_RESPONSE|>"),
        (CallForm(r"<\|START_ACTION\|>", "envelope", r"<\|END_ACTION\|>"),),
        endings=("<|END_RESPONSE|>",),
    ),
    "llama": Family(
        calls=(
            CallForm(rf"(?:{CALL_OPEN}|<\|python_tag\|>)\s*(?=\[?{_NAME}\()", "python"),
            CallForm(r"<\|python_tag\|>", "envelope"),
            CallForm(rf"(?m:^[ ]*(?=(?:\[|(?=.*\)[ ]*$)){_NAME}\())", "python", bare=True),
            CallForm(rf"(?=(?:\[\s*)?{_ENVELOPE})", "envelope", bare=True),
            CallForm(rf"(?={_LLAMA_ENVELOPE})", "envelope", bare=True, any_name=True),
        )
    ),
    "hermes": Family(THINK, (CallForm(CALL_OPEN, "envelope"),)),  # Last: it takes calls of unknown forms too.
    **{
        tag: Family(Reasoning(f"<{tag}>", f"</{tag}>"))
        for tag in ("seed:think", "mm:think", "thought", "thinking", "reasoning")
    },
}
"""Where two forms match at one place, the earlier one is read."""

REASONINGS = tuple(dict.fromkeys(family.reasoning for family in FAMILIES.values() if family.reasoning))
CALL_FORMS = tuple(form for family in FAMILIES.values() for form in family.calls)


_QUOTES = "|".join(
    [
        r'"\s*:\s*"(?:[^"\\]|\\.)*+(?=\"\s*[,}])',  # A value in JSON,
        r'"\s*:\s*"(?:[^"\\\n]|\\.)*+\\?\Z',  # one that was cut off,
        r'[\[,=]\s*"(?:[^"\\\n]|\\.)*+(?="\s*[,\])])',  # an item or a keyword argument,
        r"(?:':|[\[,=])\s*'(?:[^'\\\n]|\\.)*+(?='\s*[,\]})])",  # and the same in Python.
        r'<\|"\|>.*?<\|"\|>',
        r"(?!\A`[^`\n]+`\s*\Z)(?<!`)`[^`\n]+`",
        *(
            f"{before}(?:(?!{before}).)*?{after}"
            for before, after in (form.argument for form in CALL_FORMS if form.body == "tags")
        ),
    ]
)
_QUOTED = re.compile(_QUOTES, re.DOTALL)
_QUOTED_OR_FENCED = re.compile(f"```.*?```|{_QUOTES}", re.DOTALL)
_IN_SENTENCE = re.compile(r"""(?:\w,? |["'(/])\0(?:\Z|["'/:]| [a-z]+\b(?![_(<{\[]))|.\0[.,;)?!]""")
"""Matches the text on both sides of a mark, which a NUL stands for."""


def used_marks(
    mark: re.Pattern[str], text: str, start: int = 0, *, fences_quote: bool = False
) -> Iterator[re.Match[str]]:
    """The matches from `start` on that are not quoted, in an argument or in a sentence."""
    quotes = (_QUOTED_OR_FENCED if fences_quote else _QUOTED).finditer(text, start)
    quote = (-1, -1)
    for found in mark.finditer(text, start):
        while quote[1] <= found.start() < len(text):
            quote = following.span() if (following := next(quotes, None)) else (len(text), len(text))
        around = f"{text[max(start, found.start() - 3) : found.start()]}\0{text[found.end() :][:40]}"
        if not quote[0] < found.start() < quote[1] and not _IN_SENTENCE.search(around):
            yield found
