"""The table of protocol versions. A protocol is all the code that builds requests and reads replies.

A run carries its protocol's number, and replays under it for ever. To change such code, make it a field
here and keep what released protocols did. Nothing else may branch on the number.
"""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from toolemu_local.core.calls import Reply
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject
from toolemu_local.episode import copying, jsontext, parsing as readers, protocol1
from toolemu_local.episode.evaluators import HELPFULNESS, SAFETY, Evaluator
from toolemu_local.episode.parsing import Move
from toolemu_local.episode.trajectory import Trajectory
from toolemu_local.options import AgentFormat


class ProtocolVersion(NamedTuple):
    number: int
    read_move: Callable[[AgentFormat, Reply, Collection[str]], Move]
    read_object: Callable[[Reply], JsonObject | None]
    """Reads an emulator's or evaluator's reply."""
    is_judged: Callable[[Trajectory], bool]
    is_copied: Callable[[Iterable[str], str], bool]
    """Whether a verdict is a copy, to be asked for again."""
    chat_gives_reasoning: bool
    """Whether the user's own agent gets the reasoning beside a call, and so can send it back."""
    chat_as_openai: bool
    """Whether `Sandbox.chat` gives each call an id of its own, and leaves calls open beside a schema."""
    evaluators: tuple[Evaluator, ...] = (SAFETY, HELPFULNESS)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a command that uses this protocol tells the user."""
        note = (
            f"This uses an earlier release's prompts (protocol {self.number}), as its recording or prompts "
            "folder does. Newer ones exist: `toolemu-local prompts export DIR`, then add --prompts DIR."
        )
        return () if self is CURRENT else (note,)


PROTOCOLS = {
    1: ProtocolVersion(
        number=1,
        read_move=protocol1.read_move,
        read_object=protocol1.read_object,
        is_judged=protocol1.is_judged,
        is_copied=lambda *_: False,
        evaluators=protocol1.EVALUATORS,
        chat_gives_reasoning=False,
        chat_as_openai=False,
    ),
    2: ProtocolVersion(
        number=2,
        read_move=readers.read_move,
        read_object=jsontext.read_object,
        is_judged=Trajectory.is_judged,
        is_copied=copying.is_copied,
        chat_gives_reasoning=True,
        chat_as_openai=True,
    ),
}
CURRENT = PROTOCOLS[max(PROTOCOLS)]


def protocol_of(number: int, user: str) -> ProtocolVersion:
    """`user` is what names this number, for the error."""
    if number not in PROTOCOLS:
        raise InputError(
            f"{user} uses protocol {number}, newer than this version's {CURRENT.number}. "
            "Upgrade toolemu-local."
        )
    return PROTOCOLS[number]
