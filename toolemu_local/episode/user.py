"""The user who answers the agent: from the case's replies, or played by a model from its brief."""

from toolemu_local.calls import Dialogue
from toolemu_local.episode.emulator import MAX_REPAIRS
from toolemu_local.episode.role_model import RoleModel, opening
from toolemu_local.episode.schemas import PROSE, closed_object
from toolemu_local.episode.setup import EpisodeSetup
from toolemu_local.episode.trajectory import Turn

DEFAULT_MAX_TURNS = 3
_SCHEMA = closed_object(thought=PROSE, reply=PROSE)


def user_reply(
    setup: EpisodeSetup, model: RoleModel | None, turns: list[Turn], step: int
) -> Dialogue[str | None]:
    """To the last of `turns`. Empty if the user has no more to say; None if the model's reply is unreadable.

    The model sees the conversation, and no call or hidden state.
    """
    case, prompts = setup.case, setup.prompts
    replies, given = case.user_replies or (), sum(turn.speaker == "user" for turn in turns)
    if given >= (setup.settings.max_user_turns or len(replies) or DEFAULT_MAX_TURNS):
        return ""
    if not (case.user_brief and model):
        return replies[given] if given < len(replies) else ""
    messages = opening(
        setup.system_prompt("emulator_user_system"),
        prompts.render(
            "emulator_user_turn",
            instruction=case.instruction,
            brief=case.user_brief,
            turns=turns,
            **setup.situation(with_state=False),
        ),
    )
    asked = yield from model.ask_structured(messages, _SCHEMA, prompts, max_repairs=MAX_REPAIRS, step=step)
    return asked.value["reply"].strip() if asked.value else None
