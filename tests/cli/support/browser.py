"""Headless browsers with no network: Chromium through DevTools, Firefox through WebDriver BiDi."""

import abc
import base64
import json
import os
import socket
import subprocess
import time
import unicodedata
from pathlib import Path
from typing import Any

from .project import TIMEOUT, output, tool

HEIGHT = 900


class Browser(abc.ABC):
    """Both protocols have numbered requests, and events between the replies."""

    def __init__(self) -> None:
        self.events: list[Any] = []

    @abc.abstractmethod
    def _send(self, request: dict[str, Any]) -> None: ...

    @abc.abstractmethod
    def _receive(self) -> bytes: ...

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def open(self, page: Path, width: int = 1200) -> None: ...

    @abc.abstractmethod
    def _evaluate(self, expression: str) -> str: ...

    @abc.abstractmethod
    def press(self, key: str) -> None:
        """A letter, a name such as "Enter", or "Paste"."""

    @abc.abstractmethod
    def _click_at(self, x: int, y: int) -> None: ...

    @abc.abstractmethod
    def _picture(self, width: int, height: int) -> str: ...

    @abc.abstractmethod
    def _pdf(self) -> str: ...

    @abc.abstractmethod
    def complaints(self) -> list[Any]: ...

    @abc.abstractmethod
    def requests(self) -> list[str]:
        """What the page has asked for, other than itself."""

    def _next(self) -> Any:
        self.events.append(json.loads(self._receive()))
        return self.events[-1]

    def call(self, method: str, **params: Any) -> Any:
        self._send({"id": 1, "method": method, "params": params})
        while "id" not in (reply := self._next()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def happened(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self.events if event.get("method") in methods]

    def value(self, expression: str) -> Any:
        script = f"(async () => JSON.stringify([await ({expression})]))()"
        return json.loads(self._evaluate(script))[0]

    def each(self, selector: str, of_node: str) -> list[Any]:
        return list(self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                               f".map(node => {of_node})"))

    def texts(self, selector: str) -> list[str]:
        return self.each(selector, "node.textContent")

    def visible(self, selector: str) -> list[str]:
        """The text of each node that is drawn, with its spaces as the reader sees them."""
        drawn = self.each(selector, "node.checkVisibility() ? node.innerText : null")
        return [text for text in drawn if text is not None]

    def focus(self, selector: str) -> None:
        self.value(f"document.querySelector({json.dumps(selector)}).focus()")

    def type(self, selector: str, text: str) -> None:
        self.focus(selector)
        for letter in text:
            self.press(letter)

    def scroll_to(self, selector: str) -> tuple[int, int]:
        """Returns a point within the first node that matches."""
        x, y = self.value(f"""(node => {{
            node.scrollIntoView({{block: "center"}});
            const box = node.getBoundingClientRect();
            return [box.x + Math.min(box.width / 2, 20), box.y + Math.min(box.height / 2, 8)];
        }})(document.querySelector({json.dumps(selector)}))""")
        return round(x), round(y)

    def click(self, selector: str) -> None:
        self._click_at(*self.scroll_to(selector))

    def screenshot(self, path: Path, most_height: int = 4000) -> None:
        width, height = self.value("[innerWidth, document.documentElement.scrollHeight]")
        path.write_bytes(base64.b64decode(self._picture(width, min(height, most_height))))

    def print(self, path: Path) -> str:
        """Print to a PDF file, and return the text on the paper without its ligatures."""
        path.write_bytes(base64.b64decode(self._pdf()))
        return unicodedata.normalize("NFKC", output(tool("pdftotext"), "-layout", path, "-"))


class Chromium(Browser):
    FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
             "--hide-scrollbars", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--remote-debugging-pipe"]
    CODES = {"Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}

    def __init__(self, folder: Path) -> None:
        super().__init__()
        flags = self.FLAGS + [f"--user-data-dir={folder}"] + ["--no-sandbox"] * (os.geteuid() == 0)
        self.child = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", tool("chromium"),
             *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.unread = b""
        self.session: dict[str, str] = {}
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **page)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self) -> None:
        self.session = {}
        self.call("Browser.close")
        self.child.communicate()

    def _send(self, request: dict[str, Any]) -> None:
        assert self.child.stdin
        self.child.stdin.write(json.dumps(request | self.session).encode() + b"\0")
        self.child.stdin.flush()

    def _receive(self) -> bytes:
        assert self.child.stdout
        while b"\0" not in self.unread:
            more = os.read(self.child.stdout.fileno(), 1 << 20)
            assert more, "Chromium has gone"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        return text

    def open(self, page: Path, width: int = 1200) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=HEIGHT,
                  deviceScaleFactor=1, mobile=False)
        self.emulate("light")
        self.events = []
        self.call("Page.navigate", url=page.as_uri())
        while not self.happened("Page.loadEventFired"):
            self._next()

    def emulate(self, scheme: str, media: str = "") -> None:
        self.call("Emulation.setEmulatedMedia", media=media,
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def _evaluate(self, expression: str) -> str:
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return str(answer["result"]["value"])

    def press(self, key: str) -> None:
        text = "\r" if key == "Enter" else key if len(key) == 1 else ""
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                      windowsVirtualKeyCode=self.CODES.get(key, 0),
                      commands=["paste"] * (key == "Paste" and kind == "keyDown"))

    def _click_at(self, x: int, y: int) -> None:
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def _picture(self, width: int, height: int) -> str:
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return str(shot["data"])

    def _pdf(self) -> str:
        return str(self.call("Page.printToPDF")["data"])

    def complaints(self) -> list[Any]:
        return self.happened("Runtime.exceptionThrown", "Runtime.consoleAPICalled",
                             "Log.entryAdded")

    def requests(self) -> list[str]:
        urls = [event["request"]["url"] for event in self.happened("Network.requestWillBeSent")]
        return [url for url in urls[1:] if url != "data:,"]


