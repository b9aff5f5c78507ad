// The hotspots: a search of all functions, and a panel on the chosen one.
import { barColumn, timeColumns } from "./charts.js";
import { addFacts, addNote, addPanel, addSearch } from "./elements.js";
import { explainTimeInCalls } from "./sections.js";
import { follow, stateOf } from "./state.js";
import { addEmptyTable, addTable, functionColumn, nameColumn, noteCut, numberColumn } from "./table.js";
import { asFunction, asPlace, asShare, asTime, counted, siteOf } from "./text.js";
import { neighboursOf, nodesOf } from "./tree.js";

/** @param {Row} row */
function intervalOf(row) {
    if (row.kind === "call") return "timed";
    return row.self_s > 0 ? `${asTime(row.self_low_s)} to ${asTime(row.self_high_s)}` : null;
}

/** @param {Row} row */
const originOf = ({ name, module, lines: [line] }) =>
    (line && line.function !== name ? `from ${siteOf(line)}` : asPlace(line?.location) ?? module);

/** @param {Place} section @param {Row} hotspots @param {Contents} contents */
function explainMissingFunctions(section, hotspots, { anomalies, summary }) {
    const listed = new Set(hotspots.functions.map((/** @type {Row} */ row) => row.name));
    const missing = anomalies.anomalies.find((anomaly) => anomaly.function && !listed.has(anomaly.function));
    if (!missing || !String(summary.promoted_ranks)) return;
    addNote(section, `Finding ${anomalies.anomalies.indexOf(missing) + 1} lies in ${asFunction(missing.function)}, `
        + "which is not listed here. This estimate uses planned windows only: samples of a rank that is traced for "
        + "being slow would bias it.");
}

/** Functions of one name in several files are one in the call tree.
 * @param {Place} panel @param {string} name @param {Row[]} namesakes @param {Row[]} nodes */
function showFunction(panel, name, namesakes, nodes) {
    const neighbours = neighboursOf(nodes, name);
    panel.append("h3").append("code").text(name);
    if (!namesakes.length && neighbours.total_s === null)
        addNote(panel, "No planned sample shows this function, so the whole job's estimate has no time for it.");
    for (const row of namesakes)
        addFacts(panel, [["self", asTime(row.self_s)], ["95% interval", intervalOf(row)],
            ["with callees", asTime(row.total_s)], ["in", row.module]]);
    const columns = panel.append("div").attr("class", "columns");
    for (const [key, title] of /** @type {const} */ ([["callers", "Called from"], ["callees", "It calls"]]))
        addTable(columns, title, neighbours, key,
            [functionColumn("function"), ...timeColumns(neighbours[key], "total_s")]);
    const lines = namesakes.flatMap((row) => row.lines).filter((line) => line.location);
    addTable(panel, "Its costliest lines", { lines }, "lines",
        [nameColumn("line", siteOf), ...timeColumns(lines, "self_s")]);
}

/** @param {Place} section @param {Contents} contents */
export function addHotspots(section, contents) {
    const hotspots = /** @type {Row} */ (contents.hotspots);
    const /** @type {Row[]} */ all = hotspots.functions;
    const nodes = nodesOf(contents.calltree);
    explainTimeInCalls(section, contents.summary);
    explainMissingFunctions(section, hotspots, contents);
    const count = addSearch(section, "search", "Find a function, a source file or a library", { function: null });
    const panel = addPanel(section, "function");
    const fill = addEmptyTable(section, "Self time, summed over ranks and threads", "hotspots", [
        functionColumn("function"), nameColumn("mostly", originOf),
        numberColumn("share", "share", asShare), numberColumn("self", "self_s", asTime),
        barColumn(all, "self_s", asTime,
            { interval: ["self_low_s", "self_high_s"], style: (row) => (row.kind === "call" ? "mpi" : "program") }),
        { title: "95% interval", text: intervalOf, value: (row) => row.self_high_s, number: true },
        numberColumn("with callees", "total_s", asTime),
    ]);
    noteCut(section, hotspots, "functions");
    follow("hotspots", ["search"], () => {
        const words = (stateOf("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
        const found = all.filter((row) => words.every((word) =>
            [row.name, row.module, asPlace(row.lines[0]?.location)].some((text) =>
                text?.toLowerCase().includes(word))));
        count.text(found.length ? counted(found.length, "function") : "No such function took time that was measured.");
        fill(found);
    });
    follow("function", ["function"], () => {
        const name = stateOf("function");
        panel.text("").property("hidden", !name);
        if (name) showFunction(panel, name, all.filter((row) => row.name === name), nodes);
    });
}
