"""Command-line options, whose defaults are remembered as defaults."""

from __future__ import annotations

from torchlint.flow import calls, instances, names
from torchlint.flow.certainty import by_default, soften
from torchlint.flow.contents import one_or_many
from torchlint.flow.invocation import Invocation
from torchlint.flow.library import command_line, option_shapes
from torchlint.flow.library.handlers import handles
from torchlint.flow.machine import Machine
from torchlint.flow.parsers import PARSER, Parser, Parsers
from torchlint.flow.values import NONE, Class, Const, External, Foreign, Origin, Plain, Seq, Value, text_of
from torchlint.knowledge import standard
from torchlint.launch.grammar import Option

_DATA_CLASSES = "<classes>"


@handles(PARSER)
def _make_parser(m: Machine, call: Invocation) -> Value:
    return _set_up(m, call, Parser(m.time))


def _set_up(m: Machine, call: Invocation, parser: Parser) -> Parser:
    parser.guard_depth, grammar = len(m.guards), parser.grammar
    m.ledger(Parsers).made.append(parser)
    grammar.abbreviates = option_shapes.certain(call.keywords.get("allow_abbrev")) is not False
    grammar.reads_files = "fromfile_prefix_chars" in call.keywords
    # A module that is loaded on demand does not run the statements that add the options.
    is_in_part = m.scope.is_on_demand and m.scope.path != m.run.path
    grammar.is_open = bool(call.more_keywords or "prefix_chars" in call.keywords or is_in_part)
    if option_shapes.certain(call.keywords.get("add_help")) is not False:
        grammar.add(Option(("-h", "--help"), "help", call.site, 0, "help"))
    parents = call.keywords.get("parents") or Seq([])
    grammar.is_open |= not (isinstance(parents, Seq) and parents.is_exact)
    for parent in parents.items if isinstance(parents, Seq) else ():
        grammar.is_open |= not isinstance(parent, Parser) or parent.grammar.is_open or bool(parent.commands)
        if isinstance(parent, Parser):
            parser.attributes.update(parent.attributes)
            parser.defaults.update(parent.defaults)
            grammar.options.update(parent.grammar.options)
            grammar.positionals += parent.grammar.positionals
    return parser


@handles("configargparse.{ArgumentParser,ArgParser} optparse.OptionParser")
def _make_similar_parser(m: Machine, call: Invocation) -> Value:
    parser = _set_up(m, call, Parser(m.time))
    parser.grammar.is_open = True
    return parser


@handles("transformers.HfArgumentParser")
def _make_class_parser(m: Machine, call: Invocation) -> Value:
    parser = _set_up(m, call, Parser(m.time))
    given = call.get(0, "dataclass_types") or Seq([])
    classes = given if isinstance(given, Seq) else Seq([given])
    parser.grammar.is_open |= not classes.is_exact
    if isinstance(given, (Class, Seq)):
        parser.attributes[_DATA_CLASSES] = classes
    for cls in classes.items if m.project.scripts else ():
        option_shapes.define_fields(m, parser, cls)
    return parser


@handles(f"{PARSER}.{{add_argument_group,add_mutually_exclusive_group}}")
def _same_parser(m: Machine, call: Invocation) -> Value:
    return call.args[0]


@handles(f"{PARSER}.add_subparsers")
def _add_commands(m: Machine, call: Invocation) -> Value:
    if isinstance(parser := call.args[0], Parser):
        parser.command_name = text_of(call.keywords.get("dest"))
        parser.grammar.is_open |= "parser_class" in call.keywords
    return parser


@handles(f"{PARSER}.add_parser")
def _add_command(m: Machine, call: Invocation) -> Value:
    if not isinstance(parser := call.args[0], Parser):
        return parser
    command = Parser(m.time)
    command.attributes = parser.attributes
    aliases = call.keywords.get("aliases") or Seq([])
    for spelling in (call.get(1, "name"), *one_or_many(aliases)):
        if isinstance(name := option_shapes.certain(spelling), str):
            parser.commands[name], parser.grammar.commands[name] = command, command.grammar
        else:
            parser.grammar.is_open = True
    return _set_up(m, call, command)


@handles(f"{PARSER}.{{add_argument,add_option}}")
def _add_option(m: Machine, call: Invocation) -> Value:
    parser, *spellings = call.args
    flags = [flag for flag in map(text_of, spellings) if flag]
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0] if flags else "")
    name = text_of(call.keywords.get("dest")) or flag.lstrip("-").replace("-", "_")
    if isinstance(parser, Parser) and m.project.scripts:
        option_shapes.define(m, parser, name, call)
    if isinstance(parser, Parser) and name:
        origin = Origin(flag, call.site)
        slot = (name,)  # apart from the parser's own attributes
        value = _default(m, call, flag)
        if isinstance(value, Plain):
            value.origin = origin
        if slot not in parser.attributes or "default" in call.keywords:
            parser.attributes[slot] = parser.defaults[name] = _from_option(value, origin)
    return Plain()


