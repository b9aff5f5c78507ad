// The map of ranks by time.
import { addAxisTitle, addRamp, rankAxis } from "./charts.js";
import { addBox, addFigure, addKey, addTips } from "./elements.js";
import { asMoment, asShare, rankRange } from "./text.js";

const PLOT = { left: 72, top: 30, width: 1020, right: 30, bottom: 40, mostHeight: 400, mostRowHeight: 44 };
/** Healthy ranks stray as far as the first from step to step. The second is as dark as the map gets. */
const [USUAL_SPEED, SLOWEST_SPEED] = [0.9, 0.4];
/** Thinner rows have their windows marked above and beside the map, and no badge upon them. */
const MIN_MARKED_HEIGHT = 12;
const BADGE_ROOM = 28;

/** @param {number} speed */
function speedColour(speed) {
    if (speed >= USUAL_SPEED) return "#e4eef6";
    return d3.interpolateOranges(0.2 + 0.75 * Math.min((USUAL_SPEED - speed) / (USUAL_SPEED - SLOWEST_SPEED), 1));
}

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

/** @param {RankMap} map @param {number} rankCount */
function geometryOf(map, rankCount) {
    const rows = rowsOf(map.bands, rankCount);
    const steps = map.bands[0].speed.length;
    const rowHeight = Math.max(Math.min(Math.floor(PLOT.mostHeight / rows.length), PLOT.mostRowHeight), 3);
    const tops = map.bands.map((band) => rows.findIndex((row) => row.band === band) * rowHeight);
    const time = d3.scaleLinear().domain([map.start_s, map.end_s]).range([0, PLOT.width]);
    const x = (/** @type {number} */ seconds) => time.clamp(true)(seconds) ?? 0;
    const [stepWidth, height] = [PLOT.width * map.step_s / (map.end_s - map.start_s), rows.length * rowHeight];
    return { map, rows, steps, rowHeight, tops, time, x, stepWidth, height, roomy: rowHeight >= MIN_MARKED_HEIGHT };
}

/** @typedef {ReturnType<typeof geometryOf>} Geometry */

/** One pixel for each cell, over a hatching that shows where there is none. @param {Place} plot @param {Geometry} at */
function addCells(plot, at) {
    const hatch = plot.append("pattern").attr("id", "hatch").attr("width", 6).attr("height", 6)
        .attr("patternUnits", "userSpaceOnUse").attr("patternTransform", "rotate(45)");
    addBox(hatch, 0, 0, 1.5, 6).attr("fill", "#9aa3af");
    addBox(plot, 0, 0, PLOT.width, at.height).attr("class", "unobserved");
    const canvas = Object.assign(document.createElement("canvas"), { width: at.steps, height: at.rows.length });
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { willReadFrequently: true }));
    at.rows.forEach((row, y) => row.band?.speed.forEach((speed, step) => {
        if (speed === null) return;
        pen.fillStyle = speedColour(speed);
        pen.fillRect(step, y, 1, 1);
    }));
    const clipped = plot.append("svg").attr("width", PLOT.width).attr("height", at.height);
    clipped.append("image").attr("href", canvas.toDataURL()).attr("preserveAspectRatio", "none")
        .attr("width", at.steps * at.stepWidth).attr("height", at.height);
    if (at.roomy)
        plot.append("path").attr("stroke", "var(--paper)")
            .attr("d", d3.range(1, at.rows.length).map((row) => `M0,${row * at.rowHeight}H${PLOT.width}`).join(""));
}

