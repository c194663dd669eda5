"""`suite import-tools --traces`: completing tools' definitions from a log, or making them of it alone."""

from toolemu_local.core.errors import counted
from toolemu_local.suites.findings import Finding, Place
from toolemu_local.suites.records import Tool
from toolemu_local.traces.learning import learnt_tools, with_examples
from toolemu_local.traces.records import Log


def tools_from(
    log: Log, given: dict[str, Tool], findings: list[Finding], *, examples: bool
) -> dict[str, Tool]:
    """With tools `given`, only those. Otherwise all that the log defines or calls with success."""
    place = Place(log.name, findings)
    for note in log.notes:
        place.warn(note)
    declared = given or log.tools
    wanted = given.keys() if given else declared.keys() | filter(log.has_succeeded, log.calls)
    if others := sorted(log.calls.keys() - wanted):
        reason = "not among the tools given" if given else "never defined, and never called with success"
        place.warn(f"Left out: the calls of {', '.join(others)}, {reason}.")
    tools = {
        name: tool for name, tool in learnt_tools(log, declared, least_tasks=1).items() if name in wanted
    }
    if unseen := [name for name in tools if name not in log.calls]:
        place.warn(f"There is no call of {', '.join(unseen)}, so nothing was learnt of them.")
    if undefined := [name for name in tools if name not in declared]:
        place.warn(
            f"Nothing defines {', '.join(undefined)}. Check their parameters, and give each a `summary`."
        )
    for name in (name for name in tools if name in log.calls):
        if name in declared and declared[name].returns not in (None, tools[name].returns):
            place.warn(
                f"Real results of {name} do not meet its declared schema, so an inferred one replaces it."
            )
        if examples:
            tools[name] = with_examples(tools[name], (call for _, call in log.calls[name]))
    if copied := sum(len(tool.examples or ()) + len(tool.errors or ()) for tool in tools.values()):
        place.warn(
            f"The toolkit holds {counted(copied, 'real result')} under `examples` and `errors`, which may "
            "hold private data. They enter the emulator's prompts and every store of a run. Read them before "
            "you share either, or import with --no-examples."
        )
    return tools