class WebSocket:
    """As much of a client as talking to Firefox takes."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), TIMEOUT)
        self.reader = self.socket.makefile("rb")
        self.socket.sendall(
            f"GET /session HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUpgrade: websocket\r\n"
            f"Connection: Upgrade\r\nSec-WebSocket-Key: {'A' * 22}==\r\n"
            "Sec-WebSocket-Version: 13\r\n\r\n".encode())
        assert b" 101 " in self.reader.readline()
        while self.reader.readline().strip():
            pass

    def send(self, text: bytes) -> None:
        size = len(text)
        length = bytes([0x80 | size]) if size < 126 else b"\xfe" + size.to_bytes(2, "big")
        self.socket.sendall(b"\x81" + length + b"\xff" * 4 + bytes(byte ^ 0xff for byte in text))

    def receive(self) -> bytes:
        kind, size = self.reader.read(2)
        assert kind == 0x81, "Firefox has gone"
        if size >= 126:
            size = int.from_bytes(self.reader.read(2 if size == 126 else 8), "big")
        return self.reader.read(size)

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


class Firefox(Browser):
    PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0,
                   "network.captive-portal-service.enabled": False,
                   "network.connectivity-service.enabled": False,
                   "dom.ipc.processPrelaunch.enabled": False}
    CODES = {"Enter": "\ue006", "Escape": "\ue00c", "ArrowLeft": "\ue012", "ArrowUp": "\ue013",
             "ArrowRight": "\ue014", "ArrowDown": "\ue015", "Paste": "\ue009v"}

    def __init__(self, folder: Path) -> None:
        super().__init__()
        folder.mkdir()
        (folder / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n'
                                                for name, value in self.PREFERENCES.items()))
        self.child = subprocess.Popen(
            [tool("firefox-esr"), "--headless", "--no-remote", "--profile", folder,
             "--remote-debugging-port", "0", "about:blank"],
            env={"HOME": str(folder), "PATH": os.defpath, "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self.socket = WebSocket(self._wait_for_port(folder / "WebDriverBiDiServer.json"))
            self.call("session.new", capabilities={})
            self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"])
            self.context = self.call("browsingContext.create", type="tab")["context"]
        except BaseException:
            self.child.kill()
            raise

    def _wait_for_port(self, announcement: Path) -> int:
        deadline = time.monotonic() + TIMEOUT
        while not (announcement.exists() and announcement.read_text().endswith("}")):
            assert self.child.poll() is None and time.monotonic() < deadline, "no Firefox"
            time.sleep(0.1)
        return int(json.loads(announcement.read_text())["ws_port"])

    def close(self) -> None:
        self.call("browser.close")
        self.socket.close()
        self.child.wait(TIMEOUT)

    def _send(self, request: dict[str, Any]) -> None:
        self.socket.send(json.dumps(request).encode())

    def _receive(self) -> bytes:
        return self.socket.receive()

    def _in_tab(self, method: str, **params: Any) -> Any:
        return self.call(method, context=self.context, **params)

    def open(self, page: Path, width: int = 1200) -> None:
        self._in_tab("browsingContext.setViewport", viewport={"width": width, "height": HEIGHT})
        self.events = []
        self._in_tab("browsingContext.navigate", url=page.as_uri(), wait="complete")

    def _evaluate(self, expression: str) -> str:
        answer = self.call("script.evaluate", expression=expression, awaitPromise=True,
                           target={"context": self.context})
        assert answer["type"] == "success", answer
        return str(answer["result"]["value"])

    def _act(self, kind: str, *actions: dict[str, Any]) -> None:
        source = {"type": kind, "id": kind, "actions": actions}
        self._in_tab("input.performActions", actions=[source])

    def press(self, key: str) -> None:
        self._act("key", *({"type": kind, "value": code} for kind in ("keyDown", "keyUp")
                           for code in self.CODES.get(key, key)))

    def _click_at(self, x: int, y: int) -> None:
        self._act("pointer", {"type": "pointerMove", "x": x, "y": y},
                  {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})

    def _picture(self, width: int, height: int) -> str:
        clip = {"type": "box", "x": 0, "y": 0, "width": width, "height": height}
        return str(self._in_tab("browsingContext.captureScreenshot", origin="document",
                                clip=clip)["data"])

    def _pdf(self) -> str:
        return str(self._in_tab("browsingContext.print")["data"])

    def complaints(self) -> list[Any]:
        return self.happened("log.entryAdded")

    def requests(self) -> list[str]:
        urls = (event["request"]["url"] for event in self.happened("network.beforeRequestSent"))
        return [url for url in urls if not url.startswith(("file:", "data:"))]
