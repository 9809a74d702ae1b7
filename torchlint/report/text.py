"""The `full` and `concise` formats, statistics, and the lines that sum a run up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from torchlint.engine.diagnostics import Diagnostic, Place, Result
from torchlint.findings import Severity
from torchlint.report.terminal import BLUE, BOLD, CYAN, RED, YELLOW, Style, counted, inert, width
from torchlint.report.wording import address, note_line, one_line_message, tally

COLORS = {Severity.ERROR: RED, Severity.WARNING: YELLOW, Severity.INFO: CYAN}
MOST_EXCERPT_ROWS = 4
MOST_EXCERPT_COLUMNS = 160
COLUMNS_BEFORE_SPAN = 40


def concise(diagnostic: Diagnostic, style: Style, *, unsafe: bool) -> Iterator[str]:
    place = style.paint(address(diagnostic.place), BOLD)
    yield f"{place}: {_title(diagnostic, style, unsafe)} {inert(one_line_message(diagnostic.finding))}"


def full(diagnostic: Diagnostic, style: Style, *, unsafe: bool) -> Iterator[str]:
    finding, place = diagnostic.finding, diagnostic.place
    yield f"{_title(diagnostic, style, unsafe)} {style.paint(inert(finding.message), BOLD)}"
    yield from _excerpt(place, style, COLORS[diagnostic.rule.severity])
    for note in finding.related:
        yield f"{style.paint('note', BLUE)}: {note_line(diagnostic, note)}"
    if finding.help:
        yield f"{style.paint('help', CYAN)}: {inert(finding.help)}"
    if fix := finding.fix:
        yield f"{style.paint('unsafe fix' if fix.risk else 'fix', CYAN)}: {inert(fix.message)}"
        if fix.risk:
            yield f"{style.paint('risk', YELLOW)}: {inert(fix.risk)}"
        if diagnostic.fix_obstacle:
            yield f"{style.paint('not applied', YELLOW)}: {inert(diagnostic.fix_obstacle)}"
    yield ""


def statistics(diagnostics: Sequence[Diagnostic], style: Style, *, unsafe: bool) -> Iterator[str]:
    rows = tally(diagnostics, unsafe=unsafe)
    for rule, count, fixable in rows:
        mark = "[*]" if fixable == count else "[-]" if fixable else "[ ]"
        yield f"{count:>{len(str(rows[0][1]))}}\t{style.paint(rule.code, COLORS[rule.severity])}\t{mark} {rule.name}"


def summary(result: Result, style: Style, *, unsafe: bool, verb: str) -> Iterator[str]:
    remaining = len(result.diagnostics)
    if result.fixed:
        yield f"Found {counted(result.fixed + remaining, 'finding')} ({result.fixed} {verb}, {remaining} remaining)."
    elif remaining:
        yield f"Found {counted(remaining, 'finding')}."
    elif not result.errors:
        yield "All checks passed!"
    if result.baselined:
        yield f"The baseline hides {counted(result.baselined, 'finding')}."

    fixable = count_fixable(result, unsafe=unsafe)
    hidden = count_fixable(result, unsafe=True) - fixable
    hint = f" ({counted(hidden, 'hidden fix', 'hidden fixes')} can be enabled with the `--unsafe-fixes` option)"
    if fixable:
        yield f"[{style.paint('*', CYAN)}] {fixable} fixable with the `--fix` option{hint if hidden else ''}."
    elif hidden:
        yield f"No fixes available{hint}."


def count_fixable(result: Result, *, unsafe: bool) -> int:
    return sum(diagnostic.is_fixable(unsafe=unsafe) for diagnostic in result.diagnostics)


def _title(diagnostic: Diagnostic, style: Style, unsafe: bool) -> str:
    rule = diagnostic.rule
    mark = f" [{style.paint('*', CYAN)}]" if diagnostic.is_fixable(unsafe=unsafe) else ""
    return f"{style.paint(f'{rule.code} {rule.name}', COLORS[rule.severity])}:{mark}"


def _excerpt(place: Place, style: Style, color: str) -> Iterator[str]:
    file, start, end, _ = place
    last_row = end.row - 1 if end.row > start.row and end.column == 1 else end.row
    rows = range(start.row, min(last_row + 1, start.row + MOST_EXCERPT_ROWS))
    margin = " " * len(str(rows[-1]))
    yield f"{margin}{style.paint('-->', BLUE)} {address(place)}"
    if not file.text:
        return
    bar = style.paint(f"{margin} |", BLUE)
    yield bar
    for row in rows:
        line = file.lines[row - 1]
        first = start.column - 1 if row == start.row else len(line) - len(line.lstrip())
        last = end.column - 1 if row == end.row else len(line)
        before, marked, after = _window(line, first, last)
        yield f"{style.paint(f'{row:>{len(margin)}} |', BLUE)} {before}{marked}{after}".rstrip()
        if marked or row == start.row:
            yield f"{bar} {' ' * width(before)}{style.paint('^' * max(width(marked), 1), color)}"
    if last_row > rows[-1]:
        yield f"{bar} ..."


def _window(line: str, first: int, last: int) -> tuple[str, str, str]:
    """The line before, in and after a span, cut down to what fits a screen."""
    left = max(0, first - COLUMNS_BEFORE_SPAN) if len(line) > MOST_EXCERPT_COLUMNS else 0
    right = left + MOST_EXCERPT_COLUMNS
    before = ("..." if left else "") + line[left:first]
    after = line[last:right] + ("..." if len(line) > right else "")
    return inert(before), inert(line[first : min(last, right)]), inert(after)
