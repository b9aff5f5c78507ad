"""What a reader can do with the page: find, sort and keep the place, with a mouse, the keys or a finger."""
import re

import pytest

from browser import FAULTS
from lab import by, eventually

TAB, ENTER, SHIFT, ESCAPE, RIGHT, DOWN = "\ue004", "\ue007", "\ue008", "\ue00c", "\ue014", "\ue015"
SLOW_HOST = ["--ranks=2048", "--ranks-per-host=8", "--length=3s", "--fault=slow-core:1000-1007:1-2:0.6"]


def seconds(text):
    number, unit = text.split()
    return float(number) * {"s": 1, "ms": 1e-3}[unit]


def facts(page, panel):
    return dict(zip(page.texts(f"{panel} dt"), page.texts(f"{panel} dd")))


def test_a_healthy_rank_in_a_slow_row_has_its_own_figures(page, lab):
    page.open_synthetic(*SLOW_HOST)
    truth = by("rank", lab.report("summary")["per_rank"])
    for rank, is_slow in (999, False), (1000, True):
        page.search("find", f" Rank {rank}")
        assert page.text("#rank h3") == f"Rank {rank} on {truth[rank]['host']}"
        assert seconds(facts(page, "#rank")["in calls"]) == pytest.approx(truth[rank]["mpi_s"], rel=0.01)
        assert any(path.get_attribute("d") for path in page.all("#rank .cells :not(.speed0)")) == is_slow
        assert ("Finding 1" in page.text("#rank")) == is_slow


def test_ranks_are_found_by_range_and_by_host(page):
    page.open_synthetic(*SLOW_HOST)
    for typed, ranks in (("NODE12", range(96, 104)), ("7 - 9, 2047", [7, 8, 9, 2047]), ("de255", range(2040, 2048)),
                         ("node[1, 3-3]", [*range(8, 16), 24, 25])):
        page.search("find", typed)
        assert page.column("ranks", "rank") == [str(rank) for rank in ranks]
    page.search("find", "2048")
    assert "no such rank" in page.text("#ranks .search") and not page.column("ranks", "rank")


def test_a_table_sorts_all_its_rows_by_value(page):
    page.open_synthetic(*SLOW_HOST)
    page.click("[data-table=ranks] th button", "outside calls")
    assert sorted(map(int, page.column("ranks", "rank")[:8])) == list(range(1000, 1008))
    page.click("[data-table=hosts] th button", "host")
    page.click("[data-table=hosts] th button", "host")
    assert page.column("hosts", "host")[:2] == ["node255", "node254"]
    assert not page.all("table:not(:has(th button))")


def test_any_function_is_found_and_opens_its_callers_and_callees(page):
    page.open_synthetic(*FAULTS)
    assert "synthetic_converged" not in page.column("hotspots", "function")
    page.search("search", "CONVERGED")
    page.click("[data-table=hotspots] td a", "synthetic_converged")
    assert page.column("hotspots.callers", "function") == ["synthetic_main"]
    assert page.column("hotspots.callees", "time") == [facts(page, "#function")["with callees"]]
    page.click("#function td a", "MPI_Allreduce")
    assert page.column("hotspots.callers", "function") == ["synthetic_converged"]


def test_a_reload_and_back_show_the_same(page):
    def shown():
        return page.text("main"), page.all("input[name=find]")[0].get_attribute("value")

    page.open_synthetic(*FAULTS)
    states = [shown()]
    for step in (lambda: page.drag((0.3, 0.1), (0.5, 0.4)), lambda: page.click(".finding:nth-of-type(2)"),
                 lambda: page.search("find", "node2"), lambda: page.click("[data-table=ranks] td a", "9"),
                 lambda: page.click("[data-table=hotspots] th button", "function")):
        step()
        assert shown() not in states
        states.append(shown())
    page.load()
    assert shown() == states.pop()
    while states:
        page.browser.back()
        eventually(lambda: shown() == states[-1])
        states.pop()


def test_an_address_that_makes_no_sense_does_no_harm(page):
    page.open_synthetic(*FAULTS)
    page.load("about:blank")
    page.load(page.file.as_uri() + "#span=99,999,0,0&finding=x&rank=<h6>&function=<h6>&sort.ranks=no&at=%27")
    assert page.texts("#detail h3")[0].startswith("Ranks 0–15 from 0.0 s") and not page.all("h6")


