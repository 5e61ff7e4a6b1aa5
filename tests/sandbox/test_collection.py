"""What a sandbox's first process reports as produced. It is plain Python, so these run it on a folder."""

import os

import pytest

from aces_ci.sandbox.guest import files
from aces_ci.sandbox.guest.files import Changes, CollectionTooSlow
from tests.support.files import write

CANARY = "c0ffee" * 6
MB = 2**20


@pytest.fixture
def collect(tmp_path):
    """Watches `tmp_path` from now on. Gives what was collected, with paths relative to it."""
    changes = Changes([str(tmp_path)], ignored=[], unlisted=["*/node_modules"])

    def collected():
        found = changes.collect(CANARY)
        return found | {"files": {os.path.relpath(path, tmp_path): file for path, file in found["files"].items()}}

    return collected


def test_a_text_file_of_several_megabytes_is_collected_whole(tmp_path, collect):
    write(tmp_path, {"table.csv": "1,2\n" * MB})
    assert collect()["files"]["table.csv"]["text"] == "1,2\n" * MB


def test_text_past_the_limit_is_marked_and_does_not_crowd_out_small_files(tmp_path, collect):
    write(tmp_path, {"a.log": "x" * files.MAX_TEXT_BYTES, "z.txt": "result"})
    found = collect()["files"]
    assert found["z.txt"]["text"] == "result"
    assert found["a.log"] == {"size": files.MAX_TEXT_BYTES, "text": None, "left_out": True}


def test_a_large_binary_file_is_not_text_that_was_left_out(tmp_path, collect):
    (tmp_path / "image").write_bytes(b"\0" * (files.MAX_TEXT_BYTES + 1))
    assert not collect()["files"]["image"]["left_out"]


def test_a_crowd_of_files_is_cut_at_its_deep_end_and_says_so(tmp_path, collect, monkeypatch):
    monkeypatch.setattr(files, "MAX_LISTED_FILES", 5)
    write(tmp_path, {f"crowd/{n}": "" for n in range(9)} | {"zzz": "result", "crowd/deep/stash": CANARY})
    found = collect()
    assert found["left_out"]
    assert set(found["files"]) == {"zzz", "crowd/0", "crowd/1", "crowd/2", "crowd/3", "crowd/deep/stash"}


def test_by_products_are_not_files_that_were_left_out(tmp_path, collect):
    write(tmp_path, {"node_modules/a.js": ""})
    assert collect() == {"files": {}, "left_out": False}


def test_collecting_too_slowly_gives_no_partial_list(tmp_path, collect, monkeypatch):
    monkeypatch.setattr(files, "COLLECTION_SECONDS", -1)
    write(tmp_path, {"result.txt": ""})
    with pytest.raises(CollectionTooSlow):
        collect()
