"""The report in real Chromium, opened from disk."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import qa_bench as qb
from qa_bench.audit.findings import Audit, Flag, save_audit
from qa_bench.audit.flags import duplicates_within
from qa_bench.evaluation.grouping import judge
from qa_bench.exam import Exam, Option, Question
from qa_bench.files.run_folder import open_run
from qa_bench.page import render_page, write_report
from qa_bench.report.table import make_table
from qa_bench.retrieval.lucene.jvm import java
from qa_bench.runs.store import find_runs, save_run
from qa_bench.runs.workspace import Workspace
from tests.mock_server import says

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on the PATH")
expect.set_options(timeout=20_000)

RIGHT, WRONG, TIED = [2, 1], [1, 2], [1, 1]
AWKWARD = r"""</script><!--<script><img src=x onerror=alert(1)> [red] |%_ \input{x} =1+1 &lt;"'#"""


@pytest.fixture(scope="module")
def browser():
    java("java.lang.System")  # or each report would start a Java of its own
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, workspace):
    """Open a report. Any script error, dialog or request but the page's own fails the test."""
    context, faults = browser.new_context(offline=True), []
    file = workspace.root / "report.html"

    def open_report(runs, link="", **options):
        file.write_text(render_page(workspace, judge(runs), **options), "utf-8")
        page = context.new_page()
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda r: r.url.startswith(file.as_uri()) or faults.append(r.url))
        page.goto(file.as_uri() + link)
        page.wait_for_selector(".exam:not([hidden]) .question[aria-busy=false]")
        return page

    yield open_report
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def runs(make_exam, make_run):
    """Of 300 questions, a gets the even ones right; b gets the first 100, and ties on the last."""
    metadata = {f"q{n}": {"subject": "physics" if n % 3 else "biology"} for n in range(1, 301)}
    rows = [(f"Stem number {n}?", ["yes", f"Option{n}x"], "A") for n in range(1, 301)]
    exam = make_exam(rows, metadata=metadata)
    evidence = {
        f"q{n}": {"passages": [{"id": f"p{n}", "text": f"Passage {n}.", "scores": {"A": 1}}]}
        for n in range(1, 301)
    }
    return [
        make_run(exam, [WRONG, RIGHT] * 150, system="a", evidence=evidence),
        make_run(exam, [RIGHT] * 100 + [WRONG] * 199 + [TIED], system="b"),
    ]


def stem(page):
    return page.locator("h4.stem:visible")


def test_filters_combine(show, runs):
    page = show(runs)
    count = page.get_by_role("status")
    expect(count).to_have_text("300 questions")
    page.select_option("[name=right]", "a")
    page.select_option("[name=wrong]", "b")
    expect(count).to_have_text("100 of 300 questions")
    expect(stem(page)).to_have_text("Stem number 102?")
    page.select_option("[name=slice]", "subject: biology")
    expect(count).to_have_text("34 of 300 questions")
    page.fill("[name=search]", "OPTION204x number")
    expect(stem(page)).to_have_text("Stem number 204?")
    page.fill("[name=search]", "(.*")
    expect(page.locator(".question")).to_have_text("No question fits these filters.")
    page.get_by_role("button", name="Clear").click()
    page.select_option("[name=outcome]", "None right")
    expect(count).to_have_text("100 of 300 questions")
    expect(stem(page)).to_have_text("Stem number 101?")


def test_a_head_to_head_cell_and_a_slice_lead_to_their_questions(show, runs):
    page = show(runs)
    page.locator(".pairs a", has_text="50–100").click()
    expect(page.get_by_role("status")).to_have_text("50 of 300 questions")
    expect(stem(page)).to_be_in_viewport()
    page.locator(".slices a", has_text="physics").click()
    expect(page.get_by_role("status")).to_have_text("200 of 300 questions")


def test_the_audits_findings_are_slices(show, runs, workspace):
    flag = Flag(finding="uncovered", id="q7", stem="", answer="")
    exam = {"exam_hash": runs[0].manifest.exam_hash, "dataset": "exam", "split": "dev"}
    save_audit(workspace, Audit(**exam, questions=300, checked={"uncovered": 300}, flags=[flag]))
    page = show(runs)
    page.select_option("[name=slice]", "audit: uncovered")
    expect(page.locator(".excerpt")).to_have_text(["Stem number 7?"])


