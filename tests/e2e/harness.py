# SPDX-License-Identifier: BSD-2-Clause
"""Runs objsnoop and its targets, for tests and benchmarks."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from interpreters import ROOT

OBJSNOOP = Path(os.environ.get("OBJSNOOP") or ROOT / "build/objsnoop").absolute()
# Only there to end a hang: no test depends on being faster.
TIMEOUT = 120


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Returns the first true result of condition()."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


def parse_records(text):
    """Parses JSON Lines strictly. An unfinished last line is left out."""

    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in text.split("\n")[:-1]]


def select(rows, **fields):
    """The rows that have these values. A file matches by its last parts too."""

    def matches(row, field, value):
        if field == "file":
            return f"/{row.get('file')}".endswith(f"/{str(value).lstrip('/')}")
        return row.get(field) == value

    return [row for row in rows if all(matches(row, *item) for item in fields.items())]


def total(rows, field, **fields):
    """The sum of one field over the selected rows."""
    return sum(row[field] for row in select(rows, **fields))


def line_of(path, mark="# <- site"):
    """The number of the one line that has this mark."""
    lines = Path(path).read_text().split("\n")
    (number,) = (number for number, line in enumerate(lines, 1) if mark in line)
    return number


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def records(self):
        assert self.stdout[-1:] in ("", "\n"), "the last line is unfinished"
        return parse_records(self.stdout)

    @property
    def summary(self):
        last = self.records[-1]
        assert last["record"] == "summary"
        return last

    def of(self, record):
        return select(self.records, record=record)

    @property
    def printed(self):
        """The last JSON line of the launched program, whose output --json moves to stderr."""
        lines = [line for line in self.stderr.split("\n") if line.startswith(("{", "["))]
        assert lines, f"the program printed no JSON:\n{self.stderr}"
        return json.loads(lines[-1])


class Process:
    """A command in a process group of its own, which close() kills.

    Its output goes to files, so it never blocks on a reader. env adds to the environment, and a
    value of None takes a variable out. Other keywords go to subprocess.Popen.
    """

    def __init__(self, *command, env=None, **options):
        self.command = [str(word) for word in command]
        self._out, self._err = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        # Under sudo, objsnoop would launch targets as a user who cannot read the tests' files.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SUDO_")}
        merged = {**inherited, "PYTHONUNBUFFERED": "1", **(env or {})}
        self.popen = subprocess.Popen(
            self.command,
            env={name: str(value) for name, value in merged.items() if value is not None},
            start_new_session=True,
            **{"stdin": subprocess.PIPE, "stdout": self._out, "stderr": self._err, **options},
        )
        self.pid = self.popen.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @staticmethod
    def _read(file):
        size = os.fstat(file.fileno()).st_size
        return os.pread(file.fileno(), size, 0).decode(errors="surrogateescape")

    @property
    def stdout(self):
        return self._read(self._out)

    @property
    def stderr(self):
        return self._read(self._err)

    @property
    def records(self):
        return parse_records(self.stdout)

    @property
    def running(self):
        # Not reaping it keeps its pid from being recycled before close().
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return self.popen.returncode is None and not os.waitid(os.P_PID, self.pid, flags)

    def _story(self):
        return f"{shlex.join(self.command)}\n{self.stdout[-3000:]}\n{self.stderr[-3000:]}"

    def wait_for(self, wanted, count=1, timeout=TIMEOUT):
        """Waits for a text to be printed count times on either stream, or a function to be true."""

        def seen():
            if callable(wanted):
                return wanted()
            return (self.stdout + self.stderr).count(wanted) >= count

        with contextlib.suppress(AssertionError):
            wait_until(lambda: seen() or not self.running, timeout=timeout)
        assert seen(), f"never saw {wanted!r} from {self._story()}"
        return self

    def send(self, line=""):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def signal(self, number):
        if self.running:
            os.kill(self.pid, number)

    def finish(self, status=0, timeout=TIMEOUT):
        """Closes its input and waits for its end. status=None accepts any exit status."""
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()
        self.wait_for(lambda: not self.running, timeout=timeout)
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        actual = ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
        assert status in (None, actual), f"exit status {actual}, not {status}: {self._story()}"
        return Result(actual, self.stdout, self.stderr)

    def interrupt(self, status=0):
        """Ctrl-C, for this process alone."""
        self.signal(signal.SIGINT)
        return self.finish(status)

    def close(self):
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()
        for file in filter(None, (self.popen.stdin, self.popen.stdout, self._out, self._err)):
            with contextlib.suppress(BrokenPipeError):
                file.close()


def run(*command, status=0, timeout=TIMEOUT, **options):
    """Runs a command to its end, and checks its exit status."""
    with Process(*command, **options) as process:
        return process.finish(status, timeout)


def objsnoop(*arguments, **options):
    return run(OBJSNOOP, *arguments, **options)


def check_books(summary):
    """Nothing was lost, born = died + alive on every row, and the groupings add up alike."""
    assert summary["exact"], summary["losses"]
    assert summary["lost"] == 0
    for rows in summary["sites"], summary["app_sites"], summary["types"]:
        for row in rows:
            assert row["born"] == row["died"] + row["alive"], row
            assert 0 <= row["temporary"] <= row["died"] <= row["born"], row
            assert 0 <= row["freelist_hits"] <= row["born"], row
        for field in "born", "died", "alive", "bytes":
            assert total(rows, field) == summary[field], field


def count_exactly(*arguments, **options):
    """Runs top --exact --json with only its summary, and checks that summary's books."""
    result = objsnoop("top", "--exact", "--json", "-i", "1h", *arguments, **options)
    check_books(result.summary)
    return result


def changed_code_bytes(pid):
    """How many bytes of a process's code differ from its files. A probe is one."""
    changed = 0
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, modes, offset, _, _, *path = line.split(maxsplit=5)
            if "x" in modes and path and os.path.isfile(path[0]):
                start, end = (int(address, 16) for address in span.split("-"))
                with open(path[0], "rb") as file:
                    original = os.pread(file.fileno(), end - start, int(offset, 16))
                loaded = os.pread(memory.fileno(), len(original), start)
                if loaded != original:
                    changed += sum(a != b for a, b in zip(loaded, original))
    return changed
