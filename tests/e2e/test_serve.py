# SPDX-License-Identifier: BSD-2-Clause
"""objsnoop serve, with real clients. Every selector matches only the test's own processes."""

import contextlib
import json
import random
import re
import shutil
import socket
import urllib.parse
import uuid

import pytest
from harness import OBJSNOOP, TIMEOUT, objsnoop, run, select, wait_until
from interpreters import ROOT
from serving import Server, fetch

DEPLOY = ROOT / "docs/deploy"
# Runs each line of its input.
SHOP = """
    import gc, os, sys
    Order = type("Order", (), {})
    KEPT, SEEN = [], {}
    def make(count, kind=Order):
        for _ in range(count):
            KEPT.append(kind())
    def in_worker(count):
        if not os.fork():
            make(count)
            os._exit(0)
        os.wait()
    print("ready")
    for line in sys.stdin:
        exec(line)
        print("done")
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def token():
    return uuid.uuid4().hex


@pytest.fixture
def shop(script, target, one_python, token):
    def start(name="shop", mark=token, **options):
        return target(one_python, script(SHOP, f"{name}.py"), mark, **options)

    return start


@pytest.fixture
def serve(spawn, token):
    command = (OBJSNOOP, "serve", "--listen", "0", "-i", "0.2", "--match", token)
    return lambda *arguments: Server(spawn(*command, *arguments))


def do(program, line):
    done = program.stdout.count("done")
    program.send(line)
    program.wait_for("done", count=done + 1)


def pprof(url, tmp_path, *flags):
    env = {"PPROF_TMPDIR": tmp_path, "NO_PROXY": "127.0.0.1"}
    return run("go", "tool", "pprof", *flags, url, env=env).stdout


def flat(top, name):
    found = re.search(rf"^ *(-?\d+) .* {name}$", top, re.MULTILINE)
    return int(found[1]) if found else 0


def test_processes_come_and_go_and_no_counter_falls(shop, serve):
    first, stranger = shop(), shop("stranger", mark="unselected")
    server = serve("--exact")
    second = shop(env={"OTEL_SERVICE_NAME": 'pay "day"\\'})
    server.wait_for("processes", 2)
    for program, count in ((first, 3000), (second, 2000), (stranger, 1000)):
        do(program, f"make({count})")
    do(first, "in_worker(500); gc.collect()")
    server.wait_for("births_total", 3500, service="shop", type="Order")
    server.wait_for("alive_objects", 3000, service="shop", type="Order")
    server.wait_for("alive_objects", 2000, service='pay "day"\\', type="Order")
    server.wait_for("gc_collections_total", lambda count: count >= 1, generation="2")
    before = server.samples()
    first.finish()
    server.wait_for("processes", 1)
    after = server.samples()
    for sample in (sample for sample in before if sample["name"].endswith("_total")):
        (now,) = select(after, **{key: sample[key] for key in sample if key != "value"})
        assert now["value"] >= sample["value"]
    assert server.value("alive_objects", service="shop") == 0
    assert not select(after, service="stranger")
    server.process.interrupt()
    do(second, "make(1)")


def test_sampled_figures_are_near_the_truth(script, target, some_python, serve, token):
    program, server = target(some_python, script(SHOP), token), serve("--overhead", 20)
    do(program, "make(1000); KEPT.clear()")
    server.wait_for("processes", 1)
    do(program, "[(make(100_000), KEPT.clear()) for _ in range(50)]")
    server.wait_for("births_total", lambda born: born > 4e6, type="Order")
    assert server.value("births_total", type="Order") < 6.25e6 and server.value("sampled") == 1
    server.process.interrupt()
    do(program, "make(1000)")


def test_types_are_bounded_and_a_late_leak_still_gets_its_own(shop, serve):
    program, server = shop(), serve("--exact")
    for batch in range(3):
        do(program, f"[make(300, type(f'T{batch}_{{n}}', (), {{}})) for n in range(20)]")
        server.wait_for("alive_objects", lambda alive, batch=batch: alive >= 6000 * (batch + 1))
    do(program, "make(12_000)")
    server.wait_for("alive_objects", 12_000, type="Order")
    assert 16 < len(select(server.samples(), name="births_total")) <= 25


def test_collisions_are_counted(shop, serve):
    program, server = shop(), serve("--exact")
    do(program, "Wide = type('Wide', (), {'__slots__': [f's{n}' for n in range(51)]})")
    do(program, "[SEEN.setdefault(id(Wide())) for _ in range(50)]; print('keys', len(SEEN))")
    keys = int(re.search(r"keys (\d+)", program.stdout)[1])
    assert keys < 50
    server.wait_for("id_collisions_total", 50 - keys, type="Wide")


def test_one_that_cannot_be_traced_is_logged_once(shop, serve, spawn):
    taken, free = shop("taken"), shop()
    other = Server(spawn(OBJSNOOP, "serve", "--listen", "0", "-p", taken.pid))
    do(taken, "make(100_000)")
    other.wait_for("births_total", lambda born: born > 0)
    server = serve()
    do(free, "make(100_000)")
    server.wait_for("births_total", lambda born: born > 0, service="shop")
    server.wait_for("refused_processes_total", 1)
    run("sleep", "3")
    assert len(re.findall(rf"\b{taken.pid}\b", server.process.interrupt().stderr)) == 1


def test_all_in_a_pid_namespace_of_its_own(script, spawn, one_python):
    steps = 'sleep 600 | "$2" "$3" & exec "$1" serve --all --listen 0 -i 0.2'
    inside = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", steps, "sh")
    server = Server(spawn(*inside, OBJSNOOP, one_python, script(SHOP, "shop.py")))
    server.wait_for("processes", 1)
    assert len(select(server.samples(), name="processes")) == 1


@needs("go")
def test_go_reads_profiles_over_http(shop, serve, tmp_path):
    program, server = shop(), serve("--exact")
    do(program, "make(700); KEPT.clear(); make(300)")
    server.wait_for("births_total", 1000, type="Order")
    url = f"{server.url}/debug/pprof"
    assert "Type: inuse_space" in pprof(f"{url}/heap", tmp_path, "-top")
    raw = pprof(f"{url}/allocs", tmp_path, "-raw")
    assert "alloc_space/bytes[dflt]" in raw and "service:[shop]" in raw and "Duration" not in raw
    assert flat(pprof(f"{url}/allocs", tmp_path, "-top", "-alloc_objects"), "Order") == 1000
    assert flat(pprof(f"{url}/heap?gc=1", tmp_path, "-top", "-inuse_objects"), "Order") == 300
    assert "Order" not in pprof(f"{url}/heap?service=blog", tmp_path, "-raw")
    top = pprof(f"{url}/allocs?seconds=1", tmp_path, "-raw")
    assert "Duration" in top and "Order" not in top


@needs("go")
def test_a_timed_profile_is_the_change(shop, serve, tmp_path):
    program, server = shop(), serve("--exact")
    do(program, "make(700)")
    server.wait_for("births_total", 700, type="Order")
    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT) as client:
        client.sendall(b"GET /debug/pprof/heap?seconds=4 HTTP/1.0\r\n\r\n")
        server.samples()
        do(program, "KEPT.clear(); make(200)")
        answer = client.makefile("rb").read()
    (tmp_path / "heap.pb.gz").write_bytes(answer.split(b"\r\n\r\n", 1)[1])
    assert flat(pprof(tmp_path / "heap.pb.gz", tmp_path, "-top", "-alloc_objects"), "Order") == 200
    assert flat(pprof(tmp_path / "heap.pb.gz", tmp_path, "-top", "-inuse_objects"), "Order") == -500


@needs("prometheus")
def test_prometheus_scrapes_it(shop, serve, spawn, tmp_path):
    program, server = shop(), serve("--exact")
    name = 'a"b\\c\nd} 1 é'
    do(program, f"make(2000, type({name!a}, (), {{}}))")
    server.wait_for("births_total", 2000, type=name)
    (tmp_path / "metrics").write_bytes(fetch(server.port, "/metrics")[1])
    with open(tmp_path / "metrics") as metrics:
        run("promtool", "check", "metrics", stdin=metrics)
    job = {"job_name": "objsnoop", "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}
    config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    prometheus = spawn(
        "prometheus",
        f"--config.file={tmp_path}/prometheus.yml",
        f"--storage.tsdb.path={tmp_path}/data",
        "--web.listen-address=127.0.0.1:0",
    ).wait_for("ready to receive")
    port = int(re.search(r"Listening on\"? address=127.0.0.1:(\d+)", prometheus.stderr)[1])
    query = urllib.parse.quote(f'objsnoop_births_total{{service="shop",type={json.dumps(name)}}}')
    (found,) = wait_until(
        lambda: json.loads(fetch(port, f"/api/v1/query?query={query}")[1])["data"]["result"]
    )
    assert found["value"][1] == "2000"
    served = set(re.findall(r"# TYPE (\w+)", (tmp_path / "metrics").read_text()))
    assert set(re.findall(r"objsnoop_\w+", (DEPLOY / "alerts.yaml").read_text())) <= served
    assert set(re.findall(r"`(objsnoop_\w+)`", (ROOT / "docs/serve.md").read_text())) == served


def status_of(server, request):
    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT) as client:
        with contextlib.suppress(ConnectionError):
            client.sendall(request)
            return int(client.recv(12)[9:] or 0)
    return 0


def test_bad_and_slow_clients_stall_nothing(shop, serve):
    program, server = shop(), serve("--exact")
    get = b"GET %s HTTP/1.1\r\n\r\n"
    assert status_of(server, get % b"/nothing") == 404
    for seconds in (b"0", b"-1", b"x", b"3601"):
        assert status_of(server, get % (b"/debug/pprof/heap?seconds=" + seconds)) == 400
    assert status_of(server, get % (b"/" + b"a" * 100_000)) in (0, 400, 413)
    assert status_of(server, b"POST /metrics HTTP/1.1\r\nContent-Length: 9999999\r\n\r\n") != 200
    assert status_of(server, random.Random(1).randbytes(3000) + b"\r\n\r\n") != 200
    with contextlib.ExitStack() as stack:

        def connect(request):
            client = socket.create_connection(("127.0.0.1", server.port), TIMEOUT)
            stack.enter_context(client).sendall(request)
            return client

        timed = [connect(get % b"/debug/pprof/heap?seconds=3600") for _ in range(4)]
        server.samples()
        timed[0].sendall(b"and more")
        assert status_of(server, get % b"/debug/pprof/heap?seconds=1") == 503
        for _ in range(100):
            connect(b"GET /met")
        do(program, "make(2000)")
        server.wait_for("births_total", 2000, type="Order")
    wait_until(lambda: status_of(server, get % b"/debug/pprof/heap?seconds=1") == 200)
    assert server.value("lost_total") == 0
    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT) as client:
        client.sendall(get % b"/debug/pprof/heap?seconds=3600")
        server.samples()
        server.process.interrupt()


def test_mistakes_are_named(serve, token):
    taken = serve().port
    for arguments, status, cause in (
        ((), 2, "--all"),
        (("--match", f"({token}"), 2, "regular expression"),
        (("--match", token, "--listen", "everywhere"), 2, "127.0.0.1:9753"),
        (("--match", token, "--listen", taken), 1, "already in use"),
    ):
        assert cause in objsnoop("serve", *arguments, status=status).stderr


@pytest.mark.unprivileged
@needs("promtool")
def test_the_alert_rules_fire_when_they_should():
    run("promtool", "check", "rules", DEPLOY / "alerts.yaml")
    run("promtool", "test", "rules", ROOT / "tests/e2e/data/alerts_test.yaml")


@pytest.mark.unprivileged
@needs("systemd-analyze")
def test_the_unit_is_valid(tmp_path):
    unit = (DEPLOY / "objsnoop.service").read_text().replace("/usr/bin/objsnoop", str(OBJSNOOP))
    (tmp_path / "objsnoop.service").write_text(unit)
    result = run("systemd-analyze", "verify", "--man=no", tmp_path / "objsnoop.service")
    assert "objsnoop.service" not in result.stderr


@pytest.mark.unprivileged
def test_the_daemonset_is_consistent():
    yaml = pytest.importorskip("yaml")
    spec = yaml.safe_load((DEPLOY / "daemonset.yaml").read_text())["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    assert spec["selector"]["matchLabels"] == spec["template"]["metadata"]["labels"]
    assert container["args"][-1].endswith(f":{container['ports'][0]['containerPort']}")
    usage = objsnoop(container["args"][0], "--help").stdout
    assert all(f"{word} " in usage for word in container["args"] if word.startswith("--"))
