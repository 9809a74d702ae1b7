"""Which of the user's lines is running."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from types import FrameType

Place = tuple[str, int]
OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
FRAMEWORKS = ("torch", "transformers", "accelerate", "peft", "lightning", "pytorch_lightning")
entry_files: set[str] = set()


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


@functools.cache
def is_plumbing(path: str) -> bool:
    is_standard = path.startswith(STANDARD_LIBRARY) and not is_installed(path)
    return is_standard or path.startswith(OURS) or (path.startswith("<") and path != "<command>")


@functools.cache
def is_users(path: str) -> bool:
    if path in entry_files:
        return True
    folders = [getattr(sys.modules.get(name), "__path__", [None])[0] for name in FRAMEWORKS]
    in_framework = any(folder and path.startswith(folder + os.sep) for folder in folders)
    return not (is_plumbing(path) or is_installed(path) or in_framework)


def user_place(frame: FrameType | None = None) -> Place | None:
    frame = frame or sys._getframe(1)
    while frame:  # not `frames`: this runs for every allocation
        if is_users(frame.f_code.co_filename):
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return None


def calling_frame() -> FrameType | None:
    """The nearest frame of the user's or of a library."""
    return next((frame for frame in frames() if not is_plumbing(frame.f_code.co_filename)), None)
