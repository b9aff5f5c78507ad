// Tables that sort by any column, and show their rows a few at a time.
import { addNote } from "./elements.js";
import { addLink, choose, follow, stateOf } from "./state.js";
import { asCount, asFunction, asText } from "./text.js";

/** Further rows are behind a button, as are those whose bars would be too short to see. */
const [MIN_SHOWN_ROWS, MAX_SHOWN_ROWS, MIN_WEIGHT, FURTHER_ROWS] = [4, 10, 0.005, 100];
/** Fewer rows are as quickly read as the button that would hide them. */
const MIN_HIDDEN_ROWS = 4;

const textOrder = new Intl.Collator("en", { numeric: true });

/** @param {string} title @param {string} key @returns {Column} */
export const textColumn = (title, key, format = asText) => ({ title, text: (row) => format(row[key]) });

/** @param {string} title @param {string} key @returns {Column} */
export const numberColumn = (title, key, format = asCount) =>
    ({ ...textColumn(title, key, format), number: true, value: (row) => row[key] });

/** @param {string} title @param {(row: Row) => string | null} text @returns {Column} */
export const nameColumn = (title, text) => ({ title, text, wide: true });

/** @param {string} title @param {string} key @returns {Column} */
export const rankColumn = (title, key = "rank") =>
    ({ ...numberColumn(title, key, asText), rises: true, link: (row) => ({ rank: row[key], at: "rank" }) });

/** @param {string} title @returns {Column} */
export const hostColumn = (title) =>
    ({ ...nameColumn(title, (row) => asText(row.host)), link: (row) => ({ find: row.host, rank: null, at: "ranks" }) });

/** @param {string} title @returns {Column} */
export const functionColumn = (title) =>
    ({ ...nameColumn(title, (row) => asFunction(row.name)), link: (row) => ({ function: row.name, at: "function" }) });

/** What was not observed comes last either way. @param {Row[]} rows @param {Column} column @param {boolean} falls */
function sortedBy(rows, column, falls) {
    const keyed = rows.map((row) => ({ row, key: (column.value ?? column.text)?.(row) ?? null }));
    /** @param {any} a @param {any} b */
    const order = (a, b) => (typeof a === "number" ? a - b : textOrder.compare(a, b));
    keyed.sort((a, b) => (a.key === null || b.key === null ? Number(a.key === null) - Number(b.key === null)
        : (falls ? -1 : 1) * order(a.key, b.key)));
    return keyed.map(({ row }) => row);
}

/** @param {Row[]} rows @param {Column[]} columns */
function firstCount(rows, columns) {
    const weight = columns.find((column) => column.weight)?.weight ?? (() => 1);
    const visible = rows.map((row) => weight(row) >= MIN_WEIGHT).lastIndexOf(true) + 1;
    const count = Math.min(Math.max(visible, MIN_SHOWN_ROWS), MAX_SHOWN_ROWS);
    return rows.length < count + MIN_HIDDEN_ROWS ? rows.length : count;
}

/** @param {Place} body @param {Row[]} rows @param {Column[]} columns */
function addRows(body, rows, columns) {
    for (const row of rows) {
        const line = body.append("tr");
        for (const column of columns) {
            const cell = line.append("td").classed("number", Boolean(column.number))
                .classed("name", Boolean(column.wide));
            const text = column.text?.(row) ?? null;
            if (column.draw) column.draw(cell, row);
            else if (column.link && text !== null) addLink(cell, text, column.link(row));
            else cell.text(text ?? "–");
        }
    }
}

/** @param {Place} table @param {Column[]} columns @param {string} sortKey @param {string} at */
function addHead(table, columns, sortKey, at) {
    const cells = table.append("thead").append("tr").selectAll("th").data(columns).join("th").attr("scope", "col")
        .classed("number", (column) => Boolean(column.number));
    cells.each((column, i, nodes) => column.drawTitle?.(d3.select(nodes[i])));
    cells.filter((column) => Boolean(column.title)).append("button").text((column) => column.title)
        .on("click", (column) => {
            const orders = [column.title, `-${column.title}`];
            if (column.number && !column.rises) orders.reverse();
            choose({ [sortKey]: stateOf(sortKey) === orders[0] ? orders[1] : orders[0], at });
        });
    return cells;
}

/** An empty table. `name` is its own in the address. With `arrange`, all the rows that it gives are shown.
 * Returns what fills it.
 * @param {Place} place @param {string} title @param {string} name @param {Column[]} columns
 * @param {(rows: Row[], sort: (rows: Row[]) => Row[]) => Row[]} [arrange] @returns {(rows: Row[]) => void} */
export function addEmptyTable(place, title, name, columns, arrange) {
    const block = place.append("div").attr("data-table", name);
    block.append("h3").text(title);
    const table = block.append("div").attr("class", "scrolls").append("table").attr("aria-label", title);
    const sortKey = `sort.${name}`;
    const head = addHead(table, columns, sortKey, place.node().closest("section").id);
    const body = table.append("tbody");
    const more = block.append("button").attr("class", "more");
    let /** @type {Row[]} */ given = [];
    let /** @type {Row[]} */ rows = [];
    let shown = 0;
    /** @param {number} count */
    function extend(count) {
        addRows(body, rows.slice(shown, shown + count), columns);
        shown = Math.min(shown + count, rows.length);
        const left = rows.length - shown;
        more.property("hidden", !left)
            .text(left > FURTHER_ROWS ? `Show ${FURTHER_ROWS} more, of ${asCount(left)}` : `Show ${left} more`);
    }
    function draw() {
        const falls = Boolean(stateOf(sortKey)?.startsWith("-"));
        const chosen = columns.find((column) => column.title && column.title === stateOf(sortKey)?.replace(/^-/, ""));
        const sort = (/** @type {Row[]} */ list) => (chosen ? sortedBy(list, chosen, falls) : list);
        head.attr("aria-sort", (column) => (column === chosen ? `${falls ? "de" : "a"}scending` : null));
        rows = arrange ? arrange(given, sort) : sort(given);
        shown = 0;
        body.text("");
        extend(arrange ? rows.length : firstCount(rows, columns));
    }
    more.on("click", () => {
        const firstNew = shown;
        extend(FURTHER_ROWS);
        const line = /** @type {HTMLElement} */ (body.node()?.children[firstNew]);
        Object.assign(line, { tabIndex: -1 }).focus();
    });
    follow(sortKey, [sortKey], draw);
    return (newRows) => {
        given = newRows;
        block.property("hidden", !given.length);
        draw();
    };
}

/** Those in which something was observed. @param {Row[]} rows @param {Column[]} columns */
export const observedColumns = (rows, columns) =>
    columns.filter((column) => column.draw || rows.some((row) => column.text?.(row) !== null));

/** @param {Place} place @param {Row} result @param {string} key */
export function noteCut(place, result, key) {
    const all = result[`${key}_count`];
    if (all) addNote(place, `The page has the first ${asCount(result[key].length)} of ${asCount(all)}, `
        + "and the JSON report has them all.");
}

/** The list `result[key]`. An empty one adds nothing.
 * @param {Place} place @param {string} title @param {Row} result @param {string} key @param {Column[]} columns */
export function addTable(place, title, result, key, columns) {
    const /** @type {Row[]} */ rows = result[key] ?? [];
    if (!rows.length) return;
    const block = place.append("div");
    addEmptyTable(block, title, `${place.node().closest("section").id}.${key}`, observedColumns(rows, columns))(rows);
    noteCut(block, result, key);
}
