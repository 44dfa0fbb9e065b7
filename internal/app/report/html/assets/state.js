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
 * Applies changes, and clears what they leave without meaning.
 * @param {Partial<State>} changes
 */
function apply(changes) {
  /** @param {(keyof State)[]} keys */
  const changed = (...keys) => keys.some((key) => key in changes && changes[key] !== state[key]);
  if (changed("profile")) state.part = "";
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
  apply(changes);
  if (address() !== location.href) history.pushState(null, "", address());
}

/**
 * Makes one of many small changes. A browser limits how often the address may change.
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
