// Flame graphs, drawn downwards from the outermost function.
import { addFigure, addKey, addNote, addTips, roomIn } from "./elements.js";
import { addLink } from "./state.js";
import { asFunction, asShare, counted } from "./text.js";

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

/** @typedef {d3.HierarchyRectangularNode<number>} Frame */

/** Where an arrow key leads among the frames that are drawn. @param {string} key @param {Frame} from
 * @param {Frame[]} drawn */
function frameBeside(key, from, drawn) {
    const level = drawn.filter((node) => node.depth === from.depth).sort((a, b) => a.x0 - b.x0);
    const widestFirst = drawn.filter((node) => node.parent === from).sort((a, b) => (b.value ?? 0) - (a.value ?? 0));
    const /** @type {Record<string, Frame | null>} */ targets = {
        ArrowUp: from.parent, ArrowDown: widestFirst[0],
        ArrowLeft: level[level.indexOf(from) - 1], ArrowRight: level[level.indexOf(from) + 1],
    };
    return key in targets ? targets[key] ?? from : null;
}

/** The drawing stays while its frames are replaced, so it keeps the focus.
 * @param {Place} place @param {Flames} flames @param {Shares} shares @param {Shares | null} baseline */
function addFlameGraph(place, flames, shares, baseline) {
    const [root, fullWidth] = [layoutOf(flames, shares), roomIn(place)];
    const svg = addFigure(place, fullWidth, 0, "A flame graph. Arrows move, Enter zooms in and Escape out.")
        .attr("role", "application").attr("tabindex", 0);
    const caption = place.append("p").attr("class", "note caption").attr("role", "status");
    const functionOf = (/** @type {Frame} */ node) => flames.functions[flames.frames[node.data][1]];
    const shareWords = (/** @type {Frame} */ node) => `${asShare(shares.total[node.data])} of the time${
        baseline ? `, against ${asShare(baseline.total[node.data])} in the baseline` : ""}`;
    let /** @type {Frame[]} */ drawn = [];
    let cursor = root;
    /** @param {Frame} target */
    function point(target) {
        const { name } = functionOf((cursor = target));
        svg.selectAll("g").classed("cursor", (node) => node === cursor);
        caption.text("");
        if (cursor === root) return;
        addLink(caption, asFunction(name) ?? "", { function: name, at: "function" });
        caption.append("span").text(`: ${shareWords(cursor)}`);
    }
    /** @param {Frame} focus the frame that takes the whole width */
    function zoom(focus) {
        const x = d3.scaleLinear().domain([focus.x0, focus.x1]).range([0, fullWidth]).clamp(true);
        const width = (/** @type {Frame} */ node) => (x(node.x1) ?? 0) - (x(node.x0) ?? 0);
        drawn = [...focus.ancestors().slice(1), ...focus.descendants()].filter((node) =>
            width(node) >= MIN_FRAME_WIDTH);
        const height = ((d3.max(drawn, (node) => node.depth) ?? 0) + 1) * FRAME_HEIGHT;
        const frames = svg.text("").attr("viewBox", `0 0 ${fullWidth} ${height}`).selectAll("g").data(drawn).join("g")
            .attr("class", (node) => `frame ${functionOf(node).kind}`)
            .classed("grown", ({ data }) =>
                baseline !== null && shares.answered[data] - baseline.answered[data] >= GROWN_SHARE)
            .attr("transform", (node) => `translate(${x(node.x0)},${node.depth * FRAME_HEIGHT})`).on("click", zoom);
        frames.append("rect").attr("width", width).attr("height", FRAME_HEIGHT).attr("rx", 2);
        frames.append("text").attr("x", 4).attr("y", 13.5)
            .text((node) => fitted(asFunction(functionOf(node).name) ?? "", width(node)));
        addTips(frames, (node) => `${functionOf(node).name}\n${shareWords(node)}`);
        point(focus);
    }
    svg.on("keydown", () => {
        const { key, altKey } = d3.event;
        const target = altKey ? null : frameBeside(key, cursor, drawn);
        if (target) point(target);
        else if (key === "Enter" || key === "Escape") zoom(key === "Enter" ? cursor : root);
        else return;
        d3.event.preventDefault();
    });
    zoom(root);
}

/** The stacks of `graphs` beside the baseline. A finding's evidence counts its samples itself.
 * @param {Place} place @param {Flames} flames @param {Graph[]} graphs @param {boolean} counts */
export function addFlames(place, flames, graphs, counts) {
    const chosen = sharesOf(flames, graphs);
    const baseline = sharesOf(flames, [flames.baseline]);
    const columns = place.append("div").attr("class", "columns");
    const [left, right] = ["chosen-stacks", "baseline-stacks"].map((id) => columns.append("div").attr("id", id));
    const count = counts && chosen.samples ? ` (${counted(chosen.samples, "sample")}, with those in calls)` : "";
    left.append("h3").text(`Stacks of these ranks then${count}`);
    right.append("h3").text("Baseline stacks of the traced ranks, outside all findings");
    if (chosen.total[0]) addFlameGraph(left, flames, chosen, baseline.total[0] ? baseline : null);
    else addNote(left, "Not observed: none of these ranks was sampled then. The marks on the map show which were.");
    if (baseline.total[0]) addFlameGraph(right, flames, baseline, null);
    else addNote(right, "Not observed: no planned samples of this page's ranks lie outside the findings.");
    if (!chosen.total[0] && !baseline.total[0]) return;
    const legend = place.append("div").attr("class", "legend");
    addKey(legend, "grown", `grew by ${GROWN_SHARE * 100} points or more`);
    addKey(legend, "program", "program");
    addKey(legend, "mpi", "MPI or collectives");
    addKey(legend, "runtime", "runtime");
    addNote(place, "Width is the share of these ranks' time while they were traced, with calls and with time off the "
        + "core. The evidence counts only samples outside calls, and the tables are of the whole job. Click a frame to "
        + "zoom, or use the arrows, Enter and Escape.");
}
