// The panel beside the timeline: a span's stack, who woke it, and whom it woke.

/**
 * @param {Trace} trace
 * @param {number} stack
 */
function describeStack(trace, stack) {
  const frames = (trace.packed.stacks[stack] ?? []).map(([fn, place]) => {
    const parts = [swatch("origin" + originOf(fn)), labelOf(fn)];
    const profile = data.profiles.find((p) => p.rows.some((row) => row[0] === fn));
    const name = profile
      ? link({ view: "flame", mode: "around", profile: profile.id, ...choice(fn) }, "name", ...parts)
      : el("span", { className: "name" }, ...parts);
    return el("li", {}, name, note(trace.packed.texts[place]));
  });
  return frames.length > 0 && el("ol", { className: "stack" }, ...frames);
}

/** @param {Goroutine | undefined} goroutine */
function goroutineName(goroutine) {
  return goroutine ? `Goroutine ${goroutine.id}, ${labelOf(goroutine.fn)}` : "";
}

/**
 * @param {Trace} trace
 * @param {Span} span
 * @param {(span: Span) => void} visit
 * @returns {Child[]}
 */
function describeSpan(trace, span, visit) {
  const mostWoken = 12;
  const [cause, effects] = [trace.cause(span), trace.effects(span)];
  const waking = cause && trace.wakerSpan(cause);
  const stack = describeStack(trace, span.stack);
  const length = span.end - span.start;
  /** @type {(to: Span, className: string, text: string) => HTMLElement} */
  const step = (to, className, text) => el("button", { className, onclick: () => visit(to) }, text);
  const close = link({ span: "" }, "close", "×");
  close.ariaLabel = "Close";
  return [
    el("h2", {}, swatch(span.paint), `${span.title} · ${duration(length)}`, close),
    el(
      "p",
      {},
      note(`from ${moment(span.start, length / 10 + 1)}${span.core === undefined ? "" : " on core " + span.core}`),
    ),
    span.goroutine && el("p", { className: "name" }, goroutineName(span.goroutine)),
    !span.goroutine && span.fn >= 0 && el("p", {}, "Mostly ", el("span", { className: "name" }, labelOf(span.fn))),
    span.goroutine &&
      el("p", {}, link({ only: String(span.goroutine.id) }, "button alone", "Show this goroutine alone")),
    cause && el("h3", {}, cause.isStart ? "Started by" : "Woken by"),
    waking && step(waking, "waker", "← " + goroutineName(cause?.waker)),
    cause && !waking && el("p", {}, goroutineName(cause.waker), note(", in a span too short to be kept")),
    cause &&
      cause.wakerStack !== -1 &&
      el("details", {}, el("summary", {}, "Its stack then"), describeStack(trace, cause.wakerStack ?? -1)),
    effects.length > 0 && el("h3", {}, "It woke or started"),
    ...effects
      .slice(0, mostWoken)
      .map((wait) => step(trace.resumption(wait), "woken", "→ " + goroutineName(wait.goroutine))),
    effects.length > mostWoken && el("p", {}, note(`and ${effects.length - mostWoken} more`)),
    stack && el("h3", {}, span.core === undefined ? "Stack" : "Stack when it stopped"),
    stack,
  ];
}
