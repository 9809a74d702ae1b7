"""A progress bar that shows only when a run takes long enough to wonder about."""

from __future__ import annotations

import time
from typing import TextIO

QUIET_SECONDS = 0.5
SECONDS_BETWEEN_DRAWS = 0.1
BAR_WIDTH = 30
CLEAR_LINE = "\r\x1b[K"


class ProgressBar:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._next_draw = time.monotonic() + QUIET_SECONDS
        self._is_drawn = False

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + SECONDS_BETWEEN_DRAWS
        self._is_drawn = True
        filled = "#" * (BAR_WIDTH * done // max(total, done, 1))
        self._draw(f"{stage:<10}[{filled:-<{BAR_WIDTH}}] {done}/{total}")

    def close(self) -> None:
        self._next_draw = float("inf")
        if self._is_drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        print(CLEAR_LINE + line, end="", file=self._terminal, flush=True)
