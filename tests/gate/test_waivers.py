import pytest

from aces_ci.gate.waivers import WaiverRuling, waiver_for
from tests.gate.ledgers import LABELLED_AT, SECOND, claim, past, waiver

WAIVED = WaiverRuling(waived_by="maintainer")
LAPSED = WaiverRuling(notes=("`waive` was applied to earlier content. Remove it and apply it again to renew.",))
NO_ACCESS = WaiverRuling(notes=("`waive` is ignored: `maintainer`, who applied it, has no write access.",))
UNCONFIRMED = WaiverRuling(
    notes=("`waive` is ignored: the access of `maintainer`, who applied it, could not be confirmed (403).",)
)
BEFORE, AFTER = LABELLED_AT - SECOND, LABELLED_AT + SECOND

ROWS = {
    "no label": (None, [waiver(1)], WaiverRuling()),
    "just applied": (claim(started_this_run=True), [], WAIVED),
    "by an admin": (claim("admin", started_this_run=True), [], WAIVED),
    "by a triager": (claim("read", started_this_run=True), [], NO_ACCESS),
    "by someone unknown": (claim(None, permission_error="403", started_this_run=True), [], UNCONFIRMED),
    "recorded for this content": (claim(None), [waiver(1)], WAIVED),
    "recorded for other content": (claim(None), [waiver(1, digest="D")], LAPSED),
    "its run again, on other content": (claim(started_this_run=True), [waiver(1, digest="D")], LAPSED),
    "only an earlier labelling is recorded": (claim(), [waiver(1, labelling=6)], LAPSED),
    "renewed": (claim(started_this_run=True), [waiver(1, digest="D", labelling=6)], WAIVED),
    "the head ran before the label": (claim(runs_at_head=(AFTER, BEFORE)), [], WAIVED),
    "in the same second": (claim(runs_at_head=(LABELLED_AT,)), [], LAPSED),
    "only after it": (claim(runs_at_head=(AFTER,)), [], LAPSED),
    "force pushed since": (claim(force_pushed_since=True, runs_at_head=(BEFORE,)), [], LAPSED),
}


@pytest.mark.parametrize(("claimed", "entries", "expected"), ROWS.values(), ids=ROWS)
def test_what_the_label_covers(claimed, entries, expected):
    assert waiver_for("C", entries, past(*entries, claim=claimed)) == expected


def test_another_skills_waiver_does_not_cover_this_one():
    assert waiver_for("C", [], past(waiver(1, path="b"), claim=claim(started_this_run=True))) == LAPSED


def test_content_without_a_digest_cannot_be_waived():
    assert waiver_for("", [], past(claim=claim(started_this_run=True))) == WaiverRuling()
