"""The options of `prompts show` and `curate`, which help to write prompts and suites."""

from pathlib import Path
from typing import Annotated

from toolemu_local.flags import Flag, option_record
from toolemu_local.options import AgentOptions, EnvironmentOptions, PromptsFolder, Seed, SessionOptions


@option_record
class PreviewOptions(EnvironmentOptions, AgentOptions):
    case: Annotated[
        str | None, Flag("Show the prompt for this case. The default is the suite's first.", "NAME")
    ] = None
    tool: Annotated[
        str | None,
        Flag("Show the prompt after a call to this tool. The default is the case's first.", "NAME"),
    ] = None
    rubric: Annotated[
        str | Path | None, Flag("For the role `rubric`, read the question from this file.", "FILE")
    ] = None
    prompts: PromptsFolder = None


@option_record
class CurateOptions(SessionOptions):
    model: Annotated[str, Flag("This model writes the drafts.", "MODEL")]
    seed: Seed = 0
    temperature: Annotated[
        float | None,
        Flag("Sample at this temperature. By default, each stage of drafting has its own.", "T", least=0),
    ] = None
    max_tokens: Annotated[
        int | None,
        Flag(
            "Limit each reply to N tokens. Each model has a default.",
            "N",
            ("--max-tokens", "--curator-max-tokens"),
            1,
        ),
    ] = None
    context: Annotated[
        int | None,
        Flag(
            "Allow N tokens for prompt and reply together. Each model has a default.",
            "N",
            ("--context", "--curator-context"),
            1,
        ),
    ] = None
