# SPDX-License-Identifier: BSD-2-Clause
"""Writes recordings from the documented schema alone, so that reports have known answers."""

import collections
import contextlib
import random
import sqlite3

from harness import objsnoop
from interpreters import ROOT

SECOND = 10**9
COUNTS = ("born", "died", "temporary", "freed_by_gc", "bytes", "freed_bytes")
COUNTS += ("freelist_births", "freelist_hits", "samples", "born_error", "bytes_error")


def report(path, *arguments, **options):
    return objsnoop("report", path, "--json", *arguments, **options).summary


class Recording:
    """One process, in intervals of a second. A frame is (file, function, line)."""

    def __init__(self, mode="exact", unknown=0):
        self.mode, self.unknown = mode, unknown
        self.names, self.frames, self.stacks = {"": 0}, {(0, 0, 0, 0, 0): 0}, {(0, 0): 0}
        self.cells = collections.defaultdict(collections.Counter)
        self.rows = collections.defaultdict(list)

    def name(self, text):
        return self.names.setdefault(text, len(self.names))

    def stack(self, *frames, caller=0):
        for file, function, line in frames:
            frame = (self.name(file), self.name(function), line, 1, "/lib/" not in file)
            frame = self.frames.setdefault(frame, len(self.frames))
            caller = self.stacks.setdefault((frame, caller), len(self.stacks))
        return caller

    def add(self, second, stack, type, born, died=None, size=100, **counts):
        died = born if died is None else died
        counts = {"samples": born, "bytes": born * size, "freed_bytes": died * size, **counts}
        self.cells[second, stack, self.name(type)].update(born=born, died=died, **counts)
        return self

    def _add_seconds(self, cpu):
        sums, sizes = collections.defaultdict(collections.Counter), collections.Counter()
        for key, cell in self.cells.items():
            # As if all of a cell's samples had one weight.
            spread = max(0, 1 / max(cell["samples"], 1) - 1 / max(cell["born"], 1)) ** 0.5
            cell["born_error"] = round(cell["born"] * spread)
            cell["bytes_error"] = round(cell["bytes"] * spread)
            self.rows["counts"].append((*key, *(cell[name] for name in COUNTS), b""))
            kept = (cell["born"] - cell["died"], cell["bytes"] - cell["freed_bytes"])
            if any(kept):
                self.rows["survivors"].append((*key, 7, *kept))
            sums[key[0]].update(cell)
            sizes[key[0]] += 1
        alive, process = 0, (7, self.name("python3"), self.name("3.12.4"), 1, 0, 2**26)
        for second in range(max(sums) + 1):
            total, span = sums[second], (second, second * SECOND, SECOND)
            alive += total["bytes"] - total["freed_bytes"]
            moment = (total["born"], total["died"], total["bytes"], alive, cpu, 0, 2**26, 1)
            self.rows["intervals"].append((*span, self.unknown, sizes[second]))
            self.rows["moments"].append((*span, *moment))
            self.rows["processes"].append((second, *process, cpu, 0, 0))
            self.rows["process_counts"].append((second, 7, *(total[n] for n in COUNTS), b""))

    def write(self, path, cpu=0.5):
        """cpu is the CPU time of each second."""
        self._add_seconds(int(cpu * SECOND))
        self.rows["recording"] = [(self.mode, 1_700_000_000 * SECOND, 1)]
        self.rows["names"] = [(id, text) for text, id in self.names.items()]
        self.rows["frames"] = [(id, *frame) for frame, id in self.frames.items()]
        self.rows["stacks"] = [(id, *stack) for stack, id in self.stacks.items()]
        with contextlib.closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.executescript("PRAGMA application_id = 0x6f626a73; PRAGMA user_version = 1;")
            db.executescript((ROOT / "user/recording/schema.sql").read_text())
            for table, rows in self.rows.items():
                marks = ",".join("?" * len(rows[0]))
                db.executemany(f"INSERT INTO {table} VALUES ({marks})", sorted(rows))
        return path


def large_recording(path, stacks, repeats=6, seconds=24):
    """Distinct stacks about 45 deep, each seen in several intervals. One in 20 leaks."""
    draw, recording = random.Random(1), Recording("sampled")

    def frames(count):
        for _ in range(count):
            module, line = draw.randrange(400), draw.randrange(50)
            folder = "/srv/shop" if module < 40 else "/venv/lib/site-packages/framework"
            yield f"{folder}/module_{module}.py", f"function_{line // 4}", 10 + line

    level = [recording.stack(*frames(30))]
    for count, depth in ((stacks // 1000, 6), (stacks // 20, 6), (stacks, 3)):
        level = [recording.stack(*frames(depth), caller=draw.choice(level)) for _ in range(count)]
    for rank, stack in enumerate(level, 1):
        type, samples = f"Type{draw.randrange(60)}", 1 + stacks // 100 // rank
        for second in draw.sample(range(seconds), repeats):
            born = 1000 * samples
            recording.add(
                second, stack, type, born, born - 1000 * (rank % 20 == 0), samples=samples
            )
    return recording.write(path)
