"""Command-line options, whose defaults are remembered as defaults."""

from __future__ import annotations

from torchlint.findings import Site
from torchlint.flow import calls, instances, names
from torchlint.flow.invocation import Invocation
from torchlint.flow.library.handlers import handles
from torchlint.flow.machine import Machine
from torchlint.flow.values import (
    NONE,
    Class,
    Const,
    External,
    Foreign,
    Object,
    Origin,
    Plain,
    Seq,
    Value,
    by_default,
    soften,
    text_of,
)
from torchlint.syntax import ir

_PARSER = "argparse.ArgumentParser"
_DATA_CLASSES = "<classes>"
_IMPLIED_DEFAULTS = {"store_true": Const(False), "store_false": Const(True)}


@handles("{argparse,configargparse}.{ArgumentParser,ArgParser} optparse.OptionParser transformers.HfArgumentParser")
def _make_parser(m: Machine, call: Invocation) -> Value:
    parser = Foreign(m.time, _PARSER)
    parents = call.keywords.get("parents")
    for parent in parents.items if isinstance(parents, Seq) else ():
        if isinstance(parent, Foreign):
            parser.attributes.update(parent.attributes)
    if call.args and isinstance(call.args[0], (Class, Seq)):
        parser.attributes[_DATA_CLASSES] = call.args[0] if isinstance(call.args[0], Seq) else Seq([call.args[0]])
    return parser


@handles(f"{_PARSER}.{{add_argument_group,add_mutually_exclusive_group,add_subparsers,add_parser}}")
def _same_parser(m: Machine, call: Invocation) -> Value:
    return call.args[0]


@handles(f"{_PARSER}.{{add_argument,add_option}}")
def _add_option(m: Machine, call: Invocation) -> Value:
    parser, *spellings = call.args
    flags = [flag for flag in map(text_of, spellings) if flag]
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0] if flags else "")
    name = text_of(call.keywords.get("dest")) or flag.lstrip("-").replace("-", "_")
    if isinstance(parser, Foreign) and name:
        origin = Origin(flag, call.site)
        slot = (name,)  # apart from the parser's own attributes
        value = _default(m, call, flag)
        if isinstance(value, Plain):
            value.origin = origin
        if slot not in parser.attributes or "default" in call.keywords:
            parser.attributes[slot] = _from_option(value, origin)
    return Plain()


def _from_option(value: Value, origin: Origin) -> Value:
    return Const(value.value, origin) if isinstance(value, Const) else soften(value, origin)


def _default(m: Machine, call: Invocation, flag: str) -> Value:
    given = call.keywords.get("default") or _IMPLIED_DEFAULTS.get(text_of(call.keywords.get("action")) or "")
    if given is None:
        is_optional = flag.startswith("-") and "required" not in call.keywords and not call.more_keywords
        return NONE if is_optional else Plain()
    convert = call.keywords.get("type")
    if isinstance(given, Const) and isinstance(given.value, str) and convert:
        return by_default(calls.call_with(m, convert, call, given))
    return given


@handles(f"{_PARSER}.set_defaults")
def _set_defaults(m: Machine, call: Invocation) -> Value:
    if isinstance(parser := call.args[0], Foreign):
        for name, value in call.keywords.items():
            parser.attributes[(name,)] = _from_option(value, Origin(f"--{name}", call.site))
    return NONE


@handles(f"{_PARSER}.parse_args")
def _parse(m: Machine, call: Invocation) -> Value:
    parser = call.args[0]
    m.is_program |= not m.is_lazy
    parsed = Foreign(m.time, "argparse.Namespace")
    if isinstance(parser, Object):
        parsed.attributes.update((key[0], value) for key, value in parser.attributes.items() if isinstance(key, tuple))
    return parsed


@handles(f"{_PARSER}.parse_known_args")
def _parse_known(m: Machine, call: Invocation) -> Value:
    return Seq([_parse(m, call) or NONE, Plain()])


@handles(f"{_PARSER}.{{parse_args_into_dataclasses,parse_json_file,parse_yaml_file}}")
def _parse_into_classes(m: Machine, call: Invocation) -> Value | None:
    classes = getattr(call.args[0], "attributes", {}).get(_DATA_CLASSES)
    return Seq([from_command_line(m, cls, call) for cls in classes.items]) if isinstance(classes, Seq) else m.unknown()


@handles("simple_parsing.parse pyrallis.parse")
def _parse_into_class(m: Machine, call: Invocation) -> Value | None:
    return from_command_line(m, call.args[0], call) if call.args and isinstance(call.args[0], Class) else None


def from_command_line(m: Machine, cls: Value, call: Invocation) -> Value:
    """An instance of a data class whose fields are options."""
    if isinstance(cls, External):
        return calls.call_with(m, cls, call)
    if not isinstance(cls, Class):
        return m.unknown()
    sites = {
        statement.target.id: Site(ancestor.attributes.path, statement.start, statement.end)
        for ancestor in cls.mro
        for statement in ancestor.node.body
        if isinstance(statement, ir.AnnAssign) and isinstance(statement.target, ir.Name)
    }
    given: dict[str, Value] = {}
    for name in instances.field_names(cls):
        default = cls.find(name)
        origin = Origin(f"--{name}", sites[name])
        given[name] = _from_option(names.force(m, default), origin) if default else m.unknown()
    return instances.construct(m, cls, Invocation(call.site, keywords=given))


@handles("dataclasses.field")
def _field(m: Machine, call: Invocation) -> Value:
    if factory := call.keywords.get("default_factory"):
        return names.put_off(m, lambda: calls.call_with(m, factory, call))
    return call.keywords.get("default") or m.unknown()


@handles("argparse.Namespace types.SimpleNamespace")
def _namespace(m: Machine, call: Invocation) -> Value:
    made = Foreign(m.time, "argparse.Namespace")
    made.attributes.update(call.keywords)
    made.is_blurred = call.more_keywords is not None
    return made
