# SPDX-License-Identifier: BSD-2-Clause
"""Usage errors, and the help, man page and completions in their real readers."""

import re
import shutil

import pytest
from harness import objsnoop, run

pytestmark = pytest.mark.unprivileged

COMMANDS = "top ids trace record report watch inspect heap serve doctor".split()


def flags_in_help(command):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", objsnoop(command, "-h").stdout, re.M))


def require(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def test_version():
    assert re.fullmatch(r"objsnoop \d+\.\d+\.\d+\n", objsnoop("--version").stdout)


def test_no_arguments_list_the_commands():
    result = objsnoop(status=2)
    assert re.findall(r"^  ([a-z]+)  ", result.stderr, re.M) == COMMANDS
    assert objsnoop("--help").stdout == objsnoop("help").stdout == result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_fits_a_terminal(command):
    text = objsnoop(command, "--help").stdout
    assert f"\n  objsnoop {command}" in text.split("Examples:")[1]
    assert max(map(len, text.splitlines())) <= 80
    assert objsnoop("help", command).stdout == text


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("tpo", "did you mean 'top'?"),
        ("top --exat", "did you mean --exact?"),
        ("top -exact", "did you mean --exact?"),
        ("top --leaks", "a flag of report"),
        ("top --by func", "did you mean 'function'?"),
        ("top --sort colour", "choose from born, died"),
        ("top", "-p PID, or -- COMMAND"),
        ("top 412", "did you mean -p 412?"),
        ("top python3 -m app", "put -- before it"),
        ("top -p gunicorn", "pgrep"),
        ("top -p 1 -- python3", "not both"),
        ("top -d soon", "such as 30"),
        ("top -o --json", "--output needs a value"),
        ("top --json=yes", "takes no value"),
        ("-p 1 top", "after a command"),
        ("record -- python3", "-o FILE"),
        ("report", "objsnoop record"),
        ("report a.db --threshold 5", "--base"),
        ("report a.db --from 2m --to 1m", "later"),
        ("watch -- python3", "--type NAME"),
        ("heap -p 1,2", "one process"),
        ("heap -- python3", "can launch"),
        ("serve", "--all"),
        ("\x1b[2J", "\\x1b[2J"),
    ],
)
def test_usage_error_is_one_line_with_the_fix(arguments, advice):
    result = objsnoop(*arguments.split(), status=2)
    (line,) = result.stderr.splitlines()
    assert advice in line
    assert not result.stdout


def test_help_to_a_full_disk_fails():
    with open("/dev/full", "w") as full:
        assert "No space" in objsnoop("--help", stdout=full, status=1).stderr


def test_man_page_renders_with_every_flag(script):
    page = script(objsnoop("--man").stdout, "objsnoop.1")
    result = run(require("groff"), "-man", "-ww", "-Tutf8", "-P-cbou", page)
    assert not result.stderr
    for command in COMMANDS:
        section = re.search(rf"^   {command}\n(.*?)^ {{0,3}}\w", result.stdout, re.M | re.S)[1]
        listed = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", section, re.M))
        assert listed >= flags_in_help(command) - {"--help", "--verbose"}


BASH = """
source "$1"
read -ra COMP_WORDS <<<"$2"
[[ $2 == *' ' ]] && COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_objsnoop
printf '%s\\n' "${COMPREPLY[@]}"
"""
# zsh completes only in its line editor, so this types into one and logs what is offered.
ZSH = """
zmodload zsh/zpty
: >offered
cat >setup <<END
fpath=(${1:h} \\$fpath); autoload compinit; compinit -u -D
compadd() {
    local -a found
    [[ " \\$*" == *\\ -[OAD]\\ * ]] || builtin compadd -O found "\\$@"
    print -rl -- \\$found >>offered
    builtin compadd "\\$@"
}
finish() { zle complete-word; print FINISHED }
zle -N finish; bindkey '^I' finish; LISTMAX=1000; unsetopt autolist; print STARTED
END
zpty shell zsh -f -i
zpty -w shell 'source ./setup'
zpty -r shell line '*STARTED*'
zpty -w -n shell "$2"$'\\t'
zpty -r shell line '*FINISHED*'
zpty -d shell
cat offered
"""
FISH = "source $argv[1]; complete -C $argv[2] | cut -f1"


@pytest.mark.parametrize(
    ("shell", "driver"), [("bash", BASH), ("zsh", ZSH), ("fish", FISH)], ids=["bash", "zsh", "fish"]
)
def test_completions(shell, driver, script, tmp_path):
    completions = script(objsnoop("--completions", shell).stdout, "_objsnoop")
    command = require(shell), script(driver, "driver"), completions
    script("", "service.db")

    def offers(line):
        result = run(*command, f"objsnoop {line}", cwd=tmp_path, env={"HOME": tmp_path})
        return set(result.stdout.split())

    assert offers("re") == {"record", "report"}
    assert offers("ids --fail-on ") == {"reuse", "collision"}
    assert offers("report serv") == offers("report x --base serv") == {"service.db"}
    for name in ("top", "serve"):
        assert offers(f"{name} --") == flags_in_help(name)
    assert "--exact" not in offers("top -- true --ex")
