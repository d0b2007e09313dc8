# SPDX-License-Identifier: BSD-2-Clause
"""Drives headless Chromium over its debugging pipe, with real mouse and key events."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import TIMEOUT, Process

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe --no-proxy-server""".split()
FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND")


class Browser:
    def __init__(self, width=1280, height=900):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = [*FLAGS, f"--user-data-dir={self.profile.name}"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)
        # It reads commands from descriptor 3, and answers on 4.
        wiring = ("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh")
        self.process = Process(*wiring, CHROMIUM, *flags, stdout=subprocess.PIPE)
        self.session, self.serial, self.unread, self.events = None, 0, b"", []
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)["sessionId"]
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.close()
        self.profile.cleanup()

    def _receive(self):
        pipe = self.process.popen.stdout.fileno()
        while b"\0" not in self.unread:
            more = select.select([pipe], [], [], TIMEOUT)[0] and os.read(pipe, 1 << 20)
            assert more, f"Chromium does not answer:\n{self.process.stderr[-2000:]}"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        self.events += [message] * ("method" in message)
        return message

    def call(self, method, **params):
        self.serial += 1
        request = {"id": self.serial, "method": method, "params": params}
        request |= {"sessionId": self.session} if self.session else {}
        self.process.popen.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.popen.stdin.flush()
        while (message := self._receive()).get("id") != self.serial:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=Path(path).absolute().as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    @property
    def errors(self):
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")

    def point(self, selector, across=0.5, down=8, click=False):
        """Moves to a share of an element's width, and a number of pixels below its top."""
        left, top, width = self.evaluate(f"""{{
            const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: "nearest"}});
            const box = node.getBoundingClientRect();
            [box.left, box.top, box.width]; }}""")
        at = {"x": left + across * width, "y": top + down}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **at)
        for type in ("mousePressed", "mouseReleased") * click:
            self.call("Input.dispatchMouseEvent", type=type, button="left", clickCount=1, **at)

    def click(self, selector, **where):
        self.point(selector, click=True, **where)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key * (len(key) == 1))

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
