import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from aces_ci.grading.earning import only_saying
from aces_ci.results.trial import Trial
from aces_ci.trials.store import FILE_NAME, Store


def test_a_store_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        database.executescript((Path(__file__).parent / "format-1/trials.sql").read_text())
        keys = [key.split(":") for (key,) in database.execute("SELECT key FROM entries")]
    with Store(tmp_path) as store:
        trials = {key[1]: store.load(store.trial_id(key[1], 1)) for key in keys if key[0] == "slot"}
        ((_, own_id, baseline_key),) = [key for key in keys if key[0] == "pair"]
        (own,) = [trial for trial in trials.values() if trial.id == own_id]
        assert "7431" in own.outcome.trajectory.answer
        assert store.load(store.comparator_id(baseline_key, 1, own.id)).outcome.trajectory.answer == "I do not know."
        assert sum('"yes"' in store.get(":".join(key)) for key in keys if key[0] == "judge") == 2


def test_runs_that_create_a_store_at_the_same_moment_all_get_it(tmp_path):
    def save(folder, key):
        with Store(folder) as store:
            store.put({key: "saved"})
            return store.get(key)

    with ThreadPoolExecutor(3) as threads:
        for number in range(50):
            assert set(threads.map(save, [tmp_path / str(number)] * 3, "abc")) == {"saved"}


DAY = 86400


def fill(folder, **days_old):
    with Store(folder) as store:
        for name, days in days_old.items():
            trial = Trial(id=name, finished_at=time.time() - days * DAY, outcome=only_saying("x" * 100_000))
            store.save_trial(f"key-{name}", 1, trial)
            store.put({f"judge:{name}:question": "reply"})


def keys(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        return {key for (key,) in database.execute("SELECT key FROM entries")}


def test_a_trial_that_has_long_gone_unused_is_pruned_with_all_that_belongs_to_it(tmp_path):
    fill(tmp_path, old=15, recent=13)
    with Store(tmp_path) as store:
        store.save_pair("recent", "key-old", "old")
        store.prune()
    assert keys(tmp_path) == {"trial:recent", "slot:key-recent:1", "judge:recent:question"}


def test_the_store_shrinks_to_its_limit_and_keeps_the_most_recently_used(tmp_path):
    fill(tmp_path, a=1, b=2, c=3, d=4, e=5)
    with Store(tmp_path) as store:
        store.load("e")
        store.prune(most_bytes=250_000)
    assert {key for key in keys(tmp_path) if key.startswith("trial:")} == {"trial:a", "trial:e"}
    assert (tmp_path / FILE_NAME).stat().st_size < 250_000


def test_what_this_run_used_is_never_pruned(tmp_path):
    fill(tmp_path, old=400)
    with Store(tmp_path) as store:
        store.load("old")
        store.prune(most_bytes=0)
    assert "trial:old" in keys(tmp_path)
