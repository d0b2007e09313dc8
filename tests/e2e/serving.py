# SPDX-License-Identifier: BSD-2-Clause
"""A client of objsnoop serve, for tests and benchmarks."""

import http.client
import json
import re

from harness import TIMEOUT, select, wait_until


def fetch(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


class Server:
    """Wraps the harness.Process of a serve that was given --listen 0."""

    def __init__(self, process):
        self.process = process.wait_for("/metrics")
        self.port = int(re.search(r"http://127.0.0.1:(\d+)/", process.stderr)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def samples(self):
        """Each has its labels, "name" without the prefix, and "value"."""
        status, body = fetch(self.port, "/metrics")
        assert status == 200
        found = []
        for line in body.decode().split("\n"):
            if match := re.fullmatch(r"objsnoop_(\w+)(.*) (\S+)", line):
                pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', match[2])
                labels = {name: json.loads(text, strict=False) for name, text in pairs}
                found.append({"name": match[1], "value": float(match[3]), **labels})
        return found

    def value(self, name, **labels):
        return sum(sample["value"] for sample in select(self.samples(), name=name, **labels))

    def wait_for(self, name, wanted, **labels):
        """wanted is a number, or a test of one."""
        test = wanted if callable(wanted) else lambda value: value == wanted
        wait_until(lambda: test(self.value(name, **labels)), f"{name}{labels} to be {wanted}")
