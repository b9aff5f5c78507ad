"""What the page of `jsireport html` shows. test_page_use.py has what a reader can do with it."""
import os
import re
import shutil

import pytest

from browser import FAULTS
from lab import BUILD, MPIS, by, tool


def test_the_verdict_comes_first_and_has_the_figures_of_the_other_formats(page, lab):
    page.open_synthetic(*FAULTS)
    assert page.all("main > *:not(noscript)")[0].get_attribute("id") == "verdict"
    headlines = [anomaly["headline"] for anomaly in lab.report("anomalies")["anomalies"]]
    assert [text.lower() for text in page.texts(".finding span")] == [text.lower() for text in headlines]
    assert page.texts(".finding small") == ["slower code", "core taken"]
    line = next(line for line in lab.run(["jsireport", "hotspots", "measurement"]).stdout.splitlines()
                if " to " in line and "synthetic_stencil" in line)
    _, _, share, self_time, _, interval, total = page.texts("#hotspots tbody tr:first-child td")
    assert f"{share} {self_time} {interval} {total} synthetic_stencil" in " ".join(line.split())
    assert len(page.all("#hotspots .interval")) == 2
    assert len(page.all("#matrix g > g > rect")) == len(lab.report("comm")["pairs"])
    assert "Load balance" in page.text("#efficiency") and "Mike Bostock" in page.text("footer")


def test_the_map_shows_and_outlines_the_planted_faults(page):
    page.open_synthetic(*FAULTS)
    cells = page.cells(16)
    assert [rank for rank, row in enumerate(cells) if "#" in row] == [5, 12, 13, 14, 15]
    area, outline = page.all("#area")[0].rect, page.all("#map .outline.chosen")[0].rect
    assert (outline["x"] - area["x"]) / area["width"] == pytest.approx(3 / 12, abs=0.03)
    assert (outline["y"] - area["y"]) / area["height"] == pytest.approx(5 / 16, abs=0.02)
    assert all(page.all(f"path.{kind}")[0].get_attribute("d") for kind in ("planned", "promoted"))


def test_a_click_on_a_finding_shows_its_evidence_and_stacks(page):
    page.open_synthetic(*FAULTS)
    page.all(".finding")[1].click()
    assert "updatedb (pid" in page.text("#detail") and "synthetic_extra_work" not in page.text("#detail")
    page.all(".badge")[-1].click()
    assert page.texts("#chosen-stacks .grown") == ["synthetic_extra_work"]
    assert "synthetic_stencil" in page.text("#baseline-stacks") and "extra_work" not in page.text("#baseline-stacks")
    page.all("#chosen-stacks .grown")[0].click()
    assert page.texts("#chosen-stacks .frame") == ["synthetic_main", "all", "synthetic_extra_work"]


def test_a_drag_shows_that_spans_stacks_or_that_there_are_none(page):
    page.open_synthetic(*FAULTS)
    page.drag((0.3, 5.2 / 16), (0.55, 5.8 / 16))
    assert page.texts("#detail h3")[0].startswith("Rank 5 from 3.") and "Finding 1" in page.text("#detail")
    assert page.texts("#chosen-stacks .grown") == ["synthetic_extra_work"]
    page.drag((0.1, 0.2 / 16), (0.2, 2.5 / 16))
    assert page.texts("#detail h3")[0].startswith("Ranks 0–2 from 1.") and "Finding" not in page.text("#detail")
    assert "Not observed" in page.text("#chosen-stacks") and not page.all("#chosen-stacks .frame")


def test_the_reports_explain_themselves_in_words(page):
    page.open_synthetic(*FAULTS)
    assert "synthetic_extra_work" not in page.texts("#hotspots td")
    assert "Finding 1 lies in synthetic_extra_work, which is not listed" in page.text("#hotspots .note")
    assert "MPI_PROC_NULL" in page.text("#comm .note") and "waiting" not in page.texts("#comm th")
    assert all(int(button.split()[1]) > 3 for button in page.texts(".more:not([hidden])"))
    for button in page.all(".more:not([hidden])"):
        page.browser.execute_script("arguments[0].click()", button)
    assert "wait at a collective" in page.texts("#waits td") and "nxn" not in page.text("main")
    assert any("wait for the last to arrive" in text for text in page.column("waits.patterns", "meaning"))
    assert "Waits" in page.texts("#comm li a") and "jsireport waits" not in page.text("main")
    advice = page.texts("#comm h3 + ul li, #efficiency h3 + ul li")
    assert len(advice) > 1 and all(text[0].isupper() and text.endswith(".") for text in advice)


