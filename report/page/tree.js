// The call tree, and from it a function's callers and callees.
import { barColumn } from "./charts.js";
import { addNote } from "./elements.js";
import { addLink } from "./state.js";
import { addEmptyTable, functionColumn, numberColumn } from "./table.js";
import { asFunction, asShare, asTime } from "./text.js";

/** A node with this share of the time is shown at first. */
const OPEN_SHARE = 0.05;
const [INDENT_WIDTH, MAX_INDENTS] = [12, 24];

/** All nodes, each after its parent. @param {CallTree} tree @returns {Row[]} */
export function nodesOf(tree) {
    const /** @type {Row[]} */ nodes = [];
    for (const [at, name, self, total] of tree.nodes) {
        const parent = nodes[at];
        const node = {
            parent, name: tree.names[name], self_s: self || null, total_s: total, share: total / tree.time_s,
            depth: parent ? parent.depth + 1 : 0, children: [], open: false,
        };
        parent?.children.push(node);
        if (parent && node.share >= OPEN_SHARE) parent.open = true;
        nodes.push(node);
    }
    return nodes;
}

/** @param {Row[]} parts each with a name and a time @returns {Row[]} */
function summedByName(parts) {
    const /** @type {Map<string, number>} */ sums = new Map();
    for (const { name, total_s: total } of parts) sums.set(name, (sums.get(name) ?? 0) + total);
    return [...sums].map(([name, total]) => ({ name, total_s: total })).sort((a, b) => b.total_s - a.total_s);
}

/** Time in a recursion counts once, at its outermost call. @param {Row[]} nodes @param {string} name */
export function neighboursOf(nodes, name) {
    /** @param {Row} node @param {(above: Row) => boolean} test @returns {boolean} */
    const hasAbove = (node, test) => Boolean(node.parent) && (test(node.parent) || hasAbove(node.parent, test));
    const isIt = (/** @type {Row | undefined} */ node) => node?.name === name;
    const outermost = nodes.filter((node) => isIt(node) && !hasAbove(node, isIt));
    const called = nodes.filter((node) => isIt(node.parent) && !isIt(node)
        && !hasAbove(node, (above) => above.name === node.name && isIt(above.parent)));
    return {
        total_s: outermost.length ? d3.sum(outermost, (node) => node.total_s) : null,
        callers: summedByName(outermost.filter((node) => node.parent)
            .map((node) => ({ ...node, name: node.parent.name }))),
        callees: summedByName(called),
    };
}

/** @param {Row[]} nodes @param {(rows: Row[]) => Row[]} sort @returns {Row[]} */
const openRows = (nodes, sort) =>
    sort(nodes).flatMap((node) => [node, ...(node.open ? openRows(node.children, sort) : [])]);

/** @param {Place} section @param {Contents} contents */
export function addCallTree(section, { calltree }) {
    const roots = nodesOf(calltree).filter((node) => !node.parent);
    /** @param {Place} cell @param {Row} node */
    function drawName(cell, node) {
        const line = cell.append("div").attr("class", "node")
            .style("--indent", `${Math.min(node.depth, MAX_INDENTS) * INDENT_WIDTH}px`);
        if (node.children.length)
            node.button = line.append("button").attr("aria-expanded", node.open)
                .attr("aria-label", `What ${node.name} calls`).on("click", () => {
                    node.open = !node.open;
                    fill(roots);
                    node.button.node().focus();
                });
        addLink(line, asFunction(node.name) ?? "", { function: node.name, at: "function" });
    }
    const fill = addEmptyTable(section, "Functions, and under each what it calls", "calltree", [
        { ...functionColumn("function"), draw: drawName }, numberColumn("share", "share", asShare),
        numberColumn("with callees", "total_s", asTime), barColumn(roots, "total_s", asTime),
        numberColumn("self", "self_s", asTime),
    ], openRows);
    fill(roots);
    if (calltree.least_s) addNote(section, `Calls of less than ${asTime(calltree.least_s)} are left out.`);
}
