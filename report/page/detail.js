// The panel under the map, which shows the evidence of a finding or of a span.
import { addBullets, addNote, addWords } from "./elements.js";
import { addFlames } from "./flames.js";
import { asMoment, capitalised, rankRange } from "./text.js";

/** @param {Place} place @param {Anomaly} anomaly @param {number} finding */
function addEvidence(place, anomaly, finding) {
    place.append("h3").text(`Finding ${finding + 1}: ${anomaly.headline}`);
    addBullets(place, anomaly.evidence);
    addWords(place.append("p"), `What to try: ${anomaly.advice}`);
}

/** @param {Place} panel @param {Contents} contents @param {number} finding */
export function showFinding(panel, { anomalies, map }, finding) {
    addEvidence(panel.text(""), anomalies.anomalies[finding], finding);
    const graph = map?.flames.findings[finding];
    if (map && graph) addFlames(panel, map.flames, [graph]);
}

/** @param {Place} panel @param {RankMap} map @param {Anomaly[]} anomalies @param {Span} span */
export function showSpan(panel, map, anomalies, span) {
    const [start, end] = [span.firstStep, span.endStep]
        .map((step) => Math.min(map.start_s + step * map.step_s, map.end_s));
    const ranks = rankRange(map.bands[span.firstBand].first_rank, map.bands[span.endBand - 1].last_rank);
    const holds = (/** @type {number} */ band) => band >= span.firstBand && band < span.endBand;
    panel.text("").append("h3").text(`${capitalised(ranks)} from ${asMoment(start)} to ${asMoment(end)}`);
    const meanwhile = d3.range(map.finding_bands.length)
        .filter((finding) => anomalies[finding].start_s < end && anomalies[finding].end_s > start);
    if (!meanwhile.length) addNote(panel, "No outlined finding falls in this time.");
    for (const finding of meanwhile) {
        if (map.finding_bands[finding].some(holds)) addEvidence(panel, anomalies[finding], finding);
        else addNote(panel, `Meanwhile on other ranks, finding ${finding + 1}: ${anomalies[finding].headline}`);
    }
    addFlames(panel, map.flames, map.flames.cells.filter((cell) =>
        holds(cell.row * map.flames.bands_per_row) && cell.step >= span.firstStep && cell.step < span.endStep));
}
