# SPDX-License-Identifier: BSD-2-Clause
"""Site discovery against objdump, and against the symbols of builds that keep theirs."""

import bisect
import json
import re
import subprocess

import interpreters
import pytest
from harness import OBJSNOOP, Process, objsnoop, run, select

ON_EACH_SIDE = ("3.12", "3.14")
OTHERS = [name for name in interpreters.WITH_GIL[2:] if name not in ON_EACH_SIDE]
WAIT = "print('ready'); input()"


def find_sites(python):
    library = OBJSNOOP.parent / "libobjsnoop.a"
    flags = [f"-I{interpreters.ROOT / name}" for name in ("user", "bpf")]
    flags += ["-D_GNU_SOURCE", f"-DBUILT={library.stat().st_mtime_ns}", library]
    program = interpreters.compile_c("print_sites.c", "print-sites", *flags, "-lelf", "-lcapstone")
    with Process(python, "-c", WAIT) as process:
        return json.loads(run(program, process.wait_for("ready").pid).stdout)


class Listing:
    """What objdump makes of a binary."""

    def __init__(self, path):
        command = ["objdump", "-d", "-Mintel", "--no-show-raw-insn", "-j.text", path]
        text = subprocess.check_output(command, text=True)
        self.code = {int(a, 16): i for a, i in re.findall(r"^ +(\w+):\t(.*)", text, re.M)}
        self.functions = [(int(a, 16), n) for a, n in re.findall(r"^(\w+) <(.*)>:", text, re.M)]

    def function(self, address):
        return self.functions[bisect.bisect(self.functions, (address, "~")) - 1][1].split(".")[0]


def hook_calls(listing, python, hook):
    """The calls to tracemalloc, or those that pass the tracer the word after its pointer."""
    if python.version < (3, 13):
        callee = re.compile(r"(call|jmp) +\w+ <_PyTraceMalloc_NewReference[.\w]*>")
        return {address for address, text in listing.code.items() if callee.search(text)}
    symbols = subprocess.check_output(["nm", python], text=True)
    data = hook + 8 - int(re.search(r"(\w+) . _PyRuntime$", symbols, re.M)[1], 16)
    loads_data = re.compile(rf"mov +rdx,.*(\+{data:#x}\]|<_PyRuntime\+{data:#x}>)")
    calls, passing = set(), False
    for address, text in listing.code.items():
        if re.match(r"(addr32 )?(call|jmp|ret)", text):
            if passing and re.match(r"(call|jmp) +(r|QWORD)", text):
                calls.add(address)
            passing = False
        passing |= bool(loads_data.match(text))
        # None and its like are at fixed addresses, and never die.
        passing &= not re.match(r"lea +rdi,\[rip", text)
    # These tell a tracer that it is being replaced.
    return {address for address in calls if "Tracer" not in listing.function(address)}


def check_against_objdump(python):
    found, listing = find_sites(python), Listing(python.path.resolve())
    sites = found["sites"]

    def functions(kind, **fields):
        return {listing.function(site["address"]) for site in select(sites, kind=kind, **fields)}

    assert found["unexplained"] == 0
    assert [site for site in sites if site["address"] not in listing.code] == []
    for site in sites:
        if site["kind"] in ("birth", "death", "malloc", "audit"):
            assert re.match(r"j[a-z]+ +[0-9a-f]+ |push +r", listing.code[site["address"]]), site

    expected = hook_calls(listing, python, found["hook"])
    reached = {site["call"] for site in sites if site["kind"] in ("birth", "death")} - {0}
    assert len(expected) > 50
    assert [(hex(call), listing.function(call)) for call in expected - reached] == []
    assert len(reached - expected) < len(expected) / 20

    assert functions("audit") == {"PySys_Audit"}
    mentions = (a for a, text in listing.code.items() if f"# {found['id_event']:x} " in text)
    assert set(map(listing.function, mentions)) == {"builtin_id"}
    assert functions("shutdown") in ({"Py_FinalizeEx", "os__exit"}, {"_Py_Finalize", "os__exit"})
    assert {"PyObject_Malloc", "PyType_GenericAlloc"} & functions("malloc")
    if python.version < (3, 13):
        destructors = functions("death")
        assert {name for name in destructors if "dealloc" not in name.lower()} == set()
        assert {"subtype_dealloc", "tupledealloc", "dict_dealloc", "func_dealloc"} <= destructors


@pytest.mark.pythons(*ON_EACH_SIDE)
def test_sites_agree_with_objdump(python):
    check_against_objdump(python)


@pytest.mark.full
@pytest.mark.pythons(*OTHERS, *interpreters.FREE_THREADED)
def test_sites_agree_with_objdump_everywhere(python):
    check_against_objdump(python)


def damaged_copy(python, directory, damage):
    """damage(image, site) changes the bytes of the file, given one of its birth sites."""
    image = bytearray(python.path.read_bytes())
    damage(image, select(find_sites(python)["sites"], kind="birth")[0])
    copy = directory / "python3"
    copy.write_bytes(image)
    copy.chmod(0o755)
    return copy


@pytest.mark.pythons("system")
def test_a_birth_site_that_does_not_decode_is_refused(python, tmp_path, target):
    def spoil_cold_call(image, site):
        image[site["call"] - site["address"] + site["offset"]] = 0x06

    process = target(damaged_copy(python, tmp_path, spoil_cold_call), "-c", WAIT)
    result = objsnoop("top", "--exact", "-p", process.pid, status=1)

    assert "does not decode" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    process.send()
    process.finish()


@pytest.mark.pythons("system")
def test_a_call_that_no_site_explains_makes_the_result_inexact(python, tmp_path):
    def disguise_branch(image, site):
        # The flag is 0 or 1, so "above" and "below or equal" do what jne and je did.
        image[site["offset"] + (image[site["offset"]] == 0x0F)] += 2

    copy = damaged_copy(python, tmp_path, disguise_branch)
    result = objsnoop("top", "--exact", "--json", "--", copy, "-S", "-c", "pass")

    assert "could not be accounted for" in result.stderr
    assert not result.summary["exact"]
