"""What the benchmarks share: the real data, scratch projects, and measured processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple


class Measured(NamedTuple):
    """A finished process."""

    seconds: float
    peak_gib: float
    output: str


def data() -> Path:
    """The folder of real datasets."""
    if "GEOLOC_DATA" not in os.environ:
        sys.exit("Set GEOLOC_DATA to the folder of real datasets; docs/results.md lists them.")
    return Path(os.environ["GEOLOC_DATA"]).resolve()


@contextmanager
def scratch_project(toml: str) -> Iterator[Path]:
    """A new project with an empty lake."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "geoloc.toml").write_text(toml)
        yield Path(folder)


def measure(command: Sequence[str | Path], folder: Path | None = None) -> Measured:
    """Run a command of this environment, such as geoloc, dagster or python, with its start-up included."""
    program, *arguments = command
    start = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).parent / program, *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{output}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(time.perf_counter() - start, peak_bytes / 2**30, output)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print(flush=True)
