// The page of a site's store: its hosts by what they cost, and its jobs.
import { barColumn } from "./charts.js";
import { addNote, addSearch, addSections, addWarnings } from "./elements.js";
import { follow, stateOf } from "./state.js";
import { addEmptyTable, nameColumn, noteCut, numberColumn, observedColumns, textColumn } from "./table.js";
import { asCount, asDate, asShare, asTerm, asTime, counted } from "./text.js";

/** @param {number} seconds */
const asCoreHours = (seconds) => (seconds < 36000 ? (seconds / 3600).toFixed(1) : asCount(seconds / 3600));

/** A table of the rows that have all the words of a search.
 * @param {Place} section @param {string} title @param {Row[]} rows @param {Column[]} columns @param {string} hint */
function addSearchedTable(section, title, rows, columns, hint) {
    const name = section.attr("id");
    const count = addSearch(section, name, hint, {});
    const fill = addEmptyTable(section, title, name, observedColumns(rows, columns));
    const texts = rows.map((row) => columns.filter((column) => !column.number).map((column) => column.text?.(row))
        .join(" ").toLowerCase());
    follow(name, [name], () => {
        const words = (stateOf(name) ?? "").toLowerCase().split(/\s+/);
        const found = rows.filter((_, at) => words.every((word) => texts[at].includes(word)));
        count.text(counted(found.length, "row"));
        fill(found);
    });
}

const JOB_COLUMNS = [
    textColumn("start (UTC)", "start_unix_s", asDate), textColumn("job", "job_id"), textColumn("user", "user"),
    textColumn("program", "program"),
];

/** @param {Place} section @param {Row} ranking */
function addHostRanking(section, ranking) {
    addSearchedTable(section, "The costliest first", ranking.hosts, [
        { ...textColumn("host", "host"), link: (row) => ({ evidence: row.host, at: "evidence" }) },
        textColumn("suspect", "suspect", (suspect) => (suspect ? "yes" : "no")),
        numberColumn("core-hours lost", "lost_core_s", asCoreHours),
        barColumn(ranking.hosts, "lost_core_s", asCoreHours),
        numberColumn("jobs", "jobs"), numberColumn("slowed", "jobs_slowed"), numberColumn("users", "users_slowed"),
        nameColumn("causes", (row) => row.causes.map(asTerm).join(", ") || null), textColumn("trend", "trend"),
        numberColumn("its cores' speed", "core_speed", asShare),
    ], "Find a host or a cause");
    noteCut(section, ranking, "hosts");
    addNote(section, "A host is suspect only where the fault follows it from job to job.");
}

/** @param {Place} section @param {Row[]} hosts */
function addHostEvidence(section, hosts) {
    const rows = hosts.flatMap(({ host, evidence }) => evidence.map((/** @type {Row} */ job) => ({ ...job, host })));
    addSearchedTable(section, "Jobs that a host slowed", rows, [
        textColumn("host", "host"), ...JOB_COLUMNS, textColumn("cause", "cause", asTerm),
        numberColumn("core-hours lost", "lost_core_s", asCoreHours), nameColumn("run", (row) => row.run),
    ], "Find a host, a job, a user or a program");
}

/** @param {Place} section @param {Row} store */
function addJobs(section, store) {
    addSearchedTable(section, "The newest first", store.jobs, [
        ...JOB_COLUMNS, numberColumn("ranks", "rank_count"), numberColumn("time", "wall_s", asTime),
        numberColumn("lost", "lost_s", asTime), nameColumn("verdict", (row) => row.headline),
    ], "Find a job, a user, a program or a verdict");
    noteCut(section, store, "jobs");
}

/** @param {Row} contents */
export function addStorePage({ hosts, jobs, warnings }) {
    addSections([
        {
            id: "verdict",
            fill(section) {
                section.classed("troubled", hosts.hosts.some((/** @type {Row} */ host) => host.suspect));
                section.append("h1").text(hosts.lead.join(" "));
                section.append("p").text(jobs.lead.join(" "));
                addWarnings(section, warnings, true);
            },
        },
        { id: "hosts", title: "Hosts", fill: (section) => addHostRanking(section, hosts) },
        hosts.hosts.some((/** @type {Row} */ host) => host.evidence.length)
            && { id: "evidence", title: "Evidence", fill: (section) => addHostEvidence(section, hosts.hosts) },
        { id: "jobs", title: "Jobs", fill: (section) => addJobs(section, jobs) },
    ]);
}
