// Lays out the page, and draws it again when the window changes.
import { addDetail } from "./detail.js";
import { addSections } from "./elements.js";
import { addHotspots } from "./functions.js";
import { addMap } from "./map.js";
import { addRanks } from "./ranks.js";
import { addScalingPage } from "./scaling.js";
import {
    addCommunication, addEfficiency, addFiles, addKernels, addLocks, addMemory, addRegions, addRun, addStatus, addTime,
} from "./sections.js";
import { followHistory, showPlace } from "./state.js";
import { addStorePage } from "./store.js";
import { addCallTree } from "./tree.js";
import { addVerdict } from "./verdict.js";
import { addWaits } from "./waits.js";

const REDRAW_AFTER_MS = 200;

/** @param {Contents} contents */
function addRunPage(contents) {
    const { summary, status, hotspots, calltree, io, comm, waits, regions, memory, kernels, locks } = contents;
    /** A report's section has its command's name, and opens with the words of its text.
     * @param {string} id @param {string} title @param {Row | false | undefined} result
     * @param {(section: Place, result: Row) => void} add @returns {Section | false | undefined} */
    const report = (id, title, result, add) =>
        result && { id, title, lead: result.lead, fill: (section) => add(section, result) };
    addSections([
        { id: "verdict", fill: (section) => addVerdict(section, contents) },
        {
            id: "map", title: "Map", heading: "Ranks over time",
            fill(section) {
                addMap(section, contents);
                addDetail(section, contents);
            },
        },
        report("status", "Status", status, addStatus),
        { id: "time", title: "Time", heading: "Where the time went", fill: (section) => addTime(section, summary) },
        { id: "ranks", title: "Ranks", heading: "Ranks and hosts", fill: (section) => addRanks(section, contents) },
        report("hotspots", "Hotspots", hotspots, (section) => addHotspots(section, contents)),
        report("calltree", "Call tree", calltree.nodes.length > 0 && calltree, (section) =>
            addCallTree(section, contents)),
        report("io", "Files", io?.files.length > 0 && io, addFiles),
        report("comm", "Communication", comm?.sites.length > 0 && comm, (section, result) =>
            addCommunication(section, result, summary)),
        report("waits", "Waits", summary.rank_count > 1 && waits, addWaits),
        report("efficiency", "Efficiency", contents.efficiency, addEfficiency),
        report("regions", "Regions", regions, addRegions),
        report("locks", "Locks", locks?.sites.length > 0 && locks, addLocks),
        report("memory", "Memory", memory?.largest_ranks.length + memory?.sites.length > 0 && memory, addMemory),
        report("kernels", "Devices", kernels, addKernels),
        { id: "run", title: "The run", fill: (section) => addRun(section, contents) },
    ]);
}

/** @param {Contents & Row} contents */
function addPage(contents) {
    const subject = contents.summary?.command ?? contents.summary?.run
        ?? (contents.scaling ? "scaling" : "hosts and jobs");
    const draw = () => (contents.scaling ? addScalingPage : contents.jobs ? addStorePage : addRunPage)(contents);
    document.title = `JSI: ${subject}`;
    d3.select("#command").text(subject);
    d3.select("#version").text(contents.version);
    draw();
    showPlace();
    followHistory();
    // Drawings are made for the room that they have, so that their letters keep their size.
    let [width, timer] = [window.innerWidth, 0];
    window.addEventListener("resize", () => {
        window.clearTimeout(timer);
        timer = window.setTimeout(() => {
            if (width === window.innerWidth) return;
            const controls = () => [...document.querySelectorAll("a, button, input, summary, [tabindex]")];
            const [top, focused] = [window.scrollY, controls().findIndex((each) => each === document.activeElement)];
            width = window.innerWidth;
            draw();
            /** @type {HTMLElement | undefined} */ (controls()[focused])?.focus({ preventScroll: true });
            window.scrollTo(0, top);
        }, REDRAW_AFTER_MS);
    });
    window.addEventListener("beforeprint", () => d3.selectAll("main details").property("open", true));
}

addPage(JSON.parse(d3.select("#data").text()));
