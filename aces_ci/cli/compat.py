"""agent-skills-eval's flags and config file, so that switching to `aces-ci run` takes only a new command."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import click
from pydantic import ConfigDict, Field, ValidationError, field_validator
from pydantic.alias_generators import to_camel

from aces_ci.cli.options import F, given, load_settings
from aces_ci.errors import UsageError, describe
from aces_ci.evals.documents import parse
from aces_ci.evals.loading import load_suite
from aces_ci.events import Event, Listener, ignore
from aces_ci.files import decode, write_atomically
from aces_ci.llm.endpoint import PROVIDERS
from aces_ci.record import Record
from aces_ci.redaction import redact
from aces_ci.report import escape
from aces_ci.report.progress import progress
from aces_ci.results.report import Report
from aces_ci.settings import Settings
from aces_ci.skills.discovery import load_skill
from aces_ci.trials import archive

DEFAULT_TARGET = "gpt-4o-mini"
FILE, FOLDER = click.Path(dir_okay=False, path_type=Path), click.Path(file_okay=False, path_type=Path)
OPTIONS: dict[str, dict[str, Any]] = {
    "--config": {"type": FILE, "help": "An agent-skills-eval config file, in YAML or JSON."},
    "--target": {"metavar": "NAME", "help": "The model, as an OpenAI-compatible server names it."},
    "--baseline": {"is_flag": True, "help": "Changes nothing: the baseline always runs."},
    "--workspace": {"type": FOLDER, "help": "The folder for agent-skills-eval's artifacts."},
    "--layout": {"type": click.Choice(["iteration", "flat"]), "help": "How those artifacts are laid out."},
    "--report/--no-report": {"help": "Whether they include an HTML report."},
    "--report-title": {"metavar": "TEXT", "help": "That report's title."},
    "--report-output": {"type": FOLDER, "help": "That report's folder."},
    "--log-format": {"type": click.Choice(["pretty", "jsonl", "silent"]), "help": "The form of progress."},
    "--log-file": {"type": FILE, "help": "A file for JSONL progress."},
    "--verbose": {"is_flag": True, "help": "Print every prompt and answer."},
    "--no-color": {"is_flag": True, "help": "Print no colours."},
}
NAMES = [flag[2:].partition("/")[0].replace("-", "_") for flag in OPTIONS]
ASK_FOR_ARTIFACTS = {"config", "target", "baseline", "workspace", "layout", "report", "report_title", "report_output"}
SAME_SETTINGS = ("base_url", "api_key_env", "include", "exclude", "concurrency", "strict", "judge_params")


class Section(Record):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")


class Html(Section):
    enabled: bool | None = None
    title: str | None = None
    output: Path | None = None


class Logging(Section):
    format: Literal["pretty", "jsonl", "silent"] | None = None
    verbose: bool | None = None
    color: bool | Literal["auto"] | None = None
    snippet_length: int | None = Field(None, ge=1)
    file: Path | None = None


class Config(Section):
    root: Path | None = None
    workspace: Path | None = None
    layout: Literal["iteration", "flat"] | None = None
    baseline: bool | None = None
    strict: bool | None = None
    target: str | None = None
    judge: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    include: list[str] | None = None
    exclude: list[str] | None = None
    concurrency: int | None = Field(None, ge=1)
    target_params: dict[str, Any] | None = None
    judge_params: dict[str, Any] | None = None
    report: Html = Field(default_factory=Html)
    logging: Logging = Field(default_factory=Logging)

    @field_validator("report", "logging", mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        return {"enabled": value} if isinstance(value, bool | None) else value


@dataclass(frozen=True)
class Compat:
    paths: list[Path]
    flags: dict[str, Any]
    """For `load_settings`."""
    config: Config
    """With the flags applied. Its `workspace` is None where no artifacts were asked for."""

    @property
    def quiet(self) -> bool:
        """Whether stderr is to be empty, or JSON lines alone."""
        return self.config.logging.format not in (None, "pretty")

    @contextmanager
    def progress(self, settings: Settings) -> Iterator[Listener]:
        logging = self.config.logging
        with ExitStack() as stack:
            log = sys.stderr if logging.format == "jsonl" else None
            if logging.file:
                logging.file.parent.mkdir(parents=True, exist_ok=True)
                log = stack.enter_context(logging.file.open("a", encoding="utf-8", buffering=1))
            show = ignore if self.quiet else stack.enter_context(progress(settings))

            def listen(event: Event) -> None:
                if log:
                    print(redact(json.dumps(asdict(event), default=str)), file=log)
                show(event)

            yield listen

    def write(self, report: Report, settings: Settings) -> None:
        """Call once the run's trials are in `settings.output`."""
        config = self.config
        if config.logging.verbose and not self.quiet and settings.output:
            _print_answers(report, settings.output, config.logging.snippet_length)
        if not config.workspace:
            return
        from aces_ci.report import html, iteration

        names = _case_names(report, settings)
        top = iteration.write_layout(report, config.workspace, config.layout or "iteration", settings.output, names)
        if config.report.enabled is not False:
            page = html.render(report, settings.output, config.report.title)
            write_atomically((config.report.output or top / "report") / "index.html", page)
        if not self.quiet:
            click.echo(escape.terminal(f"Wrote agent-skills-eval's artifacts to {top}."), err=True)


