import shutil

import pytest
from playwright.sync_api import sync_playwright

from aces_ci.redaction import conceal
from aces_ci.report import comparison_forms, html, transcripts
from aces_ci.report.comparison import compare
from aces_ci.results.trial import ProducedFile
from tests.report.samples import (
    HOSTILE,
    case,
    everything,
    report,
    result,
    save_trials,
    skill,
    steady,
    with_an_undecided_check,
)

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
in_browser = pytest.mark.needs("chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*OFFLINE.split(), "--disable-sync"]
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, and fails the test if it loads anything or breaks its own policy."""
    context, trouble = browser.new_context(offline=True), []

    def open_page(text, width=1200):
        (tmp_path / "page.html").write_text(text, encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    context.close()
    assert not trouble


def stored(tmp_path, made, text=None):
    save_trials(tmp_path, made, text)
    return html.render(made, tmp_path, title=text)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@in_browser
def test_the_forest_plot_puts_each_lift_on_its_side_of_the_threshold(show, tmp_path):
    page = show(stored(tmp_path, everything()))
    harmful, placebo, limits = (centre(dot)[0] for dot in page.locator(".forest circle").all())
    ticks = {tick.text_content(): centre(tick)[0] for tick in page.locator(".scale text").all()}
    assert (harmful, placebo) == pytest.approx((ticks["-0.5"], ticks["0"]), abs=2)
    assert placebo < centre(page.locator(".threshold").first)[0] < ticks["+0.5"] < limits


@in_browser
def test_the_keyboard_reaches_both_trajectories_of_a_losing_case(show, tmp_path):
    page = show(stored(tmp_path, everything()))
    page.get_by_role("link", name="limits").press("Enter")
    losing = page.locator("#skill-4 .case").first
    for _ in range(5):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.tagName") == "SUMMARY":
            break
    page.keyboard.press("Enter")
    assert "taxi" in losing.locator("summary").first.inner_text()
    with_skill, baseline = losing.locator(".pair").first.locator("section").all()
    assert "The answer guesses a limit." in with_skill.inner_text()
    assert "The with_skill answer." in with_skill.inner_text()
    assert "The baseline answer." in baseline.inner_text()
    assert centre(with_skill)[0] < centre(baseline)[0]
    assert centre(with_skill)[1] == centre(baseline)[1]


@in_browser
def test_hostile_text_is_text_and_fits_a_phone_in_light_and_dark(show, tmp_path):
    text = HOSTILE + "W" * 300
    made = everything(text)
    skills = [each.model_copy(update={"path": each.path[:200].replace("\x00", "")}) for each in made.skills]
    page = show(stored(tmp_path, made.model_copy(update={"skills": skills}), text), width=360)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator("script, img, a:not([href^='#'])").count() == 0
    assert "<script>alert(1)</script>" in page.locator("pre").last.inner_text()
    assert "\u202e" not in page.content()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    backgrounds = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.append(page.evaluate("getComputedStyle(document.documentElement).backgroundColor"))
    assert backgrounds == ["rgb(255, 255, 255)", "rgb(13, 17, 23)"]


@in_browser
def test_a_stress_run_is_plotted_against_visible_skills(show):
    sizes = {20: 0.5, 1: 1, 5: 0.75}
    results = [steady(score, 0, workspace="group", neighbours=["n"] * (n - 1)) for n, score in sizes.items()]
    results.append(steady(1, 0, workspace="group", neighbours=["n"] * 49, verdict="error"))
    lift, rate, seconds = show(html.render(report(skill("a", *results)))).locator("figure").all()
    assert lift.locator("circle").all_text_contents() == ["1: 1.00", "5: 0.75", "20: 0.50"]
    assert rate.locator(".with_skill circle").all_text_contents() == ["1: 1.00", "5: 0.75", "20: 0.50"]
    assert seconds.locator(".baseline circle").first.text_content() == "1: 2.50"
    points = [centre(dot) for dot in lift.locator("circle").all()]
    assert points == sorted(points) == sorted(points, key=lambda point: point[1])


@in_browser
def test_the_history_plot_has_a_point_for_each_run_that_measured_the_skill(show):
    runs = [skill(HOSTILE, steady(1, 0)), skill(HOSTILE), skill(HOSTILE, steady(1, 0.5)), skill(HOSTILE, steady(1, 1))]
    page = show(comparison_forms.page(compare([(HOSTILE, report(each)) for each in runs])))
    assert page.locator(".lift circle").all_text_contents() == ["1: 1.00", "3: 0.50", "4: 0.00"]
    assert "1 no longer needed" in page.locator("h1").inner_text()
    assert page.locator("script, img, a").count() == 0


def test_a_huge_run_keeps_its_losing_cases_and_says_what_it_left_out(tmp_path):
    wins = steady(1, 0, cases=30, rounds=2)
    losing = result([*wins.cases, case("the-one-that-loses", [0, 0], [1, 1])])
    save_trials(tmp_path, report(skill("last", losing)))
    page = html.render(report(*(skill(f"s{n}", wins.model_copy()) for n in range(99)), skill("last", losing)), tmp_path)
    assert page.count('<details class="case">') == transcripts.MOST_TRIALS // 4
    assert page.count('<div class="pair">') == transcripts.MOST_PAIRS
    assert "The baseline answer." in page.split("the-one-that-loses", 1)[1].split('<details class="case">')[0]
    assert "cases left out" in page
    assert "rounds left out" in page
    assert len(page) < 4_000_000


def test_a_long_trajectory_keeps_its_answer_and_no_secret(tmp_path):
    secret = conceal("key-" + "a1" * 10)
    made = report(skill("a", steady(1, 0, cases=1, rounds=1)))
    save_trials(tmp_path, made, text=secret + "x" * 5000, steps=500)
    page = html.render(made, tmp_path)
    assert "922 entries left out" in page
    assert page.count('class="entry agent"') == 2
    assert secret not in page
    assert len(page) < 500_000


def test_a_crowd_of_produced_files_does_not_hide_the_answer(tmp_path):
    made = report(skill("a", steady(1, 0, cases=1, rounds=1)))
    save_trials(tmp_path, made, steps=50, files={f"file-{n}": ProducedFile(size=1) for n in range(100)})
    page = html.render(made, tmp_path)
    assert "The with_skill answer." in page
    assert "80 more files left out" in page


def test_an_undecided_check_is_shown_as_neither_met_nor_failed():
    page = html.render(report(skill("a", with_an_undecided_check())))
    assert "met</span> Gives the port" in page
    assert "not decided</span> The chart is red" in page
