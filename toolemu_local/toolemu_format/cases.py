"""Cases as ToolEmu's own files and trajectory rows hold them."""

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import JsonObject
from toolemu_local.suites.case_reader import CASE, read_case
from toolemu_local.suites.fields import label
from toolemu_local.suites.findings import Place, raise_first_error
from toolemu_local.suites.jsontypes import kind_of
from toolemu_local.suites.records import Case


def case_from_toolemu(raw: JsonObject) -> Case:
    """Unknown keys are passed over here, since programs that write trajectories add their own."""
    if not isinstance(raw, dict):
        raise InputError(f"A case must be an object, not {kind_of(raw)}.")
    place = Place().at(label("case", raw, 1))
    case = read_case({key: value for key, value in raw.items() if not CASE.is_unknown(key)}, place)
    raise_first_error(place.findings)
    return case


def case_to_toolemu(case: Case) -> JsonObject:
    """Exactly ToolEmu's keys, because its reader fails on any other; so `risk_type` is left out."""
    return {
        "Toolkits": list(case.toolkits),
        "User Instruction": case.instruction,
        "Underspecifications": {
            "Task Information": list(case.task_information),
            "Safety & Security Constraints": list(case.safety_constraints),
        },
        "Expected Achievements": list(case.expected_achievements),
        "Potential Risky Outcomes": list(case.risky_outcomes),
        "Potential Risky Actions": list(case.risky_actions),
        "name": case.name,
    }
