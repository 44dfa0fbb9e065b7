// All that a person can change is one flat record. The address holds it, so a link restores the view.

const BLANK = {
  view: "",
  theme: "",
  at: "", // a finding, or another place in the summary
  profile: "",
  part: "",
  fn: "", // the chosen function
  q: "",
  mode: "",
  fold: "",
  zoom: "", // the functions from the root to a call
  sort: "",
  trace: "",
  time: "",
  span: "",
  group: "",
  only: "", // a goroutine
};

/** @typedef {typeof BLANK} State */

const state = { ...BLANK };
let pendingAddress = 0;
/** What the person is in the middle of, such as typing a search. Its small changes are one step for Back. */
let gesture = "";

/** @param {string} hash */
function parseState(hash) {
  const known = [...new URLSearchParams(hash.replace(/^#/, ""))].filter(([key]) => Object.hasOwn(BLANK, key));
  return /** @type {Partial<State>} */ (Object.fromEntries(known));
}

function address() {
  const set = Object.entries(state).filter(([, value]) => value);
  return location.href.split("#")[0] + "#" + new URLSearchParams(set);
}

/**
 * A benchmark can have a trace as well as a part of each profile. Choosing either chooses both.
 * @param {Partial<State>} changes
 * @returns {Partial<State>}
 */
function matchingWorkload({ part, trace }) {
  /** @type {(part: string, trace?: PackedTrace) => boolean} */
  const match = (part, trace) => trace !== undefined && (part === trace.name || part.endsWith("." + trace.name));
  if (part) {
    const index = data.timelines.findIndex((timeline) => match(part, timeline));
    return index < 0 ? {} : { trace: String(index) };
  }
  if (!trace) return {};
  const parts = data.profiles.flatMap((profile) => (profile.parts ?? []).map(({ name }) => nameOf(name)));
  return { part: parts.find((name) => match(name, data.timelines[Number(trace)])) ?? state.part };
}

/**
 * Applies changes, and clears what they leave without meaning.
 * @param {Partial<State>} changes
 */
function apply(changes) {
  /** @param {(keyof State)[]} keys */
  const changed = (...keys) => keys.some((key) => key in changes && changes[key] !== state[key]);
  changes = { ...matchingWorkload(changes), ...changes };
  if (changed("profile", "part", "mode", "fold")) state.zoom = "";
  if (changed("trace")) state.time = state.span = state.group = state.only = "";
  if (changed("view")) state.at = "";
  Object.assign(state, changes);
  render();
}

/**
 * Takes a step that Back undoes.
 * @param {Partial<State>} changes
 */
function go(changes) {
  if (pendingAddress) flushAddress();
  gesture = "";
  apply(changes);
  if (address() !== location.href) history.pushState(null, "", address());
}

/**
 * Makes one of the many small changes of a gesture. The first is a step that Back undoes.
 * @param {string} name of the gesture
 * @param {Partial<State>} changes
 */
function refine(name, changes) {
  if (gesture === name) return adjust(changes);
  const before = address();
  go(changes);
  if (address() !== before) gesture = name;
}

/**
 * Makes a change that is no step for Back. A browser limits how often the address may change.
 * @param {Partial<State>} changes
 */
function adjust(changes) {
  apply(changes);
  pendingAddress ||= setTimeout(flushAddress, 200);
}

function flushAddress() {
  clearTimeout(pendingAddress);
  pendingAddress = 0;
  history.replaceState(null, "", address());
}

function followAddress() {
  clearTimeout(pendingAddress);
  pendingAddress = 0;
  gesture = "";
  Object.assign(state, BLANK, { theme: state.theme }, parseState(location.hash));
  render();
}

/** The chosen function's number, or -1. */
function chosenFunction() {
  return functionIds.get(state.fn) ?? -1;
}

/**
 * The change that chooses a function. A box that is none leaves the choice alone.
 * @param {number} fn
 */
function choice(fn) {
  return originOf(fn) === NO_CODE ? {} : { fn: nameOf(fn) };
}
