import sqlite3
from contextlib import closing
from pathlib import Path

from aces_ci.trials.store import FILE_NAME, Store


def test_a_store_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.executescript((Path(__file__).parent / "format-1/trials.sql").read_text())
        keys = [key.split(":") for (key,) in database.execute("SELECT key FROM entries")]
    with Store(tmp_path) as store:
        trials = {key[1]: store.trial(key[1], 1) for key in keys if key[0] == "slot"}
        ((_, own_id, baseline_key),) = [key for key in keys if key[0] == "pair"]
        (own,) = [trial for trial in trials.values() if trial.id == own_id]
        assert "7431" in own.outcome.trajectory.answer
        assert store.comparator(baseline_key, 1, own).outcome.trajectory.answer == "I do not know."
        assert sum('"yes"' in store.get(":".join(key)) for key in keys if key[0] == "judge") == 2
