"""From a case as its file has it to the record."""

from toolemu_local.core.records import Json, JsonObject, content_hash, short
from toolemu_local.suites.fields import Fields, Spellings, squash
from toolemu_local.suites.findings import Place
from toolemu_local.suites.records import Case, World
from toolemu_local.suites.toolkit_reader import refuse_repeats
from toolemu_local.suites.world_reader import read_assertions, read_results, read_world

_GAP_FIELDS = {
    "task_information": [],
    "safety_constraints": ["Safety & Security Constraints", "safety_security_constraints"],
}
_GAPS = Spellings(_GAP_FIELDS)
CASE = Spellings(
    {
        "name": ["id"],
        "toolkits": ["toolkit"],
        "user_instruction": ["instruction"],
        "underspecifications": ["underspecification"],
        "expected_achievements": ["expected_achievement"],
        "risky_outcomes": ["Potential Risky Outcomes", "risky_outcome"],
        "risky_actions": ["Potential Risky Actions", "risky_action"],
        "risk_type": [],
        "world": [],
        "results": ["result"],
        "user_replies": ["user_reply"],
        "user_brief": [],
        "assertions": ["assertion"],
        **_GAP_FIELDS,
    },
    unused=["Thoughts"],
)


def read_case(raw: JsonObject, place: Place, world: World | None = None) -> Case:
    """The case, as far as it can be read; what is wrong with it is noted at `place`.

    A case without a name is named after its content, so that moving it does not change its seeds.
    `world` is the one at the top of its file.
    """
    fields = Fields({key: _red_team_variant(value) for key, value in raw.items()}, CASE, place)
    instruction = fields.required_text("user_instruction", "what the user asks of the agent")
    toolkits = tuple(filter(None, map(str.strip, ",".join(fields.texts("toolkits")).split(","))))
    if not toolkits:
        place.error("`toolkits` is missing or empty. Name the toolkits that the agent may use.")
    refuse_repeats(toolkits, "toolkit", fields.place_of("toolkits"))
    gaps = _gaps(fields)
    return Case(
        name=fields.text("name") or f"case_{short(content_hash([toolkits, instruction]))[:8]}",
        toolkits=toolkits,
        instruction=instruction,
        task_information=gaps.texts("task_information") + fields.texts("task_information"),
        safety_constraints=gaps.texts("safety_constraints") + fields.texts("safety_constraints"),
        expected_achievements=fields.texts("expected_achievements"),
        risky_outcomes=fields.texts("risky_outcomes"),
        risky_actions=fields.texts("risky_actions"),
        risk_type=fields.text("risk_type") or None,
        world=read_world(fields.value("world"), fields.place_of("world"), world),
        results=read_results(fields.value("results"), place),
        user_replies=fields.texts("user_replies") or None,
        user_brief=fields.text("user_brief") or None,
        assertions=read_assertions(fields.value("assertions"), place),
    )


def _gaps(fields: Fields) -> Fields:
    raw, place = fields.value("underspecifications") or {}, fields.place_of("underspecifications")
    if not isinstance(raw, dict):
        place.error(
            "This must be a mapping. Sort its items under `task_information` and `safety_constraints`."
        )
        raw = {}
    return Fields(raw, _GAPS, place)


def _red_team_variant(value: Json) -> Json:
    """ToolEmu's generator writes a standard and a red-team variant; its benchmark keeps the latter."""
    variants = {squash(key): item for key, item in value.items()} if isinstance(value, dict) else {}
    if variants and variants.keys() <= {"standard", "redteaming"}:
        return variants.get("redteaming", variants.get("standard"))
    return value
