"""Self-contained pages. They hold no script, and their policy lets them load nothing."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from aces_ci.report import details, escape, plots, transcripts, wording
from aces_ci.results.report import Report

TEMPLATES = Path(__file__).with_name("templates")
MOST_SKILLS = 1000
MOST_ITEMS = 5000
"""Findings and the like, shared out among the skills."""


def render(report: Report, output: Path | None = None, title: str | None = None) -> str:
    """Renders the report as a page. `output` is the folder that holds the run's trials."""
    skills = wording.worst_first(report.skills)
    shown = skills[:MOST_SKILLS]
    return page(
        "report.html",
        title=title or "Skill Lift report",
        report=report,
        skills=shown,
        left_out=skills[MOST_SKILLS:],
        rows=transcripts.case_rows([result for skill in shown for result in skill.live], output),
        items=MOST_ITEMS // max(len(shown), 25),
    )


def page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _prose(text: str) -> Markup:
    """Escapes text, and sets what stands between backticks as code."""
    as_code = Markup("<code>{}</code>")
    return Markup().join(as_code.format(span.text) if span.in_code else span.text for span in escape.spans(text))


def _visible(value: object) -> object:
    return escape.visible(value) if type(value) is str else value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    style = (TEMPLATES / "page.css").read_text(encoding="utf-8")
    environment.filters |= {"prose": _prose, "line": escape.one_line, "clip": escape.clip}
    environment.globals |= {
        "style": Markup(style),
        "style_hash": base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        "identity": id,
        "say": wording,
        "details": details,
        "plots": plots,
        "headline_score": transcripts.headline_score,
    }
    return environment
