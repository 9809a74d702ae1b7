"""Gives a parser's options the values that a run's launches give them."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set

from torchlint.flow import calls, ranks
from torchlint.flow.certainty import soften
from torchlint.flow.invocation import Invocation
from torchlint.flow.machine import Machine
from torchlint.flow.parsers import Arguments, Parse, Parser, Parsers
from torchlint.flow.values import Const, Origin, Plain, Seq, Value
from torchlint.knowledge import standard
from torchlint.knowledge.distributed import RANK_OPTIONS
from torchlint.launch.grammar import RANK_FLAGS, Given, Match, Option, convert
from torchlint.launch.groups import ABOUT_DEVICES
from torchlint.launch.model import Word

_EDITS_ARGUMENTS = re.compile(
    r"argv(?:\.(?:remove|pop|append|insert|extend)\(|\[[^\]\n]*\] *=[^=]| *\+=)|\.argv *=[^=]"
)


def is_tail(bounds: Sequence[Value]) -> bool:
    """Whether a slice is `[1:]`."""
    return [bound.value if isinstance(bound, Const) else bound for bound in bounds] == [1, None, None]


def read(m: Machine, parser: Parser, call: Invocation, is_strict: bool) -> tuple[dict[str, Value], Value]:
    """The options whose values the launches decide, and the arguments that are left over."""
    source = call.get(1, "args")
    if not m.project.scripts or (isinstance(source, Seq) and source.is_exact):
        return {}, Plain()
    if source is None or (isinstance(source, Const) and source.value is None):
        source = None if call.has_more else Arguments()
    _notice_unseen_uses(parser)
    definitions = frozenset(m.ledger(Parsers).keywords)
    earlier = source.earlier if isinstance(source, Arguments) else ()
    parse = Parse(call.site, parser.grammar.copy(), earlier, is_strict, definitions)
    is_sure = isinstance(source, Arguments) and not any(_edits_arguments(m.project.text(x)) for x in m.run.files)
    if is_sure:
        m.emit(parse)
    matches = [parse.match(launch.arguments) for launch in m.run.launches]
    shared = _shared_values(m, parser, matches, call) if matches else {}
    shared = shared if is_sure else {name: Plain() for name in shared}
    # A rank differs between the processes of a job, whatever one command line says.
    is_added = any(launch.rank_flag for launch in m.run.launches)
    for flag, option in parse.grammar.options.items():
        if (flag in RANK_OPTIONS and option.name in shared) or (is_added and flag in RANK_FLAGS):
            shared[option.name] = ranks.new(m)
    return shared, Arguments((*earlier, parse.grammar)) if is_sure and not parse.grammar.is_open else Plain()


def may_be_given(m: Machine, name: str) -> bool:
    """Whether a launch may set an option of a library whose parsing we do not follow, so that no default holds."""
    words = (word for launch in m.run.launches for word in launch.arguments)
    return any(word.is_anything or word.text.lstrip("-").replace("-", "_").partition("=")[0] == name for word in words)


def _edits_arguments(text: str) -> bool:
    return "argv" in text and bool(_EDITS_ARGUMENTS.search(text) or "del sys.argv" in text)


def _notice_unseen_uses(parser: Parser) -> None:
    """An attribute that was read, such as `add = parser.add_argument`, may have served to add options."""
    if any(isinstance(key, str) and key.startswith(("_", "add")) for key in parser.attributes):
        for each in (parser, *parser.commands.values()):
            each.grammar.is_open = True


def _shared_values(m: Machine, parser: Parser, matches: Sequence[Match], call: Invocation) -> dict[str, Value]:
    """An option is unknown unless all the launches give it the same words."""
    first, values = matches[0], dict[str, Value]()
    if any(found.commands != first.commands for found in matches):
        values.update((key[0], Plain()) for key in parser.attributes if isinstance(key, tuple))
        values.update({parser.command_name: Plain()} if parser.command_name else {})
    else:
        for command in first.commands:
            values.update({parser.command_name: Const(command)} if parser.command_name else {})
            parser = parser.commands[command]
            values.update(parser.defaults)
    if unsure := next((found for found in matches if not found.is_complete), None):
        options = [*unsure.grammars[-1].every_option(), *(x for g in unsure.grammars for x in g.options.values())]
        values.update((option.name, Plain()) for option in options)
    each = [{given.option.name: given for given in found.given} for found in matches]
    for name in dict.fromkeys(name for named in each for name in named):
        givens = [named[name] for named in each if name in named]
        spellings = set(map(_spelling, givens))
        if len(givens) < len(each) or (len(spellings) > 1 and not _are_like_device_lists(givens[0], spellings)):
            values[name] = Plain()
            continue
        value = _value(m, givens[0], call)
        flag = next(
            (x.flag for x in givens if x.may_be_overridden or any(w.is_default for w in (x.flag, *x.values))), None
        )
        flag = givens[0].flag if len(spellings) > 1 else flag
        values[name] = soften(value, Origin(flag.text, flag.site)) if flag else value
    return values


def _spelling(given: Given) -> tuple[str, ...]:
    return tuple(word.text for word in (given.flag, *given.values))


def _are_like_device_lists(given: Given, spellings: Set[tuple[str, ...]]) -> bool:
    """Lists that differ only in which cards they name. The first can stand for them, as a value that may vary."""
    is_list = given.option.type != "int" or given.option.nargs in ("*", "+")
    shapes = {re.sub(r"(?<![-\d])\d+", "0", " ".join(spelling)) for spelling in spellings}
    return is_list and len(shapes) == 1 and bool(ABOUT_DEVICES.search(given.flag.text))


def _value(m: Machine, given: Given, call: Invocation) -> Value:
    option = given.option
    if option.action in standard.SWITCH_VALUES:
        return Const(standard.SWITCH_VALUES[option.action])
    if option.action == "negatable":
        return Const(not given.flag.text.startswith("--no-"))
    if option.action not in ("store", "store_const") or any(word.is_anything for word in given.values):
        return Plain()
    if not given.values and option.nargs in (0, "?"):
        return m.ledger(Parsers).keywords.get(option.site, {}).get("const") or Plain()
    items = [_converted(m, option, word, call) for word in given.values]
    return Seq(items) if option.nargs not in (None, "?") else items[0] if items else Plain()


def _converted(m: Machine, option: Option, word: Word, call: Invocation) -> Value:
    if word.known is None:
        return Plain()
    if not option.type:
        converter = m.ledger(Parsers).keywords.get(option.site, {}).get("type")
        return calls.call_with(m, converter, call, Const(word.text)) if converter else Plain()
    try:
        return Const(convert(option.type, word.text))
    except ValueError:
        return Plain()
