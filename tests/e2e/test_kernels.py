# SPDX-License-Identifier: BSD-2-Clause
"""The main job on older kernels under QEMU."""

import re
import shlex

import pytest
import vm
from harness import OBJSNOOP, changed_code_bytes, run
from modes import EXACT, SHOP, ask, check_attached, every_mode

# Each runs in the guest, on the system's Python.
SHORT = [
    "test_doctor.py::test_a_healthy_host",
    "test_kernels.py::test_the_first_example",
    "test_kernels.py::test_a_process_and_its_child",
]
LONG = [
    *SHORT,
    "test_kernels.py::test_detaching_spares_another_tracers_probes",
    "test_trees.py::test_no_children_leaves_nothing_in_a_child",
    "test_trees.py::test_a_process_that_execs_itself_is_counted_once",
    "test_trees.py::test_a_held_child_goes_on_if_objsnoop_is_killed",
    "test_doctor.py::test_leftovers_stay_until_repair_is_asked_for",
]


@pytest.mark.parametrize("flags", [["--exact"], []], ids=["exact", "gate"])
def test_the_first_example(one_python, flags):
    example = vm.ROOT / "docs/examples/stale_id.py"
    result = run(OBJSNOOP, "ids", *flags, "--json", "--", one_python, "-S", example)
    (collision,) = result.of("collision")
    assert collision["now"]["type"] == collision["before"]["type"] == "tuple"
    assert result.summary["exact"]


@every_mode
def test_a_process_and_its_child(one_python, mode, target, spawn):
    shop = target(one_python, "-S", SHOP, env=mode.env)
    check_attached(mode, spawn, shop, shop.pid)
    shop.finish()


def test_detaching_spares_another_tracers_probes(one_python, target, spawn):
    shop = target(one_python, "-S", SHOP)
    first, second = (EXACT.attach(spawn, shop.pid) for _ in range(2))
    ask(shop, "work 10")
    EXACT.check(first.interrupt().summary, 10)
    ask(shop, "work 20")
    EXACT.check(second.interrupt().summary, 30)
    assert changed_code_bytes(shop.pid) == 0


@pytest.mark.parametrize("series", ["6.1", pytest.param("6.12", marks=pytest.mark.full)])
def test_in_a_guest(series, full, tmp_path):
    if not vm.kernel_image(series):
        pytest.skip(f"Linux {series} needs QEMU and scripts/get-kernels {series}")
    tests = shlex.join(["--python", "system", *(LONG if full else SHORT)])
    command = f"uname -r; cd tests/e2e; python3 -m pytest -q --no-skips --tb=short {tests}"
    output = run(*vm.qemu_command(series, command, tmp_path), timeout=1800).stdout
    assert re.search(rf"^{re.escape(series)}\.", output, re.MULTILINE), output
    assert re.search(r"^\d+ passed in ", output, re.MULTILINE), output
    assert "kernel: " not in output, output
