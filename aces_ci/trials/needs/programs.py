"""What a skill's instructions and scripts run and import, beside what the default sandbox has."""

import posixpath
import re
import sys
from collections import Counter
from collections.abc import Iterator

from aces_ci.analysis.shell import Command, commands
from aces_ci.evals.case import Environment
from aces_ci.files import File, Files
from aces_ci.sandbox.images import DEFAULT_PACKAGES
from aces_ci.scans.texts import fences, language_of
from aces_ci.skills.layout import SKILL_FILE
from aces_ci.trials.needs.remedies import APT_PACKAGES, PIP_PACKAGES, PIP_PROGRAMS

SHELL_FENCES = ("bash", "sh", "shell", "zsh", "console")
INTERPRETERS = {".go": "go", ".rb": "ruby", ".ps1": "pwsh", ".java": "java", ".cs": "dotnet", ".swift": "swift"}
# Bash's own words, and the programs of Debian's base system and of Python.
BASE_SYSTEM = """
alias bg break builtin case cd command continue declare disown do done echo elif else esac eval exec exit export false
fg fi for function getopts hash history if jobs kill let local mapfile popd printf pushd pwd read readarray readonly
return set shift shopt source test then time trap true type typeset ulimit umask unset until wait while
arch awk base64 basename bash cat chgrp chmod chown cksum clear cmp comm cp cut date dd df diff dirname du egrep env
expr fgrep find flock fmt fold getent grep groups gunzip gzip head hostname id install join ldd ln ls lscpu md5sum mkdir
mkfifo mktemp more mv nice nl nohup nproc od openssl paste perl printenv readlink realpath rev rm rmdir sed seq sh
sha1sum sha256sum sha512sum shuf sleep sort split stat sync tac tail tar tee timeout touch tput tr truncate tty uname
uniq wc which whoami xargs yes zcat dpkg dpkg-query python python3 python3.12 pip pip3 activate deactivate
"""
# What these would install is the lack, and they are another system's way to get it.
INSTALLERS = ("apt", "apt-get", "brew", "choco", "dnf", "yum", "winget", "snap", "open", "xdg-open", "sudo")
PROGRAM_NAME = re.compile(r"[a-z][a-z\d_+-]{1,30}")
SCRIPT_RUNNERS = ("bash", "sh", "node", "python", "python3")
RELATIVE_PATH = re.compile(r"(?!.*PLACEHOLDER)[\w.-]+(?:/[\w.-]+)+")
PYTHON_IMPORT = re.compile(r"^(?:import (\w+)[\w.]*(?: as \w+)?\s*(?:$|[,#])|from (\w+)[\w.]* import )", re.MULTILINE)
REQUIREMENT = re.compile(r"^[A-Za-z][\w.-]*", re.MULTILINE)


def commands_in(files: Files) -> list[Command]:
    """Lists the commands of shell scripts, and of the shell examples in SKILL.md and its references."""
    return [command for source in _shell_sources(files) for command in _own_functions_left_out(commands(source))]


def _shell_sources(files: Files) -> Iterator[str]:
    for path, file in files.items():
        if path == SKILL_FILE or (path.startswith("references/") and path.endswith(".md")):
            yield "\n".join(map(_as_typed, _examples(file, SHELL_FENCES)))
        elif language_of(path, file.content) == "shell":
            yield file.text or ""


def _examples(document: File, languages: tuple[str, ...]) -> list[str]:
    return [fence.code for fence in fences(document.text or "") if fence.language in languages]


def _as_typed(example: str) -> str:
    """Drops an example's prompts and output, and the brackets of its `<placeholders>`."""
    typed = re.findall(r"^\s*\$ (.*)", example, re.MULTILINE)
    return re.sub(r"<[\w][^<>\n]*>", "PLACEHOLDER", "\n".join(typed) or example)


def _own_functions_left_out(found: list[Command]) -> list[Command]:
    functions = {command.enclosure.function for command in found}
    return [command for command in found if command.words and command.program not in functions]


def programs_run(files: Files, found: list[Command]) -> list[str]:
    """Lists the programs that are looked up on the PATH, the most used first."""
    by_name = [command.program for command in found if PROGRAM_NAME.fullmatch(command.unwrapped[0])]
    suffixes = {posixpath.splitext(path)[1] for path in files if path.startswith("scripts/")}
    interpreters = [program for suffix, program in INTERPRETERS.items() if suffix in suffixes]
    return [name for name, _ in Counter(interpreters + by_name).most_common() if name not in INSTALLERS]


def scripts_absent(files: Files, found: list[Command]) -> list[str]:
    """Lists the scripts that commands run by a relative path, and that are not the skill's own."""
    own = {posixpath.basename(path) for path in files}
    paths = Counter(filter(None, map(_script_of, found)))
    return [path for path, _ in paths.most_common() if posixpath.basename(path) not in own]


def _script_of(command: Command) -> str | None:
    words = command.arguments if command.program in SCRIPT_RUNNERS else command.unwrapped
    return next((word for word in words[:1] if RELATIVE_PATH.fullmatch(word) and "venv" not in word), None)


def has_program(name: str, environment: Environment) -> bool:
    """Tells whether the default image, with the suite's packages, seems to have the program."""
    if name in BASE_SYSTEM.split() or APT_PACKAGES.get(name, name) in (*DEFAULT_PACKAGES, *environment.apt_packages):
        return True
    return _is_required(PIP_PROGRAMS.get(name, name), environment)


def modules_imported(files: Files) -> list[str]:
    """Lists the third-party modules that scripts, and the examples in SKILL.md, import whatever happens."""
    local = {name.removesuffix(".py") for path in files for name in path.split("/")}
    names = [
        plain or after_from for source in _python_sources(files) for plain, after_from in PYTHON_IMPORT.findall(source)
    ]
    return [name for name in dict.fromkeys(names) if name not in sys.stdlib_module_names and name not in local]


def _python_sources(files: Files) -> list[str]:
    scripts = [file.text or "" for path, file in files.items() if _is_a_script(path)]
    return scripts + _examples(files[SKILL_FILE], ("python",))


def _is_a_script(path: str) -> bool:
    return path.endswith(".py") and not re.search(r"(?:^|/)(?:tests?|assets|examples?|templates?)[/_]", path)


def packages_installed(found: list[Command]) -> list[str]:
    """Lists the Python packages that commands would download."""
    packages = []
    for command in found:
        words = " ".join(command.unwrapped)
        if installing := re.search(r"\bpip3? install (?P<arguments>.*)", words):
            without_options = re.sub(r"(?:-[reic]|--[\w-]*(?:url|python|requirement)) \S+", "", installing["arguments"])
            packages += re.findall(r"(?<!\S)[a-z][\w-]*(?=$|[\s\[<>=~])", without_options)
    return [name for name in dict.fromkeys(packages) if name != "pip"]


def has_module(name: str, environment: Environment) -> bool:
    return _is_required(PIP_PACKAGES.get(name, name), environment)


def _is_required(package: str, environment: Environment) -> bool:
    """Compares loosely, since `opencv-python` serves as well as `opencv-python-headless`."""
    required = [_plain(name) for name in REQUIREMENT.findall(environment.pip_requirements)]
    return any(_plain(package) in name or name in _plain(package) for name in required)


def _plain(package: str) -> str:
    return re.sub(r"[-_.]", "", package.lower())
