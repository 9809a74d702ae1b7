"""A JSON schema for the settings, for editors to complete and check them with."""

from __future__ import annotations

import json

import msgspec

from torchlint.settings.functions import TRAITS
from torchlint.settings.options import Options
from torchlint.settings.rules import all_rules


def settings_schema() -> str:
    properties = msgspec.json.schema(Options)["$defs"]["Options"]["properties"]
    for setting in properties.values():
        del setting["default"]
        for choice in setting.pop("anyOf", ()):  # TOML has no null
            if choice.get("type") != "null":
                setting.update(choice)
    selectors = {"type": "array", "items": {"$ref": "#/definitions/selector"}}
    for name in ("select", "extend-select", "ignore"):
        properties[name] |= selectors
    for name in ("per-file-ignores", "extend-per-file-ignores"):
        properties[name]["additionalProperties"] = selectors
    properties["functions"]["additionalProperties"] = {"$ref": "#/definitions/traits"}

    # Any string passes, because it may be a prefix or a plugin's rule.
    built_in = ["ALL", *(label for rule in all_rules() for label in (rule.code, rule.name))]
    traits = {"type": "array", "items": {"enum": TRAITS}}
    nested = {"type": "object", "additionalProperties": {"$ref": "#/definitions/traits"}}
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "torchlint settings",
        "type": "object",
        "additionalProperties": False,
        "properties": properties,
        "definitions": {
            "selector": {"anyOf": [{"enum": built_in}, {"type": "string"}]},
            "traits": {"anyOf": [traits, nested]},
        },
    }
    return json.dumps(schema, indent=2)
