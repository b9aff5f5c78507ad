// The sections that are little more than a report's tables.
import { addEfficiencyTree, addMatrix, addResidentSizes, barColumn, timeColumns } from "./charts.js";
import { addBullets, addFacts, addNote } from "./elements.js";
import { addTable, functionColumn, hostColumn, nameColumn, numberColumn, rankColumn, textColumn } from "./table.js";
import {
    asCount, asDate, asFunction, asRanks, asShare, asSize, asText, asTime, asWords, capitalised, siteOf,
} from "./text.js";

const RANK_COLUMNS = [rankColumn("rank"), hostColumn("host")];

const MIN_EXPLAINED_SHARE = 0.01;

const TIME_PARTS = Object.entries({
    running_s: "running outside calls", mpi_s: "in MPI or collectives", io_s: "in files", asleep_s: "asleep",
    waiting_for_cpu_s: "waiting for a CPU", waiting_for_device_s: "waiting for a device",
});

/** A piece of advice is a text, or a site with a text. Names keep their case, so no sentence begins with one.
 * @param {Row | string} row */
function adviceSentence(row) {
    const text = typeof row === "string" ? row : `${siteOf(row) ? `at ${siteOf(row)}: ` : ""}${row.text}`;
    return capitalised(text.replace(/^`(?=[^`]* --)/, "the command `")).replace(/\.?$/, ".");
}

/** @param {Place} section @param {Row} result */
function addAdvice(section, { advice }) {
    if (!advice?.length) return;
    section.append("h3").text("What to try");
    addBullets(section, advice.map(adviceSentence));
}

/** The account counts a wait for a CPU, a file or a device as that, and the other reports as the call that it is in.
 * @param {Place} section @param {Row} summary */
export function explainTimeInCalls(section, { time, mean_rank: { mpi_s: inCalls, wall_s: wall } }) {
    if (inCalls - time.mpi_s >= MIN_EXPLAINED_SHARE * wall)
        addNote(section, `Calls take ${asShare(inCalls / wall)} of the time. The top of the page gives ${
            asShare(time.mpi_s / wall)}, as it counts their waits for a CPU, a file or a device apart.`);
}

/** @param {Place} section @param {Row} status */
export function addStatus(section, status) {
    addTable(section, "Where the ranks were last seen", status, "groups", [
        nameColumn("ranks", (row) => String(row.ranks)),
        textColumn("state", "activity", (activity) => asWords(activity)?.replace("mpi", "MPI") ?? null),
        nameColumn("at", (row) => siteOf({ ...row, call: row.in_call })), textColumn("after", "after_call"),
        rankColumn("waiting for", "peer"), numberColumn("for", "for_s", asTime), textColumn("ended", "ended", asWords),
    ]);
}

/** @param {Place} section @param {Row} summary */
export function addTime(section, summary) {
    const parts = TIME_PARTS.filter(([key]) => summary.time[key] !== null)
        .map(([key, name]) =>
            ({ name, time_s: summary.time[key], share: summary.time[key] / summary.mean_rank.wall_s }));
    const columns = section.append("div").attr("class", "columns");
    addTable(columns, "The mean rank", { parts }, "parts",
        [nameColumn("part", (row) => row.name), numberColumn("share", "share", asShare), ...timeColumns(parts)]);
    addTable(columns, "Calls, summed over ranks", summary, "calls", [
        functionColumn("function"), numberColumn("time", "time_s", asTime), numberColumn("calls", "count"),
        numberColumn("sent", "bytes_sent", asSize),
    ]);
    explainTimeInCalls(section, summary);
}

/** @param {Place} section @param {Row} io */
export function addFiles(section, io) {
    addTable(section, "Summed over ranks", io, "files", [
        nameColumn("file", (row) => row.path), ...timeColumns(io.files),
        numberColumn("reads", "reads"), numberColumn("read", "bytes_read", asSize),
        numberColumn("writes", "writes"), numberColumn("written", "bytes_written", asSize),
    ]);
}

/** @param {Place} section @param {Row} comm @param {Row} summary */
export function addCommunication(section, comm, summary) {
    explainTimeInCalls(section, summary);
    const columns = section.append("div").attr("class", "columns");
    const sizeClass = (/** @type {Row} */ { least_bytes: least, most_bytes: most }) =>
        (least === most ? asSize(least) : `${asSize(least)} to ${asSize(most) ?? "any size"}`);
    addMatrix(columns, comm);
    addTable(columns, "Message sizes", comm, "sizes", [
        { title: "size", text: sizeClass, value: (row) => row.least_bytes },
        numberColumn("messages", "messages"), numberColumn("share", "share", asShare),
        barColumn(comm.sizes, "share", d3.format(".0%")),
    ]);
    addTable(section, "Call sites, summed over ranks", comm, "sites", [
        nameColumn("site", (row) => row.label), ...timeColumns(comm.sites),
        numberColumn("likely waiting", "wait_s", asTime),
        numberColumn("calls", "count"), numberColumn("bytes", "bytes", asSize),
    ]);
    addNote(section, "Likely waiting is the time beyond that of the quickest such call; Waits has a better measure. "
        + "Bytes are those that the calls were given, also for MPI_PROC_NULL, to which no message goes.");
    addAdvice(section, comm);
}