def _from_option(value: Value, origin: Origin) -> Value:
    return Const(value.value, origin) if isinstance(value, Const) else soften(value, origin)


def _default(m: Machine, call: Invocation, flag: str) -> Value:
    given, action = call.keywords.get("default"), text_of(call.keywords.get("action"))
    if given is None and action in standard.SWITCH_VALUES:
        return Const(not standard.SWITCH_VALUES[action])
    if given is None:
        is_optional = flag.startswith("-") and "required" not in call.keywords and not call.more_keywords
        return NONE if is_optional else Plain()
    convert = call.keywords.get("type")
    if isinstance(given, Const) and isinstance(given.value, str) and convert:
        return by_default(calls.call_with(m, convert, call, given))
    return given


@handles(f"{PARSER}.set_defaults")
def _set_defaults(m: Machine, call: Invocation) -> Value:
    if isinstance(parser := call.args[0], Parser):
        for name, value in call.keywords.items():
            parser.attributes[(name,)] = parser.defaults[name] = _from_option(value, Origin(f"--{name}", call.site))
    return NONE


@handles(f"{PARSER}.{{parse_args,parse_intermixed_args}}")
def _parse(m: Machine, call: Invocation) -> Value:
    return _read(m, call, is_strict=True).items[0]


@handles(f"{PARSER}.{{parse_known_args,parse_known_intermixed_args}}")
def _parse_known(m: Machine, call: Invocation) -> Value:
    return _read(m, call, is_strict=False)


def _read(m: Machine, call: Invocation, is_strict: bool) -> Seq:
    parser = call.args[0]
    m.is_program |= not m.is_lazy
    parsed = Foreign(m.time, "argparse.Namespace")
    if not isinstance(parser, Parser):
        return Seq([parsed, Plain()])
    parsed.attributes.update((key[0], value) for key, value in parser.attributes.items() if isinstance(key, tuple))
    given, left_over = command_line.read(m, parser, call, is_strict)
    parsed.attributes.update(given)
    return Seq([parsed, left_over])


@handles(f"{PARSER}.parse_args_into_dataclasses")
def _parse_into_classes(m: Machine, call: Invocation) -> Value:
    if not isinstance(parser := call.args[0], Parser):
        return m.unknown()
    parser.grammar.is_open |= "args_file_flag" in call.keywords
    is_strict = not option_shapes.certain(call.get(2, "return_remaining_strings"))
    return _fill_classes(m, call, command_line.read(m, parser, call, is_strict)[0])


@handles(f"{PARSER}.{{parse_json_file,parse_yaml_file}}")
def _parse_file(m: Machine, call: Invocation) -> Value:
    given: dict[str, Value] = {}
    if m.run.launches and isinstance(parser := call.args[0], Parser):
        # Under a condition, the file takes the place of a command line that has only its name.
        if m.guards and all(len(launch.arguments) != 1 for launch in m.run.launches):
            given = command_line.read(m, parser, Invocation(call.site), is_strict=False)[0]
        else:
            given = {option.name: Plain() for option in parser.grammar.every_option()}
    return _fill_classes(m, call, given)


def _fill_classes(m: Machine, call: Invocation, given: dict[str, Value]) -> Value:
    classes = getattr(call.args[0], "attributes", {}).get(_DATA_CLASSES)
    if not isinstance(classes, Seq):
        return m.unknown()
    return Seq([from_command_line(m, cls, call, given) for cls in classes.items])


@handles("simple_parsing.parse pyrallis.parse")
def _parse_into_class(m: Machine, call: Invocation) -> Value | None:
    return from_command_line(m, call.args[0], call) if call.args and isinstance(call.args[0], Class) else None


def from_command_line(m: Machine, cls: Value, call: Invocation, given: dict[str, Value] | None = None) -> Value:
    """An instance of a data class whose fields are options. `given` holds those that the launches decide."""
    if isinstance(cls, External):
        return calls.call_with(m, cls, call)
    if not isinstance(cls, Class):
        return m.unknown()
    values: dict[str, Value] = {}
    for name, (site, _) in instances.fields(cls).items():
        default = cls.find(name)
        values[name] = _from_option(names.force(m, default), Origin(f"--{name}", site)) if default else m.unknown()
    if given is None:
        given = {name: Plain() for name in values if command_line.may_be_given(m, name)}
    values.update((name, value) for name, value in given.items() if name in values)
    return instances.construct(m, cls, Invocation(call.site, keywords=values))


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
