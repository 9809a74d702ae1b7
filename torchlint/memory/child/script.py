"""Runs the user's script as the interpreter would, until it ends, fails or has shown its peak."""

from __future__ import annotations

import ast
import gc
import importlib.util
import linecache
import os
import re
import runpy
import sys
import threading
import traceback
import types
from typing import Any, NoReturn

from . import outcome, places, shortcuts, startup, watchdog, writes
from .outcome import finish
from .progress import PROGRESS

TRAINS = re.compile(r"\.backward\(|\.fit\(|\.train\(\)")


def main(order: dict[str, Any]) -> NoReturn:
    outcome.connect(order["channel"])
    watchdog.start(order["seconds"])
    startup.import_torch()
    from . import simulation

    simulation.install(order)
    writes.install(order["confinement"], order["scratch"])
    gc.freeze()
    try:
        _execute(order["kind"], order["target"], order["arguments"])
    except SystemExit as ending:
        if outcome.is_forked():
            raise
        if ending.code not in (None, 0):
            said = f"exited with status {ending.code}" if isinstance(ending.code, int) else f"exited: {ending.code}"
            _fail(ending, f"the script {said}")
    except BaseException as error:
        stack = [
            each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(places.OURS)
        ]
        print("Traceback (most recent call last):", "".join(traceback.format_list(stack)), sep="\n", file=sys.stderr)
        _fail(error, f"the script failed: {type(error).__name__}: {error}")
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    if outcome.is_forked():
        os._exit(0)
    finish(ran_to_end=True)


def _execute(kind: str, target: str, arguments: list[str]) -> None:
    from . import variants

    sys.argv = ["-c" if kind == "code" else target, *arguments]
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path.insert(0, os.path.dirname(os.path.realpath(target)) if kind == "file" else os.getcwd())
    sys.modules["__main__"] = module = types.ModuleType("__main__")
    if kind == "module":
        spec = importlib.util.find_spec(target)
        places.entry_files.add(spec.origin or "" if spec else "")
        PROGRESS.may_train_later = any(TRAINS.search("".join(linecache.getlines(each))) for each in places.entry_files)
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    elif kind == "file" and not os.path.isfile(target):
        runpy.run_path(target, run_name="__main__")
    else:
        if kind == "code":
            path, source = "<command>", target
            linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
        else:
            path = module.__file__ = os.path.abspath(target)
            with open(path, "rb") as file:
                source = importlib.util.decode_source(file.read())
        places.entry_files.add(path)
        PROGRESS.may_train_later = bool(TRAINS.search(source))
        tree = shortcuts.with_shortcuts(variants.with_batch_size(ast.parse(source, path)))
        exec(compile(tree, path, "exec", dont_inherit=True), vars(module))


def _fail(error: BaseException, reason: str) -> NoReturn:
    calls = list(traceback.walk_tb(error.__traceback__))
    stack = [(frame.f_code.co_filename, line) for frame, line in calls]
    if isinstance(error, SyntaxError) and error.filename:
        stack.append((error.filename, error.lineno or 1))
    place = next((place for place in reversed(stack) if places.is_users(place[0])), None)
    is_in_model = any(frame.f_code.co_name == "_call_model" for frame, _ in calls)
    finish(failure={"kind": "script-failed", "reason": reason.strip(), "place": place}, failed_in_model=is_in_model)
