"""What `--dry-run` says about the models."""

from collections.abc import Sequence

from toolemu_local.core.errors import counted
from toolemu_local.core.records import JsonObject
from toolemu_local.models.hardware import gigabytes
from toolemu_local.models.planning import ModelPlan
from toolemu_local.reports.console import say


def plan_json(plans: Sequence[ModelPlan]) -> JsonObject:
    return {
        "models": [plan.model_dump(mode="json") for plan in plans],
        "together": all(plan.turn in (None, 1) for plan in plans),
        "runnable": not any(plan.problem for plan in plans),
    }


def print_plans(model_sets: Sequence[Sequence[ModelPlan]]) -> None:
    """Print the plans of each run's models. A model that several runs have is shown once."""
    for plan in {plan.reference: plan for plans in model_sets for plan in plans}.values():
        say(plan.reference, "bold")
        for label, text in _rows(plan):
            say(f"  {label:<10}{text}".replace("\n", "\n" + " " * 12), "red" if label == "problem" else None)
    if swaps := list(filter(None, map(_turns, model_sets))):
        for turns in dict.fromkeys(swaps):
            say(f"The models do not fit together, so they take turns: {turns}.")
    elif any(sum(bool(plan.turn) for plan in plans) > 1 for plans in model_sets):
        say(
            f"The models that fit stay loaded together{', with one agent at a time' * (len(model_sets) > 1)}."
        )


def _turns(plans: Sequence[ModelPlan]) -> str | None:
    turns = sorted({plan.turn for plan in plans if plan.turn})
    groups = (" and ".join(plan.reference for plan in plans if plan.turn == turn) for turn in turns)
    return ", then ".join(groups) if len(turns) > 1 else None


def _rows(plan: ModelPlan) -> list[tuple[str, str]]:
    calls = f", {counted(plan.slots, 'call')} at once" if plan.slots else ""
    context = ("context", f"{plan.context} tokens{calls}")
    if plan.engine == "server":
        caveat = "not asked yet: the model may allow less context"
        if not plan.verified:
            caveat = "unverified: its weights cannot be seen"
        return [("engine", f"the server at {plan.device} ({caveat})"), context]
    rows = [
        ("engine", f"{plan.engine}, {plan.precision}, on {plan.device}"),
        context,
        ("memory", _memory(plan)),
        ("files", "\n".join(plan.files)),
        ("download", _download(plan)),
        ("problem", plan.problem),
        ("advice", plan.advice),
    ]
    return [(label, text) for label, text in rows if text]


def _memory(plan: ModelPlan) -> str:
    if plan.memory_bytes is None:
        return "not known yet; it is checked before the weights are downloaded"
    if plan.gpu_memory_bytes:
        return (
            f"about {gigabytes(plan.gpu_memory_bytes)} on GPU, {gigabytes(plan.memory_bytes)} in main memory"
        )
    return f"about {gigabytes(plan.memory_bytes)}"


def _download(plan: ModelPlan) -> str:
    size = f"about {gigabytes(plan.download_bytes)}" if plan.download_bytes else "size not known yet"
    download = "none, the files are cached" if plan.cached else size
    return download + "; then a conversion to GGUF" * plan.converts
