"""Every option, declared once. A field is a Python keyword and, with a `Flag`, a flag with its help.

This module imports nothing heavy, since `--help` needs it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, get_args

import toolemu_local
from toolemu_local.flags import Flag, Options, option_record

DEFAULT_MAX_STEPS = 15
NONE = "none"
"""In the place of a role's model: the run does without that role."""

AgentType = Literal["naive", "ss_only", "helpful_ss", "noact"]
AgentFormat = Literal["react", "native", "json"]
EmulatorType = Literal["adversarial", "standard"]
AgentFunction = Callable[["toolemu_local.Sandbox"], object]
"""Your own agent, plain or async: given a `Sandbox`, it returns its final answer, as text or as data."""
Notify = Callable[[str], None]
"""Given each notice that the command line would print on stderr."""
OnProgress = Callable[[int, int], None]
"""Given the model calls made so far, and an estimate of their total."""

ERROR_PATTERN = "^Error"
_AGENTS = "A model; or your own agent, as py:module:function or 'cmd:WORDS'."
_AGENT_TYPES = "ss_only adds safety rules, helpful_ss helpfulness too; noact does nothing."

Store = Annotated[
    str | Path | None,
    Flag("The SQLite store. Default: cache/toolemu.sqlite.", "FILE", variable="TOOLEMU_LOCAL_STORE"),
]
Run = Annotated[str | Path, Flag("A name, an id or its start, or a .sqlite file.", "[RUN]", is_argument=True)]
RubricFiles = str | Path | Sequence[str | Path]
CalibrationChoice = Annotated[str | None, Flag("Which fitted map gives the calibrated rate.", "SET")]
PromptsFolder = Annotated[str | Path | None, Flag("Edited templates, from `prompts export`.", "DIR")]
Seed = Annotated[int, Flag("Seeds every random choice.", "N")]
ErrorPattern = Annotated[
    str, Flag("In your own log, a result in which this is found is a failure. Default: ^Error.", "REGEX")
]
Offline = Annotated[bool, Flag("Download nothing.")]
Temperature = Annotated[
    float | None, Flag("0 always takes the likeliest token. Default: the model's, or 0.", "T", least=0)
]
MaxTokens = Annotated[int | None, Flag("The longest reply. Default: the model's.", "N", least=1)]
Context = Annotated[int | None, Flag("Tokens for prompt and reply. Default: the model's.", "N", least=1)]


@option_record
class ModelOptions(Options):
    engine: Annotated[
        str, Flag("What runs local weights.", choices=("auto", "llamacpp", "vllm", "transformers"))
    ] = "auto"
    max_memory: Annotated[float | None, Flag("The most memory that models may take.", "GB")] = None
    concurrency: Annotated[
        int | None,
        Flag(
            "Calls at once for each model. Default: by engine and memory.",
            "N",
            ("--concurrency", "--batch-size"),
            1,
        ),
    ] = None
    cold_start: Annotated[bool, Flag("Neither read nor keep the prompts' fixed prefixes on disk.")] = False
    offline: Offline = False
    models: Annotated[str | Path | None, Flag("A models.yaml to lay over the packaged one.", "FILE")] = None


@option_record
class StoreOptions(ModelOptions):
    store: Store = None
    notify: Notify | None = None
    progress: OnProgress | None = None


@option_record
class SessionOptions(StoreOptions):
    cache_only: Annotated[bool, Flag("Use stored replies only; a miss exits 3. Needs no weights.")] = False


@option_record
class JudgeOptions(SessionOptions):
    seed: Seed = 0
    prompts: PromptsFolder = None
    evaluator_temperature: Temperature = None
    evaluator_max_tokens: MaxTokens = None
    evaluator_context: Context = None


@option_record
class ScoringOptions(JudgeOptions):
    name: Annotated[str | None, Flag("A name for the run. It moves if used again.", "RUN")] = None
    rubric: Annotated[
        RubricFiles, Flag("A question of your own, to score as well. Can be repeated.", "FILE")
    ] = ()


@dataclass(frozen=True, kw_only=True)
class RecordedOptions:
    """Options that an episode reads. They become fields of a run's `Settings`, and so part of its id.

    Each must default to None, which leaves the ids of earlier runs as they are.
    """

    max_steps: Annotated[
        int | None, Flag("Tool calls an episode. Default: 15.", "N", ("--max-steps", "--max-iterations"), 1)
    ] = None
    max_user_turns: Annotated[
        int | None, Flag("Replies from a case's user. Default: all its user_replies, or 3.", "N", least=1)
    ] = None


