from tests.support.command import aces
from tests.support.files import git


def test_a_repository_with_no_commit_is_not_told_to_name_a_base(tmp_path):
    git(tmp_path, "init")
    ran = aces(tmp_path, "changed")
    assert (ran.code, "no commit" in ran.err, "--base" in ran.err) == (2, True, False)
