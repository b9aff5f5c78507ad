// Flame graphs, drawn downwards from the outermost function.
import { addFigure, addKey, addNote, addTips } from "./elements.js";
import { asFunction, asShare, counted } from "./text.js";

const FLAME_WIDTH = 560;
const FRAME_HEIGHT = 19;
const LETTER_WIDTH = 6.6;
/** A narrower frame would be all border. */
const MIN_FRAME_WIDTH = 2.5;
/** A frame stands out when its share, with the runtime that it calls, is this much above the baseline. */
const GROWN_SHARE = 0.1;

/** For each frame, the one that answers for its time: the nearest outside the runtime, or else itself.
 * @param {Flames} flames */
function answering(flames) {
    const inRuntime = (/** @type {number} */ frame) => flames.functions[flames.frames[frame][1]].kind === "runtime";
    const /** @type {number[]} */ frames = [];
    flames.frames.forEach(([parent], frame) =>
        frames.push(frame && inRuntime(frame) && !inRuntime(frames[parent]) ? frames[parent] : frame));
    return frames;
}

/** The share of the graphs' time in each frame: without its callees, with those in the runtime, and with all.
 * @param {Flames} flames @param {Graph[]} graphs */
function sharesOf(flames, graphs) {
    const own = new Float64Array(flames.frames.length);
    for (const { stacks } of graphs) for (let i = 0; i < stacks.length; i += 2) own[stacks[i]] += stacks[i + 1];
    const total = own.slice();
    // A frame comes after its parent.
    for (let frame = total.length - 1; frame > 0; frame--) total[flames.frames[frame][0]] += total[frame];
    const answered = new Float64Array(own.length);
    answering(flames).forEach((owner, frame) => (answered[owner] += own[frame]));
    const shares = (/** @type {Float64Array} */ times) => times.map((time) => time / (total[0] || 1));
    const samples = d3.sum(graphs, (graph) => graph.samples);
    return { own: shares(own), answered: shares(answered), total: shares(total), samples };
}

/** @typedef {ReturnType<typeof sharesOf>} Shares */

/** Callees in the order of their names, so that two graphs can be compared by eye.
 * @param {Flames} flames @param {Shares} shares */
function layoutOf(flames, shares) {
    const /** @type {number[][]} */ callees = flames.frames.map(() => []);
    flames.frames.forEach(([parent], frame) => frame && shares.total[frame] > 0 && callees[parent].push(frame));
    const name = (/** @type {number} */ frame) => flames.functions[flames.frames[frame][1]].name;
    const root = d3.hierarchy(0, (frame) => callees[frame]).sum((frame) => shares.own[frame])
        .sort((a, b) => d3.ascending(name(a.data), name(b.data)));
    return /** @type {d3.PartitionLayout<number>} */ (d3.partition())(root);
}

/** @param {string} name @param {number} width */
function fitted(name, width) {
    const room = Math.floor((width - 6) / LETTER_WIDTH);
    if (name.length <= room) return name;
    return room < 3 ? "" : `${name.slice(0, room - 1)}…`;
}

/** @param {Place} place @param {Flames} flames @param {Shares} shares @param {Shares | null} baseline
 * @param {d3.HierarchyRectangularNode<number>} focus the frame that takes the whole width */
function drawFlames(place, flames, shares, baseline, focus) {
    const x = d3.scaleLinear().domain([focus.x0, focus.x1]).range([0, FLAME_WIDTH]).clamp(true);
    const width = (/** @type {typeof focus} */ node) => (x(node.x1) ?? 0) - (x(node.x0) ?? 0);
    const functionOf = (/** @type {typeof focus} */ node) => flames.functions[flames.frames[node.data][1]];
    const nodes = [...focus.ancestors().slice(1), ...focus.descendants()]
        .filter((node) => width(node) >= MIN_FRAME_WIDTH);
    place.selectAll("svg").remove();
    const height = ((d3.max(nodes, (node) => node.depth) ?? 0) + 1) * FRAME_HEIGHT;
    const frames = addFigure(place, FLAME_WIDTH, height, "A flame graph").selectAll("g").data(nodes).join("g")
        .attr("class", (node) => `frame ${functionOf(node).kind}`)
        .classed("grown", ({ data }) =>
            baseline !== null && shares.answered[data] - baseline.answered[data] >= GROWN_SHARE)
        .attr("transform", (node) => `translate(${x(node.x0)},${node.depth * FRAME_HEIGHT})`)
        .on("click", (node) => drawFlames(place, flames, shares, baseline, node));
    frames.append("rect").attr("width", width).attr("height", FRAME_HEIGHT).attr("rx", 2);
    frames.append("text").attr("x", 4).attr("y", 13.5)
        .text((node) => fitted(asFunction(functionOf(node).name) ?? "", width(node)));
    addTips(frames, (node) => `${functionOf(node).name}\n${asShare(shares.total[node.data])} of the sampled time${
        baseline ? `, against ${asShare(baseline.total[node.data])} otherwise` : ""}`);
}

/** The stacks of `graphs` beside the baseline. @param {Place} place @param {Flames} flames @param {Graph[]} graphs */
export function addFlames(place, flames, graphs) {
    const chosen = sharesOf(flames, graphs);
    const baseline = sharesOf(flames, [flames.baseline]);
    const columns = place.append("div").attr("class", "columns");
    /** @param {string} id @param {string} title @param {Shares} shares @param {Shares | null} against
     * @param {string} absence */
    const add = (id, title, shares, against, absence) => {
        const column = columns.append("div").attr("id", id);
        column.append("h3").text(`${title} (${counted(shares.samples, "sample")})`);
        if (shares.samples) drawFlames(column, flames, shares, against, layoutOf(flames, shares));
        else addNote(column, absence);
    };
    add("chosen-stacks", "Stacks of this span", chosen, baseline.samples ? baseline : null,
        "Not observed: none of these ranks was sampled then. The marks on the map show where samples were taken.");
    add("baseline-stacks", "Baseline stacks, outside all findings", baseline, null,
        "Not observed: no samples were taken outside the findings. Trace more ranks with --sample-ranks.");
    if (!chosen.samples && !baseline.samples) return;
    const legend = place.append("div").attr("class", "legend").style("margin-top", "8px");
    addKey(legend, "grown", `grew by ${GROWN_SHARE * 100} points or more`);
    addKey(legend, "program", "program");
    addKey(legend, "mpi", "MPI");
    addKey(legend, "runtime", "runtime");
    legend.append("span").text("Width is the share of sampled time. Click a frame to zoom.");
}
