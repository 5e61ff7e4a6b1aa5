"""Running commands in a sandbox, whatever they do."""

from __future__ import annotations

import asyncio
import errno
import os
import signal
import subprocess
from base64 import b64decode
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from .link import pack

FLOOD_BYTES = 128 * 2**20
"""After this much output the pipe is closed, which ends most writers."""
CONTROL_GROUP = Path("/sys/fs/cgroup")


class Output:
    """Keeps the start and the end of what a pipe gives. It is read until it closes, so background jobs never block."""

    def __init__(self, pipe: IO[bytes] | None, limit: int) -> None:
        assert pipe
        self._pipe = pipe
        self._half = limit // 2
        self._kept = bytearray()
        self._left_out = 0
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
            process = _start(command, b64decode(stdin), env, cwd)
        except (OSError, ValueError) as error:
            exhausted = getattr(error, "errno", None) in (errno.EAGAIN, errno.ENOMEM)
            return {"exit_code": 126, "stdout": "", "stderr": pack(str(error).encode()), "exhausted": exhausted}
        stdout, stderr = Output(process.stdout, limit), Output(process.stderr, limit)
        self._exits[process.pid] = asyncio.get_running_loop().create_future()
        code = await self._exits[process.pid]
        process.returncode = code
        caps_hit_before = self._caps_hit
        self._caps_hit = _kills_for_memory() + _refused_forks()
        return {
            "exit_code": code if code >= 0 else 128 - code,
            "stdout": stdout.packed(),
            "stderr": stderr.packed(),
            "exhausted": code != 0 and self._caps_hit > caps_hit_before,
        }

    async def stop(self) -> None:
        """Kills every other process, and returns once none is left."""
        with suppress(ProcessLookupError):
            while True:
                os.kill(-1, signal.SIGKILL)
                await asyncio.sleep(0.005)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == 0:
                    return
                if exited := self._exits.pop(pid, None):
                    exited.set_result(os.waitstatus_to_exitcode(status))


def _start(command: str, stdin: bytes, env: dict[str, str], cwd: str) -> subprocess.Popen[bytes]:
    with os.fdopen(os.memfd_create("stdin"), "w+b") as given:
        given.write(stdin)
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
    with suppress(OSError):
        # When memory or processor time runs short, the command gives way and this program lives to report it.
        os.setpriority(os.PRIO_PGRP, process.pid, 10)
        Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
    return process


def _kills_for_memory() -> int:
    """Counts kills for passing the sandbox's own cap. A host that is short of memory kills too, but is no cap."""
    version_1 = CONTROL_GROUP / "memory"
    if (version_1 / "memory.max_usage_in_bytes").exists():
        peak = int((version_1 / "memory.max_usage_in_bytes").read_text())
        cap = int((version_1 / "memory.limit_in_bytes").read_text())
        return _counter("memory/memory.oom_control", "oom_kill") if peak > 0.9 * cap else 0
    return _counter("memory.events", "oom_kill") if _counter("memory.events", "oom") else 0


def _refused_forks() -> int:
    return _counter("pids.events", "max") + _counter("pids/pids.events", "max")


def _counter(file: str, name: str) -> int:
    """Reads a control group's counter, which is 0 where this version of control groups lacks the file."""
    path = CONTROL_GROUP / file
    if not path.exists():
        return 0
    counters = dict(line.split() for line in path.read_text().splitlines())
    return int(counters.get(name, 0))
