"""The one stream between the host and a sandbox: a JSON message a line. Both ends use this."""

from __future__ import annotations

import asyncio
import json
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Any

LEASE_SECONDS = 60
"""A sandbox that hears nothing from the host for this long ends itself."""
MAX_CONNECTIONS = 256
MAX_UNSENT_BYTES = 256 * 2**20


def pack(content: bytes) -> str:
    return b64encode(content).decode()


class SandboxLink:
    """Carries calls and their results, and the sandbox's TCP connections, each on a numbered channel."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self.channels: dict[int, asyncio.StreamWriter] = {}

    def send(self, **message: Any) -> None:
        if not self._writer.is_closing():
            self._writer.write(json.dumps(message).encode() + b"\n")

    async def forward(self, channel: int, reader: asyncio.StreamReader) -> None:
        """Sends what arrives on a connection to the other end. Empty data closes the channel."""
        try:
            with suppress(OSError):
                while data := await reader.read(2**16):
                    self.send(channel=channel, data=pack(data))
                    await self._writer.drain()
        finally:
            self.send(channel=channel, data="")
            self.deliver(channel, "")

    def deliver(self, channel: int, data: str) -> None:
        """Writes data to a connection. One that has stalled is dropped, so that it cannot hold up the rest."""
        writer = self.channels.get(channel)
        if writer is None:
            return
        if not data or writer.is_closing():
            self.channels.pop(channel).close()
        elif sum(each.transport.get_write_buffer_size() for each in self.channels.values()) > MAX_UNSENT_BYTES:
            self.channels.pop(channel).transport.abort()
        else:
            writer.write(b64decode(data))