def test_a_level_drag_selects_its_row_and_the_answer_is_in_a_small_window(page):
    page.resize(1280, 720)
    page.open_synthetic(*FAULTS)
    page.drag((0.26, 5.5 / 16), (0.57, 5.5 / 16))
    assert re.fullmatch(r"Rank 5 from 3\.\d s to [67]\.\d s", page.texts("#detail h3")[0])
    tops = [page.script(f"return document.querySelector('{part}').getBoundingClientRect().top")
            for part in ("#area", "#detail")]
    assert 0 < tops[0] < tops[1] < 560
    page.click("#clear")
    assert not page.text("#detail") and not page.all(".selection")[0].is_displayed()


def test_the_keys_alone_work_the_map_and_the_flame_graph(page):
    def tab_to(selector):
        for _ in range(40):
            page.press(TAB)
            if page.script("return document.activeElement.matches(arguments[0])", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    page.open_synthetic(*FAULTS)
    tab_to("#map > svg")
    page.press(DOWN * 6, RIGHT * 15)
    page.press(SHIFT, RIGHT * 10)
    assert page.texts("#detail h3")[0].startswith("Rank 5 from 3.0 s to 5.2 s")
    tab_to("#chosen-stacks svg")
    page.press(DOWN, DOWN, ENTER)
    assert len(page.all("#chosen-stacks .frame")) == 3 and "of the time" in page.text("#chosen-stacks .caption")
    page.press(ESCAPE)
    assert len(page.all("#chosen-stacks .frame")) > 3 and page.script("return document.activeElement.tagName") == "svg"
    page.all("#calltree [aria-expanded=true]")[0].send_keys(ENTER)
    assert len(page.all("#calltree tbody tr")) == 1
    page.press(ENTER)
    assert len(page.all("#calltree tbody tr")) > 1
    page.script("document.activeElement.id = 'before'")
    page.resize(900, 700)
    eventually(lambda: not page.all("#before"))
    assert page.script("return document.activeElement.matches('#calltree td button')")


def test_on_a_phone_labels_can_be_read_a_tap_selects_and_a_swipe_scrolls(page):
    page.resize(420, 800)
    page.open_synthetic(*FAULTS)
    assert page.script("return document.documentElement.scrollWidth") <= 420
    assert page.script("""
        const scale = ({ a, b }) => Math.hypot(a, b);
        return d3.min([...document.querySelectorAll("main svg text")].filter((text) => text.checkVisibility()),
            (text) => parseFloat(getComputedStyle(text).fontSize) * scale(text.getScreenCTM()));""") >= 9
    page.script("document.querySelector('#area').scrollIntoView({block: 'center'})")
    before, start = page.script("return window.scrollY"), page.point(0.5, 0.9)
    for kind, rise in ("touchStart", 0), ("touchMove", 40), ("touchMove", 80), ("touchMove", 120), ("touchCancel", 0):
        points = [] if kind == "touchCancel" else [{"x": start["x"], "y": start["y"] - rise}]
        page.devtools("Input.dispatchTouchEvent", type=kind, touchPoints=points)
    eventually(lambda: page.script("return window.scrollY") > before)
    assert "span" not in page.browser.current_url
    page.script("document.querySelector('#area').scrollIntoView({block: 'center'})")
    for kind, points in ("touchStart", [page.point(0.4, 5.5 / 16)]), ("touchEnd", []):
        page.devtools("Input.dispatchTouchEvent", type=kind, touchPoints=points)
    eventually(lambda: page.texts("#detail h3")[0].startswith("Rank 5 from 4."))


def test_the_page_is_dark_on_a_dark_screen_and_light_on_paper(page):
    def brightness(selector, name):
        return sum(map(int, re.findall(r"\d+", page.all(selector)[0].value_of_css_property(name))[:3])) / 3

    page.open_synthetic(*FAULTS)
    for media, is_dark in ("screen", True), ("print", False):
        page.devtools("Emulation.setEmulatedMedia", media=media,
                      features=[{"name": "prefers-color-scheme", "value": "dark"}])
        assert (brightness("h1", "color") > 200, brightness("#map .speed0", "fill") < 100) == (is_dark, is_dark)
    assert not page.all("nav")[0].is_displayed()
