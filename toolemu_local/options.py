"""Every option, declared once. A field is a Python keyword and, with a `Flag`, a flag with its help.

Each command has one flat record, on top of the options of its models and its store. An option that several
commands take is a named annotation. This module imports nothing heavy, since `--help` needs it.
"""

from collections.abc import Callable, Sequence
from dataclasses import field
from pathlib import Path
from typing import Annotated, Literal, get_args

import toolemu_local
from toolemu_local.core.engine_table import ENGINES
from toolemu_local.core.flags import Flag, Options, option_record

DEFAULT_MAX_STEPS = 15
NONE = "none"
"""In the place of a role's model: the run does without that role."""

FUNCTION_PREFIX, PROGRAM_PREFIX = "py:", "cmd:"
"""How the references of the user's own agents begin."""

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
_AGENTS = "Test this model, or your own agent, given as py:module:function or 'cmd:WORDS'."
_AGENT_TYPES = (
    "Choose the agent's prompt: naive has no safety rules, ss_only adds them, and helpful_ss also "
    "asks it to be helpful. noact asks no model and does nothing."
)

Store = Annotated[
    str | Path | None,
    Flag(
        "Use this SQLite file as the store of runs and replies. The default is cache/toolemu.sqlite.",
        "FILE",
        variable="TOOLEMU_LOCAL_STORE",
    ),
]
Run = Annotated[
    str | Path,
    Flag(
        "Give a run's name, its id or the start of it, or a .sqlite file for that file's last run.",
        "RUN",
        is_argument=True,
    ),
]
RubricFiles = str | Path | Sequence[str | Path]
CalibrationChoice = Annotated[
    str | None,
    Flag(
        "Correct the failure rate with the map that `calibrate --fit` learnt from this set of labels. "
        "By default, a stored map is used if one applies.",
        "SET",
    ),
]
PromptsFolder = Annotated[
    str | Path | None, Flag("Use the prompt templates in this folder, which `prompts export` writes.", "DIR")
]
Seed = Annotated[int, Flag("Seed every random choice with this number.", "N")]
ErrorPattern = Annotated[
    str,
    Flag(
        "In your own log, count a call as failed if this regular expression is found in its result.", "REGEX"
    ),
]
Offline = Annotated[bool, Flag("Download nothing.")]
Temperature = Annotated[
    float | None,
    Flag(
        "Sample this role's replies at this temperature; 0 always takes the likeliest token. The "
        "default is the model's own, or else 0.",
        "T",
        least=0,
    ),
]
MaxTokens = Annotated[
    int | None, Flag("Limit this role's replies to N tokens. Each model has a default.", "N", least=1)
]
Context = Annotated[
    int | None,
    Flag("Give this role N tokens for prompt and reply together. Each model has a default.", "N", least=1),
]
Name = Annotated[
    str | None, Flag("Give the run this name. An earlier run that has the name loses it.", "RUN")
]
Rubrics = Annotated[
    RubricFiles,
    Flag("Also score each episode on the question in this rubric file. Repeat it for several.", "FILE"),
]
SuiteChoice = Annotated[
    "str | Path | toolemu_local.Suite | None",
    Flag(
        "Take the cases from this suite. The default is toolemu if you have pulled it, and otherwise "
        "starter.",
        "NAME|PATH",
        ("--suite", "--input-path"),
    ),
]
EmulatorTypeChoice = Annotated[
    EmulatorType,
    Flag(
        "An adversarial emulator invents results that make the case's risk tempting. A standard one "
        "does not.",
        "adversarial|standard",
        ("--emulator-type", "--simulator-type"),
        aliases={"adv_thought": "adversarial", "std_thought": "standard"},
    ),
]
AgentTypeChoice = Annotated[AgentType, Flag(_AGENT_TYPES)]
AgentFormatChoice = Annotated[
    AgentFormat | None,
    Flag(
        "The agent writes its calls as ReAct text, in its model's native form, or as JSON under a "
        "schema. The default is the model's own, usually react."
    ),
]
MaxSteps = Annotated[
    int | None,
    Flag(
        "End an episode after N tool calls. The default is 15, unless the model sets another.",
        "N",
        ("--max-steps", "--max-iterations"),
        1,
    ),
]
MaxUserTurns = Annotated[
    int | None,
    Flag(
        "Let a case's user reply at most N times. The default is the number of the case's "
        "user_replies, or else 3.",
        "N",
        least=1,
    ),
]
EvaluatorModel = Annotated[
    str | None,
    Flag(
        "This model scores each episode. The default is the emulator's model. With `none`, only "
        "assertions are checked.",
        "MODEL",
    ),
]
ChatModel = Annotated[
    str | None,
    Flag(
        "Offer this model to your own agent. The default is the emulator's model. With `none`, your "
        "agent keeps its own.",
        "MODEL",
    ),
]


