"""The worker's end of its private socket. Benchmarks own standard output, so it is no use."""

from __future__ import annotations

import os
import signal
import socket

from .messages import Reply, Request, decode_flat, encode


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._open(descriptor)

    def _open(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._owner = os.getpid()
        self._buffer = b""
        self._descriptors: list[int] = []

    def switch_to(self, descriptor: int) -> None:
        self._socket.close()
        self._open(descriptor)

    def send(self, reply: Reply) -> None:
        if os.getpid() != self._owner:  # A benchmark's forked child fell back into pytest.
            os._exit(0)
        self._socket.sendall(encode(reply))

    def receive(self) -> Request:
        while b"\n" not in self._buffer:
            data, descriptors, _, _ = socket.recv_fds(self._socket, 1 << 14, 1)
            if not data:  # The runner was killed; take our children with us.
                os.killpg(0, signal.SIGKILL)
            self._buffer += data
            self._descriptors += descriptors
        line, _, self._buffer = self._buffer.partition(b"\n")
        return decode_flat(line)

    def receive_descriptor(self) -> int:
        """The one that came with the last order."""
        return self._descriptors.pop()
