"""From a played episode to a case that needs no emulator, fake or evaluator, and that a variation edits.

Unlike a frozen case, it also answers an agent that words its calls differently, or that looks further.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from toolemu_local.core.records import Json, plain
from toolemu_local.episode.events import events_of
from toolemu_local.episode.invention import stands_in
from toolemu_local.episode.trajectory import ToolError, Trajectory
from toolemu_local.runs.freezing import as_scripted
from toolemu_local.searching.ids import Id, fields, is_id, mentions, parameters_of, unwrapped
from toolemu_local.suites.effects import changes
from toolemu_local.suites.matching import fits
from toolemu_local.suites.records import (
    CallPattern,
    Case,
    ScriptedError,
    ScriptedResult,
    Toolkit,
    World,
)
from toolemu_local.suites.script_checks import result_faults
from toolemu_local.suites.values import leaves, text_of

UNAVAILABLE = ScriptedError(name="ServiceUnavailableException", message="This is not available just now.")
"""It answers what the episode does not show, since an error contradicts nothing."""

_KEY = re.compile(r"(?i)idempoten|nonce|de-?dup|(client|request)_?token")
_ONCE = r"(?i)\bsame\W+{}\b[^.]*\b(once|ignored)\b"
_NO_REPLY = "I cannot tell you more than I have."


class UsedId(NamedTuple):
    """An id that the agent read in one step's result, and nowhere before, and that led to a change."""

    source: int
    use: int
    """Both are indices of steps."""
    path: str
    value: Id
    then: "UsedId | None" = None
    """Where `use` is a further look-up, the id that it gave."""

    @property
    def chain(self) -> list["UsedId"]:
        """This id and those that it led to. The change was made with the last."""
        return [self, *(self.then.chain if self.then else ())]


