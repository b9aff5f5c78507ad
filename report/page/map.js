// The map of ranks by time.
import { addAxisTitle, rankAxis } from "./charts.js";
import { addBox, addFigure, addKey, addNote, addTips, roomIn } from "./elements.js";
import { addSelecting, chooseFinding, chosenFinding } from "./selection.js";
import { addSpeedCells, addSpeedKeys, hungSince } from "./speeds.js";
import { follow } from "./state.js";
import { asMoment, asShare, rankRange } from "./text.js";

const PLOT = { left: 62, top: 24, right: 20, bottom: 40, mostHeight: 400, mostRowHeight: 44, leastRowHeight: 2 };
/** The rest of the window is for the answer. */
const MOST_OF_WINDOW = 0.38;
/** Thinner rows have their windows marked above and beside the map, and no badge upon them. */
const MIN_MARKED_HEIGHT = 12;
const BADGE_ROOM = 28;
const TIME_TICK_ROOM = 85;

/** A row for each band, and one with no band for each run of ranks that the report lacks.
 * @param {Band[]} bands @param {number} rankCount */
function rowsOf(bands, rankCount) {
    const /** @type {{first: number, last: number, band: Band | null}[]} */ rows = [];
    let next = 0;
    for (const band of bands) {
        if (band.first_rank > next) rows.push({ first: next, last: band.first_rank - 1, band: null });
        rows.push({ first: band.first_rank, last: band.last_rank, band });
        next = band.last_rank + 1;
    }
    if (rankCount > next) rows.push({ first: next, last: rankCount - 1, band: null });
    return rows;
}

/** @param {RankMap} map @param {Contents} contents @param {number} width */
function geometryOf(map, contents, width) {
    const rows = rowsOf(map.bands, contents.summary.rank_count);
    const room = Math.min(PLOT.mostHeight, MOST_OF_WINDOW * window.innerHeight);
    const rowHeight = Math.max(Math.min(Math.floor(room / rows.length), PLOT.mostRowHeight), PLOT.leastRowHeight);
    const time = d3.scaleLinear().domain([map.start_s, map.end_s]).range([0, width]).clamp(true);
    return {
        map, rows, rowHeight, time, width, height: rows.length * rowHeight, roomy: rowHeight >= MIN_MARKED_HEIGHT,
        steps: map.bands[0].speed.length, stepWidth: width * map.step_s / (map.end_s - map.start_s),
        tops: map.bands.map((band) => rows.findIndex((row) => row.band === band) * rowHeight),
        x: (/** @type {number} */ seconds) => time(seconds) ?? 0, hungAt: hungSince(contents),
    };
}

/** @typedef {ReturnType<typeof geometryOf>} Geometry */

/** @param {Place} plot @param {Geometry} at */
function addCells(plot, at) {
    addSpeedCells(plot, at.rows.map((row) => row.band?.speed), at, at.hungAt === null ? null : at.x(at.hungAt));
    if (at.roomy)
        plot.append("path").attr("stroke", "var(--paper)")
            .attr("d", d3.range(1, at.rows.length).map((row) => `M0,${row * at.rowHeight}H${at.width}`).join(""));
}

/** @param {Place} plot @param {Geometry} at */
function addWindows(plot, at) {
    const slotWidth = at.width * at.map.windows.slot_s / (at.map.end_s - at.map.start_s);
    for (const promoted of [false, true]) {
        const /** @type {Set<string>} */ marks = new Set();
        const box = (/** @type {number[]} */ ...[x, y, width, height]) =>
            marks.add(`M${x},${y}h${width}v${height}H${x}z`);
        for (const { band, slots } of at.map.windows.bands.filter((row) => row.promoted === promoted)) {
            if (!at.roomy) box(at.width + (promoted ? 11 : 4), at.tops[band], 5, at.rowHeight);
            for (let i = 0; i < slots.length; i += 2) {
                const [x, width] = [slots[i] * slotWidth, (slots[i + 1] - slots[i]) * slotWidth];
                box(x, promoted ? -16 : -9, width, 5);
                if (at.roomy) box(x, at.tops[band] + at.rowHeight - 9, width, 4);
            }
        }
        plot.append("path").attr("class", promoted ? "promoted" : "planned").attr("d", [...marks].join(""));
    }
    plot.append("text").attr("class", "title").attr("x", -8).attr("y", -9).attr("text-anchor", "end").text("traced");
}

/** @param {Place} plot @param {d3.ScaleLinear<number, number>} time @param {number} top */
export function addTimeAxis(plot, time, top) {
    const [[start, end], [, width]] = [time.domain(), time.range()];
    const ticks = width / TIME_TICK_ROOM;
    const tickS = [60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400].find((step) => step * ticks > end - start);
    const axis = d3.axisBottom(time).ticks(ticks).tickSizeOuter(0);
    const long = end > 300 && end - start > 180;
    if (long && tickS) axis.tickValues(d3.range(Math.ceil(start / tickS) * tickS, end, tickS));
    if (long) axis.tickFormat((seconds) => (Number(seconds) ? asMoment(seconds) ?? "" : "0"));
    plot.append("g").attr("class", "axis").attr("transform", `translate(0,${top})`).call(axis);
    const unit = long ? (end >= 3600 ? "h:min:s" : "min:s") : "s";
    addAxisTitle(plot, `time since the job's start (${unit})`, width / 2, top + 34);
}

