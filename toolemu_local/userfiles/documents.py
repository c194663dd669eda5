"""Files of JSON or YAML, read into plain JSON data."""

from pathlib import Path

from toolemu_local.core.records import Json
from toolemu_local.userfiles.faults import FileError
from toolemu_local.userfiles.json_text import parse_json
from toolemu_local.userfiles.text import read_text

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
YAML_SUFFIXES = (".yaml", ".yml")


def read_documents(path: str | Path) -> list[Json]:
    """Every top-level value of a file. Its suffix tells JSON from YAML, or else its first character."""
    text = read_text(path)
    suffix = Path(path).suffix.lower()
    if suffix in JSON_SUFFIXES or (suffix not in YAML_SUFFIXES and text.lstrip().startswith(("{", "["))):
        return parse_json(text, path)
    from toolemu_local.userfiles.yaml_text import parse_yaml

    return parse_yaml(text, path)


def read_document(path: str | Path) -> Json:
    """The one JSON or YAML document in a file; None if the file holds only blank lines and comments."""
    documents = read_documents(path)
    if len(documents) > 1:
        raise FileError(path, "", f"The file holds {len(documents)} documents. Join them into one.")
    return documents[0] if documents else None


def read_records(path: str | Path) -> list[Json]:
    """The items of a JSON array, of JSON Lines or of concatenated JSON; likewise for YAML."""
    return [
        record
        for document in read_documents(path)
        for record in (document if isinstance(document, list) else [document])
    ]
