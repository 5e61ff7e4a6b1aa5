"""The trial store: one SQLite file of JSON values, written as each trial finishes and safe to share between runs."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from aces_ci.errors import CannotEvaluate
from aces_ci.files import make_ignored_folder
from aces_ci.results.trial import Trial

FILE_NAME = "trials.sqlite"
APPLICATION_ID = int.from_bytes(b"ACES")
FORMAT = 1
COMPARATOR_LIFETIME = 24 * 3600
PAGES_BETWEEN_SYNCS = 10_000


class Store:
    """With `fresh`, nothing that an earlier run stored is reused."""

    def __init__(self, folder: Path, fresh: bool = False) -> None:
        self.file = folder / FILE_NAME
        self.set_aside: Path | None = None
        self._fresh = fresh
        self._written: set[str] = set()

    def __enter__(self) -> Self:
        make_ignored_folder(self.file.parent)
        with self._explained():
            try:
                self._open()
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):  # locked, full or read-only, not damaged
                    raise
                self._database.close()
                self.set_aside = self.file.replace(self.file.with_suffix(f".damaged-{int(time.time())}"))
                self._open()
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def _open(self) -> None:
        database = self._database = sqlite3.connect(self.file, timeout=60, isolation_level=None)
        database.execute("BEGIN IMMEDIATE")
        if database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("damaged")
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {FORMAT}")
            database.execute("CREATE TABLE entries (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
        database.execute("COMMIT")
        marks = [database.execute(f"PRAGMA {mark}").fetchone()[0] for mark in ("application_id", "user_version")]
        if marks != [APPLICATION_ID, FORMAT]:
            database.close()
            raise CannotEvaluate(
                f"{self.file} was written by another program or a later aces-ci. Upgrade, or set another `cache-dir`."
            )
        # A killed process loses nothing that it committed, and no commit waits for the disk.
        with suppress(sqlite3.OperationalError):  # the switch waits for no lock, and the old mode is only slower
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        database.execute(f"PRAGMA wal_autocheckpoint = {PAGES_BETWEEN_SYNCS}")

    def trial(self, key: str, round_number: int) -> Trial | None:
        return self._trial_at(f"slot:{key}:{round_number}")

    def made_in_this_run(self, key: str, round_number: int) -> Trial | None:
        return self.trial(key, round_number) if f"slot:{key}:{round_number}" in self._written else None

    def comparator(self, key: str, round_number: int, partner: Trial | None) -> Trial | None:
        """A pair that was once formed stays whole, so that no re-run rolls again. A new pair needs a recent trial."""
        if partner and (paired := self._trial_at(f"pair:{partner.id}:{key}")):
            return paired
        trial = self.trial(key, round_number)
        return trial if trial and time.time() - trial.finished_at <= COMPARATOR_LIFETIME else None

    def save_trial(self, key: str, round_number: int, trial: Trial) -> None:
        self.put(
            {f"trial:{trial.id}": trial.model_dump_json(exclude_none=True), f"slot:{key}:{round_number}": trial.id}
        )

    def save_pair(self, own: Trial, key: str, comparator: Trial) -> None:
        self.put({f"pair:{own.id}:{key}": comparator.id})

    def get(self, key: str) -> str | None:
        if self._fresh and key not in self._written:
            return None
        with self._explained():
            row = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return str(row[0]) if row else None

    def put(self, entries: dict[str, str]) -> None:
        """All of them or none."""
        self._written.update(entries)
        rows = ", ".join(["(?, ?)"] * len(entries))
        with self._explained():
            self._database.execute(f"REPLACE INTO entries VALUES {rows}", [x for row in entries.items() for x in row])

    def _trial_at(self, pointer: str) -> Trial | None:
        trial_id = self.get(pointer)
        try:
            return Trial.model_validate_json(self.get(f"trial:{trial_id}") or "") if trial_id else None
        except ValidationError:
            return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise CannotEvaluate(
                f"The trial store {self.file} cannot be used: {error}. Free some space, or set another `cache-dir`."
            ) from None
