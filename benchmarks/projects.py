"""Times torchlint on one project, beside its peers and bare parsing."""

from __future__ import annotations

import math
import random
import shutil
import sys
import time
from pathlib import Path

from benchmarks.measure import ARGUMENTS, CHECK, Measure, measure, typical
from benchmarks.peers import PEERS
from torchlint.engine.store import SECONDS_TO_SETTLE

EDITED_FILES = 20
SECONDS_WORTH_REPEATING = 20
# Memory grows with the workers, so it is also measured with as many as a large machine would start.
ON_MANY_CORES = "import os; os.sched_getaffinity = lambda _: range(256); from torchlint.cli.main import main; main()"


def copy_project(source: Path, scratch: Path) -> Path:
    """A copy to edit and fix, with an empty `.git` to mark its top."""
    folder = scratch / source.stem
    if source.is_dir():
        shutil.copytree(source, folder, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    else:
        folder.mkdir()
        shutil.copy(source, folder)
    (folder / ".git").mkdir()
    return folder


def compare(folder: Path, runs: int, patience: float) -> None:
    files = sorted(path for path in folder.rglob("*.py") if path.is_file())
    lines = sum(len(path.read_bytes().splitlines()) for path in files)
    print(f"\n### {folder.name}: {len(files):,} files, {lines:,} lines\n", flush=True)

    def repeated(command: list[str], limit: float | None = None) -> Measure:
        first = measure(command, folder, limit)
        more = runs - 1 if first.seconds < SECONDS_WORTH_REPEATING else 0
        return typical([first, *(measure(command, folder, limit) for _ in range(more))])

    time.sleep(SECONDS_TO_SETTLE)
    colds = []
    for _ in range(runs):
        shutil.rmtree(folder / ".torchlint_cache", ignore_errors=True)
        colds.append(measure([*CHECK, "."], folder))
        if colds[0].seconds > SECONDS_WORTH_REPEATING:
            break
    cold = typical(colds)
    rows = {"torchlint, cold": cold, "torchlint, again": repeated([*CHECK, "."])}
    edits = sorted(_after_edit(folder, path) for path in random.Random(0).choices(files, k=EDITED_FILES))
    rows["one edited file, median"] = typical(edits)
    rows["one edited file, 90th percentile"] = edits[math.ceil(len(edits) * 0.9) - 1]
    rows["one edited file, slowest"] = edits[-1]
    rows["libcst, parsing only"] = repeated([sys.executable, str(Path(__file__).with_name("bare_parse.py")), "."])
    rows["torchlint, cold, with the most workers"] = measure(
        [sys.executable, "-c", ON_MANY_CORES, *ARGUMENTS, "--no-cache", "."], folder
    )
    peers = {f"{x.name} {x.version}": repeated([*x.command(), "."], patience * cold.seconds) for x in PEERS}
    rows["torchlint --fix --unsafe-fixes, cold"] = measure(
        [*CHECK, "--no-cache", "--fix", "--unsafe-fixes", "."], folder
    )

    best = min(peers.values())
    print("| Run | Seconds | Peak MB | Times as fast as the faster peer |\n|---|---|---|---|")
    for name, row in (rows | peers).items():
        ratio = f"{'over ' * best.was_stopped}{best.seconds / row.seconds:,.1f}" if name in rows else ""
        memory = f"{row.megabytes:,.0f}" if row.seconds > 2 else ""
        print(f"| {name} | {'stopped at ' * row.was_stopped}{row.seconds:.2f} | {memory} | {ratio} |", flush=True)


def _after_edit(folder: Path, path: Path) -> Measure:
    """As the pre-commit hook runs it. Edits add up, as they do between commits."""
    with path.open("a") as stream:
        stream.write("\nedited = 1\n")
    return measure([*CHECK, "--force-exclude", path.relative_to(folder)], folder)


def compare_tenfold(folder: Path) -> None:
    """The project against ten copies of it, side by side in one repository."""
    tenfold = folder.with_name("tenfold")
    for number in range(10):
        shutil.copytree(folder, tenfold / f"copy_{number}", symlinks=True, ignore=shutil.ignore_patterns(".git"))
    (tenfold / ".git").mkdir()
    once, ten = (measure([*CHECK, "."], each) for each in (folder, tenfold))
    print(f"\n### {folder.name}, cold\n\n| | Once | Ten copies | Ratio |\n|---|---|---|---|")
    print(f"| Seconds | {once.seconds:.2f} | {ten.seconds:.2f} | {ten.seconds / once.seconds:.1f} |")
    if once.megabytes:
        print(f"| Peak MB | {once.megabytes:,.0f} | {ten.megabytes:,.0f} | {ten.megabytes / once.megabytes:.1f} |")
