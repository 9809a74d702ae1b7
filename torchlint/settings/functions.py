"""The `functions` table, in which a project says what opaque functions do."""

from __future__ import annotations

import re
from collections.abc import Mapping

from torchlint.errors import UserError, did_you_mean
from torchlint.knowledge.lookup import expand
from torchlint.knowledge.traits import Trait
from torchlint.settings.rules import normalized

DOTTED_NAME = re.compile(r"\w+(?:\.[\w*]+)+")
TRAITS = [trait.value for trait in Trait]


def declared_functions(table: Mapping[str, object], prefix: str = "") -> dict[str, list[str]]:
    declared: dict[str, list[str]] = {}
    for key, value in table.items():
        name = prefix + key
        if isinstance(value, dict):  # what TOML makes of a dotted key without quotes
            declared |= declared_functions(value, f"{name}.")
            continue
        names = list(expand(name))
        if not names or not all(map(DOTTED_NAME.fullmatch, names)):
            raise UserError(f"functions: `{name}` is not a full dotted name, such as `package.module.function`")
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise UserError(f'functions: `{name}` needs a list of traits, such as ["waits"]')
        declared |= {each: [_trait(item, name) for item in value] for each in names}
    return declared


def _trait(spelling: str, function: str) -> str:
    if normalized(spelling) not in TRAITS:
        hint = did_you_mean(spelling, TRAITS) or f"; the traits are {', '.join(TRAITS)}"
        raise UserError(f"functions: unknown trait `{spelling}` for `{function}`{hint}")
    return normalized(spelling)