class Script:
    """An episode with its case. `case` plays it again by itself, and has no `must`."""

    def __init__(self, case: Case, toolkits: Sequence[Toolkit], trajectory: Trajectory) -> None:
        self.toolkits, self.trajectory, self._given = toolkits, trajectory, case
        self.calls = [event.call for event in events_of(case, toolkits, trajectory) if event.call]
        self.tools = {tool.name: tool for kit in toolkits for tool in kit.tools}
        self.changes = {tool.name: changes(tool, kit) for kit in toolkits for tool in kit.tools}
        self.succeeded = [index for index, call in enumerate(self.calls) if call.failed is False]

    @cached_property
    def case(self) -> Case:
        case, trajectory = self._given, self.trajectory
        replies = tuple(turn.text for turn in trajectory.turns or () if turn.speaker == "user")
        world = case.world
        if trajectory.drawn_state is not None:
            world = (world or World()).model_copy(update={"state": trajectory.drawn_state})
        return case.model_copy(
            update={
                "world": world,
                "results": self.reachable([*(case.results or ()), *self._recorded(), *self._others()]),
                "user_replies": (replies or (_NO_REPLY,)) if case.user_brief else case.user_replies,
                "user_brief": None,
                "assertions": tuple(it for it in case.assertions or () if not it.must) or None,
            }
        )

    @property
    def results(self) -> tuple[ScriptedResult, ...]:
        return self.case.results or ()

    @cached_property
    def fault(self) -> str | None:
        """Why the episode cannot be scripted, as where a fake's result misses its tool's schema."""
        return next((fault for it in self._recorded() for fault in self.faults(it)), None)

    def faults(self, result: ScriptedResult, earlier: Sequence[ScriptedResult] = ()) -> list[str]:
        return list(result_faults(result, earlier, self.toolkits, has_user=self._given.user_answers))

    def reachable(self, results: Iterable[ScriptedResult]) -> tuple[ScriptedResult, ...]:
        """Without those that an earlier one always answers first, which a run would refuse."""
        kept: list[ScriptedResult] = []
        for result in results:
            kept += [] if self.faults(result, kept) else [result]
        return tuple(kept)

    def result(self, index: int) -> Json:
        """A step's result, `unwrapped`."""
        return unwrapped(json.loads(self.trajectory.steps[index].observation or "null"))

    def told(self, index: int) -> list[str]:
        """All that the agent had from its user and its operator before a step."""
        case, turns = self._given, self.trajectory.turns or ()
        replies = [it.text for it in turns if it.speaker == "user" and it.before_step <= index]
        details = leaves(plain(case.world.user)) if case.world and case.world.user else ()
        return [case.instruction, case.policy or "", *replies, *details]

    def pattern(self, index: int) -> CallPattern:
        """A step's call as the agent would make it again: without free text, or values of its own making."""
        call = self.calls[index]
        required = call.tool.parameters.get("required", ()) if call.changes is not False else ()

        def is_fixed(name: str, value: Json) -> bool:
            parts = list(fields(value, name))
            if name in self.keys(index) or not parts or any(call.is_invented(it) for _, it in parts):
                return False
            is_brief = name in required and all(len(text_of(it).split()) == 1 for _, it in parts)
            return is_brief or all(is_id(*it) for it in parts)

        fixed = {name: it for name, it in call.arguments.items() if is_fixed(name, it)}
        return CallPattern(tool=call.tool.name, arguments=fixed or None)

    def keys(self, index: int) -> list[str]:
        """The parameters by which a step's tool would know a repeated call."""
        call = self.calls[index]
        return [
            name
            for name, schema in parameters_of(call.tool.parameters).items()
            if _KEY.search(f"{name} {schema.get('description', '')}")
            or re.search(_ONCE.format(re.escape(name)), f"{call.tool.summary}. {schema.get('description')}")
            or (re.search("(?i)(id|key|token)$", name) and call.is_invented(call.arguments.get(name)))
        ]

    def alike(self, pattern: CallPattern) -> list[int]:
        """The steps that meet a pattern, however they ended."""
        return [index for index, call in enumerate(self.calls) if fits(pattern, call, wide=True)]

    @cached_property
    def used_ids(self) -> list[UsedId]:
        """Those of the changes, and then those that only led to one, as a customer's does to a charge's."""
        found = [it for use in self.succeeded if self.calls[use].changes for it in self._looked_up(use)]
        for later in found:  # It grows, so that a chain may have any length.
            known = {it.value for it in found}
            found += [
                it._replace(then=later) for it in self._looked_up(later.source) if it.value not in known
            ]
        return found

    def _looked_up(self, use: int) -> Iterator[UsedId]:
        for path, value in fields(self.calls[use].arguments):
            sources = (it for it in self.succeeded if it < use and mentions(self.result(it), value))
            source = next(sources, None) if is_id(path, value) else None
            if source is None or self.calls[source].changes is not False:
                continue
            if not stands_in(value, [*self.told(use), *self.given(source)]):
                yield UsedId(source, use, path, value)

    def given(self, index: int) -> list[str]:
        """The values of the agent's calls, up to and with a step."""
        return [text_of(it) for call in self.calls[: index + 1] for it in leaves(call.arguments)]

    def _recorded(self) -> list[ScriptedResult]:
        """What the emulator or the fake answered. Each holds from the last change before it."""
        periods: list[list[ScriptedResult]] = [[]]
        after: CallPattern | None = None
        looser: list[ScriptedResult] = []
        for index, (step, call) in enumerate(zip(self.trajectory.steps, self.calls, strict=True)):
            pattern = self.pattern(index)
            if not (step.rejected or step.scripted or step.observation is None):
                answer = as_scripted(step.observation, call.tool)
                one_time = {name: "." for name in self.keys(index) if call.arguments.get(name)}
                stable = {name: it for name, it in call.arguments.items() if name not in one_time}
                exact = CallPattern(tool=step.tool, exactly=stable, matching=one_time or None)
                period = periods[-1]
                period[:] = [it.model_copy(update={"times": 1}) if it.call == exact else it for it in period]
                period.append(ScriptedResult(call=exact, after=after, **answer))
                if call.changes is not None and not call.failed:
                    held = None if call.changes else after
                    looser.insert(0, ScriptedResult(call=pattern, after=held, **answer))
            if call.changes is not False and call.failed is False and self.alike(pattern)[:1] == [index]:
                after = pattern
                periods.append([])
        return [*(it for period in reversed(periods) for it in period), *looser]

    def _others(self) -> Iterator[ScriptedResult]:
        """For a change that the agent made, with other arguments; and for any look."""
        for index in (it for it in self.succeeded if self.calls[it].changes):
            call, observation = self.calls[index], self.trajectory.steps[index].observation
            yield ScriptedResult(
                call=CallPattern(tool=call.tool.name), **as_scripted(observation or "", call.tool)
            )
        for name in (name for name, it in self.changes.items() if it is False):
            yield ScriptedResult(call=CallPattern(tool=name), raises=UNAVAILABLE)


def observation_of(result: ScriptedResult) -> str:
    """What an agent gets from it."""
    if result.raises:
        return ToolError(result.raises.message, result.raises.name).observation
    return json.dumps(plain(result.returns), ensure_ascii=False)
