"""Walks a shell file's statements."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from torchlint.findings import Site
from torchlint.launch import commands, conditions, control, variables
from torchlint.launch.model import Word
from torchlint.launch.state import ARGUMENTS, State, Text, Variable, join
from torchlint.launch.tree import ShellFile

if TYPE_CHECKING:
    from tree_sitter import Node

    from torchlint.launch.reading import Reading

Outcome = bool | None
"""Whether a command succeeds, if that is known."""


class Shell:
    """One shell process."""

    def __init__(self, reading: Reading, file: ShellFile, state: State) -> None:
        self.reading = reading
        self.file = file
        self.name = file.path
        self.state = state
        self.is_stopped = False
        self.exits: dict[str, list[State]] = {"break": [], "continue": [], "return": []}
        self.functions: dict[str, tuple[ShellFile, Node]] = {}
        self.called: set[str] = set()
        self.shadowed: dict[str, Variable | None] = {}
        """What the running function's local variables hide."""
        self.stray_arguments: dict[Node, list[Node]] = {}
        """For a command, those that come after a redirection."""
        self.printed: list[Word | None] | None = None
        """The output so far, inside a command substitution."""

    def run_file(self) -> None:
        self.run(self.file.root)
        # Something like `"$@"` or a trap may call the rest.
        while name := next((name for name in self.functions if name not in self.called), None):
            self.is_stopped = False
            self.state.forget_all()
            self.call(name, None, Site(self.file.path, 0, 0))

    def run_all(self, nodes: Sequence[Node]) -> Outcome:
        outcome = None
        for node in nodes:
            if self.is_stopped:
                break
            if node.is_named and node.type != "comment":
                with self._apart(node.next_sibling is not None and node.next_sibling.type == "&"):
                    outcome = self.run(node)
        return outcome

    def run(self, node: Node) -> Outcome:
        self.reading.spend()
        children = node.children
        match node.type:
            case "command":
                return commands.run(self, [*children, *self.stray_arguments.get(node, ())])
            case "redirected_statement":
                return commands.run_redirected(self, node)
            case "variable_assignment":
                is_one_of_several = node.parent is not None and node.parent.type == "variable_assignments"
                variables.assign(self, node, is_statement=not is_one_of_several)
            case "declaration_command" | "unset_command":
                variables.declare(self, node)
            case "test_command":
                return conditions.decide(self, node)
            case "negated_command":
                outcome = self.run_all(children)
                return None if outcome is None else not outcome
            case "list":
                return control.run_list(self, children)
            case "if_statement":
                control.run_if(self, children)
            case "case_statement":
                control.run_case(self, node)
            case "for_statement":
                control.run_for(self, node)
            case "while_statement" | "c_style_for_statement":
                control.run_while(self, node)
            case "function_definition" if (name := node.child_by_field_name("name")) and children:
                self.functions[self.file.source(name)] = self.file, node.child_by_field_name("body") or children[-1]
            case "pipeline" | "subshell":
                for stage in [[child] for child in children] if node.type == "pipeline" else [children]:
                    with self._apart():
                        self.run_all(stage)
                self.show(None)
            case "compound_statement" if children[0].type == "((":
                self.state.forget(re.findall(r"\w+", self.file.source(node)))
            case "program" | "compound_statement" | "do_group" | "else_clause" | "variable_assignments":
                return self.run_all(children)
        return None

    def call(self, name: str, arguments: tuple[Text, ...] | None, site: Site) -> None:
        self.called.add(name)
        outer, self.shadowed = self.shadowed, {ARGUMENTS: self.state.variables.get(ARGUMENTS)}
        self.state.variables[ARGUMENTS] = Variable(arguments, site)
        self.include(*self.functions[name])
        self.restore(self.shadowed)
        self.shadowed = outer

    def include(self, file: ShellFile, body: Node) -> None:
        """Run a function's body, or a sourced file."""
        outer, self.file = self.file, file
        with self.reading.entering((file.path, body.start_byte, body.end_byte)) as is_new, self.until("return"):
            if is_new:
                self.run(body)
            else:
                self.state.forget_all()
        self.file = outer

    def restore(self, saved: dict[str, Variable | None]) -> None:
        for name, variable in saved.items():
            self.state.variables.pop(name, None)
            if variable:
                self.state.variables[name] = variable

    def stop(self, keyword: str) -> None:
        self.exits.get(keyword, []).append(self.state.copy())
        self.is_stopped = True

    def show(self, line: Word | None) -> None:
        if self.printed is not None:
            self.printed.append(line)

    def capture(self, nodes: Sequence[Node]) -> list[Word | None]:
        """What a command substitution prints."""
        printed: list[Word | None] = []
        outer, self.printed = self.printed, printed
        with self._apart():
            self.run_all(nodes)
        self.printed = outer
        return printed

    def note_read(self, variable: Variable) -> None:
        if self.printed is None:
            self.reading.handed_on.add(variable.site)

    @contextmanager
    def _apart(self, is_subshell: bool = True) -> Iterator[None]:
        if not is_subshell:
            yield
            return
        outer = self.state.copy(), self.exits
        self.exits = {keyword: [] for keyword in self.exits}
        yield
        (self.state, self.exits), self.is_stopped = outer, False

    @contextmanager
    def until(self, keyword: str) -> Iterator[None]:
        """Let the paths that leave by this keyword meet the one that goes on."""
        outer, self.exits[keyword] = self.exits[keyword], []
        yield
        self.meet([*self.exits[keyword], *([] if self.is_stopped else [self.state])])
        self.exits[keyword] = outer

    def meet(self, states: Sequence[State]) -> None:
        """Go on from the ends of these paths."""
        self.is_stopped = not states
        if states:
            self.state = states[0] if len(states) == 1 else join(states)
