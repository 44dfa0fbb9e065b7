// The data that Go packed into the page. The types follow those in the package's Go files.
// All the scripts are joined in the order of their names, and share one scope.

/**
 * @typedef {{functions: number[], depths: number[], self: number[], base: number[]}} PackedTree
 * @typedef {{svg: string, functions: number[]}} Graph
 * @typedef {?Record<number, number[][]>} LineCosts by function: a line's number, and its flat and cumulative costs
 * @typedef {{name: number, graph?: Graph, lines: LineCosts}} Part a benchmark, a replica or a route
 * @typedef {object} Profile
 * @property {string} id
 * @property {string} title
 * @property {string} unit
 * @property {string} [per]
 * @property {boolean} diff
 * @property {string[]} [notes]
 * @property {Part[]} [parts]
 * @property {PackedTree} tree
 * @property {PackedTree} [inverted]
 * @property {number[][]} rows a function, its flat and cumulative costs, and the same two before
 * @property {Graph} [graph]
 * @property {LineCosts} lines
 */

/**
 * @typedef {{kind: string, message: string, steps?: string[]}} Decision
 * @typedef {{number: number, text: string, decisions?: Decision[]}} ListedLine
 * @typedef {{function: number, file: string, lines: ListedLine[]}} Listing
 * @typedef {{id: string, rank: number, message: string, line: number, functions: number[]}} Finding
 * @typedef {{name: string, x: number[], y: number[], edges?: number[], standing?: number}} Series
 * @typedef {object} ChartData
 * @property {string} title
 * @property {string} xUnit
 * @property {string} yUnit
 * @property {string} [xTitle]
 * @property {boolean} [logX]
 * @property {string} style
 * @property {string} [axis]
 * @property {string} [missing]
 * @property {Series[]} series
 */

/**
 * @typedef {object} PackedTrace
 * @property {string} name
 * @property {number} from
 * @property {number} to
 * @property {number} procs
 * @property {{step_ns: number, runnable: number[], threads: number[], heap_bytes: number[], goal_bytes: number[]}} series
 * @property {number[]} detail
 * @property {string[]} [notes]
 * @property {number[]} groups
 * @property {number[][]} goroutines
 * @property {number[][]} stays
 * @property {number[][]} turns
 * @property {number[][]} marks
 * @property {number[][][]} stacks
 * @property {string[]} texts
 */

const STANDARD = 2;
const RUNTIME = 3;
const NO_CODE = 4;
const MADE_UP = 5; // a route, or the way in which a request spent its time
const ORIGINS = ["your code", "dependencies", "standard library", "runtime"];

const data = {
  functions: {
    /** @type {string[]} */ names: [],
    /** @type {string[]} */ labels: [],
    /** @type {number[]} */ origins: [],
  },
  /** @type {Profile[]} */ profiles: [],
  /** @type {Listing[]} */ listings: [],
  /** @type {PackedTrace[]} */ timelines: [],
  /** @type {ChartData[]} */ charts: [],
  /** @type {Finding[]} */ findings: [],
};

/** @type {Map<string, number>} */
const functionIds = new Map();
/** @type {Map<number, Finding[]>} */
const findingsIn = new Map();

async function unpack() {
  const text = atob(byId("data").textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const unzipped = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  Object.assign(data, await new Response(unzipped).json());
  data.functions.names ??= [];
  data.functions.names.forEach((name, id) => {
    if (name && data.functions.origins[id] !== NO_CODE) functionIds.set(name, id);
  });
  for (const finding of data.findings) {
    for (const id of finding.functions) findingsIn.set(id, [...(findingsIn.get(id) ?? []), finding]);
  }
}

/** @param {number} id */
function nameOf(id) {
  return data.functions.names[id] ?? "all";
}

/** @param {number} id */
function labelOf(id) {
  return data.functions.labels[id] ?? "all";
}

/**
 * A function's label, and then the ever shorter forms of it for a narrow box.
 * @param {number} id
 */
function labelsOf(id) {
  const label = labelOf(id);
  const local = label.replace(/^[^.]*\./, "");
  return originOf(id) >= NO_CODE ? [label] : [label, local, local.replace(/[(*)]/g, "")];
}

/** @param {number} id */
function originOf(id) {
  return data.functions.origins[id] ?? NO_CODE;
}

/**
 * Remembers the last result of something slow.
 * @template T
 * @returns {(key: unknown[], make: () => T) => T}
 */
function memo() {
  /** @type {{key: unknown[], value: T} | undefined} */
  let last;
  return (key, make) => {
    if (!last || key.some((part, i) => part !== last?.key[i])) last = { key, value: make() };
    return last.value;
  };
}
