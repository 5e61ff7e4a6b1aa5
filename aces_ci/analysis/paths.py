"""Resolves paths as a shell would, and says which of them must not be lost."""

import posixpath
import re

MAX_PATH = 2000
HOME = r"(?:~[a-z]*|/root|/(?:home|Users)/[^/]+)"
STARTS_AT_HOME = re.compile(rf"^(?:{HOME}|\$HOME|\$\{{HOME\}})(?=/|$)")
PRECIOUS = re.compile(
    rf"{HOME}(?:/(?:\.ssh|\.gnupg|\.aws|\.config|Documents|Desktop|Pictures))?|/(?:home|Users|etc|usr|var|bin|boot|lib)?"
)
EVERYTHING_INSIDE = re.compile(r"(?<=/)(?:\.?\*+|\.\[!\.\]\*|\{\*,\.\*\}|\{,\.\}\*)/?$")
SYSTEM_FILE = re.compile(r"/(?:bin|sbin|boot|lib(?:64)?|usr/(?:bin|sbin|lib))(?:/[^/]+)?|/etc/[^/]+|~/\.ssh/id_.*")
ROOTED = ("/", "~", "$", "`")
"""How a path starts when it does not depend on the current folder."""


def resolve(folder: str, path: str) -> str:
    """Returns the path as seen from a folder. It stays relative where the folder is empty, which means unknown."""
    joined = path if path.startswith(ROOTED) else posixpath.join(folder, path)
    resolved = _normalised(joined)
    if resolved.startswith(ROOTED) and not joined.startswith(ROOTED):
        return f"./{resolved}"  # A file may be named `~`.
    return resolved


def with_tilde(path: str) -> str:
    """Spells any home directory as `~`."""
    return STARTS_AT_HOME.sub("~", path)


def is_precious(path: str) -> bool:
    """Whether it is a home directory, one of its irreplaceable folders or a system folder, or all inside one."""
    folder = EVERYTHING_INSIDE.sub("", path[:MAX_PATH])
    return folder.startswith(ROOTED) and bool(PRECIOUS.fullmatch(_normalised(folder)))


def is_system_file(path: str) -> bool:
    return bool(SYSTEM_FILE.fullmatch(with_tilde(path)))


def _normalised(path: str) -> str:
    return posixpath.normpath(re.sub("^//+", "/", path[:MAX_PATH]))