def test_a_question_has_its_own_link_in_any_exam(show, runs, make_exam, make_run):
    other = make_run(make_exam([("Elsewhere?", ["x", "y"], "A")], split="test"), [RIGHT])
    page = show([*runs, other], "#exam=exam+dev&q=q278")
    expect(stem(page)).to_have_text("Stem number 278?")
    expect(stem(page)).to_be_in_viewport()
    expect(page.locator(".passage p")).to_have_text("Passage 278.")
    page.locator(".list a", has_text="number 277").click()
    page.reload()
    expect(stem(page)).to_have_text("Stem number 277?")
    page.get_by_role("combobox", name="Exam").select_option("exam test")
    page.locator(".permalink:visible", has_text="q1").click()
    page.reload()
    expect(stem(page)).to_have_text("Elsewhere?")
    page.goto(page.url.replace("q=q1", "q=lost"))
    expect(page.locator(".question:visible")).to_have_text("There is no question “lost”.")


def test_the_keyboard_reaches_every_question_of_a_list_drawn_in_part(show, runs):
    page = show(runs)
    assert page.locator(".list li").count() < 50
    page.keyboard.press("j")
    expect(stem(page)).to_have_text("Stem number 2?")
    page.keyboard.type("/physics\n")
    page.keyboard.press("End")
    expect(stem(page)).to_have_text("Stem number 299?")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("k")
    expect(stem(page)).to_have_text("Stem number 296?")
    expect(page.locator(".list [aria-current]")).to_be_focused()
    expect(page.locator(".list [aria-current]")).to_be_in_viewport()
    page.locator(".list").evaluate("list => list.scrollTop = list.scrollHeight / 2")
    expect(page.locator(".list a", has_text="number 152?")).to_be_in_viewport()


def test_passages_mark_the_stems_and_the_options_words(show, make_exam, make_run):
    exam = make_exam([("What is in the cells? 细胞", ["dividing walls", "a nucleus 核"], "B")])
    text = "The cell's wall is divided; What a Nucleus! 细胞核很小"
    passages = [
        {"id": "p2", "text": "Second.", "source": "", "scores": {"A": 1.5}},
        {"id": "p1", "text": text, "source": "Cells", "scores": {"A": 2.5, "B": 2}},
    ]
    page = show([make_run(exam, [[4, 2]], evidence={"q1": {"passages": passages}})])
    expect(page.locator(".passage p")).to_have_text([text, "Second."])
    expect(page.locator(".passage .stem")).to_have_text(["cell's", "What", "细胞"])
    expect(page.locator(".passage .option")).to_have_text(["wall", "divided"])
    page.locator(".choices").get_by_role("button", name="B").click()
    expect(page.locator(".passage .option")).to_have_text(["Nucleus", "核"])
    expect(page.locator(".passage p")).to_have_text([text])


def test_a_passage_comes_back_exactly_among_many_words(show, make_exam, make_run):
    texts = ["", "  two  spaces\n\tand 🌍 ", " ".join(f"w{n}" for n in range(70_000)), "w69999 end"]
    passages = [{"id": n, "text": text, "scores": {"A": -n}} for n, text in enumerate(texts)]
    exam = make_exam([("Stem?", ["x", "y"], "A")])
    page = show([make_run(exam, [RIGHT], evidence={"q1": {"passages": passages}})])
    assert page.locator(".passage p").all_text_contents() == texts


def test_scores_follow_their_option_their_seed_and_their_absence(show, make_exam, make_run):
    exam = make_exam([("Stem?", ["x", "y"], "A"), ("Other?", ["x", "y"], "A")])
    turned = replace(
        exam, questions=tuple(replace(q, options=q.options[::-1]) for q in exam.questions)
    )
    parts = {"q1": {"parts": {"feature": [7, 8]}}}
    page = show(
        [
            make_run(exam, [[1.00002, 1.00001], RIGHT], system="close"),
            make_run(turned, [[3, 4], WRONG], system="turned", evidence=parts),
            make_run(exam, [RIGHT, RIGHT], system="seeded", seed=5),
            make_run(exam, [[5, 6], RIGHT], system="seeded", seed=9),
            make_run(exam, [None, RIGHT], system="partial", ranked=False),
        ]
    )

    def cells(system):
        return page.locator(".scores tr", has_text=system).locator("td")

    expect(cells("close")).to_have_text(["1.00002 (chosen)", "1.00001", "right"])
    expect(cells("turned")).to_have_text(["4 (chosen)", "3", "right"])
    expect(page.locator(".parts tbody td")).to_have_text(["8", "7"])
    expect(cells("partial")).to_have_text(["–", "–", "no answer"])
    page.get_by_label("Seed of seeded").select_option("seed 9")
    expect(cells("seeded")).to_have_text(["5", "6 (chosen)", "50% (seeds)"])


