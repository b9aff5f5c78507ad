// Looking up ranks and hosts, each with its own figures.
import { addFacts, addFigure, addNote, addPanel, addSearch, addTips, roomIn } from "./elements.js";
import { addTimeAxis } from "./map.js";
import { addSpeedCells, hungSince } from "./speeds.js";
import { addLink, follow, stateOf } from "./state.js";
import { addEmptyTable, hostColumn, numberColumn, observedColumns, rankColumn, textColumn } from "./table.js";
import { asMoment, asShare, asSize, asTime, asWords, capitalised, counted } from "./text.js";

/** As rank_fields.c has them. */
const [FIRST_LETTER, LETTERS_PER_UNIT] = ["#".charCodeAt(0), 50];

/** @param {string} text */
function numbersIn(text) {
    let /** @type {number | null} */ last = null;
    return text.split(",").slice(0, -1).map((word) => {
        if (word) last = Number.isFinite(Number(word)) ? Number(word) : null;
        return last;
    });
}

/** @param {RankColumns} columns @returns {Row[]} */
function rankRows(columns) {
    const [steps, hosts, endings, findings, compute, mpi, waiting, peaks, speeds] = [
        columns.rank_step, columns.host, columns.ended, columns.findings, columns.compute_s, columns.mpi_s,
        columns.waiting_for_cpu_s, columns.peak_rss_mb, columns.mean_speed].map(numbersIn);
    let rank = 0;
    return steps.map((step, at) => ({
        at, rank: (rank += Number(step)), host: columns.host_names[Number(hosts[at])],
        ended: columns.ending_names[Number(endings[at])], findings: findings[at], compute_s: compute[at],
        mpi_s: mpi[at], waiting_for_cpu_s: waiting[at], peak_rss_bytes: peaks[at] && 1e6 * Number(peaks[at]),
        mean_speed: speeds[at],
    }));
}

/** @param {Row[]} ranks @returns {Row[]} */
function hostRows(ranks) {
    const /** @type {Map<string, Row[]>} */ byHost = new Map();
    for (const rank of ranks) (byHost.get(rank.host) ?? byHost.set(rank.host, []).get(rank.host))?.push(rank);
    return [...byHost].map(([host, own]) => ({
        host, ranks: own.length, mean_speed: d3.min(own, (rank) => rank.mean_speed),
        peak_rss_bytes: d3.max(own, (rank) => rank.peak_rss_bytes),
        ...Object.fromEntries(["compute_s", "mpi_s", "waiting_for_cpu_s"]
            .map((key) => [key, d3.mean(own, (rank) => rank[key])])),
    }));
}

