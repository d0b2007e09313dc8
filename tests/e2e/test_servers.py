# SPDX-License-Identifier: BSD-2-Clause
"""-p on the master of a real worker pool."""

import http.client
import os
import signal
import socket
from pathlib import Path

import pytest
from harness import wait_until
from interpreters import FETCHED
from modes import SHOP, children_of, every_mode

WORKERS = 3

TASKS = """
    import celery, os, shop, sys
    app = celery.Celery("tasks", broker="filesystem://")
    app.conf.broker_transport_options = {
        "data_folder_in": "queue", "data_folder_out": "outbox", "polling_interval": 0.02}
    app.conf.worker_enable_remote_control = False

    @app.task(name="work")
    def work(count):
        with open("log", "a") as log:
            print(shop.work(count), file=log)
        if count < 0:
            os._exit(1)

    if __name__ == "__main__":
        print("ready")
        for line in sys.stdin:
            work.delay(int(line))
            # The transport would let the worker read a message that is half written.
            for name in os.listdir("outbox"):
                os.rename(f"outbox/{name}", f"queue/{name}")
"""


def server_command(name, python, fd):
    if name == "gunicorn":
        if not python.has("gunicorn"):
            pytest.skip("gunicorn is not installed")
        return [python, "-m", "gunicorn", "-w", WORKERS, "-b", f"fd://{fd}", "shop"]
    # The distribution's loads libpython through a plugin.
    uwsgi = FETCHED / "uwsgi/bin/uwsgi" if name == "uwsgi" else Path("/usr/bin/uwsgi_python3")
    if not uwsgi.exists():
        pytest.skip(f"{uwsgi} is not installed: run scripts/setup and scripts/get-pythons")
    flags = f"--master --processes {WORKERS} --http-socket fd://{fd} --disable-logging"
    return [uwsgi, *flags.split(), "--wsgi-file", SHOP]


def exercise_pool(mode, spawn, master, submit, retire):
    """Counts the work of the workers that were there, and of one that replaces another."""
    first = wait_until(lambda: len(found := children_of(master.pid)) == WORKERS and found)
    submit(0)
    snoop = mode.attach(spawn, master.pid, "-i", "1s")
    served = [submit(50) for _ in range(6)]
    retire(first)
    wait_until(lambda: children_of(master.pid) - first, "a new worker")
    wait_until(lambda: served.append(submit(50)) or served[-1] not in first, "it to serve")
    summary = snoop.interrupt().summary
    mode.check(summary, 50 * len(served), abrupt=True)
    assert {master.pid, *first, *served} <= set(summary["pids"])


def kill_all(workers):
    for worker in workers:
        os.kill(worker, signal.SIGKILL)


@every_mode
@pytest.mark.parametrize("server", ["gunicorn", "uwsgi", "uwsgi-plugin"])
def test_web_server(one_python, server, mode, spawn):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        master = spawn(*server_command(server, one_python, fd), env=mode.env, pass_fds=[fd])

    def request(count):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("GET", f"/?{count}")
        return int(connection.getresponse().read())

    exercise_pool(mode, spawn, master, request, kill_all)


@every_mode
def test_celery(one_python, mode, script, tmp_path, spawn, target):
    if not one_python.has("celery"):
        pytest.skip("Celery is not installed")
    tasks, log = script(TASKS, "tasks.py"), script("", "log")
    (tmp_path / "queue").mkdir()
    (tmp_path / "outbox").mkdir()
    options = {"env": {**mode.env, "C_FORCE_ROOT": 1}, "cwd": tmp_path}
    flags = f"-A tasks worker -c {WORKERS} --without-gossip --without-mingle --without-heartbeat"
    master = spawn(one_python, "-m", "celery", *flags.split(), **options)
    client = target(one_python, tasks, **options)

    def submit(count):
        done = log.read_text().count("\n")
        client.send(count)
        master.wait_for(lambda: log.read_text().count("\n") > done)
        return int(log.read_text().split()[-1])

    # An idle worker holds a lock of its pool, so one is made to die in a task instead.
    exercise_pool(mode, spawn, master, submit, lambda _: submit(-1))
