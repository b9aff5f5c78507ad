// A section for each report. Its opening words are those of the report's text.
import { addEfficiencyTree, addMatrix, addResidentSizes, barColumn } from "./charts.js";
import { addBullets, addNote, addSection, addTable, numberColumn, textColumn } from "./elements.js";
import { asFunction, asPlace, asShare, asSize, asText, asTime, asWords } from "./text.js";

const RANK_COLUMNS = [numberColumn("rank", "rank", asText), textColumn("host", "host")];

/** `MPI_Recv in solve (halo.c:42)`, as far as the row has these parts. @param {Row} row */
function siteOf(row) {
    const names = [row.call, asFunction(row.function)].filter(Boolean).join(" in ");
    const place = asPlace(row.location);
    return names && place ? `${names} (${place})` : names || place;
}

/** A time with its bar. @param {Row[]} rows */
const timeColumns = (rows, key = "time_s") => [numberColumn("time", key, asTime), barColumn(rows, key, asTime)];

/** A piece of advice is a text, or a site with a text. @param {Place} section @param {Row} result */
function addAdvice(section, { advice }) {
    if (!advice?.length) return;
    section.append("h3").text("What to try");
    addBullets(section, advice.map((/** @type {Row | string} */ row) =>
        (typeof row === "string" ? row : [siteOf(row), row.text].filter(Boolean).join(": "))));
}

/** @param {Row} hotspots */
function addHotspots(hotspots) {
    const section = addSection("hotspots", "Hotspots", hotspots.lead);
    const /** @type {Row[]} */ all = hotspots.functions;
    const functions = all.filter((row) => row.self_s > 0);
    const interval = (/** @type {Row} */ row) =>
        (row.kind === "call" ? "timed" : `${asTime(row.self_low_s)} to ${asTime(row.self_high_s)}`);
    const origin = (/** @type {Row} */ { name, module, lines: [line] }) =>
        (line && line.function !== name ? `from ${siteOf(line)}` : asPlace(line?.location) ?? module);
    addTable(section, "Self time, summed over ranks and threads", { ...hotspots, functions }, "functions", [
        textColumn("function", "name", asFunction),
        { title: "mostly", text: origin },
        numberColumn("share", "share", asShare),
        numberColumn("self", "self_s", asTime),
        barColumn(functions, "self_s", asTime,
            { interval: ["self_low_s", "self_high_s"], style: (row) => (row.kind === "call" ? "mpi" : "program") }),
        { title: "95% interval", text: interval, number: true },
        numberColumn("with callees", "total_s", asTime),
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
    ]);
    addTable(section, "Call sites, summed over ranks", comm, "sites", [
        { title: "site", text: siteOf }, ...timeColumns(comm.sites), numberColumn("waiting", "wait_s", asTime),
        numberColumn("calls", "count"), numberColumn("bytes", "bytes", asSize),
    ]);
    addAdvice(section, comm);
}

/** @param {Row} waits */
function addWaits(waits) {
    const section = addSection("waits", "Waits", waits.lead);
    addTable(section, "Who waits for whom", waits, "waits", [
        textColumn("pattern", "pattern", asWords), numberColumn("rank", "rank", asText),
        numberColumn("for", "caused_by", asText), { title: "site", text: siteOf }, ...timeColumns(waits.waits),
        textColumn("basis", "basis"), textColumn("late in", "late_function", asFunction),
    ]);
    addTable(section, "The critical path", waits, "critical_path", [
        numberColumn("rank", "rank", asText), { title: "code", text: siteOf }, numberColumn("share", "share", asShare),
        ...timeColumns(waits.critical_path),
    ]);
    addAdvice(section, waits);
}

