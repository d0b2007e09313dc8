# SPDX-License-Identifier: BSD-2-Clause
"""Options and fixtures of the end-to-end tests. The helpers are in harness.py.

Interpreters come from $OBJSNOOP_PYTHONS (default .pythons), where scripts/get-pythons puts them.
A test runs once for each interpreter of the fixture that it names:

    python                every one with the GIL; @pytest.mark.pythons("3.9", ...) picks others
    some_python           one before 3.13 and one after
    one_python            the system's
    free_threaded_python  3.13t and 3.14t
    library_python        those that have django, numpy, gunicorn and so on
"""

import contextlib
import os
import re
import shutil
import signal
import tempfile
import textwrap
from pathlib import Path

import interpreters
import pytest

pytest.register_assert_rewrite("harness", "modes")
import harness  # noqa: E402

GROUPS = {
    "python": interpreters.WITH_GIL,
    "some_python": interpreters.REPRESENTATIVE,
    "one_python": ("system",),
    "free_threaded_python": interpreters.FREE_THREADED,
    "library_python": interpreters.WITH_LIBRARIES,
}
UNWANTED = "unwanted"


def pytest_configure():
    # Background jobs and nohup ignore these, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption(
        "--python",
        action="append",
        default=[],
        metavar="NAME",
        help="only these interpreters: system, shared, 3.12, 3.14t or a path",
    )
    parser.addoption("--full", action="store_true", help="the long forms too")
    parser.addoption("--no-skips", action="store_true", help="fail whatever would be skipped")


def pytest_generate_tests(metafunc):
    chosen = [name for names in metafunc.config.getoption("python") for name in names.split(",")]
    marker = metafunc.definition.get_closest_marker("pythons")
    for fixture in (name for name in GROUPS if name in metafunc.fixturenames):
        names = marker.args if marker else GROUPS[fixture]
        if chosen and (marker or fixture in ("free_threaded_python", "library_python")):
            names = [name for name in names if name in chosen]
        elif chosen:
            names = chosen
        metafunc.parametrize(fixture, names or [UNWANTED], indirect=True)


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        params = item.callspec.params if hasattr(item, "callspec") else {}
        if any(params.get(fixture) == UNWANTED for fixture in GROUPS):
            return False
        return config.getoption("full") or not item.get_closest_marker("full")

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


def pytest_runtest_setup(item):
    if os.geteuid() != 0 and not item.get_closest_marker("unprivileged"):
        pytest.skip("tracing needs root")


def fail_if_skipped(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("no_skips"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]} (--no-skips)"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    fail_if_skipped((yield).get_result(), item.config)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    fail_if_skipped((yield).get_result(), collector.config)


def pytest_terminal_summary(terminalreporter):
    reasons = {report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])}
    missing = {reason: re.search(r"Python (\S+) is not installed", reason) for reason in reasons}
    for reason in sorted(reason for reason, match in missing.items() if not match):
        terminalreporter.write_line(reason, yellow=True)
    if names := sorted(match[1] for match in missing.values() if match):
        terminalreporter.write_line(
            f"Skipped versions: {', '.join(names)}. scripts/get-pythons fetches them.", yellow=True
        )


def interpreter_fixture(name):
    @pytest.fixture(name=name)
    def fixture(request):
        found = interpreters.find_python(request.param)
        return found or pytest.skip(f"Python {request.param} is not installed")

    return fixture


python = interpreter_fixture("python")
some_python = interpreter_fixture("some_python")
one_python = interpreter_fixture("one_python")
free_threaded_python = interpreter_fixture("free_threaded_python")
library_python = interpreter_fixture("library_python")


@pytest.fixture
def full(request):
    """Whether to use the long form's sizes."""
    return request.config.getoption("full")


@pytest.fixture
def script(tmp_path):
    """script(source, name="app.py") writes a program, dedented, and returns its path."""

    def write(source, name="app.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source).lstrip("\n"))
        return path

    return write


@pytest.fixture
def spawn():
    """spawn(*command) starts a harness.Process that ends with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *command, **options: stack.enter_context(harness.Process(*command, **options))


@pytest.fixture
def target(spawn):
    """target(python, path) starts a program, and waits until it has printed "ready"."""
    return lambda *command, **options: spawn(*command, **options).wait_for("ready")


@pytest.fixture
def home():
    """A directory that belongs to nobody. tmp_path is out of that user's reach."""
    with tempfile.TemporaryDirectory() as path:
        shutil.chown(path, "nobody")
        yield Path(path)