def compat_options(command: F) -> F:
    for flag, attributes in reversed(OPTIONS.items()):
        command = click.option(flag, default=None, **attributes)(command)
    return command


def translate(paths: Sequence[Path], flags: dict[str, Any]) -> Compat:
    """`flags` are all that the command received for `compat_options` and `setting_options`. Flags win over the file."""
    present = {name: value for name, value in given(flags).items() if value is not None}
    own = {name: present.pop(name) for name in NAMES if name in present}
    config = _with_flags(_read_config(own["config"]) if "config" in own else Config(), own)
    if isinstance(config.logging.color, bool):
        click.get_current_context().color = config.logging.color
    roots = [config.root] if config.root and list(paths) in ([], [Path()]) else list(paths) or [Path()]
    bare_judge = "model" not in present and present.get("judge", "openai/").partition("/")[0] not in PROVIDERS
    if not (own.keys() & ASK_FOR_ARTIFACTS or bare_judge):
        return Compat(roots, present, config)
    if "target" in own and "model" in present:
        raise UsageError("`--target` and `--model` both name the model. Give one of them.")

    inherited = {name: getattr(config, name) for name in SAME_SETTINGS} | {"model_params": config.target_params}
    merged: dict[str, Any] = {name: value for name, value in inherited.items() if value is not None} | present
    # A router's own names, such as anthropic/claude-x, must reach it whole.
    literal = bool(
        config.target and "model" not in present and (merged.get("base_url") or os.getenv("OPENAI_BASE_URL"))
    )
    if "model" not in present and (config.target or not load_settings({}).model):
        merged["model"] = [_model(config.target or DEFAULT_TARGET, literal)]
    if judge := present.get("judge") or config.judge:
        merged["judge"] = _model(judge, literal)
    for name in {"include", "exclude"} & merged.keys():
        merged[name] = _globs(merged[name], roots)
    workspace = config.workspace or Path("agent-skills-workspace")
    return Compat(roots, merged, config.model_copy(update={"workspace": workspace}))


def _read_config(file: Path) -> Config:
    if not file.is_file():
        raise UsageError(f"{file}: there is no such config file. Check `--config`.")
    text = decode(file.read_bytes(), str(file))
    try:
        config = Config.model_validate(parse(text, str(file), yaml=file.suffix != ".json") or {})
    except ValidationError as error:
        raise UsageError(f"{file}: {describe(error)}. See docs/agent-skills-eval.md for its keys.") from None
    if config.model_extra:
        click.echo(escape.terminal(f"{file}: ignored {', '.join(config.model_extra)}."), err=True)
    return config


def _with_flags(config: Config, own: dict[str, Any]) -> Config:
    def picked(**flags: str) -> dict[str, Any]:
        return {key: own[flag] for key, flag in flags.items() if flag in own}

    logging = picked(format="log_format", file="log_file", verbose="verbose")
    sections = {
        "report": config.report.model_copy(
            update=picked(enabled="report", title="report_title", output="report_output")
        ),
        "logging": config.logging.model_copy(update=logging | ({"color": False} if own.get("no_color") else {})),
    }
    return config.model_copy(update=picked(target="target", workspace="workspace", layout="layout") | sections)


def _model(name: str, literal: bool) -> str:
    return f"openai/{name}" if literal or name.partition("/")[0] not in PROVIDERS or "/" not in name else name


def _globs(globs: str | list[str], roots: list[Path]) -> list[str]:
    """Its globs start at the folder that is searched, and ours at the working directory."""
    listed = globs.split(",") if isinstance(globs, str) else globs
    prefixes = [Path(os.path.relpath(root)).as_posix() for root in roots]
    rooted = [f"{prefix}/{glob}" if "/" in glob else f"{prefix}/**/{glob}" for prefix in prefixes for glob in listed]
    return rooted + [glob for glob in listed if "/" in glob]


def _case_names(report: Report, settings: Settings) -> dict[tuple[str, str], str]:
    ran = [skill.path for skill in report.skills if any(result.cases for result in skill.live)]
    suites = {path: load_suite(load_skill(Path(path), settings), settings) for path in ran}
    return {
        (path, case.id): str(case.authored["name"])
        for path, suite in suites.items()
        for case in (suite.cases if suite else ())
        if case.authored.get("name")
    }


def _print_answers(report: Report, output: Path, longest: int | None) -> None:
    def say(label: str, text: str) -> None:
        click.echo(escape.terminal(label), err=True)
        for line in (escape.clip(text, longest) if longest else text).splitlines():
            click.echo(f"  | {escape.terminal(line)}", err=True)

    for skill, case in ((s, c) for s in report.skills for result in s.live for c in result.cases):
        say(f"{skill.path}: case {case.id}", case.prompt)
        for trial in case.trials:
            if stored := trial.id and archive.load(output, trial.id):
                say(f"{trial.arm}, round {trial.round}", stored.outcome.trajectory.answer)
