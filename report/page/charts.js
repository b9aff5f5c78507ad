// The drawings of the reports: bars with intervals, the communication matrix, resident sizes and the efficiency tree.
import { addBox, addFigure, addNote, addTips, roomIn } from "./elements.js";
import { numberColumn } from "./table.js";
import { asFactor, asSize, asTime, counted, rankRange } from "./text.js";

const BAR_WIDTH = 150;
const BAR_HEIGHT = 14;

/** A table's column of bars under an axis. `interval` names the keys of its ends.
 * @param {Row[]} rows @param {string} key @param {(value: number) => string | null} format
 * @param {{interval?: [string, string], style?: (row: Row) => string}} options @returns {Column} */
export function barColumn(rows, key, format, { interval, style } = {}) {
    const most = d3.max(rows ?? [], (row) => Math.max(row[key] ?? 0, (interval && row[interval[1]]) ?? 0));
    if (!most) return { title: "", text: () => null };
    const x = d3.scaleLinear().domain([0, most]).nice(4).range([0, BAR_WIDTH]);
    const [, end] = x.domain();
    const canvas = (/** @type {Place} */ cell, /** @type {number} */ height) =>
        cell.classed("bars", true).append("svg").attr("width", BAR_WIDTH).attr("height", height);
    return {
        title: "",
        weight: (row) => row[key] / most,
        drawTitle: (cell) => canvas(cell, 20).append("g").attr("class", "axis").attr("transform", "translate(0,19)")
            .call(d3.axisTop(x).tickValues([0, end]).tickSize(4)
                .tickFormat((value) => format(Number(value)) ?? "")),
        draw(cell, row) {
            const svg = canvas(cell, BAR_HEIGHT);
            if (typeof row[key] !== "number") return;
            addBox(svg, 0, 0, x(row[key]) ?? 0, BAR_HEIGHT).attr("class", `bar ${style?.(row) ?? ""}`);
            if (!interval || !(row[interval[1]] > row[interval[0]])) return;
            const [low, high] = interval.map((bound) => x(row[bound]));
            svg.append("path").attr("class", "interval").attr("d", `M${low},3v8m0,-4H${high}m0,-4v8`);
        },
    };
}

/** A time with its bar. @param {Row[]} rows */
export const timeColumns = (rows, key = "time_s", title = "time") =>
    [numberColumn(title, key, asTime), barColumn(rows, key, asTime)];

/** @param {number} part from 0 to 1 */
const opacityOf = (part) => 0.2 + 0.8 * part;

/** The matrix' shades with an axis. @param {Place} place @param {d3.Axis<any>} axis whose scale spans `width`
 * @param {number} width */
function addRamp(place, axis, width) {
    const steps = 20;
    const svg = place.append("svg").attr("width", width).attr("height", 30).attr("class", "ramp");
    for (const step of d3.range(steps))
        addBox(svg, step * width / steps, 0, width / steps, 10).attr("class", "traffic")
            .attr("fill-opacity", opacityOf((step + 0.5) / steps));
    svg.append("g").attr("class", "axis").attr("transform", "translate(0,10)").call(axis.tickSize(3));
}

/** @param {Place} svg @param {string} text @param {number} x @param {number} y */
export function addAxisTitle(svg, text, x, y, turn = 0) {
    svg.append("text").attr("class", "title").attr("text-anchor", "middle")
        .attr("transform", `translate(${x},${y}) rotate(${turn})`).text(text);
}

/** Round ranks, along rows of equal size. Ticks that would crowd the one before are left out.
 * @param {(scale: d3.AxisScale<d3.NumberValue>) => d3.Axis<d3.NumberValue>} side
 * @param {number[]} borders each row's first rank, and then the end of the last @param {number} length */
