# SPDX-License-Identifier: BSD-2-Clause
"""The interpreters that tests and benchmarks run on."""

import functools
import hashlib
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NATIVE = ROOT / "tests/e2e/native"
FETCHED = Path(os.environ.get("OBJSNOOP_PYTHONS") or ROOT / ".pythons").absolute()

# "shared" is the system's libpython under a main() of our own.
WITH_GIL = ("system", "shared", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
FREE_THREADED = ("3.13t", "3.14t")
# One on each side of 3.13, where the hooks change.
REPRESENTATIVE = ("system", "3.14")
# These have django, jinja2, sympy, sqlalchemy, numpy, gevent and gunicorn.
WITH_LIBRARIES = ("3.11", "3.14")

DESCRIBE = """
import json, sys, sysconfig
print(json.dumps([sys.version_info[:3], sysconfig.get_paths()["include"],
                  bool(sysconfig.get_config_var("Py_GIL_DISABLED"))]))
"""


@dataclass(frozen=True)
class Python:
    """An interpreter. It stands for its own path in any command line."""

    name: str
    path: Path
    version: tuple
    include: Path
    free_threaded: bool

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def has(self, module):
        code = f"import importlib.util as u; raise SystemExit(not u.find_spec({module!r}))"
        return subprocess.run([self, "-c", code], check=False).returncode == 0

    def extension(self, source, *flags):
        """Compiles NAME.c into the module NAME. Returns the directory for PYTHONPATH."""
        source = NATIVE / source
        flags = ("-shared", "-fPIC", "-isystem", self.include, *flags)
        return compile_c(source, f"{source.stem}.so", *flags).parent


def compile_c(source, name, *flags):
    """Compiles one file under build/e2e, once for its text and flags. Returns the result's path."""
    source = NATIVE / source
    key = hashlib.sha256(source.read_bytes() + repr(flags).encode()).hexdigest()[:16]
    result = ROOT / "build/e2e" / key / name
    if not result.exists():
        result.parent.mkdir(parents=True, exist_ok=True)
        partial = result.with_name(f"partial-{os.getpid()}")
        subprocess.run(["cc", "-O2", "-Wall", "-Werror", "-o", partial, source, *flags], check=True)
        partial.rename(result)
    return result


def python_at(path, name=None):
    version, include, free_threaded = json.loads(subprocess.check_output([path, "-c", DESCRIBE]))
    return Python(name or str(path), Path(path), tuple(version), Path(include), free_threaded)


@functools.cache
def find_python(name):
    """The interpreter of this name or path, or None if it is not installed."""
    if name == "shared":
        config = Path("/usr/bin/python3-config")
        if not config.exists():
            return None
        flags = subprocess.check_output([config, "--includes", "--ldflags", "--embed"], text=True)
        path = compile_c("python_main.c", "python-shared", *flags.split())
    elif name == "system":
        path = Path("/usr/bin/python3")
    elif name == "debug":
        path = Path("/usr/bin/python3-dbg")
    else:
        path = Path(name) if "/" in name else FETCHED / name / "bin/python3"
    return python_at(path, name) if path.exists() else None
