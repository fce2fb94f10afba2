"""A stock Firefox, driven through Marionette. The methods are named as on a Playwright page."""

import json
import socket
import subprocess

from tests.harness import wait_until

# Port 0 makes it choose one. With no DNS, it reaches nothing by itself.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True}
KEYS = {"Shift": "\ue008", "Tab": "\ue004"}


class Firefox:
    def __init__(self, program, profile):
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in PREFERENCES.items())
        (profile / "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        self._process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        port = profile / "MarionetteActivePort"
        wait_until(lambda: port.exists() and port.read_text())
        with socket.create_connection(("127.0.0.1", int(port.read_text())), 60) as connection:
            self._stream = connection.makefile("rwb")
        self._receive()
        self._send("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def _send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result.get("value") if result else None

    def _element(self, selector):
        (name,) = self._send("FindElement", using="css selector", value=selector).values()
        return name

    def goto(self, url):
        self._send("Navigate", url=url)

    def go_back(self):
        self._send("Back")

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return {expression}", args=[])

    def click(self, selector):
        self._send("ElementClick", id=self._element(selector))

    def fill(self, selector, text):
        self._send("ElementClear", id=self._element(selector))
        self._send("ElementSendKeys", id=self._element(selector), text=text)

    def press(self, selector, keys):
        pressed = [KEYS[name] for name in keys.split("+")]
        actions = [{"type": way, "value": key} for way in ("keyDown", "keyUp") for key in pressed]
        self._send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def set_viewport_size(self, size):
        self._send("SetWindowRect", **size)

    def close(self):
        self._stream.close()
        self._process.terminate()
        self._process.wait()