def test_ranking_and_keyless_exams_can_be_browsed(show, make_exam, make_run):
    exam = make_exam([("Related?", [f"option {n}" for n in range(10)], "AC")])
    scores = [list(range(10, 0, -1))]
    page = show([make_run(exam, scores), make_run(replace(exam, key=None), scores)])
    expect(page.locator(".outcome:visible")).to_have_text("MAP 0.83")  # (1/1 + 2/3) / 2
    expect(page.locator(".options li.right:visible")).to_have_count(2)
    page.get_by_role("link", name="exam dev (no key)").click()
    expect(page.locator(".options li.right:visible")).to_have_count(0)
    expect(page.locator(".picked:visible")).to_have_text("10 (chosen)")


def test_evidence_of_no_known_shape_is_shown_as_it_stands(show, make_exam, make_run):
    evidence = {"passages": ["bare"], "parts": {"f": [float("nan"), 1]}, "other": {"a": None}}
    exam = make_exam([("Stem?", ["x", "y"], "A")])
    page = show([make_run(exam, [RIGHT], evidence={"q1": evidence})])
    expect(page.locator(".evidence pre")).to_have_text(
        ['["bare"]', '{"f": [NaN, 1]}', '{"a": null}']
    )


def test_text_stays_text(show, make_run):
    text = AWKWARD
    questions = tuple(
        Question(id_, text, (Option(text, text), Option("B", "y"))) for id_ in ("q", text)
    )
    key = {question.id: frozenset([text]) for question in questions}
    exam = Exam(text, "", questions, key, {"q": {text: "plain"}, text: {text: text}})
    evidence = {
        "passages": [{"id": "", "text": text, "source": text, "scores": {text: 1}}],
        "neighbours": [{"id": text, "stem": text, "answer": text, "similarity": 0.5}],
        **{"dropped": [text], "unknown": [text], "parts": {text: [1, 2]}, "note": text, text: text},
    }
    fields = {"settings": {text: text}, "commands": [text, "qa-bench run"], "caveats": [text]}
    runs = [
        make_run(exam, [WRONG, RIGHT], system=text, name=text, evidence={text: evidence}, **fields),
        make_run(exam, [WRONG, WRONG]),
    ]
    page = show(runs, title=text, extra_tables=[make_table(text, [text], [[text]], [text])])
    page.locator(".pairs a", has_text="1–0").click()
    expect(page.locator(".permalink")).to_have_text(text)
    page.locator(".permalink").click()
    page.reload()
    expect(page.locator(".permalink")).to_have_text(text)
    places = [
        *("h1", "#overview h4", "#overview tbody th", "#overview li", ".exam .name", ".lead b"),
        *(".pairs thead th", ".slices tbody a[href]", "h4.stem", ".options .text", ".excerpt"),
        *(".scores tbody th", ".passage p", ".passage cite span", ".neighbour p", ".words li"),
        *(".parts tbody th", ".note", ".evidence pre", ".settings dd"),
    ]
    for place in places:
        assert text in page.locator(place).all_text_contents(), place
    assert page.title() == text and text in page.locator(".runs .commands pre").text_content()
    assert page.locator("img").count() == 0


def test_it_fits_a_phone(show, make_exam, make_run):
    long = "unbroken" * 20
    exam = make_exam([(long, [long] * 10, "A")], name=long)
    evidence = {"q1": {"note": long, "dropped": [long], "parts": {long: [1] * 10}}}
    page = show(
        [
            make_run(exam, [range(10)], system=f"{long}{n}", evidence=evidence, commands=[long])
            for n in range(8)
        ]
    )
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for place in ("h4.stem", ".options .text", ".note", ".intervals circle", ".commands pre"):
        box = page.locator(place).first.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 360, place


def test_it_follows_the_systems_theme_until_the_reader_chooses(show, runs):
    page = show(runs)

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="light and dark").click()
    assert not is_dark()


