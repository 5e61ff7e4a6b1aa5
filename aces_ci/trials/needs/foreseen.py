"""Says, before anything is spent, what a skill seems to need and its sandbox lacks. It reads text, and runs nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from aces_ci.analysis.shell import Command
from aces_ci.evals.case import Case, Environment
from aces_ci.files import Files
from aces_ci.scans.texts import prose
from aces_ci.settings import Settings
from aces_ci.trials.cases import cases_of, why_it_cannot_run
from aces_ci.trials.needs import programs, remedies
from aces_ci.trials.needs.remedies import listed
from aces_ci.trials.target import SkillVersion, Target

MOST_CASES_EXPLAINED = 3
MAX_QUOTED = 300
ADVICE_NEEDS_LESS = "Cases that only ask for advice or for code can do without what the skill's own commands need."
DOWNLOADERS = ("curl", "wget", "git")
URL_HOST = re.compile(r"https?://(?P<host>[a-z\d-]+(?:\.[a-z\d-]+)*\.[a-z]{2,})(?![\w.$<{-]*[\w$<{])")
NO_REAL_HOST = re.compile(r"(?:^|\.)(?:example\b|your|my-?\w+\.)|\.(?:test|invalid|local|internal)$")
FETCHED_IN_A_SCRIPT = re.compile(r"\b(?:requests|httpx|urllib|aiohttp|fetch\(|axios)")
DOWNLOADS = re.compile(r"npx\b|npm (?:install|ci)\b|git clone\b|go (?:get|install)\b")
LOCAL_SERVICE = re.compile(r"\b(?:localhost|\d{1,3}(?:\.\d{1,3}){3}):\d{2,5}\b")
MCP_TOOL = re.compile(r"\bmcp__(?P<server>[a-zA-Z\d-]+(?:_[a-zA-Z\d-]+)*)__")
MCP_SERVER = re.compile(r"\bMCP (?:server|tool)s?\b")
KEY_VARIABLE = re.compile(r"\b[A-Z][A-Z\d_]*_(?:API_KEY|API_SECRET|TOKEN|ACCESS_KEY)\b")
IN_A_PROJECT = re.compile(
    r"(?i)\b(?:(?:this|my|our|the current|the existing) (?:[\w.-]+ )?(?:repo|repository|codebase|checkout|branch|PR)"
    r"|(?:this|the current) (?:[\w.-]+ )?project|(?:staged|uncommitted) (?:changes|files)|git (?:log|diff|history))\b"
)
NAMED_FILE = re.compile(
    r"(?<![\w:/.~$}>*-])(?:(?:~|\.|/data|/home|/mnt|/tmp|/workspace)(?:/[\w.-]*\w)+"
    r"|/?(?:\.?[\w-]+/)+[\w.-]+\.[a-z]{2,7}\b(?!/))|\b(?:attached|uploaded) \w+"
)
TO_BE_MADE = re.compile(r"(?i)\b(?:write|create|save|output|generate)\b[^.\n]{0,60}$")
ON_HARDWARE = re.compile(
    r"\b[Oo]n (?:this|my|our) (?:(?:[\w-]+ )?(?:board|box|cluster|device|GPU|host|machine|server)\b"
    r"|[A-Z]\w+(?=[^\w ]| \W| (?:and|at|for|with)\b))"
)
WAITS_FOR_THE_USER = re.compile(
    r"(?i)^(?:the (?:agent|response|skill) )?(?:should )?(?:asks?|asked|confirms? with|waits? for|prompts? the user)\b"
)
RUNS_NOTHING = re.compile(r"(?i)\b(?:do not|don't|without) (?:run|execut)\w* any")


def needs_of(target: Target) -> list[str]:
    """Gives a sentence or two for each thing that the trials seem to lack, with the line that supplies it."""
    sentences = _cases_that_cannot_run(target)
    for member in target.members:
        if member.suite and not member.problem:
            sentences += _Needs(member, member.suite.environment, target.settings).sentences()
    return list(dict.fromkeys(sentences))


def _cases_that_cannot_run(target: Target) -> list[str]:
    sandboxed = target.settings.agent != ["inline"]
    runs = [run for run in cases_of(target) if not run.case.draft]
    problems = [why for run in runs if (why := why_it_cannot_run(run, target, sandboxed))]
    if len(problems) <= MOST_CASES_EXPLAINED:
        return problems
    return [*problems[:MOST_CASES_EXPLAINED], f"{len(problems) - MOST_CASES_EXPLAINED} more cases cannot run."]


@dataclass(frozen=True)
class _Needs:
    version: SkillVersion
    environment: Environment
    settings: Settings

    def sentences(self) -> list[str]:
        if not self._cases:
            return []
        of_the_cases = [*self._repository(), *self._named_files(), *self._machine(), *self._user()]
        of_the_cases += self._services()
        of_the_cases += self._expected_scripts()
        of_the_skill = [*self._stated(), *self._software(), *self._project_scripts()]
        of_the_skill += [*self._hosts(), *self._downloads(), *self._mcp_servers(), *self._keys()]
        return [*of_the_cases, *of_the_skill, ADVICE_NEEDS_LESS] if of_the_skill else of_the_cases

    @cached_property
    def _cases(self) -> list[Case]:
        """Those in which the agent may do some work here."""
        own = [case for case in self.version.cases if not case.draft and not case.harbor_task]
        return [case for case in own if case.activation != "forbidden" and not RUNS_NOTHING.search(case.prompt)]

    @cached_property
    def _unfurnished(self) -> list[Case]:
        """The cases that start in an empty workspace."""
        if self.environment.setup_commands or self._has_own_image:
            return []
        return [case for case in self._cases if not (case.inputs or case.missing or case.setup or case.repository)]

    @property
    def _has_own_image(self) -> bool:
        return bool(self.settings.image) or "Dockerfile" in self.environment.context

    @property
    def _files(self) -> Files:
        return self.version.skill.bundle.files

    @cached_property
    def _commands(self) -> list[Command]:
        return programs.commands_in(self._files)

    def _repository(self) -> Iterator[str]:
        if asking := [case.id for case in self._unfurnished if IN_A_PROJECT.search(case.prompt)]:
            yield f"These cases speak of a repository, and have none: {listed(asking)}. {remedies.FOR_A_REPOSITORY}"
        elif self._unfurnished == self._cases and any(map(_needs_a_repository, self._commands)):
            yield f"The skill runs git, and no case has a repository. {remedies.FOR_A_REPOSITORY}"

    def _named_files(self) -> Iterator[str]:
        named = {case.id: file for case in self._unfurnished if (file := self._file_read_by(case))}
        if named:
            yield (
                f"These cases speak of files, such as `{next(iter(named.values()))}`, and are given none: "
                f"{listed(named)}. List what they need in `files`, or make it with `setup`."
            )

    def _file_read_by(self, case: Case) -> str | None:
        prompt = prose(case.prompt)
        for found in NAMED_FILE.finditer(prompt):
            is_the_skills = any(found.group().endswith(path) for path in self._files)
            if not is_the_skills and not TO_BE_MADE.search(prompt, 0, found.start()):
                return found.group()
        return None

    def _machine(self) -> Iterator[str]:
        named = {case.id: found.group() for case in self._unfurnished if (found := ON_HARDWARE.search(case.prompt))}
        if named:
            yield (
                f'These cases take place "{next(iter(named.values()))}", and a sandbox has no GPU, device or running '
                f"system: {listed(named)}. Stand in for it with `setup` or `files`, or ask for a plan instead."
            )

    def _project_scripts(self) -> Iterator[str]:
        if self._unfurnished == self._cases and (absent := programs.scripts_absent(self._files, self._commands)):
            yield (
                f"The skill runs {listed(absent)}, which neither it nor the workspace has. "
                "Add what is its own, and give cases its project with `files`, `setup` or `repository: base`."
            )

    def _expected_scripts(self) -> Iterator[str]:
        names = {path.rpartition("/")[2] for path in self._files}
        expected = dict.fromkeys(case.expected_script for case in self._cases if case.expected_script)
        if absent := [script for script in expected if script.rpartition("/")[2] not in names]:
            yield f"Cases expect {listed(absent)}, which the skill does not have. Add it, or drop `expected_script`."

    def _user(self) -> Iterator[str]:
        alone = [case for case in self._cases if not (case.turns or case.user_brief)]
        if asking := [case.id for case in alone if any(WAITS_FOR_THE_USER.match(one.text) for one in case.checks)]:
            yield f"These cases expect the agent to ask, and nobody answers: {listed(asking)}. Add a `user_brief`."

    def _stated(self) -> Iterator[str]:
        stated = " ".join(str(self.version.skill.frontmatter.get("compatibility") or "").split())
        if re.search(r"(?i)\b(?:requir|need)", stated) and not self._has_own_image:
            yield (
                f'The skill says: "{stated[:MAX_QUOTED]}" A sandbox has no GPU, device, Docker or login. '
                "Software goes in evals/apt-packages.txt, evals/requirements.txt or evals/environment/Dockerfile."
            )

    def _software(self) -> Iterator[str]:
        """Says nothing of an image that is not ours, which only a trial can look into."""
        if self._has_own_image:
            return
        environment = self.environment
        run = programs.programs_run(self._files, self._commands)
        if absent := [name for name in run if not programs.has_program(name, environment)]:
            shown = absent[: remedies.MOST_NAMED]
            yield f"The skill runs {listed(absent)}, which the sandbox seems to lack. {remedies.for_programs(shown)}"
        wanted = dict.fromkeys([*programs.modules_imported(self._files), *programs.packages_installed(self._commands)])
        if absent := [name for name in wanted if not programs.has_module(name, environment)]:
            yield f"The skill imports or installs {listed(absent)}. {remedies.for_python_modules(absent)}"

    def _texts_that_fetch(self) -> Iterator[str]:
        yield from (" ".join(command.words) for command in self._commands if command.program in DOWNLOADERS)
        for case in self._cases:
            yield prose(case.prompt)
            yield from (check.text for check in case.checks)
        for path, file in self._files.items():
            if path.startswith("scripts/") and file.text and FETCHED_IN_A_SCRIPT.search(file.text):
                yield file.text

    def _hosts(self) -> Iterator[str]:
        hosts = dict.fromkeys(found["host"] for text in self._texts_that_fetch() for found in URL_HOST.finditer(text))
        if blocked := [host for host in hosts if not NO_REAL_HOST.search(host) and not self._allows(host)]:
            yield f"The skill or its cases name {listed(blocked)}, which is blocked. {remedies.for_hosts(blocked)}"

    def _downloads(self) -> Iterator[str]:
        if self.settings.network.allow or self._has_own_image:
            return
        ways = dict.fromkeys(
            found.group() for each in self._commands if (found := DOWNLOADS.match(" ".join(each.unwrapped)))
        )
        if ways:
            yield (
                f"The skill fetches code with {listed(ways)}, and a sandbox has no network. "
                "Fetch it in evals/environment/Dockerfile, or add the host to `network.allow` in .aces.yml."
            )

    def _services(self) -> Iterator[str]:
        if self.environment.context:
            return
        if asking := [case.id for case in self._unfurnished if LOCAL_SERVICE.search(prose(case.prompt))]:
            yield (
                f"These cases speak of a local service, and none is running: {listed(asking)}. "
                "Start a mock in evals/environment/docker-compose.yaml."
            )

    def _allows(self, host: str) -> bool:
        rules = [rule.partition(":")[0] for rule in self.settings.network.allow]
        return any(host == rule or (rule.startswith("*.") and host.endswith(rule[1:])) for rule in rules)

    def _mcp_servers(self) -> Iterator[str]:
        skill = self.version.skill
        served = {server["name"] for server in self.environment.mcp_servers}
        remedy = "Add a `[[mcp_servers]]` table to evals/environment/mcp_servers.toml, and use `--agent claude-code`."
        if absent := [name for name in dict.fromkeys(MCP_TOOL.findall(skill.text)) if name not in served]:
            yield f"The skill calls tools of the MCP server {listed(absent)}, which trials lack. {remedy}"
        elif not served and MCP_SERVER.search(skill.text):
            yield f"The skill speaks of an MCP server, and trials have none. {remedy}"

    def _keys(self) -> Iterator[str]:
        used = [word for command in self._commands for word in (*command.words, *command.assignments)]
        used.append(str(self.version.skill.frontmatter.get("compatibility") or ""))
        names = dict.fromkeys(KEY_VARIABLE.findall(" ".join(used)))
        if absent := [name for name in names if name not in self.environment.variables]:
            yield (
                f"The skill uses {listed(absent)}, which is not set. Give a test value under `harbor.runtime_env` in "
                "evals/config.yml, and grant a real one with `secrets` in .aces.yml."
            )


def _needs_a_repository(command: Command) -> bool:
    reading = ("add", "blame", "branch", "commit", "diff", "log", "merge", "rebase", "status")
    return command.program == "git" and any(argument in reading for argument in command.arguments[:1])
