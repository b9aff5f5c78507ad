// Choosing a span of the map, with a mouse, a finger or the keys.
import { choose, follow, stateOf } from "./state.js";

/** A row of ranks whose stacks are kept together, and a step of time. @typedef {{row: number, step: number}} Cell */

/** @param {RankMap} map */
const lastCellOf = (map) =>
    ({ row: Math.ceil(map.bands.length / map.flames.bands_per_row) - 1, step: map.bands[0].speed.length - 1 });

/** @param {RankMap} map @param {Cell} cell @returns {Cell} */
function onMap(map, { row, step }) {
    const last = lastCellOf(map);
    return { row: Math.max(Math.min(row, last.row), 0), step: Math.max(Math.min(step, last.step), 0) };
}

/** The corners where the choice began and where it ended, or none. @param {RankMap} map @returns {Cell[]} */
function chosenCorners(map) {
    const found = stateOf("span")?.match(/^(\d+),(\d+),(\d+),(\d+)$/)?.map(Number);
    return found ? [1, 3].map((at) => onMap(map, { row: found[at], step: found[at + 1] })) : [];
}

/** @param {RankMap} map @param {Cell[]} corners @returns {Span | null} */
function spanBetween(map, [from, to]) {
    if (!from) return null;
    const size = map.flames.bands_per_row;
    return {
        firstBand: Math.min(from.row, to.row) * size,
        endBand: Math.min((Math.max(from.row, to.row) + 1) * size, map.bands.length),
        firstStep: Math.min(from.step, to.step),
        endStep: Math.max(from.step, to.step) + 1,
    };
}

/** @param {RankMap} map */
export const chosenSpan = (map) => spanBetween(map, chosenCorners(map));

/** The position of the chosen finding, which at first is the costliest. Otherwise -1.
 * @param {Contents} contents */
export function chosenFinding({ anomalies, map }) {
    const finding = Number(stateOf("finding") ?? 1) - 1;
    return anomalies.anomalies[finding] && !(map && chosenSpan(map)) ? finding : -1;
}

/** Brings the answer into the window, with the map above it. */
function showAnswer() {
    const top = document.getElementById("detail")?.getBoundingClientRect().top ?? 0;
    if (top < 0 || top > 0.7 * window.innerHeight) document.getElementById("map")?.scrollIntoView();
}

/** @param {number} finding */
export function chooseFinding(finding) {
    choose({ finding: finding + 1, span: null, at: "map" });
    showAnswer();
}

export const clearChoice = () => choose({ finding: "none", span: null, at: "map" });

/** @param {Cell[]} corners @param {boolean} amends */
function chooseCorners(corners, amends) {
    choose({ span: corners.map(({ row, step }) => `${row},${step}`).join(), finding: null, at: "map" }, amends);
    showAnswer();
}

/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/** A swipe is left to the browser, which then cancels the pointer.
 * @param {Place} figure which takes the keys @param {Place} area which takes the pointer @param {RankMap} map
 * @param {(point: [number, number]) => Cell} cellAt @param {(span: Span | null) => void} outline */
export function addSelecting(figure, area, map, cellAt, outline) {
    let /** @type {Cell[]} */ pending = [];
    const pointed = () => onMap(map, cellAt(d3.mouse(area.node())));
    /** @param {Cell[]} corners */
    function propose(corners) {
        pending = corners;
        outline(spanBetween(map, pending.length ? pending : chosenCorners(map)));
    }
    /** @param {boolean} amends */
    function settle(amends) {
        if (pending.length) chooseCorners(pending, amends);
        propose([]);
    }
    area.on("pointerdown", () => {
        if (d3.event.button) return;
        area.node().setPointerCapture(d3.event.pointerId);
        propose([pointed(), pointed()]);
    }).on("pointermove", () => pending.length && propose([pending[0], pointed()]))
        .on("pointerup", () => settle(false)).on("pointercancel", () => propose([]));
    figure.attr("tabindex", 0).on("keyup", () => settle(Boolean(stateOf("span")))).on("keydown", () => {
        const { key, shiftKey, altKey } = d3.event;
        if (key === "Escape") clearChoice();
        if (!ARROWS[key] || altKey) return;
        d3.event.preventDefault();
        const [from, to] = pending.length ? pending : chosenCorners(map);
        const next = onMap(map, to ? { row: to.row + ARROWS[key][0], step: to.step + ARROWS[key][1] }
            : { row: 0, step: 0 });
        propose([shiftKey && from ? from : next, next]);
    });
    follow("selection", ["span"], () => propose([]));
}
