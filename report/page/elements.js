// The page's building blocks. Everything from a measurement enters as text, never as markup.
import { addLink, choose, follow, stateOf } from "./state.js";
import { counted } from "./text.js";

/** The commands whose sections have other names. */
const SECTIONS_OF_COMMANDS = new Map([["anomalies", "verdict"], ["summary", "time"], ["variance", "map"]]);

/** Replaces the page's sections. All exist before any is filled, so that one can link to the next.
 * @param {(Section | false | undefined)[]} wanted */
export function addSections(wanted) {
    const sections = /** @type {Section[]} */ (wanted.filter(Boolean));
    const nav = d3.select("nav").text("");
    const places = d3.select("main").text("").selectAll("section").data(sections).join("section")
        .attr("id", ({ id }) => id).attr("tabindex", -1).attr("data-title", ({ title }) => title ?? "Findings");
    places.each(({ id, title, heading, lead, fill }, at, nodes) => {
        const section = d3.select(nodes[at]).datum(null);
        if (title) section.append("h2").text(heading ?? title);
        addLink(nav, section.attr("data-title"), { at: id });
        if (lead?.length) addWords(section.append("p"), lead.join(" "));
        fill(section);
    });
}

/** @param {Place} place @param {string} text */
export function addNote(place, text) {
    place.append("p").attr("class", "note").text(text);
}

/** A command between backticks becomes a link where its report is on the page, and code otherwise.
 * @param {Place} place @param {string} text */
export function addWords(place, text) {
    text.split(/`(jsi[^`]*)`/).forEach((part, i) => {
        const command = (i % 2 && part.match(/^jsireport ([a-z]+)$/)?.[1]) || "none";
        const section = d3.select(`section#${SECTIONS_OF_COMMANDS.get(command) ?? command}`);
        if (section.empty()) place.append(i % 2 ? "code" : "span").text(part);
        else addLink(place, section.attr("data-title"), { at: section.attr("id") });
    });
}

/** @param {Place} place @param {string[]} texts */
export function addBullets(place, texts) {
    const list = place.append("ul");
    for (const text of texts) addWords(list.append("li"), text);
}

/** @param {Place} place @param {string[]} warnings @param {boolean} open */
export function addWarnings(place, warnings, open) {
    if (!warnings.length) return;
    const details = place.append("details").attr("id", "warnings").property("open", open);
    details.append("summary").text(counted(warnings.length, "warning"));
    addBullets(details, warnings);
}

/** Names with their values, of which those that were not observed are left out.
 * @param {Place} place @param {(string | null)[][]} facts */
export function addFacts(place, facts) {
    const pairs = place.append("dl").selectAll("div").data(facts.filter(([, text]) => text)).join("div");
    pairs.append("dt").text(([name]) => name);
    pairs.append("dd").text(([, text]) => text);
}

/** A box for the chosen one of a table's rows, to which a link can lead. @param {Place} place @param {string} id */
export const addPanel = (place, id) => place.append("div").attr("id", id).attr("class", "panel").attr("tabindex", -1);

/** A field for the state's `key`. Returns the place beside it that says what was found.
 * @param {Place} section @param {string} key @param {string} label @param {import("./state.js").Changes} resets */
export function addSearch(section, key, label, resets) {
    const line = section.append("p").attr("class", "search");
    const field = line.append("input").attr("type", "search").attr("name", key).attr("placeholder", label)
        .attr("aria-label", label).attr("autocomplete", "off").attr("spellcheck", false);
    let typing = false;
    field.on("blur", () => (typing = false)).on("input", () => {
        choose({ ...resets, [key]: field.property("value"), at: section.attr("id") }, typing);
        typing = true;
    });
    follow(`field ${key}`, [key], () => {
        if (field.property("value") !== (stateOf(key) ?? "")) field.property("value", stateOf(key) ?? "");
    });
    return line.append("span").attr("class", "note").attr("role", "status");
}

/** The width that a drawing has there. @param {Place} place */
export function roomIn(place) {
    const probe = place.append("div");
    const width = /** @type {HTMLElement} */ (probe.node()).clientWidth;
    probe.remove();
    return Math.max(width, 240);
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
    targets.on("pointerleave.tip pointerup.tip", () => tip.attr("hidden", "")).on("pointermove.tip", (datum) => {
        const { clientX, clientY } = d3.event;
        const onLeft = clientX < window.innerWidth / 2;
        tip.attr("hidden", null).text(describe(datum)).style("top", `${clientY + 16}px`)
            .style("left", onLeft ? `${clientX + 12}px` : "auto")
            .style("right", onLeft ? "auto" : `${window.innerWidth - clientX}px`);
    });
}
