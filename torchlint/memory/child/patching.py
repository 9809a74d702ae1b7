"""Replacing functions, also in modules that the script has yet to import."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Function = Callable[..., Any]
Hook = Callable[[Any], object]
_HOOKS: dict[str, list[Hook]] = {}


def around(owner: Any, name: str) -> Callable[[Function], Function]:
    """Put the decorated function in place of `owner.name`, if there is one. It gets the original first."""

    def install(replacement: Function) -> Function:
        original = getattr(owner, name, None)
        if original is None:
            return replacement
        is_class_method = isinstance(inspect.getattr_static(owner, name, None), classmethod)
        plain = original.__func__ if is_class_method else original

        @functools.wraps(plain)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(plain, *args, **kwargs)

        setattr(owner, name, classmethod(wrapper) if is_class_method else wrapper)
        return replacement

    return install


def returning(value: object) -> Function:
    return lambda *args, **kwargs: value


def on_import(*names: str) -> Callable[[Hook], Hook]:
    """Call the decorated function with each of these modules as soon as it has been run."""

    def register(hook: Hook) -> Hook:
        for name in names:
            if name in sys.modules:
                hook(sys.modules[name])
            else:
                _HOOKS.setdefault(name, []).append(hook)
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)
        return hook

    return register


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _HOOKS:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                around(spec.loader, "exec_module")(_run_hooks)
                return spec
        return None


def _run_hooks(execute: Function, module: ModuleType) -> None:
    execute(module)
    for hook in _HOOKS.pop(module.__name__, ()):
        hook(sys.modules[module.__name__])


_FINDER = _Finder()