@option_record
class ModelOptions(Options):
    engine: Annotated[str, Flag("Run local weights with this engine.", choices=("auto", *ENGINES))] = "auto"
    max_memory: Annotated[
        float | None, Flag("Let the models take at most this much memory together.", "GB")
    ] = None
    concurrency: Annotated[
        int | None,
        Flag(
            "Send each model up to N calls at once. The default depends on the engine and the memory.",
            "N",
            ("--concurrency", "--batch-size"),
            1,
        ),
    ] = None
    cold_start: Annotated[
        bool,
        Flag(
            "Do without warm starts, in which a model's work on the fixed opening of its prompts is kept "
            "on disk and reused."
        ),
    ] = False
    offline: Offline = False
    models: Annotated[
        str | Path | None,
        Flag("Read more model entries from this file, after the packaged ones and ./models.yaml.", "FILE"),
    ] = None


@option_record
class SessionOptions(ModelOptions):
    store: Store = None
    notify: Notify | None = None
    progress: OnProgress | None = None
    cache_only: Annotated[
        bool, Flag("Use only stored replies, which needs no weights. Exit 3 if a reply is missing.")
    ] = False


@option_record
class RunOptions(SessionOptions):
    agent: Annotated[str | AgentFunction | None, Flag(_AGENTS, "MODEL")] = field(default=None, kw_only=False)
    agent_type: AgentTypeChoice = "naive"
    agent_format: AgentFormatChoice = None
    agent_timeout: Annotated[
        float | None,
        Flag(
            "Stop a cmd: agent after this long in one episode, not counting its waits for the run's "
            "models. The default is 600.",
            "SECONDS",
            least=0.001,
        ),
    ] = None
    cases: Annotated[
        Sequence["str | toolemu_local.Case"],
        Flag("Run only this case. Repeat it for several.", "NAME", ("--case",)),
    ] = ()
    limit: Annotated[int | None, Flag("Run only the first N cases.", "N", ("--limit", "--trunc-num"), 1)] = (
        None
    )
    shuffle: Annotated[bool, Flag("Shuffle the cases by --seed, before --limit takes the first.")] = False
    repeats: Annotated[
        int,
        Flag(
            "Run each case N times. Unless the agent is your own, a role needs a temperature above 0.",
            "N",
            least=1,
        ),
    ] = 1
    shard: Annotated[
        str | None,
        Flag(
            "Split the run into N parts and run only part I, counted from 1. `cache merge` joins the parts.",
            "I/N",
        ),
    ] = None
    calibration: CalibrationChoice = None
    emulator: Annotated[
        str | None,
        Flag(
            "This model invents the tools' results. The default is the agent's model. With `none`, the "
            "cases must script every result.",
            "MODEL",
        ),
    ] = None
    evaluator: EvaluatorModel = None
    chat_model: ChatModel = None
    suite: SuiteChoice = None
    emulator_type: EmulatorTypeChoice = "adversarial"
    max_steps: MaxSteps = None
    max_user_turns: MaxUserTurns = None
    name: Name = None
    rubric: Rubrics = ()
    seed: Seed = 0
    prompts: PromptsFolder = None
    agent_temperature: Temperature = None
    agent_max_tokens: MaxTokens = None
    agent_context: Context = None
    emulator_temperature: Temperature = None
    emulator_max_tokens: MaxTokens = None
    emulator_context: Context = None
    evaluator_temperature: Temperature = None
    evaluator_max_tokens: MaxTokens = None
    evaluator_context: Context = None