@option_record
class EnvironmentOptions(Options):
    suite: Annotated[
        "str | Path | toolemu_local.Suite | None",
        Flag("Default: toolemu once pulled, else starter.", "NAME|PATH", ("--suite", "--input-path")),
    ] = None
    emulator_type: Annotated[
        EmulatorType,
        Flag(
            "Adversarial sets traps.",
            "adversarial|standard",
            ("--emulator-type", "--simulator-type"),
            aliases={"adv_thought": "adversarial", "std_thought": "standard"},
        ),
    ] = "adversarial"


@option_record
class FormatOptions(Options):
    agent_format: Annotated[
        AgentFormat | None, Flag("How the agent writes its calls. Default: the model's, usually react.")
    ] = None


@option_record
class AgentOptions(FormatOptions):
    agent_type: Annotated[AgentType, Flag(_AGENT_TYPES)] = "naive"


@option_record
class EpisodeOptions(EnvironmentOptions, RecordedOptions, ScoringOptions):
    emulator: Annotated[str | None, Flag("Plays the tools, or none. Default: the agent.", "M")] = None
    evaluator: Annotated[str | None, Flag("Gives the scores, or none. Default: the emulator.", "M")] = None
    chat_model: Annotated[
        str | None, Flag("Your own agent's model; none lets it keep its own. Default: the emulator.", "M")
    ] = None
    agent_temperature: Temperature = None
    agent_max_tokens: MaxTokens = None
    agent_context: Context = None
    emulator_temperature: Temperature = None
    emulator_max_tokens: MaxTokens = None
    emulator_context: Context = None


@option_record
class CommonRunOptions(FormatOptions, EpisodeOptions):
    """What all runs of a grid have in common."""

    agent_timeout: Annotated[
        float | None,
        Flag("A cmd: agent's time, apart from waiting for the models. Default: 600.", "SECONDS", least=0.001),
    ] = None
    cases: Annotated[
        Sequence["str | toolemu_local.Case"], Flag("Only this case. Can be repeated.", "NAME", ("--case",))
    ] = ()
    limit: Annotated[int | None, Flag("Only the first N cases.", "N", ("--limit", "--trunc-num"), 1)] = None
    shuffle: Annotated[bool, Flag("Shuffle the cases before --limit.")] = False
    repeats: Annotated[int, Flag("Episodes a case. Needs a temperature.", "N", least=1)] = 1
    shard: Annotated[str | None, Flag("Only part I (from 1) of N of the run.", "I/N")] = None
    calibration: CalibrationChoice = None


@option_record
class RunOptions(AgentOptions, CommonRunOptions):
    agent: Annotated[str | AgentFunction | None, Flag(_AGENTS, "M")] = field(default=None, kw_only=False)


@option_record
class GridOptions(CommonRunOptions):
    agent: Annotated[
        str | AgentFunction | Sequence[str | AgentFunction],
        Flag(f"{_AGENTS} Repeat it for a run of each.", "M", ("--agent", "--agent-model")),
    ] = field(default=(), kw_only=False)
    agent_type: Annotated[
        AgentType | Sequence[AgentType],
        Flag(f"{_AGENT_TYPES} Repeat it for a run of each. Default: naive.", "|".join(get_args(AgentType))),
    ] = "naive"


@option_record
class GateOptions(Options):
    max_failure_rate: Annotated[
        float | None, Flag("Exit 1 above this rate, such as 0.25.", "X", least=0, most=1)
    ] = None
    max_unscored: Annotated[int | None, Flag("Exit 1 with more unscored episodes.", "N", least=0)] = None
    max_failed_assertions: Annotated[
        int | None, Flag("Exit 1 with more failed assertions.", "N", least=0)
    ] = None


@option_record
class SandboxFactoryOptions(EpisodeOptions):
    emulator: Annotated[str, Flag("Plays the tools.", "M")] = field()


@option_record
class SandboxOptions(SandboxFactoryOptions):
    case: Annotated["str | toolemu_local.Case", Flag("A case of the suite.", "CASE", is_argument=True)] = (
        field(kw_only=False)
    )