/** @param {Place} plot @param {Geometry} at */
function addWindows(plot, at) {
    const slotWidth = at.x(at.map.start_s + at.map.windows.slot_s);
    for (const promoted of [false, true]) {
        const /** @type {Set<string>} */ marks = new Set();
        const box = (/** @type {number[]} */ ...[x, y, width, height]) =>
            marks.add(`M${x},${y}h${width}v${height}H${x}z`);
        for (const { band, slots } of at.map.windows.bands.filter((row) => row.promoted === promoted)) {
            if (!at.roomy) box(PLOT.width + (promoted ? 11 : 4), at.tops[band], 5, at.rowHeight);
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

/** @param {Place} plot @param {Geometry} at */
function addAxes(plot, at) {
    const [start, end] = at.time.domain();
    const tickS = [60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400].find((step) => step * 12 > end - start);
    const axis = d3.axisBottom(at.time).tickSizeOuter(0);
    const long = end > 300 && end - start > 180;
    if (long && tickS) axis.tickValues(d3.range(Math.ceil(start / tickS) * tickS, end, tickS));
    if (long) axis.tickFormat((seconds) => (Number(seconds) ? asMoment(seconds) ?? "" : "0"));
    plot.append("g").attr("class", "axis").attr("transform", `translate(0,${at.height})`).call(axis);
    const unit = long ? (end >= 3600 ? "h:min:s" : "min:s") : "s";
    addAxisTitle(plot, `time since the job's start (${unit})`, PLOT.width / 2, at.height + 34);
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
    const speed = band.speed[step] === null ? "no speed: no data, or no recurring work to compare"
        : `${first === last ? "" : "the slowest at "}${asShare(band.speed[step])} of the baseline speed`;
    return `${rankRange(first, last)} on ${hosts}, at ${asMoment(at.map.start_s + step * at.map.step_s)}\n${speed}`;
}

/** The cells that a box touches, widened to the rows by which stacks are kept. Null where it touches no band.
 * @param {Geometry} at @param {number[][]} box @returns {Span | null} */
function spanOf(at, [[left, top], [right, bottom]]) {
    const touched = d3.range(at.tops.length)
        .filter((band) => at.tops[band] <= bottom && at.tops[band] + at.rowHeight > top);
    if (!touched.length) return null;
    const size = at.map.flames.bands_per_row;
    const firstStep = Math.min(Math.floor(left / at.stepWidth), at.steps - 1);
    return {
        firstBand: Math.floor(touched[0] / size) * size,
        endBand: Math.min(Math.ceil((touched[touched.length - 1] + 1) / size) * size, at.tops.length),
        firstStep,
        endStep: Math.min(Math.max(Math.ceil(right / at.stepWidth), firstStep + 1), at.steps),
    };
}

/** Returns what clears the selection. @param {Place} plot @param {Geometry} at @param {(span: Span) => void} onSpan */
function addBrush(plot, at, onSpan) {
    const /** @type {Place} */ layer = plot.append("g").attr("id", "brush");
    const brush = d3.brush().extent([[0, 0], [PLOT.width, at.height]]).on("end", () => {
        if (!d3.event.sourceEvent || d3.event.sourceEvent.type === "end") return;
        const point = d3.mouse(layer.node());
        const span = spanOf(at, d3.event.selection ?? [point, point]);
        layer.call(brush.move, span && [[span.firstStep * at.stepWidth, at.tops[span.firstBand]],
            [Math.min(span.endStep * at.stepWidth, PLOT.width), at.tops[span.endBand - 1] + at.rowHeight]]);
        if (span) onSpan(span);
    });
    addTips(layer.call(brush), () => describeCell(at, d3.mouse(layer.node())));
    return () => layer.call(brush.move, null);
}

/** @param {Place} plot @param {Geometry} at @param {Anomaly[]} anomalies
 * @param {(finding: number) => void} onFinding */
function addOutlines(plot, at, anomalies, onFinding) {
    // An outline stands off a thin row, so as not to hide it.
    const gap = at.roomy ? 0 : 3;
    const boxes = plot.append("g");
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
        const badge = plot.append("g").attr("class", "badge").on("click", () => onFinding(finding))
            .attr("transform", `translate(${middle})`);
        badge.append("circle").attr("r", 9);
        badge.append("text").attr("y", 4).text(finding + 1);
        addTips(badge, () => anomalies[finding].headline);
    }
}

/** @param {Place} place */
function addMapLegend(place) {
    const legend = place.append("div").attr("class", "legend");
    const speeds = d3.scaleLinear().domain([1, SLOWEST_SPEED]);
    const ramp = legend.append("span");
    ramp.append("span").text("speed, of the baseline");
    addRamp(ramp, (position) => speedColour(speeds.invert(position)),
        d3.axisBottom(speeds.copy().range([0, 180])).ticks(4, "%"), 180);
    addKey(legend, "unobserved", "not observed");
    addKey(legend, "outline", "finding");
    addKey(legend, "planned", "traced by plan", 4);
    addKey(legend, "promoted", "traced for being slow", 4);
}

/** Returns what marks a finding as the chosen one, or with -1 none.
 * @param {Place} place @param {RankMap} map @param {Contents} contents
 * @param {(finding: number) => void} onFinding @param {(span: Span) => void} onSpan */
export function addMap(place, map, contents, onFinding, onSpan) {
    const at = geometryOf(map, contents.summary.rank_count);
    const plot = addFigure(place, PLOT.left + PLOT.width + PLOT.right, PLOT.top + at.height + PLOT.bottom,
        "Each rank's speed over time").append("g").attr("transform", `translate(${PLOT.left},${PLOT.top})`);
    addCells(plot, at);
    addWindows(plot, at);
    addAxes(plot, at);
    const clearBrush = addBrush(plot, at, onSpan);
    addOutlines(plot, at, contents.anomalies.anomalies, onFinding);
    addMapLegend(place);
    return (/** @type {number} */ chosen) => {
        plot.selectAll(".outline, .halo").classed("chosen", (finding) => finding === chosen);
        if (chosen >= 0) clearBrush();
    };
}
