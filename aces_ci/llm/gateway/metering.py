"""Reads a model's reply as it passes, in any of the three protocols, for its usage and whether it is whole."""

import json
from contextlib import suppress
from typing import Any

from aces_ci.llm.wire import BROKEN_OFF

MAX_REPLY_BYTES = 64 * 2**20
LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")


class Meter:
    def __init__(self, streaming: bool) -> None:
        self._streaming = streaming
        self._pending = bytearray()
        self._size = 0
        self.usage: dict[str, Any] = {}
        self.complete = False
        self.error = ""
        """What the provider reported inside a response that began well."""

    def feed(self, chunk: bytes) -> None:
        """Raises `OverflowError` for a reply that does not end."""
        self._size += len(chunk)
        if self._size > MAX_REPLY_BYTES:
            raise OverflowError
        self._pending += chunk
        if not self._streaming:
            if chunk.rstrip().endswith(b"}"):
                self._read(self._pending)
        elif b"\n" in chunk:
            *lines, self._pending = self._pending.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._read(line[5:])

    def _read(self, data: bytearray) -> None:
        with suppress(ValueError, AttributeError, TypeError):
            event = json.loads(data)
            inner = event.get("message") or event.get("response")
            inner = inner if isinstance(inner, dict) else event
            # Messages gives the input in its first event and the output in its last.
            self.usage |= {key: value for key, value in (inner.get("usage") or {}).items() if value}
            reasons = {choice.get("finish_reason") for choice in event.get("choices") or []}
            if inner.get("error") or event.get("type") == "error" or reasons.intersection(BROKEN_OFF):
                self.error = json.dumps(inner.get("error") or event)
            ended = self.complete or any(reasons) or not self._streaming or event.get("type") in LAST_EVENTS
            self.complete = ended and not self.error
