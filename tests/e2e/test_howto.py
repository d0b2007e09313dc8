# SPDX-License-Identifier: BSD-2-Clause
"""The shop of docs/howto.md has the faults that the page finds, where the page finds them."""

import socket
import urllib.request

import pytest
from harness import OBJSNOOP, line_of, objsnoop, select
from interpreters import ROOT

SHOP = ROOT / "docs/examples/shop/shop.py"
SEARCHES = 5


def test_the_hotspot_and_the_leak(one_python, spawn):
    if not one_python.has("django"):
        pytest.skip("python3-django is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def search():
        with direct.open(f"http://127.0.0.1:{port}/search") as reply:
            return reply.read()

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    shop = spawn(one_python, SHOP, port).wait_for(listening)
    top = spawn(OBJSNOOP, "top", "--exact", "--json", "-p", shop.pid).wait_for('"record"')
    assert all(search() for _ in range(SEARCHES))

    hottest = top.interrupt().summary["app_sites"][0]
    assert hottest["line"] == line_of(SHOP, "copy.deepcopy(")
    assert f"shop.py:{hottest['line']} search" in (ROOT / "docs/howto.md").read_text()
    types = objsnoop("heap", "--json", "--type", "WSGIRequest", "-p", shop.pid).summary["types"]
    holder = select(types, type="WSGIRequest")[0]["holders"][0]
    assert holder["path"].startswith("__main__.RECENT_SEARCHES")
    assert holder["count"] == SEARCHES
