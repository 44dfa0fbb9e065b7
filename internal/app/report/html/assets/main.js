// Starts the page, and shows whichever view the state names.

/** @type {Map<string, {render(): void}>} the drawn views, each made when it is first shown */
const views = new Map();

/** @param {string} id */
function makeView(id) {
  const View = { flame: FlameView, top: TopView, graph: GraphView, source: SourceView, timeline: TimelineView }[id];
  return View && new View();
}

let printing = false;

function isDark() {
  if (printing) return false;
  return state.theme ? state.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function toggleTheme() {
  adjust({ theme: isDark() ? "light" : "dark" });
}

let revealed = "";
let opened = "";

function render() {
  const tabs = all("nav [data-view]");
  if (!tabs.some((tab) => tab.dataset.view === state.view)) state.view = "summary";
  const theme = isDark() ? "dark" : "light";
  if (document.documentElement.dataset.theme !== theme) {
    document.documentElement.dataset.theme = theme;
    colours.clear();
    for (const chart of charts) chart.draw();
  }
  const focused = document.activeElement?.id;
  for (const tab of tabs) {
    tab.ariaCurrent = tab.dataset.view === state.view ? "page" : null;
    byId("view-" + tab.dataset.view).hidden = !tab.ariaCurrent;
  }
  const ofProfile = PROFILE_VIEWS.includes(state.view);
  for (const bar of all("#toolbar, #choice")) bar.hidden = !ofProfile;
  if (ofProfile) renderToolbar();
  const traces = all("[data-trace]");
  const shown = traces[Number(state.trace)] ?? traces[0];
  for (const part of traces) part.hidden = part !== shown;
  for (const select of all("select.traces")) Object.assign(select, { value: shown.dataset.trace });
  hideTip();
  const view = views.get(state.view) ?? makeView(state.view);
  if (view) views.set(state.view, view).get(state.view)?.render();
  // A view that is made afresh would drop the keyboard's place.
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus();
  if (state.view !== opened) focusView();
  opened = state.view;
  const place = state.at !== revealed && document.getElementById("at-" + state.at);
  if (place) {
    if (place instanceof HTMLDetailsElement) place.open = true;
    place.scrollIntoView({ block: "start" });
  }
  revealed = state.at;
}

/** Gives the keyboard to the part of the view that scrolls. */
function focusView() {
  const section = byId("view-" + state.view);
  const quietly = { preventScroll: true, focusVisible: false };
  (all(".stage canvas, #graph, #listing", section)[0] ?? section).focus(quietly);
}

/** Paper is light, and has nothing to click, so every finding is opened for as long as the printing lasts. */
function preparePrinting() {
  /** @type {HTMLElement[]} */
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = all(".findings > li > details:not([open])");
    for (const details of closed) details.toggleAttribute("open", true);
    printing = true;
    render();
  });
  addEventListener("afterprint", () => {
    for (const details of closed) details.toggleAttribute("open", false);
    printing = false;
    render();
  });
}

/** @param {MouseEvent} event */
function followLink(event) {
  const anchor = event.target instanceof Element && event.target.closest("a[href^='#']");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  revealed = "";
  go(parseState(anchor.getAttribute("href") ?? ""));
  if (anchor.matches("[data-view]")) focusView();
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const typing = event.target instanceof Element && event.target.matches("input[type=search], select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  const { key } = event;
  const tab = /^\d$/.test(key) && all("nav [data-view]")[(Number(key) || 10) - 1];
  const ofProfile = PROFILE_VIEWS.includes(state.view);
  /** @param {string} mode */
  const toggle = (mode) => go({ view: "flame", mode: state.mode === mode && state.view === "flame" ? "" : mode });
  if (tab) {
    go({ view: tab.dataset.view });
    focusView();
  } else if (key === "t") toggleTheme();
  else if (key === "?") byId("help").click();
  else if (key === "/" && ofProfile) byId("search").focus();
  else if (key === "i" && ofProfile) toggle("inverted");
  else if (key === "c" && ofProfile) toggle("around");
  else if (key === "r" && ofProfile) go({ fold: state.fold ? "" : "1" });
  else if (!passToCanvas(event)) return;
  event.preventDefault();
}

/**
 * Gives a drawn view its keys while no control has the focus, as after a link or a click on its tab.
 * @param {KeyboardEvent} event
 */
function passToCanvas({ key, target }) {
  const canvas = all(`#view-${state.view} .stage canvas`)[0];
  const free = target === document.body || (target instanceof Element && target.closest("nav") && key !== "Enter");
  if (!canvas || !free || canvas.dispatchEvent(new KeyboardEvent("keydown", { key, cancelable: true }))) return false;
  canvas.focus();
  return true;
}

async function copyLink() {
  flushAddress();
  const button = byId("copy");
  try {
    await navigator.clipboard.writeText(address());
    button.textContent = "Copied";
  } catch {
    button.textContent = "Copy the address bar";
  }
  setTimeout(() => (button.textContent = "Copy link"), 2000);
}

async function start() {
  await unpack();
  const keys = /** @type {HTMLDialogElement} */ (byId("keys"));
  byId("help").onclick = () => keys.showModal();
  byId("close").onclick = () => keys.close();
  byId("theme").onclick = toggleTheme;
  byId("copy").onclick = copyLink;
  if (data.profiles.length > 0) startToolbar();
  for (const select of all("select.traces")) onInput(select, (trace) => go({ trace }));
  for (const figure of all("[data-chart]")) charts.push(new Chart(figure));
  all("table.sortable").forEach(makeSortable);
  for (const finding of all("details[id]")) {
    // The link then opens it too.
    all("summary", finding)[0].addEventListener("click", () => {
      revealed = finding.hasAttribute("open") ? "" : finding.id.slice("at-".length);
      adjust({ at: revealed });
    });
  }
  for (const section of all("main > section")) section.tabIndex = -1;
  preparePrinting();
  document.addEventListener("click", followLink);
  document.addEventListener("keydown", shortcut);
  addEventListener("popstate", followAddress);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
  document.body.classList.add("ready");
  followAddress();
}
