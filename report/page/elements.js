// The page's building blocks. Everything from a measurement enters as text, never as markup.
import { asCount, asText } from "./text.js";

/** Further rows are behind a button, as are those whose bars would be too short to see. */
const [MIN_SHOWN_ROWS, MAX_SHOWN_ROWS, MIN_WEIGHT] = [4, 10, 0.005];
/** Fewer rows are as quickly read as the button that would hide them. */
const MIN_HIDDEN_ROWS = 4;

/** A section with a link in the header. @param {string} id @param {string} title @param {string[]} lead */
export function addSection(id, title, lead = []) {
    const section = d3.select("main").append("section").attr("id", id);
    section.append("h2").text(title);
    if (lead.length) section.append("p").text(lead.join(" "));
    d3.select("nav").append("a").attr("href", `#${id}`).text(title);
    return section;
}

/** @param {Place} place @param {string} text */
export function addNote(place, text) {
    place.append("p").attr("class", "note").text(text);
}

/** Shows our commands between backticks as code. @param {Place} place @param {string} text */
export function addWords(place, text) {
    text.split(/`(jsi[^`]*)`/).forEach((part, i) => place.append(i % 2 ? "code" : "span").text(part));
}

/** @param {Place} place @param {string[]} texts */
export function addBullets(place, texts) {
    const list = place.append("ul");
    for (const text of texts) addWords(list.append("li"), text);
}

/** A drawing that shrinks with the window. @param {Place} place @param {number} width @param {number} height
 * @param {string} label */
export function addFigure(place, width, height, label) {
    return place.append("svg").attr("class", "figure").attr("viewBox", `0 0 ${width} ${height}`)
        .attr("role", "img").attr("aria-label", label).style("max-width", `${width}px`);
}

/** @param {Place} place @param {number} x @param {number} y @param {number} width @param {number} height */
export function addBox(place, x, y, width, height) {
    return place.append("rect").attr("x", x).attr("y", y).attr("width", Math.max(width, 0)).attr("height", height);
}

/** @param {Place} legend @param {string} style the class of the mark @param {string} text */
export function addKey(legend, style, text, height = 12) {
    const key = legend.append("span");
    addBox(key.append("svg").attr("width", 18).attr("height", height), 0, 0, 18, height).attr("class", style);
    key.append("span").text(text);
}

/** @param {Place} targets @param {(datum: any) => string} describe */
export function addTips(targets, describe) {
    const tip = d3.select("#tip");
    targets.on("mouseleave.tip", () => tip.attr("hidden", "")).on("mousemove.tip", (datum) => {
        const { clientX, clientY } = d3.event;
        const onLeft = clientX < window.innerWidth / 2;
        tip.attr("hidden", null).text(describe(datum)).style("top", `${clientY + 16}px`)
            .style("left", onLeft ? `${clientX + 12}px` : "auto")
            .style("right", onLeft ? "auto" : `${window.innerWidth - clientX}px`);
    });
}

/** @param {string} title @param {string} key @returns {Column} */
export const textColumn = (title, key, format = asText) => ({ title, text: (row) => format(row[key]) });

/** @param {string} title @param {string} key @returns {Column} */
export const numberColumn = (title, key, format = asCount) => ({ ...textColumn(title, key, format), number: true });

/** @param {string} title @param {(row: Row) => string | null} text @returns {Column} */
export const nameColumn = (title, text) => ({ title, text, wide: true });

/** @param {Row[]} rows @param {Column[]} columns */
function shownCount(rows, columns) {
    const weight = columns.find((column) => column.weight)?.weight ?? (() => 1);
    const visible = rows.map((row) => weight(row) >= MIN_WEIGHT).lastIndexOf(true) + 1;
    const count = Math.min(Math.max(visible, MIN_SHOWN_ROWS), MAX_SHOWN_ROWS);
    return rows.length < count + MIN_HIDDEN_ROWS ? rows.length : count;
}

/** @param {Place} table @param {Row[]} rows @param {Column[]} columns */
function addRows(table, rows, columns) {
    for (const row of rows) {
        const line = table.append("tr");
        for (const column of columns) {
            const cell = line.append("td").classed("number", Boolean(column.number));
            if (column.draw) column.draw(cell, row);
            else cell.text(column.text?.(row) ?? "–");
            if (column.wide) cell.classed("name", true).attr("title", cell.text());
        }
    }
}

/** The list `result[key]`, without the columns in which nothing was observed. An empty list adds nothing.
 * @param {Place} place @param {string} title @param {Row} result @param {string} key @param {Column[]} allColumns */
export function addTable(place, title, result, key, allColumns) {
    const /** @type {Row[]} */ rows = result[key] ?? [];
    if (!rows.length) return;
    const columns = allColumns.filter((column) => column.draw || rows.some((row) => column.text?.(row) !== null));
    const block = place.append("div");
    block.append("h3").text(title);
    const table = block.append("table");
    const head = table.append("tr");
    for (const column of columns) {
        const cell = head.append("th").classed("number", Boolean(column.number)).text(column.title);
        if (column.wide) cell.style("width", `${100 / columns.filter((other) => other.wide).length}%`);
        column.drawTitle?.(cell);
    }
    const shown = shownCount(rows, columns);
    addRows(table, rows.slice(0, shown), columns);
    if (rows.length <= shown) return;
    const more = block.append("button").attr("class", "more").text(`Show ${rows.length - shown} more`);
    more.on("click", () => {
        more.remove();
        addRows(table, rows.slice(shown), columns);
        const all = result[`${key}_count`];
        if (all) addNote(block, `These are the first ${rows.length} of ${asCount(all)}. The JSON report has them all.`);
    });
}