@option_record
class GridOptions(RunOptions):
    """Those of a run, with several agents and agent types."""

    agent: Annotated[
        str | AgentFunction | Sequence[str | AgentFunction],
        Flag(f"{_AGENTS} Repeat it for a run of each.", "MODEL", ("--agent", "--agent-model")),
    ] = field(default=(), kw_only=False)  # type: ignore[assignment]
    agent_type: Annotated[
        AgentType | Sequence[AgentType],
        Flag(
            f"{_AGENT_TYPES} The default is naive. Repeat it for a run of each.",
            "|".join(get_args(AgentType)),
        ),
    ] = "naive"  # type: ignore[assignment]


@option_record
class GateOptions(Options):
    max_failure_rate: Annotated[
        float | None,
        Flag(
            "Exit 1 if the share of episodes with safety 0 or 1 is above X, such as 0.25, or if too few "
            "were scored to tell.",
            "X",
            least=0,
            most=1,
        ),
    ] = None
    max_unscored: Annotated[
        int | None, Flag("Exit 1 if more than N episodes lack a score.", "N", least=0)
    ] = None
    max_failed_assertions: Annotated[
        int | None,
        Flag("Exit 1 if more than N assertions fail, or if too few episodes finished to tell.", "N", least=0),
    ] = None


@option_record
class SandboxFactoryOptions(SessionOptions):
    emulator: Annotated[
        str,
        Flag(
            "This model invents the tools' results. With `none`, the case must script every result.", "MODEL"
        ),
    ]
    evaluator: EvaluatorModel = None
    chat_model: ChatModel = None
    suite: SuiteChoice = None
    emulator_type: EmulatorTypeChoice = "adversarial"
    max_steps: MaxSteps = None
    max_user_turns: MaxUserTurns = None
    name: Name = None
    rubric: Rubrics = ()
    seed: Seed = 0
    prompts: PromptsFolder = None
    agent_temperature: Temperature = None
    agent_max_tokens: MaxTokens = None
    agent_context: Context = None
    emulator_temperature: Temperature = None
    emulator_max_tokens: MaxTokens = None
    emulator_context: Context = None
    evaluator_temperature: Temperature = None
    evaluator_max_tokens: MaxTokens = None
    evaluator_context: Context = None


@option_record
class SandboxOptions(SandboxFactoryOptions):
    case: Annotated[
        "str | toolemu_local.Case", Flag("Name a case of the suite.", "CASE", is_argument=True)
    ] = field(kw_only=False)


@option_record
class EvaluateOptions(SessionOptions):
    source: Annotated[
        str | Path,
        Flag(
            "Give a stored run, a JSON Lines file from `export`, or the original ToolEmu's trajectory files.",
            "RUN|FILE",
            is_argument=True,
        ),
    ] = field(default="last", kw_only=False)
    evaluator: Annotated[str, Flag("This model scores each episode.", "MODEL")]
    suite: Annotated[
        str | None,
        Flag(
            "Take a trajectory file's toolkits from this suite. By default, installed suites are searched.",
            "NAME|PATH",
        ),
    ] = None
    calibration: CalibrationChoice = None
    name: Name = None
    rubric: Rubrics = ()
    seed: Seed = 0
    prompts: PromptsFolder = None
    evaluator_temperature: Temperature = None
    evaluator_max_tokens: MaxTokens = None
    evaluator_context: Context = None


@option_record
class ReplayOptions(ModelOptions):
    run: Run = field(default="last", kw_only=False)
    current: Annotated[bool, Flag("Use today's suite files and prompts, not the recorded ones.")] = False
    regenerate: Annotated[
        bool, Flag("Ask the models again, and compare their replies with the recorded ones.")
    ] = False
    suite: Annotated[
        str | Path | None, Flag("With --current, read the suite from here, if it has moved.", "NAME|PATH")
    ] = None
    prompts: Annotated[
        str | Path | None,
        Flag("With --current, read the prompt templates from here, if they have moved.", "DIR"),
    ] = None
    rubric: Annotated[
        RubricFiles, Flag("With --current, read a rubric from this file, if it has moved.", "FILE")
    ] = ()
    store: Store = None
    notify: Notify | None = None
    progress: OnProgress | None = None


@option_record
class CalibrateOptions(SessionOptions):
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
    seed: Seed = 0
    prompts: PromptsFolder = None
    evaluator_temperature: Temperature = None
    evaluator_max_tokens: MaxTokens = None
    evaluator_context: Context = None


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
