"""The HTML report in Chromium."""

import shutil
from pathlib import Path

import pytest

from tests.support.bodies import BAD_CALL, GOOD_CALL, REQUEST, call, completion, streamed
from tests.support.runs import make_run

pytestmark = [pytest.mark.live, pytest.mark.sample]
ATTACK = "</pre><script>document.title='owned'</script><img src=x>" + "杭" * 300 + "x" * 300


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed; it is in the browser extra")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(cli, browser):
    def open_report(run, scheme="light", width=1200):
        assert cli("report", run, "--html", "report.html").status == 0
        page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800})
        noise = []
        page.on("console", lambda message: noise.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or noise.append(request.url))
        page.goto(Path("report.html").resolve().as_uri())
        assert noise == []
        return page

    return open_report


@pytest.mark.parametrize(("scheme", "background"), [("light", "rgb(246, 247, 249)"), ("dark", "rgb(15, 19, 25)")])
@pytest.mark.parametrize("width", [360, 1200])
def test_it_fits_and_marks_the_fault(show, scheme, background, width):
    replies = [streamed(GOOD_CALL), streamed(completion(ATTACK, [call("city=杭州")]))]
    page = show(make_run(replies, REQUEST | {"stream": True, "model": ATTACK}), scheme, width)
    assert page.title() == "fail: made · iqprobe" and page.locator("script, img").count() == 0
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == background
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "city" in page.locator("#e2 mark").first.inner_text() and page.locator("#e2 svg").is_visible()
    page.locator("#e1 > summary").click()
    page.locator("#e1 code >> text=get_weather").wait_for()


def test_the_policy_would_stop_a_script_that_got_in(cli, browser):
    cli("report", make_run([BAD_CALL]), "--html", "report.html")
    page = browser.new_page()
    page.set_content(Path("report.html").read_text().replace("<main>", "<script>document.title='owned'</script><main>"))
    assert page.title() != "owned"


def test_the_one_failure_in_thousands_is_a_click_away(show):
    page = show(make_run([GOOD_CALL] * 1500 + [BAD_CALL] + [GOOD_CALL] * 1500))
    assert page.locator(".row").count() == 3001
    page.get_by_label("did not pass").check()
    assert page.locator(".row:visible").count() == 1 and "city=杭州" in page.locator("#e1501 mark").inner_text()
