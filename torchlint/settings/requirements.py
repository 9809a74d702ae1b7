"""What a project's dependency files ask of torch and torchvision. They are read as text, and never run."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from torchlint.versions import Version

MOST_BYTES = 20_000_000
NAME = r"(?:py)?torch(?:vision)?"
# The dialects of pip, conda and Poetry agree on all that matters here, the first two numbers of a bound.
REQUIREMENT = rf"(?i)(?:[\w./-]+::)?({NAME})(?:-[cg]pu)?\s*(?:\[[^\]]*\])?\s*\(?\s*([<>=!~^\d][^;#]*)"
CLAUSE = r"([<>=!~^]*)\s*v?(\d{1,3})(?:\.(\d{1,3}))?(?:\.(\d+))?[\w.*+]*(?:=[\w.*]+)?"
WHEEL = r"(?i)(?<![\w-])(torch(?:vision)?)-(\d+\.\d+)[^\s/]*\.whl"
LOCKED = r"""(?im)(?:^name = "|^\s*")(torch(?:vision)?)"(?:\s+version = "|: \{[^{}]*?"version": "=*)(\d+\.\d+)"""
INCLUDE = r"\s*(?:-[rc]|--(?:req|con)\w+)[\s=]*([^#\0]+)"
# Dotted paths into a TOML file, where `*` stands for every key.
MAIN_TABLES = (
    "project.dependencies",
    "tool.poetry.dependencies",
    "tool.pixi.dependencies",
    "packages",
    "tool.pixi.pypi-dependencies",
    "dependencies",
    "pypi-dependencies",
)
OPTIONAL_TABLES = (
    "project.optional-dependencies.*",
    "dependency-groups.*",
    "tool.poetry.group.*.dependencies",
    "tool.poetry.dev-dependencies",
)


class Bound(NamedTuple):
    package: str
    lowest: Version | None
    below: Version | None
    """The first release that is too new."""
    path: str


def main_bounds(path: str) -> Iterator[Bound]:
    text = _read(path)
    name = os.path.basename(path).lower()
    if name.endswith((".txt", ".in")):
        yield from _with_includes(path, text, set())
    elif "torch" not in text.lower():
        return
    elif name.endswith(".lock") or name.startswith("pylock."):
        yield from (_bound(package, version, path) for package, version in re.findall(LOCKED, text))
    elif name == "setup.py":
        code = re.sub(r"(?m)(^|\s)#.*", "", text)
        for literal in re.findall(rf"""(?i)["']({NAME}(?:[^"'\n])*)""", code):
            if re.search(r"[<>=@]", literal) and not re.search(r"\d\s+[A-Za-z]", literal):  # else it is a sentence
                yield from _in_line(literal, path)
    elif name.endswith(".toml") or name == "pipfile":
        yield from _in_toml(text, path, MAIN_TABLES)
    else:
        for line in text.splitlines():
            yield from _in_line(re.sub(r"""^\s*(?:install_requires\s*[=:]|-)?[\s"']*""", "", line), path)


def optional_bounds(path: str) -> Iterator[Bound]:
    """Those of a pyproject.toml's extras and groups."""
    if "torch" in (text := _read(path)).lower():
        yield from _in_toml(text, path, OPTIONAL_TABLES)


def _read(path: str) -> str:
    """A file that cannot be read names no version."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as stream:
            data = stream.read(MOST_BYTES)
    except OSError:
        return ""
    encoding = json.detect_encoding(data)  # PowerShell saves `pip freeze >` as UTF-16
    return data.decode(encoding, "replace").replace("\r\n", "\n")


def _with_includes(path: str, text: str, seen: set[str]) -> Iterator[Bound]:
    seen.add(os.path.realpath(path))
    for line in text.replace("\\\n", "").splitlines():
        if line.lstrip().startswith("-") and (include := re.match(INCLUDE, line)):
            other = os.path.normpath(os.path.join(os.path.dirname(path), include[1].strip(" \t\"'").replace("\\", "/")))
            if os.path.realpath(other) not in seen:
                yield from _with_includes(other, _read(other), seen)
        else:
            yield from _in_line(line.partition(" --")[0].strip(), path)


def _in_line(line: str, path: str) -> Iterator[Bound]:
    if "torch" in line.lower() and not line.startswith("#"):
        found = re.match(REQUIREMENT, line) or (".whl" in line and re.search(WHEEL, line))
        if found and not line[found.end(1)].isdigit():  # torch2trt
            yield _bound(found[1], found[2], path)


def _in_toml(text: str, path: str, tables: tuple[str, ...]) -> Iterator[Bound]:
    try:
        document = msgspec.toml.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return
    for table in tables:
        for listed in _at(document, table.split(".")):
            for line in _table_as_lines(listed) if isinstance(listed, dict) else _as_list(listed):
                yield from _in_line(str(line).strip(), path)


def _at(value: Any, keys: list[str]) -> Iterator[Any]:
    if not keys:
        yield value
    elif isinstance(value, dict):
        for key in value:
            if keys[0] in (key, "*"):
                yield from _at(value[key], keys[1:])


def _table_as_lines(table: dict[str, Any]) -> Iterator[str]:
    for name, choices in table.items():
        for choice in _as_list(choices):
            yield f"{name} {choice.get('version') or choice.get('url') if isinstance(choice, dict) else choice}"


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _bound(package: str, specifier: str, path: str) -> Bound:
    lowest, below = zip(*map(_limits, re.split(r"\|+", specifier)), strict=True)
    return Bound(
        package.lower().removeprefix("py"),
        min(lowest) if all(lowest) else None,
        max(below) if all(below) else None,
        path,
    )


def _limits(clauses: str) -> tuple[Version | None, Version | None]:
    """The `lowest` and `below` of a specifier without alternatives."""
    lower, upper = [], []
    for operator, major, minor, patch in re.findall(CLAUSE, clauses):
        version = int(major), int(minor or 0)
        if operator.startswith("<"):
            is_included = operator == "<=" or bool(patch.strip("0"))  # `<2.1.2` allows 2.1
            upper.append((version[0], version[1] + is_included))
        elif operator != "!=":
            lower.append(version)
    return max(lower, default=None), min(upper, default=None)
