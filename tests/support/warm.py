"""Imported once by the process that `runner` forks, so that no run of the action pays for these again."""

import git  # noqa: F401
import github  # noqa: F401

import aces_ci.action
import aces_ci.agents.inline
import aces_ci.llm.client
import aces_ci.trials.live
import aces_ci.trials.summary  # noqa: F401
from aces_ci.record import Record
from aces_ci.report import html
from aces_ci.results.report import Report, SkillReport

html.render(Report(skills=[SkillReport(path="a", name="a")]))
for record in Record.__subclasses__():
    record.model_rebuild(raise_errors=False)
