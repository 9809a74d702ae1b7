"""Time `torchlint lsp` from an edit to the diagnostics of the edited file, and watch its memory.

    python benchmarks/editor.py PROJECT FILE... [--edits 200]

Each FILE, a path within PROJECT, gets a new server. Each edit puts a new assignment before another of its statements,
so the text always parses and is always new. The next edit follows once the diagnostics arrive. No file is changed.
"""

from __future__ import annotations

import argparse
import ast
import json
import math
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Client:
    def __init__(self, project: Path) -> None:
        command = [sys.executable, "-m", "torchlint", "lsp"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.send("initialize", {"capabilities": {}, "processId": None, "rootUri": project.as_uri()}, id=1)
        self.receive()
        self.send("initialized", {})

    def send(self, method: str, params: object, **more: object) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        length = 0
        while header := self.process.stdout.readline().strip():
            if header.startswith(b"Content-Length:"):
                length = int(header.split()[1])
        if not length:
            sys.exit("the server has ended")
        return json.loads(self.process.stdout.read(length))

    def milliseconds_for(self, method: str, params: dict[str, Any]) -> float:
        start = time.perf_counter()
        self.send(method, params)
        answer = self.receive()
        elapsed = (time.perf_counter() - start) * 1000
        published = answer.get("params", {})
        if published.get("version") != params["textDocument"]["version"]:
            sys.exit(f"expected diagnostics, and got {answer}")
        if any(found["code"] == "TL000" for found in published["diagnostics"]):
            sys.exit("the text does not parse, so its time would mean nothing")
        return elapsed

    def megabytes(self) -> int:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) // 1024

    def close(self) -> None:
        self.process.communicate()


def edited_texts(text: str) -> Iterator[str]:
    lines = text.split("\n")
    simple = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Assign | ast.Return))
    places = [(x.lineno - 1, indent) for x in simple if not (indent := lines[x.lineno - 1][: x.col_offset]).strip()]
    if not places:
        sys.exit("the file has no assignment or return to edit at")
    choose = random.Random(0).choice
    for number in range(sys.maxsize):
        row, indent = choose(places)
        yield "\n".join([*lines[:row], f"{indent}edited = {number}", *lines[row:]])


def measure(project: Path, file: Path, edits: int) -> None:
    text, uri = file.read_text(encoding="utf-8"), file.as_uri()
    client = Client(project)
    item = {"uri": uri, "languageId": "python", "version": 0, "text": text}
    opening = client.milliseconds_for("textDocument/didOpen", {"textDocument": item})
    times, memory = [], []
    for version, new_text in zip(range(1, edits + 1), edited_texts(text), strict=False):
        change = {"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": new_text}]}
        times.append(client.milliseconds_for("textDocument/didChange", change))
        if version % math.ceil(edits / 10) == 0:
            memory.append(client.megabytes())
    client.close()
    times.sort()
    median, high = (times[math.ceil(edits * share) - 1] for share in (0.5, 0.95))
    print(f"{file.relative_to(project)}, {len(text.splitlines()):,} lines: opened in {opening:.0f} ms")
    print(f"  {edits} edits: median {median:.0f} ms, 95th percentile {high:.0f} ms, slowest {times[-1]:.0f} ms")
    print(f"  resident MiB along the way: {' '.join(map(str, memory))}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("files", type=Path, nargs="+", metavar="file")
    parser.add_argument("--edits", type=int, default=200, help="of each file (default: 200)")
    args = parser.parse_args()
    project = args.project.resolve()
    if missing := [name for name in args.files if not (project / name).is_file()]:
        parser.error(f"{project / missing[0]} is not a file")
    if args.edits < 1:
        parser.error("--edits must be at least 1")
    sources = [path for path in project.rglob("*.py") if path.is_file()]
    print(f"{len(sources)} files, {sum(len(path.read_bytes().splitlines()) for path in sources):,} lines")
    for name in args.files:
        measure(project, project / name, args.edits)


if __name__ == "__main__":
    main()
