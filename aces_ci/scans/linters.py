"""ruff and ShellCheck, each run over many scripts at once.

They see numbered copies of the scripts in an empty folder, so no configuration from the checkout reaches them.
"""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from aces_ci.errors import CannotEvaluate
from aces_ci.scans.rules import Flaw
from aces_ci.scans.texts import Text, excerpt

BATCH_SECONDS, SINGLE_SECONDS = 120, 30
MOST_SHELLCHECKS = 4
RUFF = (
    *("ruff", "check", "--isolated", "--no-cache", "--ignore-noqa", "--exit-zero", "--output-format=json"),
    "--target-version=py314",
    "--select=F5,F63,F7,F811,F821,F823,PLE,S",
    # These fire on every assert, subprocess call, URL or random number. Secrets have their own rule.
    "--ignore=F541,S101,S104,S105,S106,S107,S108,S110,S112,S310,S311,S603,S607",
)
SHELLCHECK = ("shellcheck", "--norc", "--format=json1", "--severity=warning", "--extended-analysis=false")
# These take more than one file to judge, or are about habits that every shell in use accepts.
SHELLCHECK_IGNORED = "--exclude=1008,1071,1090,1091,2034,2064,2120,2148,2154,2155,2166,2337,3043"
DOES_NOT_PARSE = re.compile(r"invalid-syntax|F70[1-7]|PLE(?:011[578]|1142|1700)|SC10(?:70|72|73|88|89)")
# Snippets, templates and fixtures are often not meant to parse.
NOT_RUN = re.compile(r"^(?:assets|examples?|references?)/|(?:^|/)(?:templates?|fixtures?|testdata)/|\.template\.")
# A launcher that turns into another language further down, which the shell never reads.
HANDS_OVER = re.compile(r"""^(?:["']{1,3}exec["']|exec \S{0,99}(?:python|perl|ruby|tclsh|wish|node))""", re.MULTILINE)


class Remark(NamedTuple):
    line: int
    code: str
    message: str


@contextmanager
def linting(scripts: Iterable[Text]) -> Iterator[Callable[[Text], Iterator[Flaw]]]:
    """Starts the linters beside the caller's own work, and gives a function that waits for a script's flaws."""
    sources = defaultdict(set)
    for script in scripts:
        sources[script.language].add(script.text)
    with ThreadPoolExecutor() as threads:
        running: dict[tuple[str, str], Future[dict[str, list[Remark]]]] = {}
        for language, texts in sources.items():
            # ruff uses every core by itself, and ShellCheck only one.
            shares = min(len(texts), os.cpu_count() or 1, MOST_SHELLCHECKS) if language == "shell" else 1
            for share in (sorted(texts, key=len)[first::shares] for first in range(shares)):
                running |= dict.fromkeys(((language, text) for text in share), threads.submit(_lint, language, share))
        yield lambda script: _flaws(script, running[script.language, script.text].result()[script.text])


def _lint(language: str, sources: Iterable[str]) -> dict[str, list[Remark]]:
    with tempfile.TemporaryDirectory(prefix="aces-lint-") as folder:
        by_name = {f"{number}.{'py' if language == 'python' else 'bash'}": text for number, text in enumerate(sources)}
        for name, source in by_name.items():
            # A directive could switch off the very errors that block.
            plain = re.sub(r"(?i)#[ \t]{0,99}shellcheck", "# ", source) if language == "shell" else source
            Path(folder, name).write_text(plain, "utf-8")
        try:
            remarks = _run(language, folder, list(by_name), BATCH_SECONDS)
        except subprocess.SubprocessError:
            remarks = {name: _run_alone(language, folder, name) for name in by_name}
    return {source: remarks.get(name, []) for name, source in by_name.items()}


def _run_alone(language: str, folder: str, name: str) -> list[Remark]:
    try:
        return _run(language, folder, [name], SINGLE_SECONDS)[name]
    except subprocess.SubprocessError:
        return [Remark(1, "", f"The linter crashed on this script, or took over {SINGLE_SECONDS} seconds.")]


def _run(language: str, folder: str, names: list[str], seconds: float) -> dict[str, list[Remark]]:
    program, *options = RUFF if language == "python" else (*SHELLCHECK, SHELLCHECK_IGNORED)
    found = shutil.which(program, path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]))
    if not found:
        raise CannotEvaluate(f"{program} is not installed, so scripts cannot be checked. Reinstall aces-ci.")
    command = [str(Path(found).absolute()), *options, *names]
    done = subprocess.run(command, cwd=folder, env={"LC_ALL": "C.UTF-8"}, capture_output=True, timeout=seconds)
    if done.returncode not in (0, 1) or not done.stdout:
        raise subprocess.CalledProcessError(done.returncode, program)
    output = json.loads(done.stdout)
    remarks = defaultdict(list)
    for one in output if language == "python" else output["comments"]:
        if language == "python":
            remarks[Path(one["filename"]).name].append(Remark(one["location"]["row"], one["code"], one["message"]))
        else:
            remarks[one["file"]].append(Remark(one["line"], f"SC{one['code']}", one["message"]))
    return remarks


def _flaws(script: Text, remarks: list[Remark]) -> Iterator[Flaw]:
    # What follows the first syntax error is its echo.
    broken = [remark for remark in remarks if DOES_NOT_PARSE.fullmatch(remark.code)]
    is_run = not NOT_RUN.search(script.path) and not (script.language == "shell" and HANDS_OVER.search(script.text))
    for line, code, message in sorted(broken)[:1] or remarks:
        if not code:
            rule = "unscannable"
        elif broken and is_run:
            rule = "script-syntax"
        else:
            rule = "script-security" if re.match(r"S\d", code) else "script-lint"
        message = excerpt(f"{message} ({code})" if code else message, 300)
        yield Flaw(rule, line, message, script.path, f"{code} {script.line(line)[:1000]}")
