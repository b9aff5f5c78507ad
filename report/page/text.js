// Numbers and names in the words of the text reports. What was not observed gives null.

/** Two significant digits, or the whole part where that has more. @param {number} value */
const digits = (value) => value.toFixed(Math.abs(value) < 9.95 && value !== 0 ? 1 : 0);

/** @param {(value: any) => string} format @returns {(value: any) => string | null} */
const observed = (format) => (value) => (value === null || value === undefined ? null : format(value));

export const asText = observed(String);
export const asWords = observed((name) => name.replaceAll("_", " "));

/** The patterns and causes whose keys are no words. */
const TERMS = new Map(Object.entries({
    wait_at_barrier: "wait at a barrier", wait_at_nxn: "wait at a collective", early_reduce: "early reduction",
    slow_code: "slower code", slow_cpu: "slower core", cpu_contention: "core taken", blocked: "asleep",
    backlog: "message backlog", cpu_quota: "CPU quota",
    memory: "page faults", network: "slow network", device: "slow device", unknown: "cause unknown",
}));
/** @param {string} key */
export const asTerm = (key) => TERMS.get(key) ?? asWords(key) ?? "";

export const asCount = observed((count) => Math.round(count).toLocaleString("en-US"));
export const asPlace = observed((location) => `${location.file.split("/").pop()}:${location.line}`);

export const asTime = observed((seconds) => {
    const size = Math.abs(seconds);
    if (size >= 99.95 * 60) return `${digits(seconds / 3600)} h`;
    if (size >= 119.5) return `${(seconds / 60).toFixed(1)} min`;
    if (size === 0 || size >= 0.9995) return `${digits(seconds)} s`;
    if (size >= 0.9995e-3) return `${digits(seconds * 1e3)} ms`;
    return size >= 0.9995e-6 ? `${digits(seconds * 1e6)} us` : `${digits(seconds * 1e9)} ns`;
});

export const asFactor = observed((factor) => factor.toFixed(2));
export const asDate = observed((unixSeconds) => new Date(unixSeconds * 1000).toJSON()?.slice(0, 19).replace("T", " "));

export const asMoment = observed((seconds) => {
    const whole = Math.round(seconds);
    if (whole < 60) return `${seconds.toFixed(1)} s`;
    const twoDigits = d3.format("02d");
    const minutes = Math.floor(whole / 60);
    const larger = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${twoDigits(minutes % 60)}`;
    return `${larger}:${twoDigits(whole % 60)}`;
});

export const asSize = observed((bytes) => {
    const units = ["B", "KB", "MB", "GB", "TB", "PB"];
    let step = 0;
    while (Math.abs(bytes) / 1000 ** step >= 999.5 && step + 1 < units.length) step++;
    return `${step ? digits(bytes / 1000 ** step) : Math.round(bytes)} ${units[step]}`;
});

export const asShare = observed((share) =>
    `${share === 0 || Math.abs(share) >= 0.00995 ? digits(share * 100) : (share * 100).toFixed(2)}%`);

/** A longer name loses its template arguments and outer namespaces. */
const LONGEST_FUNCTION = 28;

/** @param {string} name */
function withoutArguments(name) {
    let [short, depth] = ["", 0];
    for (const letter of name) {
        if (letter === ">" && depth) depth--;
        if (!depth) short += letter;
        if (letter === "<" && !depth++) short += "…";
    }
    return depth ? name : short;
}

/** A function without its parameters. */
export const asFunction = observed((name) => {
    const bare = name.replace(/(?<=[\w>\]])\((?:[^()]|\([^()]*\))*\)( const)?$/, "");
    return bare.length > LONGEST_FUNCTION ? withoutArguments(bare).split("::").slice(-2).join("::") : bare;
});

/** `MPI_Recv in solve (halo.c:42)` or `loop in solve`, as far as the row has these parts. @param {Row} row */
export function siteOf(row) {
    const names = [row.call ?? row.kind, asFunction(row.function)].filter(Boolean).join(" in ");
    const place = asPlace(row.location);
    return names && place ? `${names} (${place})` : names || place;
}

/** `rank 3` or `ranks 0-7,9`, from the ranges as text. */
export const asRanks = observed((ranks) => (/^\d+$/.test(ranks) ? `rank ${ranks}` : ranks.replace(/^\d/, "ranks $&")));

/** @param {number} first @param {number} last */
export const rankRange = (first, last) => (first === last ? `rank ${first}` : `ranks ${first}–${last}`);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${asCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
