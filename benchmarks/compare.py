"""Time a cold torchlint beside other linters on one folder.

    python benchmarks/compare.py FOLDER --peer 'torch-preflight check' --peer torchfix

Each command gets the folder as its last argument. The commands take turns, so that other load on the
machine falls on all alike, and the median of each one's wall times is shown.
"""

from __future__ import annotations

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path


def seconds_for(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    try:
        done = subprocess.run([*command, str(folder)], capture_output=True, text=True, errors="replace")
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    elapsed = time.perf_counter() - start
    # Linters exit with 1 for findings, but so does Python for a crash, whose time would mean nothing.
    if done.returncode not in (0, 1) or (not done.stdout and "Traceback" in done.stderr):
        sys.exit(f"{shlex.join(command)} exited with {done.returncode}: {done.stderr.strip()[-500:]}")
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", action="append", default=[], metavar="COMMAND", help="may be given several times")
    parser.add_argument("--runs", type=int, default=5, help="of each command (default: 5)")
    args = parser.parse_args()
    if not args.folder.is_dir():
        parser.error(f"{args.folder} is not a folder")
    if args.runs < 1:
        parser.error("--runs must be at least 1")

    ours = [sys.executable, "-m", "torchlint", "--isolated", "--no-cache", "--select", "ALL"]
    commands = [("torchlint", ours), *((Path(peer[0]).name, peer) for peer in map(shlex.split, args.peer))]
    rounds = [[seconds_for(command, args.folder) for _, command in commands] for _ in range(args.runs)]

    files = [path for path in args.folder.rglob("*.py") if path.is_file()]
    lines = sum(len(path.read_bytes().splitlines()) for path in files)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    print(f"{len(files):,} files, {lines:,} lines, {cores} cores, {args.runs} runs each\n")
    print("| Command | Median (s) | Range (s) | Times torchlint's |\n|---|---|---|---|")
    baseline = statistics.median(times[0] for times in rounds)
    for (name, _), times in zip(commands, zip(*rounds, strict=True), strict=True):
        median = statistics.median(times)
        print(f"| {name} | {median:.2f} | {min(times):.2f} to {max(times):.2f} | {median / baseline:.1f} |")


if __name__ == "__main__":
    main()
