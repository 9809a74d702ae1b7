"""What one settings file, or the command line, can say."""

from __future__ import annotations

import os
import re
from typing import Any, Literal, get_args

import msgspec

from torchlint.errors import UserError, did_you_mean
from torchlint.source.paths import shown

OutputFormat = Literal["full", "concise", "json", "lsp"]
OUTPUT_FORMATS: tuple[OutputFormat, ...] = get_args(OutputFormat)
FILE_NAMES = (".torchlint.toml", "torchlint.toml", "pyproject.toml")


class Options(msgspec.Struct, frozen=True, rename="kebab"):
    """None stands for "not said"."""

    select: list[str] | None = None
    extend_select: list[str] = []
    ignore: list[str] = []
    exclude: list[str] | None = None
    extend_exclude: list[str] = []
    force_exclude: bool | None = None
    respect_gitignore: bool | None = None
    cache_dir: str | None = None
    output_format: OutputFormat | None = None
    fix: bool | None = None
    unsafe_fixes: bool | None = None


def find_settings_file(folder: str) -> str | None:
    """The settings file in this very folder. A pyproject.toml counts only if it has our table."""
    for name in FILE_NAMES:
        path = os.path.join(folder, name)
        if os.path.isfile(path) and (name != "pyproject.toml" or _has_our_table(path)):
            return path
    return None


def read_options(path: str) -> Options:
    document = _read_toml(path)
    table = _our_table(document)
    if table is None:
        table = {} if os.path.basename(path) == "pyproject.toml" else document
    return validate_options(table, shown(path))


def parse_options(text: str, origin: str) -> Options:
    return validate_options(_parse_toml(text, origin), origin)


def _has_our_table(path: str) -> bool:
    try:
        with open(path, "rb") as stream:
            # Most are other tools' settings: not ours to parse, nor to complain about.
            if not re.search(rb"(?i)tool\W+torchlint|\[tool\]", stream.read()):
                return False
        return _our_table(_read_toml(path)) is not None
    except (OSError, UserError):
        return True  # reading it as settings will say what is wrong


def _read_toml(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as stream:
            return _parse_toml(stream.read(), shown(path))
    except OSError as error:
        raise UserError(f"cannot read {shown(path)}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{shown(path)}: settings must be saved as UTF-8 ({error})") from error


def _parse_toml(text: str, origin: str) -> dict[str, Any]:
    try:
        return msgspec.toml.decode(text, type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise UserError(f"{origin}: not valid TOML: {error}") from error


def _our_table(document: dict[str, Any]) -> object:
    tools = _with_lower_keys(document).get("tool")
    return _with_lower_keys(tools).get("torchlint") if isinstance(tools, dict) else None


def _with_lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def validate_options(table: object, origin: str) -> Options:
    if not isinstance(table, dict):
        raise UserError(f"{origin}: `tool.torchlint` must be a table")
    values = _with_lower_keys(table)
    known = Options.__struct_encode_fields__
    for key in values:
        if key not in known:
            hint = did_you_mean(key, known) or f"; the settings are {', '.join(known)}"
            raise UserError(f"{origin}: unknown setting `{key}`{hint}")
    if isinstance(name := values.get("output-format"), str):
        values["output-format"] = name.lower()
        if name.lower() not in OUTPUT_FORMATS:
            hint = did_you_mean(name, OUTPUT_FORMATS) or f"; choose from {', '.join(OUTPUT_FORMATS)}"
            raise UserError(f"{origin}: unknown output-format `{name}`{hint}")
    try:
        return msgspec.convert(values, Options)
    except msgspec.ValidationError as error:
        raise UserError(f"{origin}: {str(error).replace(' | null', '').replace('$.', '')}") from error
