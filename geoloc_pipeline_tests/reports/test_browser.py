import shutil

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]
SPILLING = """[...document.querySelectorAll("figure, figure > svg, .scroll, h1, h2")]
    .filter(part => part.getBoundingClientRect().right > innerWidth).length"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_pages_fit_the_window_and_ask_for_nothing(full, attack, browser, width):
    page, requests, complaints = browser.new_page(viewport={"width": width, "height": 800}, offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    index, report = (full.lake.path / "index.html").as_uri(), full.lake.store("towns").report.as_uri()
    page.goto(index)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.get_by_role("link", name="towns").click()
    page.wait_for_url(report)

    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.evaluate(SPILLING) == 0
    assert page.get_by_role("cell", name=attack).is_visible()
    assert page.locator("#places .map text:visible", has_text="Austin").bounding_box()["height"] >= 9
    page.get_by_role("link", name="Published").click()
    assert page.locator(".synthetic").bounding_box()["y"] == 0
    assert (requests, complaints) == ([index, report], [])
