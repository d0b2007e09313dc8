# SPDX-License-Identifier: BSD-2-Clause
"""The least capabilities for each job, as docs/targets.md gives them."""

import functools
import shutil
import signal
from pathlib import Path

import pytest
from harness import OBJSNOOP, objsnoop, run, select
from interpreters import compile_c
from modes import EXACT, IDS, SHOP, ask, both_modes, check_attached, every_mode

NOBODY, ANOTHER_USER = 65534, 65533


@functools.cache
def base():
    """What loading and attaching the programs takes on this kernel."""
    (uprobes,) = select(objsnoop("doctor", "--json").records, check="uprobes")
    return ("bpf", "perfmon") if "multi" in uprobes["found"] else ("sys_admin",)


def to_attach():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return (*base(), "sys_ptrace") if scope.exists() and int(scope.read_text()) else base()


def as_nobody_with(*capabilities):
    listed = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    identity = "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"
    return "/usr/bin/setpriv", *identity, "--inh-caps", listed, "--ambient-caps", listed


@pytest.fixture
def program(home):
    home.chmod(0o755)
    shutil.copy(SHOP, home)
    return shutil.copy(OBJSNOOP, home)


@pytest.fixture
def shop_of(one_python, home, program, target):
    def start(user, mode):
        options = {"env": mode.env, "user": user, "group": user, "cwd": home}
        return target(one_python, SHOP.name, **options)

    return start


@every_mode
def test_launching(one_python, mode, home, program):
    mode = mode.for_launch()
    code = "import shop; shop.work(60); shop.work_in_child(40)\n"
    code += "print([line.split()[1].strip('0') for line in open('/proc/self/status')"
    code += " if line.startswith('CapEff')] == [''] and '[]')"
    command = mode.command("--", one_python, "-c", code, program=program)
    result = run(*as_nobody_with(*base()), *command, env={**mode.env, "PYTHONPATH": home}, cwd=home)
    mode.check(result.summary, 100)
    assert result.printed == [], "the command must get none of our capabilities"


@every_mode
def test_attaching_to_ones_own_process(mode, program, shop_of, spawn):
    shop = shop_of(NOBODY, mode)
    before = as_nobody_with(*to_attach())
    check_attached(mode, spawn, shop, shop.pid, before=before, program=program)


@every_mode
def test_attaching_to_another_users_process(mode, program, shop_of, spawn):
    shop = shop_of(ANOTHER_USER, mode)
    files = "dac_read_search" if mode is EXACT else "dac_override"
    before = as_nobody_with(*base(), "sys_ptrace", files, "kill")
    check_attached(mode, spawn, shop, shop.pid, before=before, program=program)


@both_modes
def test_without_cap_kill_children_are_late_but_never_stopped(mode, program, shop_of, spawn):
    shop = shop_of(ANOTHER_USER, mode)
    before = as_nobody_with(*base(), "sys_ptrace", "dac_override")
    snoop = mode.attach(spawn, shop.pid, before=before, program=program)
    snoop.signal(signal.SIGSTOP)
    ask(shop, "fork 10")
    snoop.signal(signal.SIGCONT)
    shop.finish()
    assert list(snoop.finish().summary["losses"]) == ["gap"]


@pytest.mark.parametrize("missing", ["bpf", "perfmon", "sys_ptrace", "dac_override"])
def test_each_missing_capability_is_named(missing, program, shop_of):
    shop = shop_of(ANOTHER_USER, IDS)
    needed = {*base(), "sys_ptrace", "dac_override"}
    before = as_nobody_with(*needed - {missing if missing in needed else "sys_admin"})
    result = run(*before, *IDS.command("-p", shop.pid, program=program), status=1)
    (line,) = result.stderr.splitlines()
    assert "sudo" in line
    checks = run(*before, program, "doctor", "--json", "-p", shop.pid, status=1).records
    (failure,) = select(checks, status="failed")
    assert f"CAP_{missing.upper()}" in failure["fix"]
    assert f"--cap-add {missing.upper()}" in failure["docker"]
    assert missing.upper() in failure["kubernetes"]
    ask(shop, "work 1")


def test_reading_alone_is_not_enough_for_the_gate(program, shop_of):
    shop = shop_of(ANOTHER_USER, IDS)
    before = as_nobody_with(*base(), "sys_ptrace", "dac_read_search")
    result = run(*before, *IDS.command("-p", shop.pid, program=program), status=1)
    (line,) = result.stderr.splitlines()
    assert "--exact" in line
    ask(shop, "work 1")


@pytest.mark.parametrize("capabilities", [(), ("checkpoint_restore",)])
def test_a_deleted_libpython(one_python, capabilities, home, program, target, spawn):
    where = "import sysconfig as s; print(*s.get_config_vars('LIBDIR', 'INSTSONAME'), sep='/')"
    library = Path(shutil.copy(run(one_python, "-c", where).stdout.strip(), home))
    host = shutil.copy(compile_c("python_dlopen.c", "host"), home)
    options = {"env": {"PLUGIN": library}, "user": NOBODY, "group": NOBODY, "cwd": home}
    shop = target(host, SHOP.name, **options)
    library.unlink()
    before = as_nobody_with(*to_attach(), *capabilities)
    if capabilities or "sys_admin" in base():
        check_attached(EXACT, spawn, shop, shop.pid, before=before, program=program)
    else:
        checks = run(*before, program, "doctor", "--json", "-p", shop.pid, status=1).records
        assert "CAP_CHECKPOINT_RESTORE" in select(checks, check="python")[0]["fix"]