@pytest.fixture(scope="module")
def shared_report(tmp_path_factory, make_exam, make_run):
    """Two exams. On dev, `seeded` misses every third question, and q12 repeats q2."""
    stems = [f"Why is number {2 if n == 12 else n} here?" for n in range(1, 13)]
    metadata = {f"q{n}": {"subject": "physics" if n % 2 else "biology"} for n in range(1, 13)}
    rows = [(stem, ["iron", "wood"], "A") for stem in stems]
    rows[0] = (stems[0], ["iron of three words", "wood"], "A")
    dev = make_exam(rows, metadata=metadata)
    story = [replace(q, context="Nadia keeps bees.") for q in dev.questions[4:6]]
    dev = replace(dev, questions=(*dev.questions[:4], *story, *dev.questions[6:]))
    passages = [
        {"id": f"{label}{n}", "text": f"On {label}. " + "Filler words. " * 90, "scores": {label: 1}}
        for label in "AB"
        for n in range(3)
    ]
    evidence = {q.id: {"passages": passages} for q in dev.questions}
    runs = [
        make_run(dev, [RIGHT, RIGHT, WRONG] * 4, system="seeded", seed=1),
        make_run(dev, [[7, 1], [7, 1], [1, 7]] * 4, system="seeded", seed=2),
        make_run(dev, [RIGHT] * 12, system="finder", evidence=evidence),
        make_run(make_exam([("Elsewhere?", ["x", "y"], "A")], split="test"), [RIGHT]),
    ]
    workspace = Workspace(tmp_path_factory.mktemp("shared"))
    exam = {"exam_hash": runs[0].manifest.exam_hash, "dataset": "exam", "split": "dev"}
    flags = duplicates_within(dev)
    save_audit(workspace, Audit(**exam, questions=12, checked={"duplicate": 12}, flags=flags))
    return write_report(workspace, judge(runs), workspace.root / "report.html")[0].as_uri()


@pytest.fixture(scope="module", params=[(1280, 800), (320, 640)], ids=["desktop", "phone"])
def tab(request, browser):
    viewport = dict(zip(("width", "height"), request.param, strict=True))
    page = browser.new_page(viewport=viewport, offline=True)
    page.set_default_timeout(20_000)
    yield page
    page.close()


@pytest.fixture
def visit(tab, shared_report):
    """Load a link afresh, as someone who was sent it would."""
    faults = []
    tab.on("pageerror", record := lambda fault: faults.append(fault))

    def load(link=""):
        tab.goto("about:blank")
        tab.goto(link if link.startswith("file:") else shared_report + link)
        tab.wait_for_selector(".exam:not([hidden]) .question[aria-busy=false]")
        return tab

    yield load
    tab.remove_listener("pageerror", record)
    assert not faults


def expect_at_top(page, selector):
    """Just under the top bar, or as near as the end of the page allows."""
    page.wait_for_function(
        """selector => {
          const gap = document.querySelector(selector).getBoundingClientRect().top
            - document.querySelector(".bar").offsetHeight;
          const atEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
          return gap > -4 && (gap < 20 || atEnd);
        }""",
        arg=selector,
    )


def top_bar(page, name):
    return page.locator("#sections").get_by_role("link", name=name)


def test_a_question_survives_a_reload_and_going_away(visit):
    page = visit()
    page.locator(".list a", has_text="number 3 ").click()
    for leave in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        page.locator(".passage").last.scroll_into_view_if_needed()
        expect(stem(page)).not_to_be_in_viewport()
        leave()
        expect(stem(page)).to_have_text("Why is number 3 here?")
        expect(stem(page)).to_be_in_viewport()


@pytest.mark.parametrize("section", ["audit-0", "runs-0", "leaderboard-1"])
def test_a_sections_id_leads_to_it(visit, section):
    page = visit(f"#{section}")
    expect(page.locator(f"#{section}")).to_be_visible()
    expect_at_top(page, f"#{section}")


