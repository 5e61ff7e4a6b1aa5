"""Progress of a run: lines on stderr, and `events.jsonl`."""

import json
import shutil
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

import click

from aces_ci.events import Event, Listener
from aces_ci.redaction import redact
from aces_ci.report import escape
from aces_ci.settings import Settings

QUIET_SECONDS = 30
CLEAR_LINE = "\r\x1b[K"


@contextmanager
def progress(settings: Settings) -> Iterator[Listener]:
    """Tells stderr what is happening, and logs every event to `events.jsonl` in the output folder."""
    with ExitStack() as stack:
        display, log = _Display(), None
        stack.callback(display.clear)
        if settings.output:
            file = settings.output / "events.jsonl"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)  # it may be a link
            log = stack.enter_context(file.open("x", encoding="utf-8", errors="backslashreplace", buffering=1))

        def listen(event: Event) -> None:
            if log:
                fields = {"time": round(time.time(), 3), **asdict(event)}
                log.write(redact(json.dumps(fields, ensure_ascii=False, default=str)) + "\n")
            display.show(event)

        yield listen


class _Display:
    """Trials share one line: redrawn on a terminal, and repeated now and then in a log."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty()
        self._trials: Counter[str] = Counter()
        self._started = self._printed = time.monotonic()

    def show(self, event: Event) -> None:
        trials, now = self._trials, time.monotonic()
        if event.kind == "round":
            trials["planned"] += event.data.get("trials", 0)
        if event.kind == "trial":
            trials.update(done=1, reused=int(bool(event.data.get("reused"))), lost=int(bool(event.data.get("lost"))))
        minutes, seconds = divmod(round(now - self._started), 60)
        status = (
            f"{trials['done']:,} of {max(trials['planned'], trials['done']):,} trials "
            f"({trials['reused']:,} reused, {trials['lost']:,} lost) in {minutes}:{seconds:02}"
        )
        if event.kind not in ("trial", "scanned"):
            self._print(f"{event.skill}: {event.message}" if event.skill else event.message)
        elif event.kind == "trial" and not self._redraws and now - self._printed > QUIET_SECONDS:
            self._print(status)
        if self._redraws and trials:
            click.echo(CLEAR_LINE + status[: shutil.get_terminal_size().columns - 1], nl=False, err=True)

    def clear(self) -> None:
        if self._redraws and self._trials:
            click.echo(CLEAR_LINE, nl=False, err=True)

    def _print(self, line: str) -> None:
        self.clear()
        click.echo(escape.terminal(redact(line)), err=True)
        self._printed = time.monotonic()