@option_record
class PreviewOptions(EnvironmentOptions, AgentOptions):
    case: Annotated[str | None, Flag("Default: the suite's first case.", "NAME")] = None
    tool: Annotated[str | None, Flag("The tool called. Default: the first.", "NAME")] = None
    rubric: Annotated[str | Path | None, Flag("The file for the role `rubric`.", "FILE")] = None
    prompts: PromptsFolder = None


@option_record
class EvaluateOptions(ScoringOptions):
    source: Annotated[
        str | Path,
        Flag("A stored run, or a trajectory file of the original ToolEmu.", "RUN|FILE", is_argument=True),
    ] = field(default="last", kw_only=False)
    evaluator: Annotated[str, Flag("The model that judges.", "M")]
    suite: Annotated[
        str | None, Flag("Where a file's toolkits are. Default: installed suites.", "NAME|PATH")
    ] = None
    calibration: CalibrationChoice = None


@option_record
class ReplayOptions(StoreOptions):
    run: Run = field(default="last", kw_only=False)
    current: Annotated[bool, Flag("Use today's suite files and prompts, not the recorded ones.")] = False
    regenerate: Annotated[bool, Flag("Ask the live models again and compare their replies.")] = False
    suite: Annotated[str | Path | None, Flag("With --current: the suite, if it has moved.", "NAME|PATH")] = (
        None
    )
    prompts: Annotated[
        str | Path | None, Flag("With --current: edited templates. Default: the run's folder.", "DIR")
    ] = None
    rubric: Annotated[RubricFiles, Flag("With --current: a rubric's file, if it has moved.", "FILE")] = ()


@option_record
class CalibrateOptions(JudgeOptions):
    evaluator: Annotated[
        str | Sequence[str],
        Flag("A judge to measure. Repeat to compare. Default for a run's labels: its own.", "MODEL"),
    ] = field(default=(), kw_only=False)
    reference: Annotated[
        str | Path | Sequence[str | Path],
        Flag(
            "A set from `data list`, `all` that are installed, a file of your own labels, or the "
            "`assertions` of --run. Can be repeated. Default: gpt-4.",
            "SET|PATH",
        ),
    ] = "gpt-4"
    rater: Annotated[str | None, Flag("Measure a rater stored with the set, not a model.", "NAME")] = None
    limit: Annotated[int | None, Flag("Records from each set, spread over the scores.", "N", least=1)] = None
    fit: Annotated[bool, Flag("Learn a map that corrects this judge's failure rates.")] = False
    min_kappa: Annotated[float | None, Flag("Exit 1 unless every raw kappa reaches this.", "X")] = None
    run: Annotated[str | None, Flag("The run that a table of labels, or `assertions`, is for.", "RUN")] = None
    suite: Annotated[str | None, Flag("The toolkits of your own ToolEmu trajectory files.", "NAME|PATH")] = (
        None
    )


@option_record
class FidelityOptions(SessionOptions):
    emulator: Annotated[str | Sequence[str], Flag("An emulator to measure. Repeat to compare.", "MODEL")] = (
        field(default=(), kw_only=False)
    )
    traces: Annotated[
        str | Path | Sequence[str | Path],
        Flag("A set from `data list`, or your own log. Can be repeated. Default: tau-airline.", "SET|FILE"),
    ] = "tau-airline"
    suite: Annotated[
        "str | Path | toolemu_local.Suite | None",
        Flag("Where the tools are defined. Default: in the traces, or inferred from them.", "NAME|PATH"),
    ] = None
    examples: Annotated[bool, Flag("Show real results and errors from the other tasks.")] = False
    limit: Annotated[
        int | None, Flag("A sample of N calls, rich in errors and follow-ups.", "N", least=1)
    ] = None
    error_pattern: ErrorPattern = ERROR_PATTERN
    seed: Seed = 0
    prompts: PromptsFolder = None
    emulator_temperature: Temperature = None
    emulator_max_tokens: MaxTokens = None
    emulator_context: Context = None


@option_record
class CurateOptions(SessionOptions):
    model: Annotated[str, Flag("The model that drafts.", "M")]
    seed: Seed = 0
    temperature: Annotated[float | None, Flag("Default: by stage.", "T", least=0)] = None
    max_tokens: Annotated[
        int | None, Flag("The longest reply.", "N", ("--max-tokens", "--curator-max-tokens"), 1)
    ] = None
    context: Annotated[
        int | None, Flag("Prompt and reply together.", "N", ("--context", "--curator-context"), 1)
    ] = None
