// The shapes of the page's data, which contents.c and map_fields.c write.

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
    slowest_ranks: Row[];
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

interface Contents {
    version: string;
    warnings: string[];
    map: RankMap | null;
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
}

/** A part of the map. The ends are not included. */
interface Span {
    firstBand: number;
    endBand: number;
    firstStep: number;
    endStep: number;
}

type Place = import("d3").Selection<any, any, any, any>;

interface Column {
    title: string;
    text?: (row: Row) => string | null;
    number?: boolean;
    /** For names, which share the room that is left and are cut to one line. */
    wide?: boolean;
    /** A row's part of the largest value. */
    weight?: (row: Row) => number;
    /** For a column that is drawn. */
    draw?: (cell: Place, row: Row) => void;
    drawTitle?: (cell: Place) => void;
}
