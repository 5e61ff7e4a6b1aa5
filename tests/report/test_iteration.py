import json

import pytest

from aces_ci.errors import UsageError
from aces_ci.report.iteration import claim_flat, write_layout
from tests.report.samples import report, skill, steady, with_an_undecided_check
from tests.support.files import write


def run_flat(workspace, *results):
    write_layout(report(skill("ports", *results)), workspace, "flat", None, {})


@pytest.mark.parametrize("results", [[steady(1, 0)], [steady(1, 0), steady(1, 0, agent="codex")]])
def test_the_flat_layout_may_replace_its_own_earlier_run(tmp_path, results):
    write(tmp_path, {"ports-notes/mine.txt": "kept"})
    run_flat(tmp_path, *results)
    claim_flat(tmp_path, ["ports"])
    run_flat(tmp_path, *results)
    assert len(list(tmp_path.glob("*/benchmark.json"))) == len(results)


@pytest.mark.parametrize(
    "foreign",
    [
        {"ports": "a file"},
        {"ports/notes.md": "mine"},
        {"ports/meta.json": '{"name": "my package"}'},
        {"ports-codex-openai-small-isolated/notes.md": "mine"},
    ],
)
def test_a_foreign_folder_is_refused_before_any_spend(tmp_path, foreign):
    write(tmp_path, foreign)
    with pytest.raises(UsageError, match="not an earlier run's"):
        claim_flat(tmp_path, ["ports"])


def test_a_link_in_an_earlier_run_is_refused(tmp_path):
    run_flat(tmp_path / "out", steady(1, 0))
    (tmp_path / "out/ports/eval-linked").symlink_to(tmp_path)
    with pytest.raises(UsageError, match="not an earlier run's"):
        claim_flat(tmp_path / "out", ["ports"])


def test_an_undecided_check_counts_as_neither_passed_nor_failed(tmp_path):
    run_flat(tmp_path, with_an_undecided_check())
    grading = json.loads((tmp_path / "ports/eval-chart/with_skill/grading.json").read_text())
    assert grading["summary"] == {"passed": 1, "failed": 0, "total": 1, "pass_rate": 1}
