// What the reader has chosen. It lives in the address, so a reload, Back and a link all show the same.

/** @typedef {Record<string, string | number | null>} Changes Null removes a key. `at` is the id of the place. */

/** @type {Map<string, {keys: string[], show: () => void, seen: string}>} */
const followers = new Map();

const readState = () => new window.URLSearchParams(window.location.hash.slice(1));

/** @param {string} key */
export const stateOf = (key) => readState().get(key);

/** @param {string[]} keys */
const valuesOf = (keys) => JSON.stringify(keys.map(stateOf));

/** Calls `show` now, and whenever one of the keys changes. It replaces an earlier follower of that name.
 * @param {string} name @param {string[]} keys @param {() => void} show */
export function follow(name, keys, show) {
    followers.set(name, { keys, show, seen: valuesOf(keys) });
    show();
}

function tellFollowers() {
    for (const follower of followers.values()) {
        if (follower.seen === valuesOf(follower.keys)) continue;
        follower.seen = valuesOf(follower.keys);
        follower.show();
    }
}

/** @param {Changes} changes */
function addressWith(changes) {
    const state = readState();
    for (const [key, value] of Object.entries(changes)) {
        if (value === null || value === "") state.delete(key);
        else state.set(key, String(value));
    }
    return `#${state}`.replaceAll("%2C", ",");
}

/** With `amends`, Back skips the state before, as it should for each letter of a search.
 * @param {Changes} changes */
export function choose(changes, amends = false) {
    const address = addressWith(changes);
    if (address === window.location.hash) return;
    window.history[amends ? "replaceState" : "pushState"]({}, "", address);
    tellFollowers();
}

export function showPlace() {
    const place = document.getElementById(stateOf("at") ?? "");
    place?.focus({ preventScroll: true });
    place?.scrollIntoView();
}

/** @param {Place} place @param {string} text @param {Changes} changes */
export function addLink(place, text, changes) {
    const link = place.append("a").text(text);
    // The address is made as late as can be, for those who copy it or open it in another tab.
    const renew = () => link.attr("href", addressWith(changes));
    return renew().on("focus pointerenter", renew).on("click", () => {
        if (d3.event.ctrlKey || d3.event.metaKey || d3.event.shiftKey) return;
        d3.event.preventDefault();
        choose(changes);
        showPlace();
    });
}

/** The browser itself restores the scrolling of the entries that the page made. */
export function followHistory() {
    window.addEventListener("popstate", (event) => {
        tellFollowers();
        if (!event.state) showPlace();
    });
}
