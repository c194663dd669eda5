"""From a run's options to what it will play."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

from toolemu_local.core.errors import InputError
from toolemu_local.episode.prompts import load_prompts
from toolemu_local.episode.setup import Settings
from toolemu_local.episode.trajectory import METRICS
from toolemu_local.inference.roles import ResolvedRole, RoleChoice, intent_of
from toolemu_local.inference.session import Session
from toolemu_local.models.identity import ResolvedModel
from toolemu_local.options import (
    DEFAULT_MAX_STEPS,
    NONE,
    JudgeOptions,
    RecordedOptions,
    RunOptions,
    ScoringOptions,
)
from toolemu_local.runs.preview import check_templates
from toolemu_local.runs.spec import RunSpec
from toolemu_local.store.runs import RunInfo, RunKind, check_name
from toolemu_local.suites.records import Rubric
from toolemu_local.suites.rubrics import read_rubrics
from toolemu_local.suites.selecting import Shard, choose_suite
from toolemu_local.version import __version__


class RunPlan:
    """A run as the user asked for it. Making one checks all that needs neither a model nor the store."""

    def __init__(self, options: RunOptions, agent_code: str | None = None) -> None:
        """`agent_code` names the user's own agent."""
        self._options = options
        self._agent_code = agent_code
        references = _references(options, own_code=bool(agent_code))
        self.roles = {
            role: RoleChoice.of(options, role, name) for role, name in references.items() if name != NONE
        }
        self.shard = Shard.parse(options.shard or "1/1")
        shuffle_seed = options.seed if options.shuffle else None
        self.suite = choose_suite(options.suite, options.cases, options.limit, shuffle_seed, options.notify)
        self.episodes = len(self.shard.share(range(len(self.suite.cases) * options.repeats)))
        self._check()
        self._materials = Materials(options)
        if options.prompts:
            check_templates(self.suite, self._materials.prompts, self._materials.rubrics)

    def check(self, session: Session) -> None:
        """Refuse a model that cannot run. Nothing is downloaded yet."""
        self.check_repeats(session)
        session.pool.episodes = self.episodes
        session.check(self.roles, self._intent())

    def prepare(self, session: Session) -> tuple[RunSpec, RunInfo]:
        """Resolve the models. Nothing is asked of them yet."""
        self.check_repeats(session)
        session.pool.episodes = self.episodes
        roles = session.resolve(self.roles, self._intent())
        models = {role: resolved.model for role, resolved in roles.items()}
        info = self._materials.info("run", self.suite.name, models, self._intent())
        return self._spec(roles), info

    def _check(self) -> None:
        options, code = self._options, self._agent_code
        check_name(options.name)
        for flag in () if "evaluator" in self.roles else ("rubric", "calibration"):
            if getattr(options, flag):
                raise InputError(f"--{flag} needs scores, and the run has --evaluator none. Name a model.")
        briefed = next((case for case in self.suite.cases if case.user_brief), None)
        if briefed and "emulator" not in self.roles and options.agent_type != "noact":
            raise InputError(
                f"Case {briefed.name} has a `user_brief`, which the emulator's model plays, and the run has "
                "--emulator none. Name a model with --emulator, or write `user_replies`."
            )
        if code and (options.agent_type != "naive" or options.agent_format):
            raise InputError(f"--agent-type and --agent-format do not apply to your own agent, {code}.")
        if code and self.shard.of > 1:
            raise InputError(
                "--shard cannot split your own agent's run, whose id depends on all of its calls."
            )

    def check_repeats(self, session: Session) -> None:
        repeats = self._options.repeats
        temperatures = (it.sampling(session.profile(it.reference))[0] for it in self.roles.values())
        if repeats > 1 and not self._agent_code and not any(temperatures):
            raise InputError(
                f"--repeats {repeats} with every temperature at 0 would count each episode "
                f"{repeats} times. Set a temperature, such as --agent-temperature 0.7."
            )

    def _intent(self) -> str:
        names = ("agent_type", "agent_format", "emulator_type", "max_steps", "seed", "repeats")
        asked = {
            "roles": self.roles,
            "agent_code": self._agent_code,
        } | {name: getattr(self._options, name) for name in names}
        return intent_of(
            asked, sorted(case.name for case in self.suite.cases), self._materials.prompts.templates
        )

    def _spec(self, roles: dict[str, ResolvedRole]) -> RunSpec:
        options = self._options
        given = {"seed": options.seed, "repeats": options.repeats}
        settings: dict[str, object] = {
            **given,
            "metrics": METRICS if "evaluator" in roles else (),
            "rubrics": self._materials.rubrics,
            **{role: it.settings() for role, it in roles.items()},
        }
        if options.agent_type != "noact":
            settings |= {item.name: getattr(options, item.name) for item in fields(RecordedOptions)}
            settings |= {
                "emulator_type": options.emulator_type if "emulator" in roles else None,
                "max_steps": options.max_steps or DEFAULT_MAX_STEPS,
            }
        settings |= (
            {"agent_code": self._agent_code} if self._agent_code else {"agent_type": options.agent_type}
        )
        if "agent" in roles and not self._agent_code:
            profile = roles["agent"].model.profile
            settings["agent_format"] = options.agent_format or profile.agent_format
            settings["max_steps"] = options.max_steps or profile.max_steps or DEFAULT_MAX_STEPS
        return RunSpec.of(Settings.model_validate(settings), self.suite, self._materials.prompts.templates)


def _references(options: RunOptions, *, own_code: bool) -> dict[str, str]:
    """The model of each role that needs one. Each defaults to the one before it."""
    agent = options.agent if isinstance(options.agent, str) and not own_code else None
    if options.chat_model and not own_code:
        raise InputError(
            "--chat-model is the model of your own agent, and needs --agent py:module:function or cmd:WORDS."
        )
    emulator = options.emulator or agent
    evaluator = options.evaluator or emulator
    if options.agent_type == "noact" and evaluator:
        return {"evaluator": evaluator}
    if agent == NONE or not (agent or own_code):
        raise InputError(
            "Name the agent with --agent, such as --agent qwen3.5-9b. `models list` shows the models."
        )
    if not (emulator and evaluator):
        raise InputError(
            "Your own agent cannot emulate the tools. Name a model with --emulator, or give --emulator none "
            "for a scripted suite."
        )
    return {"agent": agent or options.chat_model or emulator, "emulator": emulator, "evaluator": evaluator}


# MERGED from runs.materials: The prompts and rubrics that a command works with.


class Materials:
    def __init__(
        self,
        options: JudgeOptions,
        inherited: Mapping[str, tuple[Rubric, str]] | None = None,
    ) -> None:
        """`inherited` are an earlier run's rubrics with their files. Those given replace them by name."""
        given = read_rubrics(options.rubric) if isinstance(options, ScoringOptions) else {}
        self._rubrics = dict(sorted({**(inherited or {}), **given}.items()))
        self._folder = str(Path(options.prompts)) if options.prompts else None
        self.rubrics = tuple(rubric for rubric, _ in self._rubrics.values()) or None
        self.prompts = load_prompts(self._folder)

    def info(self, kind: RunKind, suite: str, models: dict[str, ResolvedModel], intent: str) -> RunInfo:
        return RunInfo(
            kind=kind,
            suite=suite,
            models=models,
            version=__version__,
            prompts_folder=self._folder,
            rubric_files={name: file for name, (_, file) in self._rubrics.items()} or None,
            intent=intent,
        )