/** @param {Place} plot @param {Geometry} at */
function addAxes(plot, at) {
    addTimeAxis(plot, at.time, at.height);
    const borders = [...at.rows.map((row) => row.first), at.rows[at.rows.length - 1].last + 1];
    plot.append("g").attr("class", "axis").call(rankAxis(d3.axisLeft, borders, at.height));
    addAxisTitle(plot, "rank", 12 - PLOT.left, at.height / 2, -90);
}

/** @param {Geometry} at @param {[number, number]} point */
function describeCell(at, [x, y]) {
    const step = Math.max(Math.min(Math.floor(x / at.stepWidth), at.steps - 1), 0);
    const { first, last, band } = at.rows[Math.max(Math.min(Math.floor(y / at.rowHeight), at.rows.length - 1), 0)];
    if (!band) return `${rankRange(first, last)}\nnot in this report`;
    const hosts = band.first_host === band.last_host ? band.first_host : `${band.first_host} … ${band.last_host}`;
    const moment = at.time.invert(x);
    let state = `${first === last ? "" : "the slowest of them at "}${asShare(band.speed[step])} of the baseline speed`;
    if (band.speed[step] === null) state = "no speed: no data, or no recurring work to compare";
    if (at.hungAt !== null && moment >= at.hungAt) state = "the job hung";
    return `${rankRange(first, last)} on ${hosts}, at ${asMoment(moment)}\n${state}`;
}

/** @param {Place} figure @param {Place} plot @param {Geometry} at */
function addSelection(figure, plot, at) {
    const box = plot.append("rect").attr("class", "selection");
    const area = addBox(plot, 0, 0, at.width, at.height).attr("id", "area");
    const cellAt = (/** @type {number[]} */ [x, y]) => ({
        row: Math.floor((d3.bisectRight(at.tops, y) - 1) / at.map.flames.bands_per_row),
        step: Math.floor(x / at.stepWidth),
    });
    addSelecting(figure, area, at.map, cellAt, (span) => {
        box.attr("display", span ? "inline" : "none");
        if (!span) return;
        const [left, top] = [span.firstStep * at.stepWidth, at.tops[span.firstBand]];
        box.attr("x", left).attr("width", Math.max(Math.min(span.endStep * at.stepWidth, at.width) - left, 1))
            .attr("y", top).attr("height", at.tops[span.endBand - 1] + at.rowHeight - top);
    });
    addTips(area, () => describeCell(at, d3.mouse(/** @type {SVGGElement} */ (plot.node()))));
}

/** @param {Place} plot @param {Geometry} at @param {Anomaly[]} anomalies */
function addOutlines(plot, at, anomalies) {
    // An outline stands off a thin row, so as not to hide it.
    const gap = at.roomy ? 0 : 3;
    const boxes = plot.append("g").attr("pointer-events", "none");
    for (const finding of d3.range(at.map.finding_bands.length).reverse()) {
        const own = at.map.finding_bands[finding];
        const bands = own.length ? own : d3.range(at.tops.length);
        const [left, right] = [at.x(anomalies[finding].start_s), at.x(anomalies[finding].end_s)];
        const firsts = bands.filter((band, i) => bands[i - 1] !== band - 1);
        const lasts = bands.filter((band, i) => bands[i + 1] !== band + 1);
        for (const style of at.roomy ? ["halo", "outline"] : ["outline"])
            firsts.forEach((first, i) => addBox(boxes, left, at.tops[first] - gap, Math.max(right - left, 3),
                at.tops[lasts[i]] - at.tops[first] + at.rowHeight + 2 * gap).datum(finding).attr("class", style));
        const inside = left < BADGE_ROOM || (at.roomy && right - left > BADGE_ROOM);
        const middle = [left + (inside ? 1 : -1) * BADGE_ROOM / 2, at.tops[bands[0]] + at.rowHeight / 2];
        const badge = plot.append("g").attr("class", "badge").on("click", () => chooseFinding(finding))
            .attr("transform", `translate(${middle})`);
        badge.append("circle").attr("r", 9);
        badge.append("text").attr("y", 4).text(finding + 1);
        addTips(badge, () => anomalies[finding].headline);
    }
}

/** @param {Place} place @param {Geometry} at */
function addMapLegend(place, at) {
    const legend = place.append("div").attr("class", "legend");
    addSpeedKeys(legend, at.hungAt !== null);
    addKey(legend, "outline", "finding");
    addKey(legend, "planned", "traced by plan", 4);
    addKey(legend, "promoted", "traced for being slow", 4);
}

/** @param {Place} section @param {Contents} contents */
export function addMap(section, contents) {
    const { map } = contents;
    if (!map) {
        addNote(section, "Not observed: no rank has a summary.");
        return;
    }
    const banded = map.bands.some((band) => band.last_rank > band.first_rank);
    addNote(section, `${banded ? "Each row shows the slowest of its ranks. " : ""}For the evidence and the stacks, `
        + "drag over the map, tap it, or use the arrows with or without Shift. Escape clears.");
    const at = geometryOf(map, contents, roomIn(section) - PLOT.left - PLOT.right);
    const figure = addFigure(section, PLOT.left + at.width + PLOT.right, PLOT.top + at.height + PLOT.bottom,
        "Each rank's speed over time. The arrows choose a cell.").attr("role", "application");
    const plot = figure.append("g").attr("transform", `translate(${PLOT.left},${PLOT.top})`);
    addCells(plot, at);
    addWindows(plot, at);
    addAxes(plot, at);
    addSelection(figure, plot, at);
    addOutlines(plot, at, contents.anomalies.anomalies);
    addMapLegend(section, at);
    follow("outlines", ["finding", "span"], () =>
        plot.selectAll(".outline, .halo").classed("chosen", (finding) => finding === chosenFinding(contents)));
}
