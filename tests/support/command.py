"""Runs the command on a scratch project."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from torchlint.cli.main import run

REPOSITORY = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "torchlint"]


class Output(NamedTuple):
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()


class Scratch:
    """A folder to put files in. The command runs there."""

    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def run(self, *arguments, stdin=b"", cwd="."):
        """In this process, which saves a start-up for each of many hundred runs."""
        streams = {
            name: io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", write_through=True)
            for name, data in (("stdin", stdin), ("stdout", b""), ("stderr", b""))
        }
        previous = os.getcwd()
        os.chdir(self.root / cwd)
        try:
            with mock.patch.multiple(sys, **streams):
                status = run(list(arguments))
        finally:
            os.chdir(previous)
        return Output(status, streams["stdout"].buffer.getvalue(), streams["stderr"].buffer.getvalue().decode())

    def spawn(self, *arguments, **environment):
        done = subprocess.run([*COMMAND, *arguments], cwd=self.root, capture_output=True, env=os.environ | environment)
        return Output(done.returncode, done.stdout, done.stderr.decode())

    def findings(self, *arguments, **options):
        output = self.run("--output-format", "json", *arguments, **options)
        assert output.status != 2, output.err
        found = json.loads(output.out)
        assert output.status == (1 if found else 0)
        return found

    def places(self, *arguments, **options):
        """Each finding as "file:row code"."""
        return [
            f"{self.name_of(finding)}:{finding['location']['row']} {finding['code']}"
            for finding in self.findings(*arguments, **options)
        ]

    def reported(self, *arguments, **options):
        """The files that have findings."""
        return sorted({self.name_of(finding) for finding in self.findings(*arguments, **options)})

    def name_of(self, place):
        return Path(place["filename"]).relative_to(self.root).as_posix()
