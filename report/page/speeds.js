// Speeds as coloured cells, for the map and for a single rank.
import { addBox, addKey } from "./elements.js";

/** The least speed of each level of colour but the last. Healthy ranks stray as far as the first. */
const SPEED_LEVELS = [0.9, 0.8, 0.7, 0.6, 0.5];

/** @param {number} speed */
const levelOf = (speed) => SPEED_LEVELS.filter((least) => speed < least).length;

/** One path for each level, over a hatching that shows where there is no speed.
 * @param {Place} plot @param {((number | null)[] | undefined)[]} rows
 * @param {{width: number, stepWidth: number, rowHeight: number}} at
 * @param {number | null} hungX where the job stopped, if it did */
export function addSpeedCells(plot, rows, { width, stepWidth, rowHeight }, hungX) {
    const outlines = d3.range(SPEED_LEVELS.length + 1).map(() => "");
    const edge = (/** @type {number} */ step) => Math.min(step * stepWidth, width).toFixed(2);
    let hung = "";
    rows.forEach((speeds, row) => {
        const levels = speeds?.map((speed) => (speed === null ? null : levelOf(speed))) ?? [];
        let first = 0;
        levels.forEach((level, step) => {
            if (levels[step + 1] === level) return;
            if (level !== null)
                outlines[level] += `M${edge(first)},${row * rowHeight}H${edge(step + 1)}v${rowHeight}H${edge(first)}z`;
            first = step + 1;
        });
        if (speeds && hungX !== null) hung += `M${hungX},${row * rowHeight}H${width}v${rowHeight}H${hungX}z`;
    });
    addBox(plot, 0, 0, width, rows.length * rowHeight).attr("class", "unobserved");
    plot.append("g").attr("class", "cells").selectAll("path").data(outlines).join("path")
        .attr("class", (_, level) => `speed${level}`).attr("d", String);
    if (hung) plot.append("path").attr("class", "hung").attr("d", hung);
}

/** @param {Place} legend @param {boolean} hung */
export function addSpeedKeys(legend, hung) {
    legend.append("span").text("Speed, of the baseline:");
    SPEED_LEVELS.forEach((least, level) =>
        addKey(legend, `speed${level}`, `${least * 100}%${level ? "" : " or more"}`));
    addKey(legend, `speed${SPEED_LEVELS.length}`, "less");
    addKey(legend, "unobserved", "no data, or no work to compare");
    if (hung) addKey(legend, "hung", "hung");
}

/** When the job stopped, or null. @param {Contents} contents */
export const hungSince = ({ anomalies }) => anomalies.anomalies.find(({ cause }) => cause === "hang")?.start_s ?? null;