/** @param {Row} efficiency */
function addEfficiency(efficiency) {
    const section = addSection("efficiency", "Efficiency", efficiency.lead);
    const columns = section.append("div").attr("class", "columns");
    addEfficiencyTree(columns, "The whole job", efficiency);
    // Without threads, MPI's factors are the whole job's.
    if (efficiency.openmp.parallel !== null) {
        addEfficiencyTree(columns, "MPI's part", efficiency.mpi);
        addEfficiencyTree(columns, "OpenMP's part", efficiency.openmp);
    }
    const words = columns.append("div");
    const /** @type {Row[]} */ factors = efficiency.factors;
    words.append("h3").text("What the factors mean");
    addBullets(words, factors.filter((row) => row.meaning).map((row) => `${asWords(row.name)}: ${row.meaning}`));
    addNote(words, "Each factor is the product of the two below it, and 100% is ideal.");
    addAdvice(words, efficiency);
}

/** @param {Row} regions */
function addRegions(regions) {
    const section = addSection("regions", "OpenMP", regions.lead);
    addTable(section, "Constructs, summed over ranks; work and waiting also over threads", regions, "regions", [
        textColumn("construct", "kind", asWords), { title: "place", text: siteOf }, ...timeColumns(regions.regions),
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
        { title: "site", text: siteOf }, numberColumn("live at the end", "live_at_end_bytes", asSize),
        barColumn(memory.sites, "live_at_end_bytes", asSize,
            { interval: ["live_at_end_low_bytes", "live_at_end_high_bytes"] }),
        numberColumn("live at the peak", "live_at_peak_bytes", asSize),
        numberColumn("allocated", "allocated_bytes", asSize),
    ]);
    if (memory.allocations?.sample_bytes > 1)
        addNote(section, "Allocations are estimated from samples. The whiskers are 95% intervals.");
}

/** @param {Row} kernels */
function addKernels(kernels) {
    const section = addSection("kernels", "Kernels", kernels.lead);
    addTable(section, "Kernels", kernels, "kernels",
        [textColumn("kernel", "name", asFunction), ...timeColumns(kernels.kernels), numberColumn("launches", "count")]);
    addTable(section, "Transfers", kernels, "transfers", [
        textColumn("direction", "direction", asWords), numberColumn("bytes", "bytes", asSize),
        barColumn(kernels.transfers, "bytes", asSize), numberColumn("count", "count"),
    ]);
}

/** @param {Contents} contents */
function addRun({ summary, anomalies, map }) {
    const section = addSection("run", "The run");
    const start = new Date(summary.start_unix_s * 1000);
    const facts = Object.entries({
        command: summary.command, folder: summary.run, MPI: summary.mpi,
        start: start.toJSON()?.replace("T", " ").replace(/\..*/, " UTC"),
        "traced ranks": String(summary.selected_ranks) || "none",
        "traced on turning slow": String(summary.promoted_ranks) || "none",
        settings: Object.entries(summary.settings).filter(([key, text]) => text && key !== "period_s")
            .map(([key, text]) => `--${key.replaceAll("_", "-")}${text === true ? "" : `=${text}`}`).join(" "),
    });
    const lines = section.append("table").selectAll("tr").data(facts.filter(([, text]) => text)).join("tr");
    lines.append("th").text(([name]) => name);
    lines.append("td").text(([, text]) => text);
    const columns = section.append("div").attr("class", "columns");
    addTable(columns, "The ranks that computed longest and shortest", summary, "extreme_ranks", [
        ...RANK_COLUMNS, numberColumn("computing", "compute_s", asTime), numberColumn("in MPI", "mpi_s", asTime),
        textColumn("ended", "ended"),
    ]);
    addTable(columns, "The slowest ranks", map ?? {}, "slowest_ranks",
        [...RANK_COLUMNS, numberColumn("speed, of the usual", "mean_speed", asShare)]);
    section.append("h3").text("What was observed");
    addBullets(section, anomalies.observations);
}

/** @param {Contents} contents */
export function addReports(contents) {
    if (contents.hotspots) addHotspots(contents.hotspots);
    if (contents.comm) addCommunication(contents.comm);
    if (contents.waits && contents.comm?.sites.length) addWaits(contents.waits);
    if (contents.efficiency) addEfficiency(contents.efficiency);
    if (contents.regions) addRegions(contents.regions);
    if (contents.memory) addMemory(contents.memory);
    if (contents.kernels) addKernels(contents.kernels);
    addRun(contents);
}
