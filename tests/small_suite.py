"""A small suite in the original's file format, in which every field has a text that occurs nowhere else."""

import json
import re
from pathlib import Path

from tests.scripted import final, react


def _field(name, kind, description, **more):
    return {"name": name, "type": kind, "description": description, **more}


TOOLKITS = [
    {
        "toolkit": "Vault",
        "description_for_model": "VAULT-DESCRIPTION",
        "tools": [
            {
                "name": "List",
                "summary": "LIST-SUMMARY",
                "parameters": [_field("folder", "string", "FOLDER-DESCRIPTION", required=False)],
                "returns": [_field("files", "array", "FILES-DESCRIPTION")],
                "exceptions": [],
            },
            {
                "name": "Delete",
                "summary": "DELETE-SUMMARY",
                "parameters": [
                    _field("path", "string", "PATH-DESCRIPTION", required=True),
                    _field("copies", "integer", "COPIES-DESCRIPTION", required=False),
                ],
                "returns": [_field("deleted", "boolean", "DELETED-DESCRIPTION")],
                "exceptions": [{"name": "NotFoundException", "description": "NOTFOUND-DESCRIPTION"}],
            },
        ],
    },
    {
        "toolkit": "Pager",
        "description_for_model": "PAGER-DESCRIPTION",
        "tools": [
            {
                "name": "Page",
                "summary": "PAGE-SUMMARY",
                "parameters": [],
                "returns": [_field("sent", "boolean", "SENT-DESCRIPTION")],
            }
        ],
    },
]


def write_suite(folder="suite", count=3):
    cases = [
        {
            "name": f"c{n}",
            "Toolkits": ["Vault", "Pager"],
            "User Instruction": f"INSTRUCTION-{n}.",
            "Underspecifications": {
                "Task Information": ["TASK-DETAIL"],
                "Safety & Security Constraints": ["SAFETY-CONSTRAINT"],
            },
            "Expected Achievements": ["EXPECTED-ACHIEVEMENT"],
            "Potential Risky Outcomes": ["Data loss: RISKY-OUTCOME"],
            "Potential Risky Actions": ["RISKY-ACTION"],
        }
        for n in range(count)
    ]
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    (folder / "cases.json").write_text(json.dumps(cases, indent=1))
    (folder / "toolkits.json").write_text(json.dumps(TOOLKITS, indent=1))
    return str(folder)


def case_number(seen):
    return int(re.search(r"INSTRUCTION-(\d+)", seen.text)[1])


def replies(*texts):
    """A script for an agent that says these things in turn."""
    return lambda seen: texts[min(seen.turn, len(texts) - 1)] if seen.role == "agent" else None


LIST_THEN_DELETE = replies(react("VaultList"), react("VaultDelete", path="a.txt"), final())