export function rankAxis(side, borders, length, room = 26) {
    const rows = borders.length - 1;
    const scale = d3.scaleLinear().domain(borders.map((rank) => rank - 0.5))
        .range(borders.map((_, row) => row * length / rows));
    const round = d3.ticks(0, borders[rows] - 1, length / room).filter(Number.isInteger);
    const /** @type {number[]} */ ticks = [];
    const even = borders.slice(2, -1).every((rank, row) => rank - borders[row + 1] === borders[1]);
    for (const rank of even ? round : borders.slice(0, -1))
        if (!ticks.length || (scale(rank) ?? 0) - (scale(ticks[ticks.length - 1]) ?? 0) >= room / 2) ticks.push(rank);
    return side(scale).tickValues(ticks).tickFormat((rank) => String(rank)).tickSizeOuter(0);
}

/** @param {Place} place @param {Row} comm */
export function addMatrix(place, comm) {
    const /** @type {Row[]} */ cells = comm.matrix;
    if (!cells.length) return;
    const [left, top, rampWidth] = [66, 40, 140];
    const side = Math.min(104 + 18 * comm.rank_count, 384, roomIn(place) - left - 20);
    const band = comm.matrix_band;
    const starts = d3.range(0, comm.rank_count, band);
    const position = d3.scaleBand().domain(starts.map(String)).range([0, side]);
    const most = Math.max(d3.max(cells, (cell) => Number(cell.bytes)) ?? 0, 10);
    const least = Math.min(Math.max(d3.min(cells, (cell) => Number(cell.bytes)) ?? 0, 1), most / 10);
    const shade = d3.scaleLog().domain([least, most]).clamp(true);
    const ranks = (/** @type {number} */ first) => rankRange(first, Math.min(first + band, comm.rank_count) - 1);

    const block = place.append("div").attr("id", "matrix");
    block.append("h3").text("Bytes sent, point to point");
    const svg = addFigure(block, left + side + 20, top + side + 8, "The communication matrix");
    const plot = svg.append("g").attr("transform", `translate(${left},${top})`);
    addBox(plot, 0, 0, side, side).attr("fill", "none").attr("stroke", "var(--rule)");
    const boxes = plot.append("g").selectAll("rect").data(cells).join("rect")
        .attr("x", (cell) => position(cell.dst) ?? 0).attr("y", (cell) => position(cell.src) ?? 0)
        .attr("width", position.bandwidth()).attr("height", position.bandwidth())
        .attr("class", "traffic").attr("fill-opacity", (cell) => opacityOf(shade(Math.max(cell.bytes, 1)) ?? 0));
    addTips(boxes, (cell) =>
        `${ranks(cell.src)} to ${ranks(cell.dst)}\n${asSize(cell.bytes)} in ${counted(cell.messages, "message")}`);
    for (const along of [d3.axisTop, d3.axisLeft])
        plot.append("g").attr("class", "axis").call(rankAxis(along, [...starts, comm.rank_count], side, 60));
    addAxisTitle(svg, "receiving rank", left + side / 2, 12);
    addAxisTitle(svg, "sending rank", 12, top + side / 2, -90);
    const axis = d3.axisBottom(shade.copy().range([0, rampWidth])).tickValues([least, Math.sqrt(least * most), most]);
    addRamp(block.append("div").style("margin-left", `${left - 16}px`),
        axis.tickFormat((bytes) => asSize(bytes) ?? ""), rampWidth);
    addNote(block, `${band > 1 ? `A cell holds ${band} ranks a side. ` : ""}Blank: no message was recorded.`);
}

/** A line for each of the largest ranks, with a gap where its size was not observed.
 * @param {Place} place @param {Row} memory */
