"""Running commands in a sandbox, whatever they do."""

from __future__ import annotations

import asyncio
import errno
import os
import re
import signal
import subprocess
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from .link import pack

FLOOD_BYTES = 128 * 2**20
"""After this much output the pipe is closed, which ends most writers."""
COUNTERS = ("memory.events", "memory/memory.oom_control", "pids.events", "pids/pids.events")
MEMORY_MARKS = ("memory/memory.max_usage_in_bytes", "memory/memory.limit_in_bytes")


class Output:
    """The start and the end of what a pipe gives. It is read until it closes, so background jobs never block."""

    def __init__(self, pipe: IO[bytes] | None, limit: int) -> None:
        assert pipe
        self._pipe, self._half = pipe, limit // 2
        self._kept, self._left_out = bytearray(), 0
        os.set_blocking(pipe.fileno(), False)
        asyncio.get_running_loop().add_reader(pipe, self._read)

    def _read(self) -> None:
        with suppress(BlockingIOError):
            data = os.read(self._pipe.fileno(), 2**20)
            self._kept += data
            if len(self._kept) > 4 * self._half:
                self._shorten()
            if not data or self._left_out > FLOOD_BYTES:
                asyncio.get_running_loop().remove_reader(self._pipe)
                self._pipe.close()

    def _shorten(self) -> None:
        excess = max(0, len(self._kept) - 2 * self._half)
        del self._kept[self._half : self._half + excess]
        self._left_out += excess

    def packed(self) -> str:
        if not self._pipe.closed:
            self._read()
        self._shorten()
        gap = f"\n[... {self._left_out:,} bytes left out ...]\n".encode() if self._left_out else b""
        return pack(bytes(self._kept[: self._half] + gap + self._kept[self._half :]))


class Processes:
    def __init__(self) -> None:
        self._exits: dict[int, asyncio.Future[int]] = {}
        self._caps_hit = 0
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)

    async def run(self, command: str, stdin: str, env: dict[str, str], cwd: str, limit: int) -> dict[str, Any]:
        try:
            with os.fdopen(os.memfd_create("stdin"), "w+b") as given:
                given.write(b64decode(stdin))
                given.seek(0)
                process = subprocess.Popen(
                    ["bash", "-c", command],
                    stdin=given,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    env={**os.environ, **env},
                    cwd=cwd,
                    start_new_session=True,
                )
        except (OSError, ValueError) as error:
            exhausted = getattr(error, "errno", None) in (errno.EAGAIN, errno.ENOMEM)
            return {"exit_code": 126, "stdout": "", "stderr": pack(str(error).encode()), "exhausted": exhausted}
        with suppress(OSError):
            # When memory or processor time runs short, the command gives way and this program lives to report it.
            os.setpriority(os.PRIO_PGRP, process.pid, 10)
            Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
        stdout, stderr = Output(process.stdout, limit), Output(process.stderr, limit)
        exited = self._exits[process.pid] = asyncio.get_running_loop().create_future()
        code = process.returncode = await exited
        before, self._caps_hit = self._caps_hit, _caps_hit()
        return {
            "exit_code": code if code >= 0 else 128 - code,
            "stdout": stdout.packed(),
            "stderr": stderr.packed(),
            "exhausted": code != 0 and self._caps_hit > before,
        }

    async def stop(self) -> None:
        """Returns once no other process is left."""
        with suppress(ProcessLookupError):
            while True:
                os.kill(-1, signal.SIGKILL)
                await asyncio.sleep(0.005)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if exited := self._exits.pop(child[0], None):
                    exited.set_result(os.waitstatus_to_exitcode(child[1]))


def _caps_hit() -> int:
    """How often the kernel has killed for memory or refused a fork, in either version of control groups."""
    paths = [Path("/sys/fs/cgroup", name) for name in COUNTERS]
    text = "".join(f"\n{path.name} {line}" for path in paths if path.exists() for line in path.read_text().split("\n"))
    # A host that is short of memory kills too, and that is not the trial's doing.
    marks = [int(path.read_text()) for path in (Path("/sys/fs/cgroup", name) for name in MEMORY_MARKS) if path.exists()]
    own_doing = marks[0] > 0.9 * marks[1] if marks else "memory.events oom 0" not in text
    counted = "(?: oom_kill|pids.events max)" if own_doing else "pids.events max"
    return sum(map(int, re.findall(counted + r" (\d+)", text)))
