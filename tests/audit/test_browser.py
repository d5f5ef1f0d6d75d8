"""The page in a real browser. Needs Chromium or Chrome on the PATH, and one test Firefox."""

import base64
import re
import shutil
import subprocess
from urllib.request import urlopen
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tf_fair.audit import ModelEvidence

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
MARKUP = "<script>alert(1)</script>"
AWKWARD_NAMES = [MARKUP, "$x$", r"$\bad{$", "_hidden", "{{ 7 * 7 }}", '"><b>', "女性", "a&amp;b"]
pytestmark = pytest.mark.skipif(BROWSER is None, reason="Chromium is not on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture(scope="module")
def pages(model_report, applicants, audit, tmp_path_factory):
    names = [
        *AWKWARD_NAMES,
        "unbroken" * 12,
        "Not Hispanic or Latino & American Indian or Alaska Native",
        "k",
        "l",
    ]
    frame = applicants(600).assign(sex=np.resize(names, 600))
    frame = frame.rename(columns={"sex": MARKUP, "score": "$s$", "club": "<i>club</i>"})
    evidence = ModelEvidence(model_card={MARKUP: {MARKUP: [MARKUP]}})
    twelve = audit(
        frame, score="$s$", sensitive=MARKUP, threshold=0, features="<i>club</i>", evidence=evidence
    )
    root = tmp_path_factory.mktemp("pages")
    model_report.save(root / "2")
    twelve.save(root / "12")
    return {count: (root / str(count) / "report.html").as_uri() for count in (2, 12)}


@pytest.fixture
def page(browser):
    context = browser.new_context(offline=True)
    yield context.new_page()
    context.close()


@pytest.mark.slow
@pytest.mark.parametrize("group_count", [2, 12])
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_fits_the_screen_and_needs_nothing_else(page, pages, group_count, width):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(pages[group_count])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == (
        4 if group_count == 2 else 2
    )
    assert [url for url in requests if not url.startswith("data:")] == [pages[group_count]]
    assert not complaints


@pytest.mark.slow
@pytest.mark.skipif(FIREFOX is None, reason="Firefox is not on the PATH")
@pytest.mark.parametrize(("group_count", "width", "images"), [(2, 1280, 4), (12, 360, 2)])
def test_the_page_fits_the_screen_in_firefox(pages, tmp_path, group_count, width, images):
    # Playwright cannot drive Debian's build, so a copy of the page prints its own measures.
    measure = """<script>onload = () => dump(`measured ${document.documentElement.scrollWidth} ${
        [...document.images].filter(image => image.naturalWidth > 0).length}\\n`)</script>"""
    with urlopen(pages[group_count]) as original:
        text = original.read().decode().replace("img-src", "script-src 'unsafe-inline'; img-src", 1)
    (tmp_path / "copy.html").write_text(text + measure, "utf-8")
    (tmp_path / "user.js").write_text('user_pref("browser.dom.window.dump.enabled", true);')
    flags = ["--headless", "--no-remote", "--profile", tmp_path, f"--window-size={width},800"]
    command = [FIREFOX, *flags, "--screenshot", tmp_path / "page.png", (tmp_path / "copy.html").as_uri()]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=180).stdout
    ((drawn_width, drawn_images),) = re.findall(r"measured (\d+) (\d+)", printed)
    assert int(drawn_width) <= width
    assert int(drawn_images) == images


@pytest.mark.slow
@pytest.mark.parametrize("group_count", [2, 12])
def test_a_phone_shows_the_metrics_and_the_first_impact_ratio_without_scrolling(page, pages, group_count):
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto(pages[group_count])
    ratio = page.locator(".glance th", has_text="Ratio").first
    assert ratio.evaluate("cell => cell.getBoundingClientRect().right") <= 375 - 15
    for name in ("Metrics", "Groups"):
        table = page.get_by_role("region", name=name, exact=True)
        assert table.evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.mark.slow
@pytest.mark.parametrize("group_count", [2, 12])
def test_no_table_is_cut_off_on_paper(page, pages, group_count):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 less the page's margins.
    page.goto(pages[group_count])
    assert (
        page.evaluate(
            "Math.max(...[...document.querySelectorAll('table')].map(t => t.getBoundingClientRect().right))"
        )
        <= 689
    )


@pytest.mark.slow
def test_the_page_opens_with_the_summary_shows_the_figures_and_ends_with_the_card(page, pages, model_report):
    page.goto(pages[2])
    assert page.locator(".topic p, .detail").all_inner_texts() == model_report.summary
    links = page.locator("nav a").evaluate_all("links => links.map(link => link.hash.slice(1))")
    assert links == page.locator("section:has(h2)").evaluate_all("all => all.map(section => section.id)")
    assert page.locator("section").last.get_attribute("id") == "model-card"
    for key, value in model_report.metrics.items():
        if value is not None:
            assert page.locator(f'[data-metric="{key}"] .lead').inner_text().startswith(f"{value:.3f}")
    assert "complian" not in page.inner_text("body").lower()


@pytest.mark.slow
def test_users_text_stays_text_in_the_page_and_its_plots(page, pages):
    page.goto(pages[12])
    assert page.locator("script, b, i").count() == 0
    assert MARKUP in page.inner_text("h1")
    assert page.inner_text("#model-card").count(MARKUP) == 3
    assert set(AWKWARD_NAMES) <= set(page.locator("#impact tbody th").all_inner_texts())
    for image in page.locator("img").all():
        svg = ElementTree.fromstring(base64.b64decode(image.get_attribute("src").split(",")[1]))
        texts = "".join(element.text or "" for element in svg.findall(".//{*}text"))
        assert all(name in texts for name in AWKWARD_NAMES)
        assert "Not Hispanic or Latino" in texts
        assert not svg.findall(".//{*}script")
    assert "$s$" in texts
