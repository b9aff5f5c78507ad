// The shapes of the page's data, which contents.c and the files named *_fields.c write.

/** A row or a result of a report, with the keys that its JSON has. */
type Row = Record<string, any>;

interface Band {
    first_rank: number;
    last_rank: number;
    first_host: string;
    last_host: string;
    speed: (number | null)[];
}

interface Graph {
    samples: number;
    stacks: number[];
}

interface Flames {
    functions: { name: string; kind: string }[];
    frames: [parent: number, name: number][];
    bands_per_row: number;
    baseline: Graph;
    findings: Graph[];
    cells: (Graph & { row: number; step: number })[];
}

interface RankMap {
    start_s: number;
    /** The last step may reach past it. */
    end_s: number;
    step_s: number;
    bands: Band[];
    finding_bands: number[][];
    windows: { slot_s: number; bands: { band: number; promoted: boolean; slots: number[] }[] };
    flames: Flames;
}

interface Anomaly {
    ranks: string;
    start_s: number;
    end_s: number;
    cause: string;
    function: string | null;
    headline: string;
    evidence: string[];
    advice: string;
}

interface Bottleneck {
    headline: string;
    evidence: string[];
    advice: string;
}

/** Each text has a value for every rank. */
interface RankColumns {
    rank_step: string;
    host: string;
    ended: string;
    findings: string;
    compute_s: string;
    mpi_s: string;
    waiting_for_cpu_s: string;
    peak_rss_mb: string;
    mean_speed: string;
    speeds: string;
    host_names: string[];
    ending_names: Record<number, string>;
}

interface CallTree {
    time_s: number;
    /** Nodes with less time were left out. */
    least_s: number;
    names: string[];
    nodes: [parent: number, name: number, self_s: number, total_s: number][];
}

interface Contents {
    version: string;
    warnings: string[];
    map: RankMap | null;
    ranks: RankColumns | null;
    calltree: CallTree;
    summary: Row;
    anomalies: Row & { anomalies: Anomaly[]; bottlenecks: Bottleneck[] };
    hotspots?: Row;
    comm?: Row;
    waits?: Row;
    efficiency?: Row;
    io?: Row;
    regions?: Row;
    memory?: Row;
    kernels?: Row;
    locks?: Row;
    status?: Row;
}

/** A part of the map. The ends are not included. */
interface Span {
    firstBand: number;
    endBand: number;
    firstStep: number;
    endStep: number;
}

type Place = import("d3").Selection<any, any, any, any>;

interface Section {
    id: string;
    /** In the header, and above the section unless that has a heading of its own. */
    title?: string;
    heading?: string;
    lead?: string[];
    fill: (section: Place) => void;
}

interface Column {
    title: string;
    text?: (row: Row) => string | null;
    number?: boolean;
    /** What it sorts by, where that is not its text. */
    value?: (row: Row) => number | null;
    /** Numbers first sort with the largest on top, unless this is set. */
    rises?: boolean;
    link?: (row: Row) => import("./state.js").Changes;
    /** For names, which take the room that is left and may wrap. */
    wide?: boolean;
    /** A row's part of the largest value. */
    weight?: (row: Row) => number;
    /** For a column that is drawn. */
    draw?: (cell: Place, row: Row) => void;
    drawTitle?: (cell: Place) => void;
}
