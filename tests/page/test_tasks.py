"""One page for choices, written answers and queries, in Chromium at phone width and in Firefox."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import qa_bench as qb
from tests.mock_server import RAG, TOWNS
from tests.retrieval.test_collections import beir

DRAWN = ".exam:not([hidden]) .question[aria-busy=false]"
SHOWN = {
    "exam=starter+dev": ["(chosen)", "key"],
    "exam=questions&q=2": [TOWNS[1][1], "the Nile", RAG[TOWNS[1][0]]],
    "exam=own+test+retrieval&q=q1": ["d1", "grade 2"],
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    def reader(question):
        passages = [{"id": "p", "text": RAG[question.removeprefix("River of ")]}]
        return qb.Scored(text="the Nile", evidence={"passages": passages})

    here = {"workspace": (folder := tmp_path_factory.mktemp("tasks"))}
    qb.run("lucene", **here)
    qb.run(reader, [{"question": f"River of {t}", "answer": river} for t, river in TOWNS], **here)
    qb.retrieve("lucene", beir(folder / "own"), **here)
    return qb.report(**here)[0].as_uri()


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on the PATH")
def test_at_phone_width_by_keyboard(report):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for link, texts in SHOWN.items():
            page = browser.new_page(viewport={"width": 360, "height": 640}, offline=True)
            page.goto(f"{report}#{link}")
            for text in texts:
                expect(page.locator(DRAWN)).to_contain_text(text, ignore_case=True)
            first = page.locator(f"{DRAWN} .permalink").text_content()
            page.keyboard.press("j")
            expect(page.locator(f"{DRAWN} .permalink")).not_to_have_text(first)
            expect(page.locator(f"{DRAWN} h4.stem")).to_be_in_viewport()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="there is no firefox-esr on the PATH")
def test_in_firefox(report, tmp_path):
    from marionette_driver import Wait
    from marionette_driver.marionette import Marionette

    program = str(Path(shutil.which("firefox-esr")).resolve())
    firefox = Marionette(bin=program, port=0, headless=True, gecko_log=str(tmp_path / "log"))
    try:
        firefox.start_session()
        firefox.timeout.implicit = 20
        for link, texts in SHOWN.items():
            firefox.navigate("about:blank")
            firefox.navigate(f"{report}#{link}")

            def shown(_):
                return firefox.find_element("css selector", DRAWN).get_property("textContent")

            first = shown(firefox)
            assert [text for text in texts if text.lower() not in first.lower()] == []
            firefox.find_element("css selector", "body").send_keys("j")
            Wait(firefox, 20).until(lambda own, first=first: shown(own) != first)
    finally:
        firefox.cleanup()
