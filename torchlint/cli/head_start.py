"""While the rules and the interpreter are imported, a fork lists the project and parses the named files.

In a large project the two take about equally long. Whatever the fork does not deliver is done as usual.
"""

from __future__ import annotations

import marshal
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from torchlint.engine.stack import on_deep_stack
from torchlint.settings.resolve import Resolver
from torchlint.source.discovery import Listing, list_files
from torchlint.source.file import SourceFile

# More would take longer than the imports.
MOST_CHARACTERS = 150_000


class Prepared(NamedTuple):
    listings: dict[str, Listing]
    """By folder, without what git ignores."""
    lowered: dict[str, bytes]
    """By the parser's input."""


@contextmanager
def head_start(paths: Sequence[str]) -> Iterator[Callable[[], Prepared]]:
    """Gives a function that waits for the fork."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) == 1 or "torchlint_rules" in sys.modules:
        yield lambda: Prepared({}, {})
        return
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.close(reading)
            os.closerange(1, 3)  # it has nothing to say, not even if the parser crashes
            with open(writing, "wb") as stream:
                stream.write(on_deep_stack(lambda: _prepare([*map(os.path.abspath, paths)])))
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with open(reading, "rb") as stream:
            yield lambda: _unpack(stream.read())
    finally:
        with suppress(ChildProcessError):  # whoever started us may have turned off SIGCHLD, and then it is gone
            if not os.waitpid(child, os.WNOHANG)[0]:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _prepare(paths: Sequence[str]) -> bytes:
    root = Resolver().project_root(paths[0] if os.path.isdir(paths[0]) else os.path.dirname(paths[0]))
    listing = list_files(root, respect_gitignore=True) if root else None
    lowered = {}
    files = [path for path in paths if path.endswith(".py") and os.path.isfile(path)]
    if files and sum(map(os.path.getsize, files)) <= MOST_CHARACTERS:
        from torchlint.engine.lowered import lower

        lowered = {file.text: lower(file.text) for file in map(SourceFile.read, files) if not file.flaw}
    return marshal.dumps(({root: (listing.files, listing.unreadable)} if listing else {}, lowered))


def _unpack(answer: bytes) -> Prepared:
    try:
        listings, lowered = marshal.loads(answer)
    except EOFError:
        return Prepared({}, {})
    return Prepared({folder: Listing(*parts) for folder, parts in listings.items()}, lowered)
