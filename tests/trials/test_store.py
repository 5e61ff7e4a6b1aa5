import sqlite3
from concurrent.futures import ThreadPoolExecutor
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


def test_runs_that_create_a_store_at_the_same_moment_all_get_it(tmp_path):
    def save(folder, key):
        with Store(folder) as store:
            store.put({key: "saved"})
            return store.get(key)

    with ThreadPoolExecutor(3) as threads:
        for number in range(50):
            assert set(threads.map(save, [tmp_path / str(number)] * 3, "abc")) == {"saved"}