def test_a_promoted_window_stands_out_on_the_darkest_and_the_palest_cells(page):
    def luminance(colour):
        parts = ((int(part) / 255 + 0.055) / 1.055 for part in re.findall(r"\d+", colour))
        return sum(weight * part ** 2.4 for weight, part in zip((0.2126, 0.7152, 0.0722), parts))

    page.open_synthetic(*FAULTS)
    fill, edge = (luminance(page.all("path.promoted")[0].value_of_css_property(name)) for name in ("fill", "stroke"))
    brown, pale = luminance("rgb(143, 45, 4)"), luminance("rgb(228, 238, 246)")
    assert (fill + 0.05) / (brown + 0.05) > 3 and (pale + 0.05) / (edge + 0.05) > 3  # WCAG's contrast for graphics


def test_a_host_without_data_is_not_drawn_as_healthy(page, lab):
    lab.synthesize("--ranks=12", "--length=3s")
    for file in (lab.folder / "measurement").glob("node1.*"):
        file.unlink()
    page.open()
    assert ["".join(set(row[1:-1])) for row in page.cells(9)] == [*"....", " ", *"...."]
    assert "4-7" in page.all("#warnings")[0].text


def test_a_part_of_a_run_has_its_own_page(page, lab):
    lab.synthesize(*FAULTS)
    page.open("--ranks=8-15", "--from=7.5s")
    assert page.texts(".finding small") == ["core taken"]


def test_a_hung_job_says_so_first(page):
    page.open_synthetic("--ranks=8", "--length=40s", "--fault=hang:2-2:5-40:1")
    assert page.text("h1") == "The job hung"
    assert {row[:7] + "".join(set(row[8:])) for row in page.cells(8)} == {".......h"}
    assert page.column("status.groups", "ranks") == ["2", "0-1,3-7"]


