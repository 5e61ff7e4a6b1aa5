"""Writes agent-skills-eval's artifacts after a run, and makes sure before it that they can be written."""

from dataclasses import dataclass
from pathlib import Path

from aces_ci.evals.loading import load_suite
from aces_ci.files import write_atomically
from aces_ci.report import html, iteration, ownership
from aces_ci.results.report import Report
from aces_ci.skills.selection import Selection

PAGE = "index.html"


@dataclass(frozen=True)
class Artifacts:
    workspace: Path
    layout: iteration.Layout
    has_page: bool
    title: str | None
    page_folder: Path | None
    """None for `report/` in the run's folder."""

    def claim(self, selection: Selection) -> None:
        """Refuses to start a run whose artifacts would replace something that is not ours."""
        ownership.refuse_unless_writable(self.workspace, "Change `--workspace`.")
        if self.layout == "flat":
            iteration.claim_flat(self.workspace, [skill.name for skill in selection.present])
        # Each iteration has a new folder.
        if self.has_page and (self.page_folder or self.layout == "flat"):
            self._page_in(self.workspace)

    def write(self, report: Report, selection: Selection, output: Path | None) -> Path:
        """Writes them from the trials in `output`, and returns the run's folder."""
        top = iteration.write_layout(report, self.workspace, self.layout, output, _case_names(report, selection))
        if self.has_page:
            write_atomically(self._page_in(top), html.render(report, output, self.title))
        return top

    def _page_in(self, top: Path) -> Path:
        """Gives the page's path, unless something else is there."""
        remedy = "Move it, or change `--report-output`."
        folder = self.page_folder or top / "report"
        if not self.page_folder:
            ownership.refuse_link(folder, remedy)
        ownership.refuse_unless_writable(folder, remedy)
        ownership.refuse_unless_ours(folder / PAGE, ownership.PAGE, remedy)
        return folder / PAGE


def _case_names(report: Report, selection: Selection) -> dict[tuple[str, str], str]:
    """Gives the `name` that each case's author wrote, by skill path and case id."""
    ran = {skill.path for skill in report.skills for result in skill.live if result.cases}
    names = {}
    for skill in selection.present:
        suite = load_suite(skill, skill.settings) if skill.path in ran else None
        for case in suite.cases if suite else ():
            if name := case.authored.get("name"):
                names[skill.path, case.id] = str(name)
    return names