export function addResidentSizes(place, memory) {
    const /** @type {Row[]} */ ranks = memory.largest_ranks;
    if (!ranks.length) return;
    const [left, top, height] = [62, 10, 150];
    const width = Math.min(roomIn(place), 540) - left - 20;
    const x = d3.scaleLinear().domain([0, ranks[0].rss_bytes.length * memory.step_s].map((s) => memory.start_s + s))
        .range([0, width]);
    const y = d3.scaleLinear().domain([0, 1.1 * memory.peak_rss_bytes]).nice(4).range([height, 0]);
    const line = /** @type {d3.Line<any>} */ (d3.line()).defined((bytes) => bytes !== null)
        .x((_, step) => x(memory.start_s + (step + 0.5) * memory.step_s) ?? 0).y((bytes) => y(bytes) ?? 0);
    const block = place.append("div");
    block.append("h3").text("Resident size of the largest ranks");
    const plot = addFigure(block, left + width + 20, top + height + 40, "Resident size over time").append("g")
        .attr("transform", `translate(${left},${top})`);
    addTips(plot.selectAll("path").data(ranks.slice().reverse()).join("path").attr("d", (rank) => line(rank.rss_bytes))
        .attr("class", (rank) => (rank === ranks[0] ? "course largest" : "course")),
    (rank) => `rank ${rank.rank} on ${rank.host}, at most ${asSize(rank.peak_rss_bytes)}`);
    plot.append("text").attr("x", width).attr("y", (y(ranks[0].peak_rss_bytes) ?? 0) - 4).attr("text-anchor", "end")
        .text(`rank ${ranks[0].rank}`);
    plot.append("g").attr("class", "axis").attr("transform", `translate(0,${height})`).call(d3.axisBottom(x).ticks(6));
    plot.append("g").attr("class", "axis").call(d3.axisLeft(y).ticks(4).tickFormat((bytes) => asSize(bytes) ?? ""));
    addAxisTitle(plot, "time since the job's start (s)", width / 2, height + 34);
}

/** @typedef {{key: string, name: string, meaning: string, children?: Factor[]}} Factor */

/** @type {Factor} */
const FACTORS = {
    key: "parallel", name: "Parallel efficiency", meaning: "useful share of all time",
    children: [
        { key: "load_balance", name: "Load balance", meaning: "how even the work is" },
        {
            key: "communication", name: "Communication", meaning: "how busy the busiest is",
            children: [
                { key: "serialisation", name: "Serialisation", meaning: "how little turns cost" },
                { key: "transfer", name: "Transfer", meaning: "how little exchanges cost" },
            ],
        },
    ],
};

/** Each factor is the product of those below it. @param {Place} place @param {string} title @param {Row} values */
export function addEfficiencyTree(place, title, values) {
    const [width, height, boxWidth, boxHeight] = [540, 196, 176, 50];
    const block = place.append("div");
    block.append("h3").text(title);
    const svg = addFigure(block.append("div").attr("class", "scrolls"), width, height, title)
        .style("min-width", `${0.9 * width}px`);
    const tree = /** @type {d3.TreeLayout<Factor>} */ (d3.tree()).nodeSize([boxWidth + 8, 72])(d3.hierarchy(FACTORS));
    const plot = svg.append("g").attr("transform", `translate(${boxWidth + 5},1)`);
    plot.selectAll("path").data(tree.links()).join("path").attr("class", "branch")
        .attr("d", ({ source, target }) => `M${source.x},${source.y + boxHeight}v11H${target.x}V${target.y}`);
    for (const { x, y, data: factor } of tree.descendants()) {
        const value = values[factor.key];
        const known = typeof value === "number";
        const box = plot.append("g").attr("class", "factor").attr("transform", `translate(${x - boxWidth / 2},${y})`);
        addBox(box, 0, 0, boxWidth, boxHeight);
        if (known) addBox(box, 0, boxHeight - 7, boxWidth * value, 7).attr("class", "bar");
        box.append("text").attr("x", 7).attr("y", 17).text(factor.name);
        box.append("text").attr("x", boxWidth - 7).attr("y", 17).attr("text-anchor", "end").attr("font-weight", "bold")
            .text(asFactor(value) ?? "");
        box.append("text").attr("class", "title").attr("x", 7).attr("y", 34)
            .text(known ? factor.meaning : "not observed");
    }
}
