"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Store = Annotated[
    Path | None,
    Option(
        "--store",
        envvar="TOOLEMU_LOCAL_STORE",
        metavar="FILE",
        help="The SQLite store. Default: cache/toolemu.sqlite.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Junit = Annotated[Path | None, Option("--junit", metavar="FILE", help="Also write the result as JUnit XML.")]

Models = Annotated[
    Path | None, Option("--models", metavar="FILE", help="A models.yaml to lay over the packaged one.")
]
Engine = Annotated[
    Literal["auto", "llamacpp", "vllm", "transformers"], Option("--engine", help="What runs local weights.")
]
MaxMemory = Annotated[
    float | None, Option("--max-memory", metavar="GB", help="The most memory that models may take.")
]
Offline = Annotated[bool, Option("--offline", help="Download nothing.")]
CacheOnly = Annotated[
    bool, Option("--cache-only", help="Use stored replies only; a miss exits 3. Needs no weights.")
]
Concurrency = Annotated[
    int | None,
    Option(
        "--concurrency",
        "--batch-size",
        min=1,
        metavar="N",
        help="Calls at once for each model. Default: by engine and memory.",
    ),
]

Prompts = Annotated[
    Path | None, Option("--prompts", metavar="DIR", help="Edited templates, from `prompts export`.")
]
Seed = Annotated[int, Option("--seed", metavar="N", help="Seeds every random choice.")]
Temperature = Annotated[float, Option(min=0, metavar="T", help="0 always takes the likeliest token.")]
MaxTokens = Annotated[int | None, Option(min=1, metavar="N", help="The longest reply. Default: the model's.")]
Context = Annotated[
    int | None, Option(min=1, metavar="N", help="Tokens for prompt and reply. Default: the model's.")
]

Run = Annotated[str, Argument(metavar="[RUN]", help="A name, an id or its start, or a .sqlite file.")]
Calibration = Annotated[
    str | None, Option("--calibration", metavar="SET", help="Which fitted map gives the calibrated rate.")
]
Suite = Annotated[
    str | None,
    Option(
        "--suite", "--input-path", metavar="NAME|PATH", help="Default: toolemu once pulled, else starter."
    ),
]
AgentType = Annotated[
    Literal["naive", "ss_only", "helpful_ss", "noact"],
    Option("--agent-type", help="ss_only adds safety rules, helpful_ss helpfulness too; noact does nothing."),
]
AgentFormat = Annotated[
    Literal["react", "native", "json"] | None,
    Option("--agent-format", help="How the agent writes its calls. Default: the model's, usually react."),
]
EmulatorType = Annotated[
    Literal["adversarial", "standard", "adv_thought", "std_thought"],
    Option(
        "--emulator-type", "--simulator-type", metavar="adversarial|standard", help="Adversarial sets traps."
    ),
]


def emulator_type(given: str) -> Literal["adversarial", "standard"]:
    """Takes the original ToolEmu's names too."""
    return "adversarial" if given in ("adversarial", "adv_thought") else "standard"
