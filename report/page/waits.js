// The waits: by pattern, by call site, by who is waited for, and pair by pair.
import { timeColumns } from "./charts.js";
import { addNote } from "./elements.js";
import { addTable, hostColumn, nameColumn, numberColumn, rankColumn, textColumn } from "./table.js";
import { asFunction, asShare, asTerm, asTime, siteOf } from "./text.js";

/** @type {Record<string, string>} */
const PATTERN_MEANINGS = {
    late_sender: "A receive waits for a message that has not been sent yet.",
    late_receiver: "A send waits for the other rank to begin its receive.",
    wait_at_barrier: "Ranks wait in a barrier for the last to arrive.",
    wait_at_nxn: "In a call such as MPI_Allreduce, where all need data from all, ranks wait for the last to arrive.",
    late_broadcast: "Ranks wait in a broadcast or a scatter for the root to arrive.",
    early_reduce: "The root of a reduction or a gather waits for the others to arrive.",
};

/** @param {Row[]} rows */
const shareAndTime = (rows) => [numberColumn("share", "share", asShare), ...timeColumns(rows)];

/** The list without the rows whose late rank is not known. @param {Row} waits @param {string} key @param {string} by */
const whereKnown = (waits, key, by) =>
    ({ ...waits, [key]: waits[key].filter((/** @type {Row} */ row) => row[by] !== null) });

/** @param {Place} section @param {Row} waits */
function addCulprits(section, waits) {
    const columns = section.append("div").attr("class", "columns");
    const [ranks, hosts] = [whereKnown(waits, "culprits", "rank"), whereKnown(waits, "culprit_hosts", "host")];
    addTable(columns, "Ranks that are waited for", ranks, "culprits",
        [rankColumn("rank"), ...shareAndTime(ranks.culprits)]);
    if (waits.host_count > 1)
        addTable(columns, "Hosts that are waited for", hosts, "culprit_hosts",
            [hostColumn("host"), ...shareAndTime(hosts.culprit_hosts)]);
    const unknown = waits.culprits.find((/** @type {Row} */ row) => row.rank === null);
    if (unknown)
        addNote(section, `For ${asTime(unknown.time_s)} of the waiting (${asShare(unknown.time_s / waits.wait_s)}), `
            + "the data do not say which rank was late. A run with jsirun --full does.");
}

/** @param {Place} section @param {Row} waits */
export function addWaits(section, waits) {
    const pattern = textColumn("pattern", "pattern", asTerm);
    addTable(section, "Kinds of waiting, and their shares of the ranks' time", waits, "patterns",
        [pattern, nameColumn("meaning", (row) => PATTERN_MEANINGS[row.pattern]), ...shareAndTime(waits.patterns)]);
    addTable(section, "By call site", waits, "sites",
        [nameColumn("site", siteOf), pattern, ...shareAndTime(waits.sites)]);
    addCulprits(section, waits);
    const pairs = whereKnown(waits, "waits", "caused_by");
    const mixed = pairs.waits.some((/** @type {Row} */ row) => row.basis !== waits.basis);
    addTable(section, "Who waits for whom", pairs, "waits", [
        rankColumn("rank"), rankColumn("waits for", "caused_by"), pattern, nameColumn("site", siteOf),
        ...timeColumns(pairs.waits), ...(mixed ? [textColumn("basis", "basis")] : []),
        nameColumn("the late rank is in", (row) => asFunction(row.late_code?.function)),
    ]);
    const title = waits.basis === "traced" ? "The critical path"
        : "The busiest rank at each time, as an estimate of the critical path";
    addTable(section, title, waits, "critical_path",
        [rankColumn("rank"), nameColumn("code", (row) => siteOf(row) ?? "not observed"),
            ...shareAndTime(waits.critical_path)]);
}