def test_the_address_holds_all_that_is_shown(visit):
    page = visit()
    page.select_option("[name=slice]", "subject: biology")
    page.select_option("[name=wrong]", "seeded")
    page.fill("[name=search]", "why")
    page.keyboard.press("Enter")
    page.keyboard.press("j")
    page.get_by_label("Seed of seeded").select_option("seed 2")
    page.get_by_role("button", name="B wood").click()
    expect(page.get_by_role("button", name="B wood", pressed=True)).to_be_focused()
    top_bar(page, "Leaderboard").click()
    expect_at_top(page, "#leaderboard-0")
    links = [page.url]
    for control in (top_bar(page, "Questions"), page.locator(".permalink")):
        control.click()
        links.append(page.url)
    for link in links:
        page = visit(link)
        expect(page.get_by_role("status")).to_have_text("2 of 12 questions")
        expect(page.locator("[name=search]")).to_have_value("why")
        expect(page.locator(".permalink")).to_have_text("q12")
        expect(page.locator(".scores .picked").first).to_have_text("7 (chosen)")
        expect(page.locator(".passage p").first).to_contain_text("On B.")
    page.keyboard.press("k")
    expect(page.locator(".passage p").first).to_contain_text("On A.")
    assert "seed.seeded=2" in page.url


def test_back_undoes_a_change_of_exam_or_filter_and_the_focus_stays(visit):
    page = visit()
    chooser = page.get_by_role("combobox", name="Exam")
    page.select_option("[name=wrong]", "seeded")
    chooser.focus()
    chooser.select_option("exam test")
    expect(stem(page)).to_have_text("Elsewhere?")
    expect(chooser).to_be_focused()
    page.go_back()
    expect(chooser).to_have_value("exam dev")
    expect(page.get_by_role("status")).to_have_text("4 of 12 questions")
    page.go_back()
    expect(page.get_by_role("status")).to_have_text("12 questions")
    if page.viewport_size["width"] > 720:  # a phone has only the menu
        page.get_by_role("link", name="exam test").press("Enter")
        expect(stem(page)).to_have_text("Elsewhere?")
        expect(page.get_by_role("link", name="exam test")).to_be_focused()


def test_a_link_to_what_the_report_lacks_says_so(visit):
    page = visit()
    for name in ("right", "wrong", "slice", "outcome", "exam"):
        page.evaluate("link => location.hash = link", f"{name}=no-{name}&search=why")
        expect(page.locator(".question:visible")).to_contain_text(f"“no-{name}”")
        expect(page.get_by_role("status")).to_have_text("0 of 12 questions")
        expect(page.locator(".problem")).to_be_in_viewport()
    for link in ("seed.seeded=lost", "option.finder=lost", "seed.lost=1", "section=lost"):
        page.evaluate("link => location.hash = link", f"q=q1&{link}")
        expect(page.get_by_role("alert")).to_contain_text(["“lost”"])
    page = visit("#wrong=lost")
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("status")).to_have_text("12 questions")


def test_a_flagged_question_leads_to_its_flag_and_its_match(visit):
    page = visit()
    page.locator("#audit-0").get_by_role("link", name="q12").click()
    expect(page.locator(".flag")).to_contain_text("Audit: Duplicates · q2")
    expect(page.locator(".flag .match")).to_contain_text("Why is number 2 here?")
    expect(page.locator(".flag")).to_be_in_viewport()
    expect(page.locator("[name=slice] :checked")).to_have_text("Duplicates (1)")
    page.locator(".flag a").click()
    expect(page.locator(".permalink")).to_have_text("q2")


def test_a_slices_tile_leads_to_its_misses_and_back(visit):
    page = visit()
    tile = page.locator("#slices-0 tr", has_text="physics").locator(".tile a").last
    tile.click()
    expect(page.locator(".list .meta > :first-child")).to_have_text(["q3", "q9"])
    expect(page.locator("[name=slice] :checked")).to_have_text("physics (6)")
    page.go_back()
    expect(tile).to_be_in_viewport()
    row = page.locator("#slices-0 tr", has_text="short-answer")
    expect(row).to_contain_text("at most two words")
    row.locator("th a").click()
    expect(page.locator("[name=slice] :checked")).to_have_text("short-answer (11)")
    expect(page.locator(".filter-note:visible")).to_contain_text("at most two words")


def test_a_reading_passage_is_shown_and_searched(visit):
    page = visit("#search=BEES+why")
    expect(page.locator(".list .meta > :first-child")).to_have_text(["q5", "q6"])
    expect(page.get_by_role("region", name="Reading passage")).to_have_text("Nadia keeps bees.")


