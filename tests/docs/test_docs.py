import re

import pytest
from markdown_it import MarkdownIt

from tests.docs.reference import PAGES, pages
from tests.support.command import aces
from tests.support.runner import ROOT


def test_generated_parts_follow_the_code():
    stale = [file.name for file, text in pages().items() if file.read_text() != text]
    assert not stale, "run `python -m tests.docs.reference`"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)$", text := page.read_text())
    slugs = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return slugs | set(re.findall(r'<a id="([^"]+)"', text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    rendered = MarkdownIt().enable("table").render(page.read_text())
    for path, anchor in re.findall(r'href="(?!https?:)([^"#]*)#?([^"]*)"', rendered):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.docker
@pytest.mark.slow
def test_the_readme_shows_the_demo_s_real_comment(tmp_path):
    shown = "\n".join(line[2:] for line in (ROOT / "README.md").read_text().splitlines() if line.startswith(">"))
    ran = aces(tmp_path, "demo")
    assert ran.code == 0
    assert ran.out[: len(shown)] == shown
    assert "`ticket-check-digit` | ✅ pass" in " ".join(shown.split())
