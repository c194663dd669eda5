"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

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
EvaluatorTemperature = Annotated[float, Option("--evaluator-temperature", min=0, metavar="T")]
EvaluatorMaxTokens = Annotated[int | None, Option("--evaluator-max-tokens", min=1, metavar="N")]
EvaluatorContext = Annotated[int | None, Option("--evaluator-context", min=1, metavar="N")]
