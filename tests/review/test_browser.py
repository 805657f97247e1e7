import shutil

import pytest

from unsweep.review import Review

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")


@pytest.fixture
def page():
    sync_api = pytest.importorskip("playwright.sync_api")
    with sync_api.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield browser.new_page(viewport={"width": 1400, "height": 800})
        browser.close()


def settled(page):
    """The rank on show, once the page has done all that it was asked."""
    page.wait_for_selector("body[aria-busy=false]")
    return int(page.inner_text("h2 b")[1:])


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return settled(page)


def labels(page):
    return page.locator("#list td.label").all_inner_texts()


def test_a_session_from_the_first_label_to_a_killed_server(page, serve, survey, make):
    process, url = serve()
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(url)
    assert settled(page) == 1
    assert page.locator("#detail canvas").count() == 3
    # As the beam's name, the pointing's, and a known pulsar's.
    assert page.inner_text("#detail").count(make.hostile[:-1]) == 3
    assert page.locator("img").count() == 0
    assert "J1850+0100" in page.inner_text("#detail")
    assert "J0437" not in page.inner_text("#detail")

    assert press(page, "4", "4", "5", "1") == 5
    assert press(page, "u", "u") == 3
    assert labels(page)[:4] == ["interference", "interference", "", ""]
    page.reload()
    assert settled(page) == 3
    assert labels(page)[:3] == ["interference", "interference", ""]
    assert press(page, "k") == 2
    assert "interference, by ada" in page.inner_text("h2")
    assert press(page, "End") == 150

    page.fill("#filter", "periodic dm>150")
    assert settled(page) == 24
    page.click("th:has-text('DM')")
    page.click("th:has-text('DM')")
    assert settled(page) == 30
    assert page.inner_text("#shown") == "1–7 of 7"
    assert press(page, "1") == 29
    assert press(page, "Escape") == 29
    page.wait_for_selector("#unplaced:has-text('120 have no period')")

    plot = page.locator("#scatter canvas").bounding_box()
    page.mouse.move(plot["x"] + 30, plot["y"] + plot["height"] / 2)
    page.mouse.down()
    page.mouse.move(plot["x"] + plot["width"] / 2, plot["y"] + plot["height"] - 5)
    page.mouse.up()
    settled(page)
    assert page.inner_text("#bulk option") == "Label 18 unlabelled as…"
    page.select_option("#bulk", "noise")
    settled(page)
    assert sorted(labels(page)) == ["interference"] * 2 + ["noise"] * 18
    press(page, "u", "Escape")
    page.click("th:has-text('#')")
    assert press(page, "j", "j", *"44444") == 8

    page.click("#retrain")
    page.wait_for_selector("#status:has-text('Retrained')")
    assert 21 <= settled(page) < 30
    with page.expect_download() as download:
        page.click("#export")
    assert len(download.value.path().read_text().splitlines()) == 9
    assert errors == []
    assert all(request.startswith((url.partition("?")[0], "data:")) for request in requests)

    rank = settled(page)
    page.keyboard.press("2")
    page.wait_for_selector(f"#status:has-text('Saved: #{rank} ')")
    process.kill()
    process.wait()
    shown = settled(page)
    assert press(page, "3") == shown
    assert "Not done" in page.inner_text("#trouble")
    with Review(survey) as review:
        assert review.select(label="tier 2").tolist() == [rank]
        assert review.counts()["unlabelled"] == 141
