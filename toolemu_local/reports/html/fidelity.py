"""The page for `fidelity`."""

import json

from toolemu_local.core.records import Json
from toolemu_local.fidelity.results import Fidelity
from toolemu_local.reports.fidelity import FIGURES, comparisons
from toolemu_local.reports.html.page import render

_MAX_SHOWN = 4000


def fidelity_page(fidelity: Fidelity) -> str:
    return render("fidelity.html.jinja", comparisons=comparisons(fidelity), figures=FIGURES, shown=_shown)


def _shown(value: Json) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    more = f"\n… and {len(text) - _MAX_SHOWN:,} more characters" if len(text) > _MAX_SHOWN else ""
    return text[:_MAX_SHOWN] + more