/** Slurm's `node[01-03,7]`, as the names that it stands for. @param {string[]} hosts @param {string} text */
function spellOutLists(hosts, text) {
    return text.replace(/([^\s,[]+)\[([\d\s,-]+)\]/g, (list, prefix, numbers) => {
        const ranges = String(numbers).split(",").map((range) => range.split("-").map(Number));
        const isListed = (/** @type {number} */ number) =>
            ranges.some(([first, last = first]) => number >= first && number <= last);
        return hosts.filter((host) => host.toLowerCase().startsWith(prefix)
            && isListed(parseInt(host.slice(prefix.length), 10))).join(" ") || list;
    });
}

/** Each word is a rank, a range of ranks, or a host's name or a part of one.
 * @param {Row[]} ranks @param {string[]} hosts @param {string} text */
function matchingRanks(ranks, hosts, text) {
    const words = spellOutLists(hosts, text.toLowerCase()).toLowerCase().replace(/\s*[-–]\s*(?=\d)/g, "-")
        .split(/[\s,]+/).filter((word) => word && !/^(rank|host)s?$/.test(word));
    const tests = words.map((word) => {
        const named = hosts.filter((host) => host.toLowerCase() === word);
        const range = word.match(/^(\d+)(?:-(\d+))?$/);
        if (range && !named.length)
            return (/** @type {Row} */ { rank }) => rank >= Number(range[1]) && rank <= Number(range[2] ?? range[1]);
        const wanted = new Set(named.length ? named : hosts.filter((host) => host.toLowerCase().includes(word)));
        return (/** @type {Row} */ { host }) => wanted.has(host);
    });
    return tests.length ? ranks.filter((rank) => tests.some((test) => test(rank))) : ranks;
}

/** @param {Place} place @param {Row} rank @param {RankColumns} columns @param {RankMap} map
 * @param {number | null} hungAt */
function addOwnSpeeds(place, rank, columns, map, hungAt) {
    const steps = map.bands[0].speed.length;
    const speeds = [...columns.speeds.slice(rank.at * steps, (rank.at + 1) * steps)]
        .map((letter) => (letter === " " ? null : (letter.charCodeAt(0) - FIRST_LETTER) / LETTERS_PER_UNIT));
    const [margin, rowHeight] = [20, 22];
    const width = roomIn(place) - 2 * margin;
    const time = d3.scaleLinear().domain([map.start_s, map.end_s]).range([0, width]).clamp(true);
    const stepWidth = width * map.step_s / (map.end_s - map.start_s);
    const plot = addFigure(place, width + 2 * margin, rowHeight + 40, "Its own speed over time").append("g")
        .attr("transform", `translate(${margin},0)`);
    addSpeedCells(plot, [speeds], { width, stepWidth, rowHeight }, hungAt === null ? null : time(hungAt) ?? 0);
    addTimeAxis(plot, time, rowHeight);
    addTips(plot, () => {
        const step = Math.floor(d3.mouse(/** @type {SVGGElement} */ (plot.node()))[0] / stepWidth);
        const speed = asShare(speeds[step]) ? `about ${asShare(speeds[step])} of its baseline` : "no speed";
        return `at ${asMoment(map.start_s + step * map.step_s)}\n${speed}`;
    });
}

/** @param {Place} panel @param {Row} rank @param {Contents} contents */
function addOwnFindings(panel, rank, { anomalies: { anomalies, bottlenecks } }) {
    const own = [...bottlenecks, ...anomalies].map((finding, bit) => ({ ...finding, bit }))
        .filter(({ bit }) => Math.floor(rank.findings / 2 ** bit) % 2);
    if (!own.length) addNote(panel, "No finding on this page names it.");
    for (const { headline, bit } of own) {
        const number = bit - bottlenecks.length + 1;
        addLink(panel.append("p"), number > 0 ? `Finding ${number}: ${headline}` : capitalised(headline),
            number > 0 ? { finding: number, span: null, at: "map" } : { at: "verdict" });
    }
}

const OWN_FIGURES = [
    numberColumn("speed", "mean_speed", asShare), numberColumn("outside calls", "compute_s", asTime),
    numberColumn("in calls", "mpi_s", asTime), numberColumn("waiting for a CPU", "waiting_for_cpu_s", asTime),
    numberColumn("peak memory", "peak_rss_bytes", asSize),
];

/** @param {Place} panel @param {Row} rank @param {RankColumns} columns @param {Contents} contents */
function showRank(panel, rank, columns, contents) {
    panel.append("h3").text(`Rank ${rank.rank} on ${rank.host}`);
    addFacts(panel, [...OWN_FIGURES, textColumn("ended", "ended", asWords)]
        .map((column) => [column.title, column.text?.(rank) ?? null]));
    if (contents.map) addOwnSpeeds(panel, rank, columns, contents.map, hungSince(contents));
    addOwnFindings(panel, rank, contents);
}

/** @param {Place} section @param {Contents} contents */
export function addRanks(section, contents) {
    const columns = contents.ranks;
    if (!columns) {
        addNote(section, "This job has too many ranks to list. Make a page of those in question with --ranks.");
        return;
    }
    const ranks = rankRows(columns);
    const hosts = hostRows(ranks);
    let found = ranks;
    const count = addSearch(section, "find", "Find ranks or hosts, such as 17, 0-31 or node4", { rank: null });
    const panel = addPanel(section, "rank");
    const endings = Object.keys(columns.ending_names).length > 1 ? [textColumn("ended", "ended", asWords)] : [];
    const fillRanks = addEmptyTable(section, "Ranks", "ranks",
        observedColumns(ranks, [rankColumn("rank"), hostColumn("host"), ...OWN_FIGURES, ...endings]));
    const fillHosts = addEmptyTable(section, "Hosts, by their ranks' lowest speed, mean times and highest peak",
        "hosts", observedColumns(hosts, [hostColumn("host"), numberColumn("ranks", "ranks"), ...OWN_FIGURES]));
    addNote(section, "Speed is the baseline time for a rank's work over the time that it took, in the whole run.");
    follow("ranks", ["find"], () => {
        found = matchingRanks(ranks, columns.host_names, stateOf("find") ?? "");
        const names = new Set(found.map((rank) => rank.host));
        count.text(found.length ? `${counted(found.length, "rank")} on ${counted(names.size, "host")}`
            : "The page has no such rank or host.");
        fillRanks(found);
        fillHosts(hosts.length > 1 ? hosts.filter(({ host }) => names.has(host)) : []);
    });
    follow("rank", ["rank", "find"], () => {
        const chosen = stateOf("rank");
        const rank = chosen ? ranks.find((row) => row.rank === Number(chosen)) : found.length === 1 && found[0];
        panel.text("").property("hidden", !(rank || chosen));
        if (rank) showRank(panel, rank, columns, contents);
        else if (chosen) addNote(panel, `The page has no rank ${chosen}.`);
    });
}
