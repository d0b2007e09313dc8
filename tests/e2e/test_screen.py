# SPDX-License-Identifier: BSD-2-Clause
"""The full screen of top, in a real terminal: a tmux server of the test's own."""

import os
import re
import shlex
import shutil
import signal
import tempfile
import unicodedata
from pathlib import Path

import pytest
from harness import OBJSNOOP, line_of, run, wait_until

SHOP = """
    import gc, os, sys, time

    class 顧客:
        pass

    Evil = type("\\x1b[2J\\x1b]0;Evil\\x07", (), {})
    AUDIT, QUOTES = [], set()

    def serve():
        for n in range(40):
            pair = [顧客(), 顧客(), 顧客(), Evil(), Evil()]  # <- churn
        ring = {}  # <- cycle
        ring[0] = ring
        AUDIT.append(bytes(30000))  # <- leak
        if len(AUDIT) % 20 == 0:
            QUOTES.clear()
        QUOTES.add(id(顧客()))  # <- stale

    print("ready")
    while not os.path.exists("stop"):
        serve()
        gc.collect(0)
        time.sleep(0.02)
    print("finished")
"""

TALKER = """
    import os, sys, time

    with open("pid", "w") as file:
        print(os.getpid(), file=file)
    print("terminal", sys.stdout.isatty())
    for n in range(3000):
        print(f"\\x1b[32mline {n}\\x1b[0m", file=sys.stderr if n % 2 else sys.stdout)
    while word := input():
        print("heard", word.upper())
    sys.exit(5)
"""

RESTARTS = """
    import os, time

    Order = type("Order", (), {})
    kept = [Order() for _ in range(7)]
    for _ in range(3):
        if not os.fork():
            kept = kept + [Order() for _ in range(100)]
            os._exit(0)
        os.wait()
    last = type("Last", (), {})()
    while not os.path.exists("stop"):
        time.sleep(0.05)
"""


class Terminal:
    """A shell in tmux."""

    def __init__(self, spawn, sockets, directory):
        self.directory = directory
        self.command = ["tmux", "-u", "-S", f"{sockets}/tmux"]
        settings = Path(sockets, "settings")
        settings.write_text("set -g history-limit 9999\nset -g status off\nset -g exit-empty off\n")
        environment = {"TMUX": None, "NO_COLOR": None, "LC_ALL": "C.UTF-8", "HISTFILE": ""}
        spawn(*self.command, "-D", "-f", settings, env=environment)
        wait_until(Path(sockets, "tmux").exists, "the tmux server")
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", directory, "bash --norc")
        self.settings = self.tty_settings("before")

    def tmux(self, *words):
        return run(*self.command, *words).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.tmux("send-keys", "-l", line)
        self.press("Enter")

    def top(self, *arguments, prefix=""):
        words = [OBJSNOOP, "top", "-i", "200ms", *arguments]
        self.type(f"{prefix} {shlex.join(map(str, words))}; echo status $?.")
        self.expect("1 Churn")

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def expect(self, pattern, *flags):
        try:
            return wait_until(lambda: re.search(pattern, self.text(*flags), re.M), timeout=60)
        except AssertionError:
            pytest.fail(f"never saw {pattern!r} in\n{self.text()}")

    def expect_earlier(self, pattern):
        return self.expect(pattern, "-J", "-S", "-")

    def tty_settings(self, label):
        self.type(f"stty -g >{label}.tmp && mv {label}.tmp {label}")
        wait_until((self.directory / label).exists, "the shell")
        return (self.directory / label).read_text()

    def objsnoop_pid(self):
        shell = int(self.tmux("display", "-p", "#{pane_pid}"))
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def check_restored(self):
        state = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
        assert state == "0 1 0\n"
        assert self.tty_settings("after") == self.settings


@pytest.fixture
def terminal(spawn, tmp_path):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as sockets:
        terminal = Terminal(spawn, sockets, tmp_path)
        yield terminal
        (tmp_path / "stop").touch()
        terminal.tmux("kill-server")


