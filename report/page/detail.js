// The panel under the map, which shows the evidence of a finding or of a span.
import { addBullets, addNote, addWords } from "./elements.js";
import { addFlames } from "./flames.js";
import { chosenFinding, chosenSpan, clearChoice } from "./selection.js";
import { addLink, follow } from "./state.js";
import { asMoment, capitalised, rankRange } from "./text.js";

/** @param {Place} place @param {Anomaly} anomaly @param {number} finding */
function addEvidence(place, anomaly, finding) {
    place.append("h3").text(`Finding ${finding + 1}: ${anomaly.headline}`);
    addBullets(place, anomaly.evidence);
    addWords(place.append("p"), `What to try: ${anomaly.advice}`);
}

/** @param {Place} panel @param {Contents} contents @param {number} finding */
function showFinding(panel, { anomalies, map }, finding) {
    addEvidence(panel, anomalies.anomalies[finding], finding);
    const graph = map?.flames.findings[finding];
    if (map && graph) addFlames(panel, map.flames, [graph], false);
}

/** @param {Place} panel @param {RankMap} map @param {Anomaly[]} anomalies @param {Span} span */
function showSpan(panel, map, anomalies, span) {
    const [start, end] = [span.firstStep, span.endStep]
        .map((step) => Math.min(map.start_s + step * map.step_s, map.end_s));
    const [first, last] = [map.bands[span.firstBand].first_rank, map.bands[span.endBand - 1].last_rank];
    const holds = (/** @type {number} */ band) => band >= span.firstBand && band < span.endBand;
    panel.append("h3").text(`${capitalised(rankRange(first, last))} from ${asMoment(start)} to ${asMoment(end)}`);
    addLink(panel.append("p"), first === last ? "Its own figures" : "Their own figures, rank by rank",
        first === last ? { rank: first, at: "rank" } : { find: `${first}-${last}`, rank: null, at: "ranks" });
    const meanwhile = d3.range(map.finding_bands.length)
        .filter((finding) => anomalies[finding].start_s < end && anomalies[finding].end_s > start);
    if (!meanwhile.length) addNote(panel, "No outlined finding falls in this time.");
    for (const finding of meanwhile) {
        const bands = map.finding_bands[finding];
        if (!bands.length || bands.some(holds)) addEvidence(panel, anomalies[finding], finding);
        else addNote(panel, `Meanwhile on other ranks, finding ${finding + 1}: ${anomalies[finding].headline}`);
    }
    addFlames(panel, map.flames, map.flames.cells.filter((cell) =>
        holds(cell.row * map.flames.bands_per_row) && cell.step >= span.firstStep && cell.step < span.endStep), true);
}

/** @param {Place} section @param {Contents} contents */
export function addDetail(section, contents) {
    const clear = section.append("button").attr("id", "clear").text("Clear the selection").on("click", () => {
        clearChoice();
        section.node().focus({ preventScroll: true });
    });
    const panel = section.append("div").attr("id", "detail").attr("aria-live", "polite");
    follow("detail", ["finding", "span"], () => {
        const { map, anomalies } = contents;
        const [span, finding] = [map && chosenSpan(map), chosenFinding(contents)];
        panel.text("");
        clear.property("hidden", !(span || finding >= 0));
        if (map && span) showSpan(panel, map, anomalies.anomalies, span);
        else if (finding >= 0) showFinding(panel, contents, finding);
    });
}
