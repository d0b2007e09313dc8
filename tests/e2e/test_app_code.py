# SPDX-License-Identifier: BSD-2-Clause
"""Which line gets the blame under --by app."""

import os

from harness import line_of, objsnoop, select

LIBRARY = """
    class Made: pass
    def make():
        return Made()  # <- site
"""


def blamed(*arguments, **options):
    summary = objsnoop("top", "--exact", "--json", *arguments, **options).summary
    [row] = select(summary["app_sites"], type="Made")
    return row["file"], row["line"]


def test_installed_packages_pass_the_blame_on_unless_named(one_python, script):
    library = script(LIBRARY, "my env/site-packages/café.py")
    app = script("import café\ncafé.make()  # <- site\n")
    env = {"PYTHONPATH": str(library.parent)}
    assert blamed("--", one_python, app, env=env) == (str(app), line_of(app))
    for path in (library, library.parent, f"{library.parent}/"):
        found = blamed("--app", path, "--", one_python, app, env=env)
        assert found == (str(library), line_of(library))


def test_a_path_that_only_passes_through_the_packages_is_the_app(one_python, script):
    packages = script("", "site-packages/other.py").parent
    module = script(LIBRARY, "src/module.py")
    app = script(f"import sys\nsys.path[0] = '{packages}/../src'\nimport module\nmodule.make()\n")
    file, line = blamed("--", one_python, app)
    assert (os.path.normpath(file), line) == (str(module), line_of(module))


def test_generated_code_is_not_the_app_but_an_inline_program_is(one_python, script):
    program = "class Made: pass\nmake = eval('lambda: Made()')\nmake()  # <- site\n"
    app = script(program)
    assert blamed("--", one_python, app) == (str(app), 3)
    env = {"PYTHONPATH": str(script(LIBRARY, "site-packages/library.py").parent)}
    inline = "import library\nlibrary.make()"
    assert blamed("--", one_python, "-Bc", inline, env=env) == ("<string>", 2)


def test_a_console_script_is_not_the_app(one_python, script):
    library = script(LIBRARY, "site-packages/library.py")
    launcher = script(
        """
        import sys
        from library import make
        sys.argv[0] = sys.argv[0].removesuffix(".exe")
        make()
        """,
        "bin/tool",
    )
    found = blamed("--", one_python, launcher, env={"PYTHONPATH": str(library.parent)})
    assert found == (str(library), line_of(library))
