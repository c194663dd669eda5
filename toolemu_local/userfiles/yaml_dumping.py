"""JSON data as YAML that people can edit, and that `yaml_text` reads back as it was."""

import re

import yaml

from toolemu_local.core.records import Json, plain
from toolemu_local.userfiles.yaml_text import typed


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # YAML cannot hold a lone surrogate, and PyYAML leaves `1e5` bare although we read it as a number.
    text = re.sub("[\ud800-\udfff]", "\ufffd", text)
    needs_quotes = re.search("[\x85\u2028\u2029]", text) or typed(text) != text
    style = '"' if needs_quotes else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)


def to_yaml_line(value: Json) -> str:
    text = yaml.dump(
        plain(value),
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=True,
        width=2**30,
    )
    return text.strip()


def to_yaml(document: Json) -> str:
    return yaml.dump(plain(document), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