/** A tree beside what its factors mean in this run. @param {Place} section @param {string} title
 * @param {Row} values @param {Row[]} factors */
function addFactors(section, title, values, factors) {
    const columns = section.append("div").attr("class", "columns");
    addEfficiencyTree(columns, title, values);
    addBullets(columns.append("div").attr("class", "beside"),
        factors.filter((row) => row.meaning).map((row) => row.meaning));
}

/** @param {Place} section @param {Row} efficiency */
export function addEfficiency(section, efficiency) {
    addNote(section, "Each factor is the product of the two below it, and 1 is ideal.");
    const /** @type {Row[]} */ factors = efficiency.factors;
    addFactors(section, "The whole job", efficiency, factors.filter((row) => !/^(mpi|openmp)/.test(row.name)));
    for (const [part, title] of [["mpi", "Between ranks: MPI"], ["openmp", "Between a rank's threads: OpenMP"]]) {
        const own = factors.filter((row) => row.name.startsWith(`${part}_`));
        if (own.length) addFactors(section, title, efficiency[part], own);
    }
    addAdvice(section, efficiency);
}

/** @param {Place} section @param {Row} regions */
export function addRegions(section, regions) {
    const /** @type {Row[]} */ all = regions.regions;
    const [named, constructs] = [true, false].map((wanted) => all.filter((row) => (row.kind === "named") === wanted));
    addTable(section, "Named regions, summed over ranks", { named }, "named", [
        nameColumn("region", (row) => row.name), ...timeColumns(named), numberColumn("in calls", "mpi_s", asTime),
        numberColumn("count", "count"), numberColumn("imbalance", "imbalance_s", asTime),
        rankColumn("slowest rank", "slowest_rank"),
    ]);
    const rest = { ...regions, regions: constructs };
    addTable(section, "OpenMP constructs, summed over ranks; work and waiting also over threads", rest, "regions", [
        nameColumn("construct", siteOf), ...timeColumns(constructs),
        numberColumn("count", "count"), numberColumn("work", "work_s", asTime),
        numberColumn("waiting", "wait_s", asTime), numberColumn("imbalance", "imbalance_s", asTime),
    ]);
    addAdvice(section, regions);
}

/** @param {Place} section @param {Row} locks */
export function addLocks(section, locks) {
    addTable(section, "By call site, estimated from samples", locks, "sites", [
        nameColumn("wait", siteOf), ...timeColumns(locks.sites), numberColumn("threads", "threads"),
        numberColumn("each, of the run", "share", asShare),
    ]);
    addTable(section, "By thread", locks, "threads",
        [rankColumn("rank"), numberColumn("thread", "thread", asText), nameColumn("wait", siteOf),
            ...timeColumns(locks.threads)]);
}

/** @param {Place} section @param {Row} memory */
export function addMemory(section, memory) {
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

/** @param {Place} section @param {Row} kernels */
export function addKernels(section, kernels) {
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
    addTable(section, "The idlest devices", kernels, "devices", [
        ...RANK_COLUMNS, nameColumn("device", (row) => `${row.device}: ${row.name}`),
        numberColumn("busy", "busy_s", asTime), numberColumn("idle", "idle_share", asShare),
        numberColumn("MHz", "clock_mhz"), numberColumn("°C", "temperature_c"), numberColumn("W", "power_w"),
        textColumn("held down by", "throttle_reasons", (reasons) => reasons?.map(asWords).join(", ") || null),
    ]);
}

/** @param {Place} section @param {Contents} contents */
export function addRun(section, { summary, anomalies }) {
    const settings = Object.entries(summary.settings).filter(([key, text]) => text && key !== "period_s")
        .map(([key, text]) => `--${key.replaceAll("_", "-")}${text === true ? "" : `=${text}`}`);
    addFacts(section, Object.entries({
        command: summary.command, folder: summary.run, MPI: summary.mpi, "start (UTC)": asDate(summary.start_unix_s),
        "ranks read": asCount(summary.ranks_read),
        "traced by plan": asRanks(String(summary.selected_ranks)) || "no rank",
        "traced for being slow": asRanks(String(summary.promoted_ranks)) || "no rank", settings: settings.join(" "),
    }));
    if (!anomalies.anomalies.length && !anomalies.bottlenecks.length) return;
    section.append("h3").text("What was observed");
    addBullets(section, anomalies.observations);
}
