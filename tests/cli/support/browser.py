"""Headless Chromium, driven through its DevTools protocol over a pair of pipes."""

import base64
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from .project import tool

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--hide-scrollbars", "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9, "ArrowRight": 39}


class Browser:
    def __init__(self, folder: Path) -> None:
        flags = FLAGS + [f"--user-data-dir={folder}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        self.child = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", tool("chromium"),
             *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.unread = b""
        self.events: list[Any] = []
        self.session: dict[str, str] = {}
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **page)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self.session = {}
        self.call("Browser.close")
        self.child.communicate()

    def _next(self) -> Any:
        assert self.child.stdout
        while b"\0" not in self.unread:
            more = os.read(self.child.stdout.fileno(), 1 << 20)
            assert more, "Chromium has gone"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method: str, **params: Any) -> Any:
        assert self.child.stdin
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.child.stdin.write(json.dumps(request).encode() + b"\0")
        self.child.stdin.flush()
        while "id" not in (reply := self._next()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def happened(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, page: Path, width: int = 1200, dark: bool = False, media: str = "") -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", media=media, features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.events = []
        self.call("Page.navigate", url=page.as_uri())
        while not self.happened("Page.loadEventFired"):
            self._next()

    def value(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        return list(self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                               ".map(node => node.textContent)"))

    def focus(self, selector: str) -> None:
        self.value(f"document.querySelector({json.dumps(selector)}).focus()")

    def press(self, key: str) -> None:
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, text="\r" * (key == "Enter"),
                      windowsVirtualKeyCode=KEY_CODES[key])

    def complaints(self) -> list[Any]:
        return self.happened("Runtime.exceptionThrown", "Runtime.consoleAPICalled",
                             "Log.entryAdded")

    def requests(self) -> list[str]:
        urls = (event["request"]["url"] for event in self.happened("Network.requestWillBeSent"))
        return [url for url in urls if url != "data:,"]

    def screenshot(self, path: Path, most_height: int = 4000) -> None:
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        clip = size | {"height": min(size["height"], most_height), "scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(shot["data"]))