@pytest.fixture
def shop(one_python, script, target, tmp_path):
    return target(one_python, script(SHOP), cwd=tmp_path)


@pytest.fixture
def place(tmp_path):
    return lambda mark: rf"app.py:{line_of(tmp_path / 'app.py', f'# <- {mark}')}\b"


def columns(text):
    return sum(2 if unicodedata.east_asian_width(char) == "W" else 1 for char in text)


def test_each_tab_leads_to_its_line(terminal, shop, place):
    terminal.top("--exact", "-p", shop.pid)
    terminal.expect(rf"\(pid {shop.pid}\) .* exact  cost .* lost 0\nborn/s .*[▁-█]")
    terminal.expect(rf"^BORN/s▼.*\n.* 顧客 +\S*{place('churn')}")
    terminal.press("Enter")
    terminal.expect(r"pair = \[顧客\(\)(.|\n)*Lifetimes\n +under .*■")
    terminal.press("End")
    terminal.expect(r"app.py:\d+ <module> +serve\(\)")
    terminal.press("2")
    terminal.expect(rf"^GROWTH/min▼.*\n +\+.* bytes +\S*{place('leak')}")
    terminal.press("Tab")
    terminal.expect(r"HIT RATE +LIST +CAPACITY\n(.*\n)*.*% +list +80\n(.*\n)*.*miss most\nMISSES▼")
    terminal.press("4")
    terminal.expect(rf"COLLISIONS.*\n.*{place('stale')}")
    terminal.press("Enter")
    terminal.expect(r"^COLLISION.*QUOTES.add.*\n +before +顧客")
    terminal.press("5")
    terminal.expect(rf"GENERATION.*\n +0 +\d(.*\n)*BY GC▼.*\n.* dict +\S*{place('cycle')}")
    terminal.press("?")
    terminal.expect("^Keys")
    terminal.press("q")
    terminal.expect("status 0")
    terminal.expect_earlier(r"objects born")
    terminal.check_restored()


def test_sampled_growth_names_its_holder(terminal, shop, place):
    terminal.top("-p", shop.pid)
    terminal.expect(r"sampled(.|\n)*^BORN/s▼")
    terminal.press("2")
    terminal.expect(rf"HELD BY.*\n.* bytes +\S*{place('leak')}.* __main__.AUDIT -> list")
    terminal.press("Enter")
    terminal.expect(rf"objsnoop inspect 0x[0-9a-f]+ -p {shop.pid}$")


def test_sort_filter_group_and_pause(terminal, shop, place):
    terminal.top("--exact", "-p", shop.pid)
    terminal.press("s", "s")
    terminal.expect(rf"BYTES/s▼.*\n.* bytes +\S*{place('leak')}")
    terminal.press("/")
    terminal.type("顧 SERVE")
    terminal.expect(r'^2 rows by app line, .* filter "顧 SERVE"')
    terminal.press("Escape")
    terminal.expect(r"^\d+ rows by app line, last \d+ ms(;|$)")
    terminal.press("b", "b", "b", "c", "p")
    frozen = terminal.expect(r"PAUSED(.|\n)* by type, all ([\d.]+ m?s)")
    terminal.press("2", "1", "?")
    terminal.expect("^Keys")
    terminal.press("?")
    assert terminal.expect(r"PAUSED(.|\n)* by type, all ([\d.]+ m?s)")[0] == frozen[0]
    terminal.press("p")
    terminal.expect(rf"by type, all (?!{frozen[2]})")


def test_it_fits_any_size_with_any_names(terminal, shop):
    terminal.top("--exact", "-p", shop.pid)
    terminal.press("c")
    for width, height in (3, 2), (160, 40), (20, 8), (80, 24):
        terminal.tmux("resize-window", "-x", width, "-y", height)
        if width < 80:
            terminal.press("2", "3", "4", "5", "Enter", "?", "1")
            continue
        title = "DIED/s.*" if width > 80 else "BORN/s▼ +BYTES/s +LIFE +TEMP +FREELIST.*"
        screen = terminal.expect(rf"{title}\n.*顧客.*\n.*\\x1b\[2J(.|\n)*Quit\n\Z").string
        lines = screen.split("\n")[:-1]
        assert len(lines) == height
        starts = {columns(re.match(r"(.*  )(LINE|\S*app.py)", line)[1]) for line in lines[5:8]}
        assert len(starts) == 1
    assert "Evil" not in terminal.tmux("display", "-p", "#{pane_title}")


