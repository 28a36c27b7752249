"""The worker's end of its private socket. Benchmarks own standard output, so it is no use."""

from __future__ import annotations

import json
import os
import signal
import socket
from typing import Any

Message = dict[str, Any]


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._lines = self._socket.makefile("rb")
        self._owner = os.getpid()

    def send(self, event: str, **fields: Any) -> None:
        if os.getpid() != self._owner:  # A benchmark's forked child fell back into pytest.
            os._exit(0)
        self._socket.sendall(json.dumps({"event": event, **fields}).encode() + b"\n")

    def receive(self) -> Message:
        line = self._lines.readline()
        if not line:  # The runner was killed; take our children with us.
            os.killpg(0, signal.SIGKILL)
        message: Message = json.loads(line)
        return message
