// The page of several runs of different sizes: the POP factors as a plot and a table, and what stops scaling.
import { addAxisTitle, timeColumns } from "./charts.js";
import { addFigure, addKey, addNote, addSections, addTips, addWarnings, addWords, roomIn } from "./elements.js";
import { addTable, nameColumn, numberColumn, textColumn } from "./table.js";
import { asFactor, asPlace, asShare, asTime } from "./text.js";

const PLOTTED_FACTORS = Object.entries({
    global: "global", computation: "computation scaling", load_balance: "load balance",
    communication: "communication", serialisation: "serialisation", transfer: "transfer",
});

/** @param {Place} section @param {Row[]} runs */
function addScalingPlot(section, runs) {
    const [left, top, height] = [48, 10, 240];
    const width = Math.min(roomIn(section), 760) - left - 20;
    const factors = PLOTTED_FACTORS.filter(([key]) => runs.some((run) => run[key] !== null));
    const counts = runs.map((run) => run.rank_count);
    const x = d3.scaleLog().domain([counts[0], counts[counts.length - 1]]).range([0, width]);
    const y = d3.scaleLinear().domain([0, Math.max(1, ...runs.flatMap((run) => factors.map(([key]) => run[key])))])
        .nice().range([height, 0]);
    const plot = addFigure(section, left + width + 20, top + height + 42, "The factors of efficiency by ranks")
        .append("g").attr("transform", `translate(${left},${top})`);
    const legend = section.append("div").attr("class", "legend");
    factors.forEach(([key, name], series) => {
        const known = runs.filter((run) => run[key] !== null);
        const points = known.map((run) => [x(run.rank_count), y(run[key])]);
        const line = plot.append("g").attr("class", `series series${series}`);
        line.append("path").attr("d", `M${points.join("L")}`);
        addTips(line.selectAll("circle").data(known).join("circle").attr("r", 4)
            .attr("transform", (_, at) => `translate(${points[at]})`),
        (run) => `${name} with ${run.rank_count} ranks: ${asFactor(run[key])}`);
        addKey(legend, `series${series}`, name, 4);
    });
    plot.append("g").attr("class", "axis").attr("transform", `translate(0,${height})`)
        .call(d3.axisBottom(x).tickValues(counts).tickFormat((count) => String(count)));
    plot.append("g").attr("class", "axis").call(d3.axisLeft(y).ticks(5));
    addAxisTitle(plot, "ranks", width / 2, height + 36);
    addAxisTitle(plot, "efficiency", 12 - left, height / 2, -90);
}

/** @param {Place} section @param {Row} scaling */
function addScalingFactors(section, scaling) {
    const runs = scaling.runs.map((/** @type {Row} */ run) =>
        ({ ...run, mpi: run.mpi.parallel, openmp: run.openmp.parallel }));
    const hybrid = runs.some((/** @type {Row} */ run) => run.openmp !== null);
    const split = hybrid ? [numberColumn("MPI", "mpi", asFactor), numberColumn("OpenMP", "openmp", asFactor)] : [];
    addScalingPlot(section, runs);
    addTable(section, "The runs", { runs }, "runs", [
        numberColumn("ranks", "rank_count"), numberColumn("time", "wall_s", asTime),
        numberColumn("speed-up", "speedup", asFactor), numberColumn("parallel", "parallel", asFactor), ...split,
        ...PLOTTED_FACTORS.map(([key, name]) => numberColumn(name, key, asFactor)),
    ]);
    addNote(section, "1 is ideal. Global is parallel times computation scaling; parallel is load balance times "
        + "communication; and that is serialisation times transfer, which need runs with jsirun --critical-path.");
}

/** @param {Row} contents */
export function addScalingPage({ scaling, warnings }) {
    const /** @type {Row[]} */ losses = scaling.losses;
    addSections([
        {
            id: "verdict",
            fill(section) {
                section.append("h1").text(scaling.lead[0]);
                addWords(section.append("p"), scaling.lead.slice(1).join(" "));
                if (scaling.kind_guessed)
                    addNote(section, `That it is ${scaling.kind} scaling is a guess: say --strong or --weak.`);
                addWarnings(section, warnings, true);
            },
        },
        { id: "scaling", title: "Efficiency", fill: (section) => addScalingFactors(section, scaling) },
        losses.length > 0 && {
            id: "losses", title: "What stops scaling",
            fill: (section) => addTable(section, "In the largest run, against ideal scaling", scaling, "losses", [
                nameColumn("what", (row) => row.name), textColumn("where", "location", asPlace),
                numberColumn("share", "share", asShare), ...timeColumns(losses, "lost_s", "lost"),
                numberColumn("ideal", "ideal_s", asTime), numberColumn("real", "time_s", asTime),
                textColumn("within noise", "within_noise", (is) => (is === null ? null : ["no", "yes"][Number(is)])),
            ]),
        },
    ]);
}
