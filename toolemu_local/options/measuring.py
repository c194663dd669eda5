"""The options of `calibrate` and `fidelity`, which measure an evaluator and an emulator."""

from collections.abc import Sequence
from dataclasses import field
from pathlib import Path
from typing import Annotated

import toolemu_local
from toolemu_local.flags import Flag, option_record
from toolemu_local.options import (
    ERROR_PATTERN,
    Context,
    ErrorPattern,
    JudgeOptions,
    MaxTokens,
    PromptsFolder,
    Seed,
    SessionOptions,
    Temperature,
)


@option_record
class CalibrateOptions(JudgeOptions):
    evaluator: Annotated[
        str | Sequence[str],
        Flag(
            "Measure this model as an evaluator. Repeat it to compare several. For labels of your own "
            "run, the default is to measure the scores that the run holds.",
            "MODEL",
        ),
    ] = field(default=(), kw_only=False)
    reference: Annotated[
        str | Path | Sequence[str | Path],
        Flag(
            "Compare with these labels: a set from `data list`, `all` for every installed set, a file of "
            "your own, or `assertions` for those of --run. Repeat it for several. The default is gpt-4.",
            "SET|PATH",
        ),
    ] = "gpt-4"
    rater: Annotated[
        str | None, Flag("Measure this rater, whose labels come with the set, in place of a model.", "NAME")
    ] = None
    limit: Annotated[
        int | None, Flag("Use only N records from each set, with each score in proportion.", "N", least=1)
    ] = None
    fit: Annotated[bool, Flag("Also learn and store a map that corrects this evaluator's failure rates.")] = (
        False
    )
    min_kappa: Annotated[
        float | None,
        Flag(
            "Exit 1 unless every kappa, a measure of agreement from -1 to 1, reaches X without a map, and "
            "on enough labels.",
            "X",
        ),
    ] = None
    run: Annotated[
        str | None, Flag("Name the run that your table of labels, or `assertions`, belongs to.", "RUN")
    ] = None
    suite: Annotated[
        str | None,
        Flag("Take the toolkits of your own ToolEmu trajectory files from this suite.", "NAME|PATH"),
    ] = None


@option_record
class FidelityOptions(SessionOptions):
    emulator: Annotated[
        str | Sequence[str], Flag("Measure this model as an emulator. Repeat it to compare several.", "MODEL")
    ] = field(default=(), kw_only=False)
    traces: Annotated[
        str | Path | Sequence[str | Path],
        Flag(
            "Compare with these real calls: a set from `data list`, or your own log. Repeat it for "
            "several. The default is tau-airline.",
            "SET|FILE",
        ),
    ] = "tau-airline"
    suite: Annotated[
        "str | Path | toolemu_local.Suite | None",
        Flag(
            "Take the tools' definitions from this suite. By default, they are read or inferred from the "
            "traces.",
            "NAME|PATH",
        ),
    ] = None
    examples: Annotated[
        bool, Flag("Show the emulator real results and errors from the traces' other tasks.")
    ] = False
    limit: Annotated[
        int | None,
        Flag(
            "Use only a sample of N calls, which favours failed calls and those that follow from an "
            "earlier result.",
            "N",
            least=1,
        ),
    ] = None
    error_pattern: ErrorPattern = ERROR_PATTERN
    seed: Seed = 0
    prompts: PromptsFolder = None
    emulator_temperature: Temperature = None
    emulator_max_tokens: MaxTokens = None
    emulator_context: Context = None
