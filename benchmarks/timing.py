"""Timing other programs, and unsweep as one of them."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

UNSWEEP = [sys.executable, "-c", "from unsweep.cli import main; main()"]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Cost:
    cpu_s: float  # user and system
    wall_s: float
    peak_gib: float
    written_gib: float
    output: str


def run(words: list, folder: Path) -> Cost:
    """Run a command in `folder` and measure the whole process."""
    folder.mkdir(parents=True, exist_ok=True)
    before, start = _size(folder), time.perf_counter()
    with subprocess.Popen(
        list(map(str, words)),
        cwd=folder,
        env=os.environ | ONE_THREAD,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{words[0]} failed:\n{output[-2000:]}")
    return Cost(
        cpu_s=usage.ru_utime + usage.ru_stime,
        wall_s=time.perf_counter() - start,
        peak_gib=usage.ru_maxrss / 2**20,
        written_gib=(_size(folder) - before) / 2**30,
        output=output,
    )


def on_path(*programs: str) -> bool:
    return all(shutil.which(program) for program in programs)


def cache(path: Path) -> None:
    """Read a file once, so that no one is timed waiting for the disk."""
    buffer = bytearray(1 << 24)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
