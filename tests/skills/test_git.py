import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from aces_ci.errors import CannotEvaluate
from aces_ci.settings import Settings
from aces_ci.skills.changes import select_changes
from aces_ci.skills.git import DEPTHS, Repository
from tests.support.files import commit, git, make_skill, write


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A pull request edits `a`, while `main` edits `b` and moves on, further than the first deepening reaches."""
    path = tmp_path_factory.mktemp("origin")
    make_skill(path / "a", files={"x": "old"})
    make_skill(path / "b")
    write(path, {".aces.yml": "strict: true\n"})
    fork = commit(path)
    git(path, "config", "uploadpack.allowFilter", "true")
    git(path, "tag", "-a", "v1", "-m", "Release")
    git(path, "switch", "-c", "topic")
    write(path, {"a/x": "new", ".aces.yml": ""})
    head = commit(path)
    git(path, "tag", "v9")
    git(path, "switch", "main")
    write(path, {"b/x": ""})
    git(path, "tag", "nightly", commit(path))
    for _ in range(DEPTHS[0]):
        git(path, "commit", "--allow-empty", "-m", "More")
    main = commit(path)
    git(path, "tag", "v2")
    git(path, "tag", "v2-rc")
    git(path, "switch", "-c", "merged")
    git(path, "merge", "topic")
    return SimpleNamespace(path=path, fork=fork, head=head, main=main, merge=git(path, "rev-parse", "HEAD"))


def check_out(root, origin, target, *options):
    """As actions/checkout does."""
    git(root, "init")
    git(root, "remote", "add", "origin", origin.path.as_uri())
    git(root, "fetch", "--no-tags", *(options or ["--depth=1"]), "origin", f"{target}:refs/remotes/pull/1/merge")
    git(root, "checkout", "--detach", target)


def on_disk(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.mark.parametrize("options", [["--depth=1"], ["--depth=1", "--filter=blob:none"], ["--filter=tree:0"]])
def test_base_branch_files_are_not_blamed_on_the_pull_request_and_the_checkout_is_untouched(root, origin, options):
    check_out(root, origin, origin.merge, *options)
    before = on_disk(root)
    with Repository(root) as repository:
        assert repository.parents("HEAD") == [origin.main, origin.head]
        (edit,) = select_changes(repository, origin.main, origin.merge, Settings()).skills
        assert edit.skill.folder == root / "a"
        assert edit.previous.files["x"].content == b"old"
        assert repository.read(origin.main, ".aces.yml") == b"strict: true\n"
        assert repository.read(origin.main, "absent") is None
    assert on_disk(root) == before


def test_the_merge_base_is_found_in_a_shallow_clone_with_a_commit_that_was_never_pushed(root, origin):
    check_out(root, origin, origin.head)
    commit(root)
    with Repository(root) as repository:
        assert repository.fetch_branch("main") == origin.main
        assert repository.fetch_branch("absent") is None
        assert repository.merge_base(origin.main, "HEAD") == origin.fork


def test_a_force_push_does_not_give_the_overwritten_commit_as_the_base(root, origin):
    check_out(root, origin, origin.main)
    with Repository(root) as repository:
        assert repository.merge_base(origin.head, origin.main) == origin.fork != origin.head
        assert repository.find("1" * 40) is None
        assert repository.merge_base(origin.fork, origin.main) == origin.fork


def test_a_zero_id_is_no_base_and_not_a_bad_object(root):
    commit(root)
    with Repository(root) as repository:
        assert repository.find("0" * 40) is None


def test_the_previous_release_is_the_nearest_matching_tag_on_an_earlier_commit(root, origin):
    check_out(root, origin, origin.main)
    with Repository(root) as repository:
        assert repository.previous_tag("HEAD", ["v*"]) == ("v1", origin.fork)
        assert repository.previous_tag("HEAD", ["v*", "night*"]).name == "nightly"
        assert repository.previous_tag(origin.fork, ["v*"]) is None


def test_git_does_not_exit_128_on_a_workspace_that_another_user_owns(root, origin, monkeypatch):
    check_out(root, origin, origin.merge, "--depth=2")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.delenv("HOME", raising=False)
    with Repository(root) as repository:
        assert len(select_changes(repository, origin.main, origin.merge, Settings()).skills) == 1


def test_the_checkouts_config_hooks_and_attributes_run_nothing(root, origin):
    check_out(root, origin, origin.merge, "--depth=1", "--filter=blob:none")
    script = f"#!/bin/sh\ntouch {root.parent}/ran\n"
    hooks = [f".git/hooks/{name}" for name in ("post-index-change", "reference-transaction", "post-checkout")]
    write(root, dict.fromkeys(hooks, script) | {".gitattributes": "* filter=x diff=x\n", "b/x": "edited"})
    for hook in hooks:
        (root / hook).chmod(0o755)
    keys = ["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "remote.origin.uploadpack"]
    for key in [*keys, "core.alternateRefsCommand"]:
        git(root, "config", key, str(root / hooks[0]))
    with Repository(root) as repository:
        assert len(select_changes(repository, origin.main, None, Settings()).skills) == 2
        assert repository.find(f"{origin.fork}~0") is None
    assert not (root.parent / "ran").exists()
    git(root, "status")
    assert (root.parent / "ran").exists()


@pytest.mark.parametrize("is_the_server", [True, False])
def test_the_token_goes_only_to_its_server_and_never_into_an_error(root, is_the_server):
    token, sent = "token-" + "x" * 20, []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            sent.append(self.headers["Authorization"])
            self.send_error(403)

    commit(root)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        git(root, "remote", "add", "origin", f"{url}/ours/repo")
        with (
            Repository(root, token, url if is_the_server else f"{url}/theirs") as repository,
            pytest.raises(CannotEvaluate, match=r"403.*contents: read") as raised,
        ):
            repository.read("1" * 40, ".aces.yml")
        server.shutdown()
    assert set(sent) == {
        f"Basic {base64.b64encode(f'x-access-token:{token}'.encode()).decode()}" if is_the_server else None
    }
    assert token not in str(raised.value)


def test_a_symlink_is_read_only_within_its_commit(root):
    write(root, {"config/aces.yml": "inside", "../outside.yml": "outside"})
    for name, target in {"in": "config/aces.yml", "out": "../outside.yml", "loop": "loop"}.items():
        (root / name).symlink_to(target)
    head = commit(root)
    with Repository(root) as repository:
        assert [repository.read(head, name) for name in ("in", "out", "loop")] == [b"inside", None, None]
