# SPDX-License-Identifier: BSD-2-Clause
"""doctor finds what is really wrong, and changes nothing unless it is asked to."""

import os
import platform
import signal

from harness import OBJSNOOP, changed_code_bytes, objsnoop, run, select
from interpreters import compile_c
from modes import IDS, SHOP, ask, children_of, warm_up

HOST = {"kernel", "btf", "capabilities", "lockdown", "ptrace_scope", "seccomp", "uprobes"}


def checks(*arguments, before=(), status=0, pid=None):
    result = run(*before, OBJSNOOP, "doctor", "--json", *arguments, status=status)
    failures = select(result.records, status="failed")
    assert result.summary["failures"] == len(failures)
    assert result.summary["ok"] == (status == 0) == (not failures)
    assert all(check["fix"] for check in failures)
    assert not result.stderr
    return {check["check"]: check for check in result.of("check") if check["pid"] == pid}


def process_checks(pid, *flags, **options):
    return checks("-p", pid, *flags, pid=pid, **options)


def test_a_healthy_host():
    found = checks()
    assert set(found) >= HOST
    assert platform.release() in found["kernel"]["found"]
    assert objsnoop("doctor").stdout.splitlines()[-1].startswith("Ready to trace")


def test_a_healthy_process(some_python, target):
    shop = target(some_python, SHOP)
    found = process_checks(shop.pid, "--repair")
    assert {check["status"] for check in found.values()} == {"ok"}
    assert "CPython {}.{}.{}".format(*some_python.version) in found["python"]["found"]
    assert "accounted for" in found["sites"]["found"]
    assert found["leftovers"]["found"] == "none"
    assert changed_code_bytes(shop.pid) == 0


def test_no_btf():
    hide = "unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"
    assert "/sys/kernel/btf" in checks(before=hide, status=1)["btf"]["docker"]


def test_a_user_namespace():
    found = checks(before=["unshare", "--map-root-user"], status=1)
    assert "user namespace" in found["capabilities"]["found"]


def test_a_seccomp_filter_against_bpf(one_python):
    jail = compile_c("forbid_bpf.c", "forbid-bpf")
    seccomp = checks(before=[jail], status=1)["seccomp"]
    assert seccomp["found"].endswith(" bpf")
    assert "seccomp=unconfined" in seccomp["docker"]
    assert "seccomp" in run(jail, OBJSNOOP, "ids", "--", one_python, "-V", status=1).stderr


def test_no_such_process():
    assert "--pid=host" in process_checks(2**22 + 1, status=1)["access"]["docker"]


def test_not_python_and_a_wrapper(one_python, target):
    shell = target("sh", "-c", "echo ready; read line")
    assert process_checks(shell.pid, status=1)["python"]["status"] == "failed"
    wrapper = target("sh", "-c", f"{one_python} {SHOP}; :")
    (child,) = children_of(wrapper.pid)
    assert process_checks(wrapper.pid)["python"]["fix"] == f"objsnoop doctor -p {child}"


def test_a_hostile_name_stays_text(one_python, target):
    rename = "open('/proc/self/comm', 'w').write('\\x1b[2J\\n) Z 1'); print('ready'); input()"
    report = objsnoop("doctor", "-p", target(one_python, "-c", rename).pid).stdout
    assert "\x1b" not in report
    assert "[2J" in report


def test_leftovers_stay_until_repair_is_asked_for(some_python, target, spawn):
    shop = target(some_python, SHOP)
    snoop = IDS.attach(spawn, shop.pid)
    warm_up(snoop, [shop.pid], lambda: ask(shop, "work 0"))
    busy = process_checks(shop.pid, "--repair")
    assert "another objsnoop" in busy["gate"]["found"]
    os.kill(snoop.pid, signal.SIGKILL)
    snoop.finish(-signal.SIGKILL)
    for _ in range(2):
        assert process_checks(shop.pid)["leftovers"]["fix"].endswith(f"-p {shop.pid} --repair")
    assert "repaired" in process_checks(shop.pid, "--repair")["leftovers"]["found"]
    assert process_checks(shop.pid)["leftovers"]["status"] == "ok"
    ask(shop, "work 1000")
    shop.finish()
