// A section for each report. Its opening words are those of the report's text.
import { addEfficiencyTree, addMatrix, addResidentSizes, barColumn } from "./charts.js";
import { addBullets, addNote, addSection, addTable, nameColumn, numberColumn, textColumn } from "./elements.js";
import { asFunction, asPlace, asRanks, asShare, asSize, asTerm, asText, asTime, asWords, capitalised } from "./text.js";

const RANK_COLUMNS = [numberColumn("rank", "rank", asText), nameColumn("host", (row) => asText(row.host))];

/** `MPI_Recv in solve (halo.c:42)` or `loop in solve`, as far as the row has these parts. @param {Row} row */
function siteOf(row) {
    const names = [row.call ?? row.kind, asFunction(row.function)].filter(Boolean).join(" in ");
    const place = asPlace(row.location);
    return names && place ? `${names} (${place})` : names || place;
}

/** A time with its bar. @param {Row[]} rows */
const timeColumns = (rows, key = "time_s") => [numberColumn("time", key, asTime), barColumn(rows, key, asTime)];

/** A piece of advice is a text, or a site with a text. Names keep their case, so no sentence begins with one.
 * @param {Row | string} row */
function adviceSentence(row) {
    const text = typeof row === "string" ? row : `${siteOf(row) ? `at ${siteOf(row)}: ` : ""}${row.text}`;
    return capitalised(text.replace(/^`/, "the command `")).replace(/\.?$/, ".");
}

/** @param {Place} section @param {Row} result */
function addAdvice(section, { advice }) {
    if (!advice?.length) return;
    section.append("h3").text("What to try");
    addBullets(section, advice.map(adviceSentence));
}

/** @param {Place} section @param {Row} hotspots @param {Contents} contents */
function explainMissingFunctions(section, hotspots, { anomalies, summary }) {
    const listed = new Set(hotspots.functions.map((/** @type {Row} */ row) => row.name));
    const missing = anomalies.anomalies.find((anomaly) => anomaly.function && !listed.has(anomaly.function));
    if (!missing || !String(summary.promoted_ranks)) return;
    addNote(section, `Finding ${anomalies.anomalies.indexOf(missing) + 1} lies in ${asFunction(missing.function)}, `
        + "which is not listed here. This estimate uses planned windows only: samples of a rank that is traced for "
        + "being slow would bias it.");
}

/** @param {Row} hotspots @param {Contents} contents */
function addHotspots(hotspots, contents) {
    const section = addSection("hotspots", "Hotspots", hotspots.lead);
    explainMissingFunctions(section, hotspots, contents);
    const /** @type {Row[]} */ all = hotspots.functions;
    const functions = all.filter((row) => row.self_s > 0);
    const interval = (/** @type {Row} */ row) =>
        (row.kind === "call" ? "timed" : `${asTime(row.self_low_s)} to ${asTime(row.self_high_s)}`);
    const origin = (/** @type {Row} */ { name, module, lines: [line] }) =>
        (line && line.function !== name ? `from ${siteOf(line)}` : asPlace(line?.location) ?? module);
    addTable(section, "Self time, summed over ranks and threads", { ...hotspots, functions }, "functions", [
        nameColumn("function", (row) => asFunction(row.name)),
        nameColumn("mostly", origin),
        numberColumn("share", "share", asShare),
        numberColumn("self", "self_s", asTime),
        barColumn(functions, "self_s", asTime,
            { interval: ["self_low_s", "self_high_s"], style: (row) => (row.kind === "call" ? "mpi" : "program") }),
        { title: "95% interval", text: interval, number: true },
        numberColumn("with callees", "total_s", asTime),
    ]);
}

/** @param {Row} io */
function addFiles(io) {
    if (!io.files.length) return;
    addTable(addSection("io", "Files", io.lead), "Summed over ranks", io, "files", [
        nameColumn("file", (row) => row.path), ...timeColumns(io.files),
        numberColumn("reads", "reads"), numberColumn("read", "bytes_read", asSize),
        numberColumn("writes", "writes"), numberColumn("written", "bytes_written", asSize),
    ]);
}

/** @param {Row} comm */
function addCommunication(comm) {
    if (!comm.sites.length) return;
    const section = addSection("comm", "Communication", comm.lead);
    const columns = section.append("div").attr("class", "columns");
    const sizeClass = (/** @type {Row} */ { least_bytes: least, most_bytes: most }) =>
        (least === most ? asSize(least) : `${asSize(least)} to ${asSize(most) ?? "any size"}`);
    addMatrix(columns, comm);
    addTable(columns, "Message sizes", comm, "sizes", [
        { title: "size", text: sizeClass },
        numberColumn("messages", "messages"), numberColumn("share", "share", asShare),
        barColumn(comm.sizes, "share", d3.format(".0%")),
    ]);
    addTable(section, "Call sites, summed over ranks", comm, "sites", [
        nameColumn("site", (row) => row.label), ...timeColumns(comm.sites),
        numberColumn("above quickest", "wait_s", asTime),
        numberColumn("calls", "count"), numberColumn("bytes", "bytes", asSize),
    ]);
    addNote(section, "Time above the quickest call is a rough measure of waiting; Waits has the better one. "
        + "Bytes are those that the calls were given, also for MPI_PROC_NULL, to which no message goes.");
    addAdvice(section, comm);
}

/** @param {Row} waits */
function addWaits(waits) {
    const section = addSection("waits", "Waits", waits.lead);
    const mixed = waits.waits.some((/** @type {Row} */ row) => row.basis !== waits.basis);
    addTable(section, "Who waits for whom", waits, "waits", [
        numberColumn("rank", "rank", asText), numberColumn("waits for", "caused_by", asText),
        textColumn("pattern", "pattern", asTerm), nameColumn("site", siteOf), ...timeColumns(waits.waits),
        ...(mixed ? [textColumn("basis", "basis")] : []),
        nameColumn("the late rank is in", (row) => asFunction(row.late_code?.function)),
    ]);
    const title = waits.basis === "traced" ? "The critical path"
        : "The busiest rank at each time, as an estimate of the critical path";
    addTable(section, title, waits, "critical_path", [
        numberColumn("rank", "rank", asText), nameColumn("code", (row) => siteOf(row) ?? "not observed"),
        numberColumn("share", "share", asShare), ...timeColumns(waits.critical_path),
    ]);
}

/** A tree beside what its factors mean in this run. @param {Place} section @param {string} title
 * @param {Row} values @param {Row[]} factors */
function addFactors(section, title, values, factors) {
    const columns = section.append("div").attr("class", "columns");
    addEfficiencyTree(columns, title, values);
    addBullets(columns.append("div").attr("class", "beside"),
        factors.filter((row) => row.meaning).map((row) => row.meaning));
}

/** @param {Row} efficiency */
function addEfficiency(efficiency) {
    const section = addSection("efficiency", "Efficiency", efficiency.lead);
    addNote(section, "Each factor is the product of the two below it, and 1 is ideal.");
    const /** @type {Row[]} */ factors = efficiency.factors;
    addFactors(section, "The whole job", efficiency, factors.filter((row) => !/^(mpi|openmp)/.test(row.name)));
    for (const [part, title] of [["mpi", "Between ranks: MPI"], ["openmp", "Between a rank's threads: OpenMP"]]) {
        const own = factors.filter((row) => row.name.startsWith(`${part}_`));
        if (own.length) addFactors(section, title, efficiency[part], own);
    }
    addAdvice(section, efficiency);
}

/** @param {Row} regions */
function addRegions(regions) {
    const /** @type {Row[]} */ all = regions.regions;
    const [named, constructs] = [true, false].map((wanted) => all.filter((row) => (row.kind === "named") === wanted));
    const section = addSection("regions", named.length ? "Regions" : "OpenMP", regions.lead);
    addTable(section, "Named regions, summed over ranks", { regions: named }, "regions", [
        nameColumn("region", (row) => row.name), ...timeColumns(named), numberColumn("in MPI", "mpi_s", asTime),
        numberColumn("count", "count"), numberColumn("imbalance", "imbalance_s", asTime),
        numberColumn("slowest rank", "slowest_rank", asText),
    ]);
    const rest = { ...regions, regions: constructs };
    addTable(section, "Constructs, summed over ranks; work and waiting also over threads", rest, "regions", [
        nameColumn("construct", siteOf), ...timeColumns(constructs),
        numberColumn("count", "count"), numberColumn("work", "work_s", asTime),
        numberColumn("waiting", "wait_s", asTime), numberColumn("imbalance", "imbalance_s", asTime),
    ]);
    addAdvice(section, regions);
}

/** @param {Row} memory */
function addMemory(memory) {
    if (!memory.largest_ranks.length && !memory.sites.length) return;
    const section = addSection("memory", "Memory", memory.lead);
    const columns = section.append("div").attr("class", "columns");
    addResidentSizes(columns, memory);
    addTable(columns, "The largest ranks", memory, "largest_ranks", [
        ...RANK_COLUMNS, numberColumn("peak", "peak_rss_bytes", asSize), numberColumn("last", "last_rss_bytes", asSize),
        numberColumn("growth a second", "growth_bytes_per_s", asSize),
    ]);
    addTable(section, "Allocations, summed over ranks", memory, "sites", [
        nameColumn("site", siteOf), nameColumn("through", (row) => asFunction(row.through)),
        numberColumn("live at the peak", "live_at_peak_bytes", asSize),
        barColumn(memory.sites, "live_at_peak_bytes", asSize,
            { interval: ["live_at_peak_low_bytes", "live_at_peak_high_bytes"] }),
        numberColumn("at the end", "live_at_end_bytes", asSize), numberColumn("allocated", "allocated_bytes", asSize),
    ]);
    if (memory.allocations?.sample_bytes > 1)
        addNote(section, "Allocations are estimated from samples. The whiskers are 95% intervals.");
}

/** @param {Row} kernels */
function addKernels(kernels) {
    const section = addSection("kernels", "Kernels", kernels.lead);
    addTable(section, "Time on the devices, summed over ranks", kernels, "kernels", [
        nameColumn("kernel", (row) => asFunction(row.name)), nameColumn("mostly from", siteOf),
        numberColumn("share", "share", asShare), ...timeColumns(kernels.kernels), numberColumn("launches", "count"),
        numberColumn("each", "mean_s", asTime),
    ]);
    addTable(section, "Transfers", kernels, "transfers", [
        textColumn("direction", "direction", asWords), nameColumn("mostly from", siteOf),
        numberColumn("bytes", "bytes", asSize), barColumn(kernels.transfers, "bytes", asSize),
        numberColumn("count", "count"), numberColumn("time", "time_s", asTime),
        numberColumn("a second", "bytes_per_s", asSize),
    ]);
    addTable(section, "Where the hosts waited", kernels, "waits",
        [nameColumn("site", siteOf), ...timeColumns(kernels.waits), numberColumn("count", "count")]);
    addTable(section, "The idlest devices, by each rank's own work", kernels, "devices", [
        ...RANK_COLUMNS, nameColumn("device", (row) => `${row.device}: ${row.name}`),
        numberColumn("busy", "busy_s", asTime), numberColumn("idle", "idle_share", asShare),
    ]);
}

/** @param {Contents} contents */
function addRun({ summary, anomalies, map }) {
    const section = addSection("run", "The run");
    const start = new Date(summary.start_unix_s * 1000);
    const facts = Object.entries({
        command: summary.command, folder: summary.run, MPI: summary.mpi,
        start: start.toJSON()?.replace("T", " ").replace(/\..*/, " UTC"),
        "traced by plan": asRanks(String(summary.selected_ranks)) || "no rank",
        "traced for being slow": asRanks(String(summary.promoted_ranks)) || "no rank",
        settings: Object.entries(summary.settings).filter(([key, text]) => text && key !== "period_s")
            .map(([key, text]) => `--${key.replaceAll("_", "-")}${text === true ? "" : `=${text}`}`),
    });
    const lines = section.append("table").selectAll("tr").data(facts.filter(([, text]) => text)).join("tr");
    lines.append("th").text(([name]) => name);
    lines.append("td").attr("class", "words").selectAll("span").data(([, texts]) => [texts].flat()).join("span")
        .text((text) => `${text} `);
    const columns = section.append("div").attr("class", "columns");
    addTable(columns, "The ranks with the most and the least time outside MPI", summary, "extreme_ranks", [
        ...RANK_COLUMNS, numberColumn("outside MPI", "compute_s", asTime), numberColumn("in MPI", "mpi_s", asTime),
        textColumn("ended", "ended"),
    ]);
    addTable(columns, "The slowest ranks", map ?? {}, "slowest_ranks",
        [...RANK_COLUMNS, numberColumn("speed, of the baseline", "mean_speed", asShare)]);
    if (!anomalies.anomalies.length && !anomalies.bottlenecks.length) return;
    section.append("h3").text("What was observed");
    addBullets(section, anomalies.observations);
}

/** @param {Contents} contents */
export function addReports(contents) {
    if (contents.hotspots) addHotspots(contents.hotspots, contents);
    if (contents.io) addFiles(contents.io);
    if (contents.comm) addCommunication(contents.comm);
    if (contents.waits && contents.summary.rank_count > 1) addWaits(contents.waits);
    if (contents.efficiency) addEfficiency(contents.efficiency);
    if (contents.regions) addRegions(contents.regions);
    if (contents.memory) addMemory(contents.memory);
    if (contents.kernels) addKernels(contents.kernels);
    addRun(contents);
}
