// What the four views of a profile share: which one it is, the search, and the chosen function.

const PROFILE_VIEWS = ["flame", "top", "graph", "source"];

/** The profiles that the view of the moment can show. */
function offeredProfiles() {
  if (state.view === "graph") return data.profiles.filter((p) => p.graph);
  if (state.view === "source") return data.profiles.filter((p) => Object.keys(p.lines ?? {}).length > 0);
  return data.profiles;
}

function currentProfile() {
  const offered = offeredProfiles();
  return offered.find((p) => p.id === state.profile) ?? offered[0] ?? data.profiles[0];
}

/** The chosen benchmark, replica or route, if the profile has it. The choice outlasts a profile that does not. */
function chosenPart() {
  return currentProfile().parts?.find((part) => nameOf(part.name) === state.part);
}

/** The chosen part's number, or -1. */
function currentPart() {
  return chosenPart()?.name ?? -1;
}

/** Only the flame graph and the top table can fold the runtime. */
function folds() {
  return state.view === "flame" || state.view === "top";
}

function folded() {
  return folds() && state.fold !== "";
}

/** @type {ReturnType<typeof memo<Call>>} */
const treeMemo = memo();

function currentTree() {
  const [profile, part, fold] = [currentProfile(), currentPart(), folded()];
  return treeMemo([profile, part, fold], () => buildTree(profile, profile.tree, part, fold));
}

/** @type {ReturnType<typeof memo<Map<number, number[]>>>} */
const rowsMemo = memo();

/** Each function's row. Go's are exact where the tree is reduced. */
function currentRows() {
  const [profile, part, fold] = [currentProfile(), currentPart(), folded()];
  return rowsMemo([profile, part, fold], () => {
    const rows = part < 0 && !fold ? profile.rows : rowsOf(currentTree());
    return new Map(rows.map((row) => [row[0], row]));
  });
}

/** @param {number} value */
function cost(value) {
  return quantity(value, currentProfile().unit);
}

/**
 * A cost with its share of the whole, or else the two sides' costs.
 * @param {number} value
 * @param {number} base
 */
function describeCost(value, base) {
  if (currentProfile().diff) return `${cost(base)} → ${cost(value)} (${change(base, value)})`;
  return `${cost(value)} (${percent(value / currentTree().total)})`;
}

/** @type {ReturnType<typeof memo<boolean[] | undefined>>} */
const matchMemo = memo();

/** Whether each function matches the search, if there is one. What is no valid pattern is plain text. */
function currentMatches() {
  return matchMemo([state.q], () => {
    if (!state.q) return undefined;
    const text = state.q.trim().toLowerCase();
    let pattern = /$^/;
    try {
      pattern = new RegExp(state.q, "i");
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
    // A person types what they see, which is seldom the whole name.
    const matches = (/** @type {string} */ name) => name.toLowerCase().includes(text) || pattern.test(name);
    return data.functions.names.map(
      (name, fn) => originOf(fn) !== NO_CODE && (matches(name) || labelsOf(fn).some(matches)),
    );
  });
}

/** @type {ReturnType<typeof memo<string>>} */
const matchedMemo = memo();

/** The cost of the stacks that have a match. */
function describeMatches() {
  const [matches, tree, rows] = [currentMatches(), currentTree(), currentRows()];
  return matchedMemo([matches, tree, rows], () => {
    if (!matches) return "";
    const matched = [...rows.values()].filter((row) => matches[row[0]]);
    if (matched.length === 0) return "no match";
    if (matched.length === 1) return `1 function: ${describeCost(matched[0][2], matched[0][4])}`;
    let [value, base] = [0, 0];
    for (const call of outermost(tree, (fn) => matches[fn])) [value, base] = [value + call.total, base + call.base];
    const bound = currentProfile().inverted ? "at least " : "";
    return `${quantity(matched.length, "count")} functions: ${bound}${describeCost(value, base)}`;
  });
}

function startToolbar() {
  onInput(byId("profile"), (profile) => go({ profile }));
  onInput(byId("part"), (part) => go({ part }));
  onInput(byId("search"), (q) => refine("search", { q }));
  byId("search").onchange = () => (gesture = "");
  onInput(byId("fold"), () => go({ fold: state.fold ? "" : "1" }));
  for (const button of all("[data-mode]")) button.onclick = () => go({ mode: button.dataset.mode });
}

function renderToolbar() {
  const profile = currentProfile();
  const parts = (profile.parts ?? []).map((part) => part.name);
  setOptions(
    byId("profile"),
    offeredProfiles().map((p) => [p.id, p.title]),
    profile.id,
  );
  setOptions(byId("part"), [["", "All together"], ...parts.map(nameOption)], state.part);
  byId("part").hidden = parts.length === 0;
  byId("modes").hidden = state.view !== "flame";
  byId("folding").hidden = !folds();
  for (const button of all("[data-mode]")) button.ariaPressed = String(button.dataset.mode === state.mode);
  Object.assign(byId("fold"), { checked: folded() });
  Object.assign(byId("search"), { value: state.q });
  byId("matched").textContent = describeMatches();
  renderChosen();
}

/**
 * @param {number} fn
 * @returns {[string, string]}
 */
function nameOption(fn) {
  return [nameOf(fn), labelOf(fn)];
}

function renderChosen() {
  const [fn, profile, tree] = [chosenFunction(), currentProfile(), currentTree()];
  const row = currentRows().get(fn);
  const lacksPart = state.part !== "" && !profile.diff && !chosenPart();
  const unnarrowed = lacksPart && note(`This profile is not narrowed to ${state.part}, which has no part in it.`);
  if (fn < 0) {
    const total = profile.diff ? describeCost(tree.total, tree.base) : cost(tree.total);
    const hint = !state.q && el("span", { className: "note hint" }, "Choose a function, and every view follows it.");
    fill(
      byId("chosen"),
      el("strong", {}, `${total} ${profile.per ? "per " + profile.per : "in all"}`),
      unnarrowed || hint,
    );
    return;
  }
  fill(
    byId("chosen"),
    el("strong", { className: "name", title: nameOf(fn) }, swatch("origin" + originOf(fn)), labelOf(fn)),
    ...findingMarks(fn),
    row ? el("span", {}, note("own "), describeCost(row[1], row[3])) : note("has no cost here"),
    row && el("span", {}, note("with callees "), describeCost(row[2], row[4])),
    unnarrowed,
    el(
      "span",
      { className: "links" },
      (state.view !== "flame" || state.mode !== "around") && link({ view: "flame", mode: "around" }, "", "Callers"),
      state.view !== "source" && listingOf(fn) && link({ view: "source" }, "", "Source"),
      link({ fn: "", mode: state.mode === "around" ? "" : state.mode }, "", "Clear"),
    ),
  );
}
