"""The table of protocol versions. A protocol is all the code that builds requests and reads replies.

A run carries its protocol's number, and replays under it for ever. To change such code, make it a field
here and keep what released protocols did. Nothing else may branch on the number.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from toolemu_local.calls import Reply
from toolemu_local.episode import jsontext, protocol1, readers
from toolemu_local.episode.evaluators import HELPFULNESS, SAFETY, Evaluator
from toolemu_local.episode.moves import Move
from toolemu_local.errors import InputError
from toolemu_local.options import AgentFormat
from toolemu_local.records import JsonObject


class ProtocolVersion(NamedTuple):
    number: int
    read_move: Callable[[AgentFormat, Reply, Collection[str]], Move]
    read_object: Callable[[Reply], JsonObject | None]
    """Reads an emulator's or evaluator's reply."""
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
    1: ProtocolVersion(1, protocol1.read_move, protocol1.read_object),
    2: ProtocolVersion(2, readers.read_move, jsontext.read_object),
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