def test_one_slow_host_of_hundreds_is_seen_in_a_small_page(page):
    page.open_synthetic("--ranks=2048", "--ranks-per-host=8", "--length=3s", "--fault=slow-core:1000-1007:1-2:0.6")
    assert [row for row, cells in enumerate(page.cells(128)) if "#" in cells] == [1000 // 16]
    assert "node125" in page.text(".finding") and page.file.stat().st_size < 1.5e6
    assert page.column("waits.culprit_hosts", "host")[0] == "node125"
    assert 1000 <= int(page.column("waits.culprits", "rank")[0]) <= 1007
    assert "–" not in page.column("waits.waits", "waits for")


def test_a_programs_name_stays_text(page, lab):
    name = "<img src=x onerror=alert(1)><!--<script>{{d3}}&amp;"
    argument = "</script><h6>\"'\\"
    shutil.copy("/bin/sleep", lab.folder / name)
    lab.run(["jsirun", "--", "sh", "-c", 'exec "$0" 0.3', f"./{name}", argument])
    page.open()
    assert name in page.text("#command") and name in page.browser.title and not page.all("img, h6")


def test_a_functions_name_stays_text(page, lab):
    name = "</script><h6>&amp;"
    (lab.folder / "names").write_text(f"synthetic_stencil {name}\n")
    lab.run(["objcopy", "--redefine-syms=names", "--strip-debug", BUILD / "bench/synthesize", "synthesize"])
    lab.run(["./synthesize", "--ranks=4", "--length=2s", "measurement"])
    page.open()
    page.drag((0.01, 0.01), (0.99, 0.99))
    assert name in page.texts("#hotspots td") and name in page.texts("#chosen-stacks .frame") and not page.all("h6")


def test_openmp_and_allocations_are_shown_where_they_were_measured(page, lab):
    program = lab.build("teams.c", "-fopenmp", "-DWITH_MPI", compiler=tool("mpicc", MPIS[0]))
    lab.profile(1, "--openmp --memory", program, "uneven")
    page.open()
    assert set(by("kind", lab.report("regions")["regions"])) == {
        construct.split()[0] for construct in page.texts("#regions td:first-child")}
    assert "Allocations" in page.text("#memory h3") and not page.all("#kernels")


def test_kernels_are_shown_with_their_launches_and_the_hosts_waits(page, lab, opencl):
    lab.profile(1, "--gpu", opencl, "count")
    page.open()
    cells = page.texts("#kernels td")
    assert {"relax", "shift", "to device", "from device"} <= set(cells)
    assert any(cell.startswith("clFinish in ") for cell in cells)


def test_waits_name_the_late_code_and_an_estimated_path_is_called_one(page, lab):
    page.open_synthetic(*FAULTS)
    assert "as an estimate of the critical path" in page.text("#waits h3")
    shutil.rmtree(lab.folder / "measurement")
    lab.profile(2, "--full", lab.build("delays.c"), "wait", 50)
    page.open()
    assert "The critical path" in page.texts("#waits h3")
    site, late = (page.column("waits.waits", title)[0] for title in ("site", "the late rank is in"))
    assert site.startswith("MPI_Wait in ") and late == lab.report("waits")["waits"][0]["late_code"]["function"]


def test_a_healthy_run_has_no_selection_and_an_account_that_adds_up(page, lab):
    page.open_synthetic("--ranks=8", "--length=5s")
    assert page.text("h1").startswith("No anomaly") and not page.text("#detail")
    assert sum(float(share[:-1]) for share in page.column("time.parts", "share")) == pytest.approx(100, abs=1)


def test_a_flame_graph_has_the_time_that_ranks_spend_off_their_cores_in_mpi(page, lab):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    lab.profile(2, "--full", *one_cpu, lab.build("delays.c"), "wait", 100, OMPI_MCA_mpi_yield_when_idle="1")
    page.open()
    page.drag((0.001, 0.01), (0.999, 0.99))
    drawn = page.script("""
        const widths = (selector) => d3.sum(document.querySelectorAll(selector), (box) => box.width.baseVal.value);
        return widths("#chosen-stacks .mpi rect") / widths("#chosen-stacks .frame:first-child rect");""")
    mean = lab.report("summary")["mean_rank"]
    assert mean["mpi_s"] > 0.25 * mean["wall_s"] and drawn == pytest.approx(mean["mpi_s"] / mean["wall_s"], abs=0.1)


def test_a_finding_counts_its_samples_once(page):
    page.open_synthetic(*FAULTS)
    assert len(re.findall(r"\d samples", page.text("#detail"))) == 1


def test_several_runs_give_a_plot_of_their_scaling(page, lab):
    runs = [f"on-{ranks}" for ranks in (2, 8, 4)]
    for run in runs:
        lab.run([BUILD / "bench/synthesize", f"--ranks={run[3:]}", "--length=2s", run])
    page.open("--strong", of=runs)
    assert "efficiency of strong scaling is 25%" in page.text("h1")
    assert page.column("scaling.runs", "computation scaling") == ["1.00", "0.50", "0.25"]
    heights = [dot.rect["y"] for dot in page.all(".series0 circle")]
    assert (heights[1] - heights[0]) / (heights[2] - heights[1]) == pytest.approx(2, abs=0.2)


def test_a_sites_store_gives_its_hosts_and_jobs(page, lab):
    lab.run([BUILD / "bench/month", "store", 2000, 200, 1], XDG_CACHE_HOME=str(lab.folder / "cache"))
    page.open(of=["store"])
    worst = lab.report("hosts", of="store")["hosts"][0]
    assert page.column("hosts", "host")[0] == worst["host"] == "node0010"
    page.click("#hosts td a", worst["host"])
    assert set(page.column("evidence", "host")) == {worst["host"]}
    page.search("jobs", "PROGRAM17 ")
    assert {name[:9] for name in page.column("jobs", "program")} == {"program17"}


def test_several_processes_write_the_page_that_one_does(page, lab, mpi):
    page.open_synthetic(*FAULTS)
    alone = page.text("main"), page.cells(16)
    page.file.unlink()
    lab.run([tool("mpirun", mpi), "-np", 3, "jsireport", "html", "--mpi", "-o", page.file, "measurement"])
    page.load()
    assert (page.text("main"), page.cells(16)) == alone


def test_a_file_that_cannot_be_written_is_an_error(lab):
    lab.synthesize("--ranks=2", "--length=1s")
    for path in "no/such/folder.html", "/dev/full":
        error = lab.run(["jsireport", "html", "-o", path, "measurement"], status=1).stderr
        assert f"cannot write {path}" in error or "D3 was missing" in error
