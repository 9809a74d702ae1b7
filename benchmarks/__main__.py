"""Time torchlint with every rule on, beside TorchFix, torch-preflight and bare libcst parsing.

Each PATH is a project's folder or one script. It is copied first, and never changed.
"""

from __future__ import annotations

import argparse
import compileall
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.features import time_features
from benchmarks.projects import compare, compare_tenfold, copy_project


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("paths", type=Path, nargs="*", metavar="PATH")
    parser.add_argument("--runs", type=int, default=5, help="of each short command; the median counts (default: 5)")
    parser.add_argument(
        "--patience", type=float, default=100, metavar="N", help="stop a peer at N times our cold time (default: 100)"
    )
    parser.add_argument("--features", action="store_true", help="also time SARIF, fixes, notebooks and launch scripts")
    parser.add_argument(
        "--tenfold", type=Path, action="append", default=[], metavar="PATH", help="also time ten copies of this"
    )
    args = parser.parse_args()
    if missing := [path for path in (*args.paths, *args.tenfold) if not path.exists()]:
        parser.error(f"{missing[0]} does not exist")
    if args.runs < 1 or not (args.paths or args.tenfold or args.features):
        parser.error("give a PATH, --tenfold or --features, and at least one run")

    for package in ("torchlint", "rules"):  # as pip does, except for an editable install
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}")
    for path in args.paths:
        with tempfile.TemporaryDirectory() as scratch:
            compare(copy_project(path.resolve(), Path(scratch)), args.runs, args.patience)
    for path in args.tenfold:
        with tempfile.TemporaryDirectory() as scratch:
            compare_tenfold(copy_project(path.resolve(), Path(scratch)))
    if args.features:
        with tempfile.TemporaryDirectory() as scratch:
            time_features(Path(scratch))


if __name__ == "__main__":
    main()