def test_nothing_is_cut_off_without_a_hint(visit):
    page = visit()
    expect(page.locator(".choices button")).to_have_text(["Airon of three words✓ key", "Bwood"])
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    for control in page.locator(".bar :is(a, select, button):visible").all():
        expect(control).to_be_in_viewport(ratio=1)
    tables = page.locator(".scroll:visible").evaluate_all(
        """boxes => boxes.map(box => [
          box.scrollWidth > box.clientWidth + 1,
          getComputedStyle(box, "::before").content.includes("more columns"),
        ])"""
    )
    assert all(is_cut == has_hint for is_cut, has_hint in tables)
    assert any(is_cut for is_cut, _ in tables) == (width == 320)


def test_a_large_exam_keeps_its_figures_and_says_what_is_left_out(
    show, runs, workspace, monkeypatch
):
    monkeypatch.setattr("qa_bench.page.questions.MOST_QUESTIONS", 120)
    page = show([open_run(save_run(workspace, run).path) for run in runs], "#q=q120")
    expect(page.locator(".left-out")).to_contain_text("all 300 questions, but the page lists only")
    expect(page.locator(".count")).to_have_text("120 questions")
    expect(page.locator(".pairs")).to_contain_text("50–100")
    expect(page.locator(".question")).to_contain_text("Passage 120.")


def test_gold_passages_failures_replies_and_costs(show, faulty):
    def model(request):
        stem = request["messages"][-1]["content"].rpartition("Question:")[2]
        return says(
            "Hard to say." if len(stem) % 5 == 0 else f"{AWKWARD} Answer: A", reasoning="Hm."
        )

    faulty.script = [model]
    settings = {"endpoint": faulty.address, "model": "m", "price": "1,2"}
    settings |= {"retriever": "lucene", "passages": 1}
    run = qb.run_system("reader", settings=settings, controls=True, label="mine")
    retrievals = [qb.retrieve(name) for name in ("lucene", "random")]
    page = show([*find_runs(Workspace(Path()), ["reader"]), *retrievals])
    shown = page.locator(".exam:not([hidden])")
    expect(shown.locator(".lead")).to_contain_text("Ceilings (^) are not in the running")
    expect(shown.locator("[data-section=why]")).to_contain_text("Lost in reading")
    for plot in ("recall", "cost"):
        expect(shown.locator(f".scatter.{plot} .dot")).to_have_count(4)
    missed = [
        id_
        for id_, gold in run.gold.items()
        if run.evidence[id_]["passages"][0]["id"] not in {passage.id for passage in gold}
        if "A" not in run.exam.key[id_] or "unanswered" in run.evidence[id_]
    ]
    shown.locator("[name=failure]").select_option("mine: none")
    expect(shown.locator(".count")).to_have_text(f"{len(missed)} of 80 questions")
    expect(shown.locator(".question")).to_contain_text("missed", ignore_case=True)
    expect(shown.locator(".question")).to_contain_text(run.gold[missed[0]][0].text)
    shown.locator(".clear").click()
    shown.locator("[name=unanswered]").select_option("mine")
    expect(shown.locator(".count")).to_have_text(
        f"{run.manifest.counts['unanswered']} of 80 questions"
    )
    expect(shown.locator(".question")).to_contain_text("Hard to say.")
    page.locator("#exam").select_option("starter dev retrieval")
    expect(shown.locator(".scores")).to_contain_text("Ranks of the gold passages")
    expect(shown.locator("[data-section=leaderboard]")).to_contain_text("nDCG@10")


def test_a_cell_of_evidence_read_links_to_misses_that_the_corpus_lacks_too(show):
    asked = {"A": "iron", "B": "tin", "answer": "B"}
    rows = [
        {"question": "Magnets attract?", **asked, "evidence": "Tin is a soft metal."},
        {"question": "What do magnets attract?", **asked, "evidence": "No corpus says this."},
    ]
    texts = ["Magnets attract iron.", "Tin is a soft metal."]
    index = [{"id": f"p{n}", "text": text} for n, text in enumerate(texts)]
    page = show([qb.run("lucene", rows, index=index, settings={"top": 1})])
    page.locator("a[href*='none+read']").dispatch_event("click")
    expect(page.locator(".count")).to_contain_text("2")
    assert page.locator("[name=failure]").input_value().endswith("none read")


def test_part_of_an_f1_is_no_tie(workspace, browser):
    qb.run(lambda _: "in October 1973", [{"question": "When?", "answer": "October 1973"}])
    page = browser.new_page(offline=True)
    page.goto(qb.report(measures="F1")[0].absolute().as_uri())
    expect(page.locator(".question")).to_contain_text("F1 0.80")
