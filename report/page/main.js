// Lays out the page: the verdict, the map with its evidence, and then the reports.
import { showFinding, showSpan } from "./detail.js";
import { addBullets, addNote, addSection } from "./elements.js";
import { addMap } from "./map.js";
import { addReports } from "./sections.js";
import { asCount, asShare, asTerm, asTime, capitalised, counted } from "./text.js";

/** Further findings are folded away, which keeps the map on the first screen. */
const SHOWN_FINDINGS = 4;

/** @param {Place} place @param {Anomaly} anomaly @param {number} finding
 * @param {(finding: number) => void} onFinding */
function addFinding(place, anomaly, finding, onFinding) {
    const button = place.append("button").datum(finding).attr("class", "finding").on("click", onFinding);
    button.append("b").text(finding + 1);
    button.append("span").text(capitalised(anomaly.headline));
    button.append("small").text(asTerm(anomaly.cause));
}

/** A bottleneck has no place on the map, so its evidence stands with it.
 * @param {Place} place @param {Bottleneck} bottleneck */
function addBottleneck(place, bottleneck) {
    const details = place.append("details").attr("class", "bottleneck").property("open", true);
    details.append("summary").text(capitalised(bottleneck.headline));
    addBullets(details, bottleneck.evidence);
    details.append("p").text(`What to try: ${bottleneck.advice}`);
}

/** @param {Contents["anomalies"]} result */
function verdictOf(result) {
    const count = (result.anomalies_count ?? result.anomalies.length) + result.bottlenecks.length;
    if (!count) return result.lead[0];
    if (result.anomalies[0]?.cause === "hang") return "The job hung";
    const findings = counted(count, "finding");
    return `${findings} cost the job ${asTime(result.lost_s)} of ${asTime(result.wall_s)} (${
        asShare(result.lost_s / result.wall_s)})`;
}

/** @param {Contents} contents @param {(finding: number) => void} onFinding */
function addVerdict(contents, onFinding) {
    const { anomalies, bottlenecks, anomalies_count: all } = contents.anomalies;
    const troubled = anomalies.length + bottlenecks.length > 0;
    const section = d3.select("main").append("section").attr("id", "verdict").classed("troubled", troubled);
    section.append("h1").text(verdictOf(contents.anomalies));
    section.append("p").text(contents.summary.lead.join(" "));
    if (!troubled) addBullets(section, contents.anomalies.observations);
    bottlenecks.forEach((bottleneck) => addBottleneck(section, bottleneck));
    let /** @type {Place} */ list = section;
    anomalies.forEach((anomaly, finding) => {
        if (finding === SHOWN_FINDINGS) {
            list = section.append("details");
            list.append("summary").text(counted(anomalies.length - finding, "lesser finding"));
        }
        addFinding(list, anomaly, finding, onFinding);
    });
    if (all) addNote(list, `These are the first ${anomalies.length} of ${asCount(all)}. The JSON report has them all.`);
    if (!contents.warnings.length) return;
    const warnings = section.append("details").attr("id", "warnings").property("open", !contents.summary.complete);
    warnings.append("summary").text(counted(contents.warnings.length, "warning"));
    addBullets(warnings, contents.warnings);
}

/** @param {Contents} contents */
function addFindingsAndMap(contents) {
    const { map, anomalies: { anomalies } } = contents;
    /** @param {number} chosen */
    function mark(chosen) {
        d3.selectAll(".finding").attr("aria-pressed", (finding) => finding === chosen);
        markOnMap?.(chosen);
    }
    /** @param {number} finding */
    function onFinding(finding) {
        mark(finding);
        showFinding(panel, contents, finding);
        if (d3.event) panel.node()?.scrollIntoView({ block: "nearest" });
    }
    addVerdict(contents, onFinding);
    const section = addSection("map", "Ranks over time");
    const banded = map?.bands.some((band) => band.last_rank > band.first_rank);
    const hint = `Drag over the map${anomalies.length ? ", or click a finding," : ""} for the evidence and the stacks.`;
    if (map) addNote(section, banded ? `Each row shows the slowest of its ranks. ${hint}` : hint);
    else addNote(section, "Not observed: no rank has a summary.");
    const markOnMap = map && addMap(section, map, contents, onFinding, (span) => {
        mark(-1);
        showSpan(panel, map, anomalies, span);
    });
    const panel = section.append("div").attr("id", "detail").attr("aria-live", "polite");
    if (anomalies.length) onFinding(0);
}

/** @param {Contents} contents */
function addPage(contents) {
    document.title = `JSI: ${contents.summary.command ?? contents.summary.run}`;
    d3.select("#command").text(contents.summary.command);
    d3.select("#version").text(contents.version);
    addFindingsAndMap(contents);
    addReports(contents);
}

addPage(JSON.parse(d3.select("#data").text()));
