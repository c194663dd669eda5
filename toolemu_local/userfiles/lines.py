"""Where a key stands in a file, for errors that are found after it has been read."""

from pathlib import Path

from toolemu_local.userfiles.text import read_text


def line_of(path: str | Path, *keys: str) -> int | None:
    """The line, from 1, of the last key found along `keys` in a YAML or JSON file, or else of its start.

    None for an empty file, and for the rare one that PyYAML cannot compose, as with a reused anchor.
    """
    import yaml

    # JSON is YAML to the pure Python loader, but for its tabs. The C loader refuses escaped emoji.
    text = read_text(path).replace("\t", " ")
    try:
        found = node = next(root for root in yaml.compose_all(text, yaml.BaseLoader) if root.value != "")
    except (yaml.YAMLError, StopIteration):
        return None
    for key in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        if not (pair := next((pair for pair in pairs if pair[0].value == key), None)):
            break
        found, node = pair
    return text.count("\n", 0, found.start_mark.index) + 1
