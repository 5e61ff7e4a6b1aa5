"""Where this installation came from, as the name of an action."""

import re
import subprocess
from importlib.metadata import PackageNotFoundError, distribution
from urllib.parse import urlsplit
from urllib.request import url2pathname

from aces_ci.record import Record

# Only github.com: the same owner and name from another host could be anyone's there.
REPOSITORY = r"(?:\w+://)?(?:[^@/]+@)?github\.com[:/](?P<name>[\w-]+/[\w.-]+?)(?:\.git)?"
ARCHIVE = REPOSITORY + r"/archive/(?P<commit>[0-9a-f]{40})\.(?:zip|tar\.gz)"


class _Checkout(Record):
    commit_id: str


class _DirectUrl(Record):
    """What an installer records of a package that came from no index (PEP 610)."""

    url: str = ""
    vcs_info: _Checkout | None = None
    subdirectory: str | None = None


def installed_action() -> str | None:
    """Names the repository and commit that aces-ci was installed from, if they are on github.com."""
    try:
        source = _DirectUrl.model_validate_json(distribution("aces-ci").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return None
    if source.vcs_info:
        return _action(source.url, source.subdirectory, source.vcs_info.commit_id)
    if archive := re.fullmatch(ARCHIVE, source.url):
        return _action(f"github.com/{archive['name']}", source.subdirectory, archive["commit"])
    if source.url.startswith("file:"):
        return _of_clone(url2pathname(urlsplit(source.url).path))
    return None


def _of_clone(folder: str) -> str | None:
    def git(*arguments: str) -> str:
        return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True).stdout.strip()

    try:
        # A folder that the clone does not track, such as an unpacked download, is not that repository's action.
        is_tracked = git("ls-tree", "HEAD", "action.yml")
        is_pushed = git("for-each-ref", "--contains", "HEAD", "refs/remotes/origin")
    except OSError:
        return None
    if not is_tracked or not is_pushed:
        return None
    return _action(git("remote", "get-url", "origin"), git("rev-parse", "--show-prefix"), git("rev-parse", "HEAD"))


def _action(url: str, subdirectory: str | None, commit: str) -> str | None:
    repository = re.fullmatch(REPOSITORY, url.rstrip("/"))
    if not repository:
        return None
    path = f"{repository['name']}/{subdirectory or ''}".rstrip("/")
    return f"{path}@{commit}"
