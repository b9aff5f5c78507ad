// The top of a run's page: what slowed the job, and what that cost.
import { addBullets, addNote, addWarnings, addWords } from "./elements.js";
import { chooseFinding, chosenFinding } from "./selection.js";
import { follow } from "./state.js";
import { asCount, asShare, asTerm, asTime, capitalised, counted } from "./text.js";

/** Further findings are folded away, which keeps the map on the first screen. */
const SHOWN_FINDINGS = 4;

/** @param {Place} place @param {Anomaly} anomaly @param {number} finding */
function addFinding(place, anomaly, finding) {
    const button = place.append("button").datum(finding).attr("class", "finding").on("click", chooseFinding);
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
    addWords(details.append("p"), `What to try: ${bottleneck.advice}`);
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

/** @param {Place} section @param {Contents} contents */
export function addVerdict(section, contents) {
    const { anomalies, bottlenecks, anomalies_count: all, past } = contents.anomalies;
    const troubled = anomalies.length + bottlenecks.length > 0;
    const heading = verdictOf(contents.anomalies);
    section.classed("troubled", troubled || Boolean(past?.is_slower)).append("h1").text(heading);
    section.append("p").text(contents.summary.lead.join(" "));
    if (past?.headline && past.headline !== heading) section.append("p").text(past.headline);
    if (!troubled) addBullets(section, contents.anomalies.observations);
    bottlenecks.forEach((bottleneck) => addBottleneck(section, bottleneck));
    let /** @type {Place} */ list = section;
    anomalies.forEach((anomaly, finding) => {
        if (finding === SHOWN_FINDINGS) {
            list = section.append("details").property("open", chosenFinding(contents) >= finding);
            list.append("summary").text(counted(anomalies.length - finding, "lesser finding"));
        }
        addFinding(list, anomaly, finding);
    });
    if (all) addNote(list, `These are the first ${anomalies.length} of ${asCount(all)}. The JSON report has them all.`);
    addWarnings(section, contents.warnings, !contents.summary.complete);
    follow("findings", ["finding", "span"], () =>
        section.selectAll(".finding").attr("aria-pressed", (finding) => finding === chosenFinding(contents)));
}