@pytest.mark.parametrize(("prefix", "coloured"), [("", True), ("NO_COLOR=1", False)])
def test_no_color(terminal, shop, prefix, coloured):
    terminal.top("--exact", "-p", shop.pid, prefix=prefix)
    codes = terminal.expect("顧客", "-e").string
    assert bool(re.search(r"\x1b\[(\d+;)*[34][0-8][;m]", codes)) == coloured


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGSEGV, "death"])
def test_any_exit_restores_the_terminal(terminal, shop, ending):
    # Unlike bash, sh does not mend the terminal's settings after a crash.
    terminal.type("ulimit -c 0; exec sh")
    terminal.top("--exact", "-p", shop.pid)
    terminal.expect("顧客")
    if ending == "death":
        shop.signal(signal.SIGKILL)
    else:
        os.kill(terminal.objsnoop_pid(), ending)
    terminal.expect("status 139" if ending == signal.SIGSEGV else r"^Cost: (.|\n)*status 0")
    terminal.check_restored()


def test_ctrl_z_does_not_leave_the_target_slowed(terminal, shop):
    terminal.top("--exact", "-p", shop.pid)
    terminal.press("C-z")
    terminal.press("?")
    terminal.expect("not suspended")


def test_suspend_and_resume(terminal, shop):
    terminal.top("-p", shop.pid)
    terminal.press("C-z")
    terminal.expect("Stopped")
    terminal.check_restored()
    terminal.type("fg")
    terminal.expect("1 Churn")
    terminal.press("?")
    terminal.expect("^Keys")


@pytest.mark.parametrize("ending", ["quit", "the program's end", "kill"])
def test_a_launched_programs_output_is_never_lost(terminal, one_python, script, ending):
    terminal.top("--exact", "--", one_python, "-S", script(TALKER))
    assert "line 2999" not in terminal.text()
    terminal.press("6")
    terminal.expect(r"1 Churn(.|\n)*^line 2998\nline 2999$")
    terminal.press("i")
    terminal.type("early")
    terminal.expect("^heard EARLY")
    if ending == "kill":
        os.kill(terminal.objsnoop_pid(), signal.SIGKILL)
        # Nobody is left to leave the alternate screen, which has no history.
        pid = int(Path(terminal.directory, "pid").read_text())
        terminal.expect(r"line 2999\s+heard EARLY(?!(.|\n)*Quit)")
        assert Path(f"/proc/{pid}/cmdline").read_bytes()
        os.kill(pid, signal.SIGKILL)
        return
    if ending == "quit":
        terminal.press("q")
        terminal.expect("runs on untraced")
        terminal.type("late")
        terminal.expect("^heard LATE")
    else:
        terminal.press("i")
    terminal.press("Enter")
    history = terminal.expect_earlier(r"terminal True(.|\n)*objects born(.|\n)*status 5")[0]
    assert re.findall(r"^line (\d+)", history, re.M) == [str(n) for n in range(3000)]
    terminal.check_restored()


def test_a_dumb_terminal_gets_text(terminal, shop):
    terminal.type(f"TERM=dumb {shlex.quote(str(OBJSNOOP))} top --exact -d 0.5 -p {shop.pid}")
    terminal.expect_earlier("objects born")
    assert "Churn" not in terminal.text("-S", "-")


def test_what_ended_workers_left_is_not_growth(terminal, one_python, script):
    terminal.top("--exact", "--by", "type", "--", one_python, script(RESTARTS))
    terminal.press("2")
    terminal.type("/Last")
    terminal.expect(r" 1 +Last")
    terminal.press("Escape")
    terminal.expect(r" dict")
    terminal.type("/Order")
    terminal.expect(r" 7 +Order")
