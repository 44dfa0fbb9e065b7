// The timeline: its window of time, the pointer and the keys, and the panel of the chosen span.

const NARROWEST_WINDOW = 200;

class TimelineView {
  constructor() {
    const label = "Timeline. Arrows move among spans, w and s zoom, a and d pan, brackets follow wake-ups.";
    this.stage = new Stage(byId("timeline"), label, () => this.draw());
    /** @type {ReturnType<typeof memo<Trace>>} */
    this.traceMemo = memo();
    /** @type {ReturnType<typeof memo<Lane[]>>} */
    this.lanesMemo = memo();
    /** @type {ReturnType<typeof memo<Lane[]>>} */
    this.upperMemo = memo();
    /** @type {Lane | undefined} that of the chosen span, when it was last drawn */
    this.anchor = undefined;
    /** @type {{x: number, from: number, to: number, selects: boolean, at?: number} | undefined} */
    this.drag = undefined;
    this.dragged = false; // the button was last released after a drag, so that its click picks nothing
    /** @type {Span | undefined} */
    this.described = undefined;
    /** @type {Lane | undefined} the one in which the chosen span was picked */
    this.picked = undefined;
    this.listen();
  }

  listen() {
    const canvas = this.stage.canvas;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = { ...this.frame(), x: event.offsetX, selects: event.shiftKey || event.offsetY < AXIS_HEIGHT };
    });
    canvas.addEventListener("pointermove", (event) => (this.drag ? this.dragTo(event.offsetX) : this.hover(event)));
    canvas.addEventListener("pointerup", () => this.release());
    canvas.addEventListener("pointercancel", () => (this.drag = undefined));
    onClicks(
      canvas,
      (event) => this.dragged || this.pick(event),
      () => this.press("Enter"),
    );
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.press(event.key)) event.preventDefault();
    });
    for (const button of all("#view-timeline [data-zoom]")) {
      button.onclick = () => this.press({ in: "w", out: "s" }[button.dataset.zoom ?? ""] ?? "Escape");
    }
    byId("detail").onclick = () => go(this.showing(this.trace.packed.detail[0], this.trace.packed.detail[1]));
    byId("everyone").onclick = () => go({ only: "", group: "" });
    onInput(byId("group"), (group) => go({ group, only: "" }));
  }

  get trace() {
    const packed = data.timelines[Number(state.trace)] ?? data.timelines[0];
    return this.traceMemo([packed], () => new Trace(packed));
  }

  get lanes() {
    const { trace } = this;
    return this.lanesMemo([trace, state.only, state.group, state.time], () => {
      const only = state.only ? trace.goroutines.find((g) => String(g.id) === state.only) : undefined;
      const group = functionIds.get(state.group);
      const goroutines = only ? [only] : trace.inOrder.filter((g) => group === undefined || g.fn === group);
      return withGoroutines(
        this.upperMemo([trace, only], () => makeLanes(trace, only)),
        goroutines,
        this.frame(),
      );
    });
  }

  /** The window of time, and where it is on the canvas. */
  frame() {
    const { packed } = this.trace;
    const width = this.stage.box.clientWidth;
    const [from, to] = state.time.split("-").map(Number);
    const valid = from >= packed.from && to <= packed.to && to > from;
    return {
      from: valid ? from : packed.from,
      to: valid ? to : packed.to,
      left: width < 600 ? 96 : 150,
      right: width - 12,
    };
  }

  /** @param {number} x */
  timeAt(x) {
    const { from, to, left, right } = this.frame();
    return from + ((x - left) * (to - from)) / (right - left);
  }

  /**
   * The change that shows a window, moved to lie within the trace.
   * @param {number} from
   * @param {number} to
   */
  showing(from, to) {
    const { packed } = this.trace;
    const length = Math.round(Math.max(to - from, NARROWEST_WINDOW));
    const start = Math.round(clamp(from, packed.from, packed.to - length));
    return { time: length >= packed.to - packed.from ? "" : `${start}-${start + length}` };
  }

  /**
   * @param {number} factor
   * @param {number} around a time that stays where it is
   */
  zoom(factor, around) {
    const { from, to } = this.frame();
    factor = Math.max(factor, NARROWEST_WINDOW / (to - from));
    refine("window", this.showing(around - (around - from) * factor, around + (to - around) * factor));
  }

  /** @param {number} part of the window */
  pan(part) {
    const { from, to } = this.frame();
    refine("window", this.showing(from + part * (to - from), to + part * (to - from)));
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    const across = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey) this.zoom(2 ** clamp(event.deltaY / 150, -1, 1), this.timeAt(event.offsetX));
    else if (event.shiftKey || Math.abs(across) > Math.abs(event.deltaY)) this.pan(across / this.stage.box.clientWidth);
    else return;
    event.preventDefault();
  }

  /** @param {number} x */
  dragTo(x) {
    const { drag } = this;
    if (!drag || (drag.at === undefined && Math.abs(x - drag.x) < 4)) return;
    drag.at = x;
    hideTip();
    if (drag.selects) return this.draw();
    const shift = this.timeAt(drag.x) - this.timeAt(x);
    refine("window", this.showing(drag.from + shift, drag.to + shift));
  }

  release() {
    const { drag } = this;
    this.drag = undefined;
    this.dragged = drag?.at !== undefined;
    if (drag?.at === undefined || !drag.selects) return;
    const [from, to] = [drag.x, drag.at].map((x) => this.timeAt(x)).sort((a, b) => a - b);
    go(this.showing(from, to));
  }

  /** @param {MouseEvent} event */
  pick(event) {
    const { lane, span } = this.at(event);
    this.picked = lane;
    if (lane?.goroutine && event.offsetX < this.frame().left) go({ only: state.only ? "" : String(lane.goroutine.id) });
    else go({ span: span?.id ?? "" });
  }

  /**
   * What is under the pointer. A span is found from a few pixels away, since it may be thinner than one.
   * @param {MouseEvent} event
   */
  at({ offsetX, offsetY }) {
    const y = offsetY + this.stage.box.scrollTop;
    const lane = offsetY < AXIS_HEIGHT ? undefined : this.lanes.find((l) => y >= l.y && y < l.y + l.height);
    const time = this.timeAt(offsetX);
    const span = offsetX < this.frame().left ? undefined : this.nearest(lane?.spans ?? [], time);
    const slack = this.timeAt(offsetX + 3) - time;
    return { lane, span: span && span.start - slack <= time && time <= span.end + slack ? span : undefined };
  }

  /**
   * @param {Span[]} spans
   * @param {number} time
   * @returns {Span | undefined}
   */
  nearest(spans, time) {
    const i = firstAfter(spans, time);
    return !spans[i] || (i > 0 && time - spans[i - 1].end < spans[i].start - time) ? spans[i - 1] : spans[i];
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const { lane, span } = this.at(event);
    const onLabel = event.offsetX < this.frame().left;
    const pointing = span || (onLabel && lane?.goroutine);
    this.stage.canvas.style.cursor = pointing ? "pointer" : event.offsetY < AXIS_HEIGHT ? "col-resize" : "";
    if (span) {
      const title = el("strong", {}, `${span.title} · ${duration(span.end - span.start)}`);
      showTip(event, title, span.fn >= 0 && labelOf(span.fn), span.goroutine && note("goroutine " + span.goroutine.id));
    } else if (lane?.counter && !onLabel) {
      const { from, series } = this.trace.packed;
      const value = lane.counter.values[Math.floor((this.timeAt(event.offsetX) - from) / series.step_ns)];
      showTip(event, el("strong", {}, quantity(value ?? 0, lane.counter.unit)), note(lane.label));
    } else {
      hideTip();
    }
  }

  /** @param {Span} span */
  laneOf(span) {
    const holds = (/** @type {Lane} */ lane) => lane.spans?.[firstAfter(lane.spans, span.end - 1)] === span;
    const picked = this.picked && this.lanes.includes(this.picked) && holds(this.picked);
    return picked ? this.picked : this.lanes.findLast(holds);
  }

  /**
   * Chooses a span, and brings it into view.
   * @param {Span | undefined} span
   * @param {boolean} closer also zooms until it can be seen
   */
  visit(span, closer) {
    if (!span) return;
    const { from, to } = this.frame();
    const length = closer ? Math.min(to - from, 40 * (span.end - span.start)) : to - from;
    const middle = (span.start + span.end) / 2;
    const seen = length === to - from && span.end > from && span.start < to;
    /** @type {Partial<State>} */
    const changes = { span: span.id, ...(!seen && this.showing(middle - length / 2, middle + length / 2)) };
    if (closer && span.goroutine) {
      changes.group = state.group === nameOf(span.goroutine.fn) ? state.group : "";
      changes.only = state.only && String(span.goroutine.id);
    }
    if (closer) this.picked = undefined;
    if (closer) go(changes);
    else refine("move", changes);
  }

  /** @param {string} key */
  press(key) {
    const { trace } = this;
    const { from, to } = this.frame();
    const span = trace.span(state.span);
    const inside = span && span.end > from && span.start < to;
    const centre = inside ? clamp((span.start + span.end) / 2, from, to) : (from + to) / 2;
    const [cause, effect] = span ? [trace.cause(span), trace.effects(span)[0]] : [];
    if (key === "w" || key === "+") this.zoom(0.5, centre);
    else if (key === "s" || key === "-") this.zoom(2, centre);
    else if (key === "a" || key === "d") this.pan(key === "a" ? -0.2 : 0.2);
    else if (key === "Escape") go({ time: "" });
    else if (key === "Enter" && span)
      go(this.showing(1.2 * span.start - 0.2 * span.end, 1.2 * span.end - 0.2 * span.start));
    else if (key === "[") this.visit(cause && trace.wakerSpan(cause), true);
    else if (key === "]") this.visit(effect && trace.resumption(effect), true);
    else if (key === "o") go({ only: state.only ? "" : String(span?.goroutine?.id ?? "") });
    else if (key.startsWith("Arrow")) this.move(span, key, centre);
    else return false;
    return true;
  }

  /**
   * @param {Span | undefined} span
   * @param {string} key
   * @param {number} time
   */
  move(span, key, time) {
    const way = key === "ArrowDown" || key === "ArrowRight" ? 1 : -1;
    const lanes = this.lanes.filter((lane) => lane.spans?.length);
    let lane = span && this.laneOf(span);
    if (span && lane?.spans && (key === "ArrowLeft" || key === "ArrowRight")) {
      return this.visit(lane.spans[firstAfter(lane.spans, span.end - 1) + way], false);
    }
    this.picked = lane = lanes[lane ? clamp(lanes.indexOf(lane) + way, 0, lanes.length - 1) : 0];
    this.visit(this.nearest(lane?.spans ?? [], time), false);
  }

  render() {
    const { trace, lanes } = this;
    const span = trace.span(state.span);
    const { from, to } = this.frame();
    setOptions(
      byId("group"),
      [["", "All goroutines"], ...trace.packed.groups.slice(0, 200).map(nameOption)],
      state.group,
    );
    byId("detail").hidden = trace.packed.turns.length === 0;
    byId("everyone").hidden = !state.only && !state.group;
    byId("window").textContent = `${duration(to - from)} from ${moment(from, (to - from) / 100)}`;
    const hint = "Drag to pan. Drag along the axis, or use Ctrl and the wheel, to zoom.";
    byId("timeline-notes").textContent = [hint, ...(trace.packed.notes ?? [])].join(" ");
    byId("span").hidden = !span;
    const lane = span && this.laneOf(span);
    this.stage.begin(lanes[lanes.length - 1].y + 40);
    if (span && span !== this.described) {
      fill(byId("span"), ...describeSpan(trace, span, (other) => this.visit(other, true)));
      if (lane) this.stage.reveal(lane.y, lane.height, AXIS_HEIGHT);
    } else if (lane && this.anchor) {
      this.stage.box.scrollTop += lane.y - this.anchor.y; // lanes come and go with the window
    }
    this.anchor = lane;
    this.described = span;
    this.draw();
  }

  draw() {
    const { trace, lanes, drag } = this;
    const pen = this.stage.begin(lanes[lanes.length - 1].y + 40);
    const { scrollTop, clientHeight } = this.stage.box;
    const painter = new LanePainter(pen, trace.packed, this.frame());
    const [span, chosen] = [trace.span(state.span), chosenFunction()];
    painter.withAxis(clientHeight, () => {
      for (const lane of lanes) {
        const y = lane.y - scrollTop;
        if (y + lane.height < 0 || y > clientHeight) continue;
        const current = lane.goroutine && (lane.goroutine === span?.goroutine || lane.goroutine.fn === chosen);
        painter.lane(lane, y, Boolean(current));
        if (span && lane.spans?.[firstAfter(lane.spans, span.end - 1)] === span) painter.outline(span, y, lane.height);
      }
      if (span) this.drawWakes(painter, span);
    });
    if (drag?.selects && drag.at !== undefined) {
      Object.assign(pen, { fillStyle: colour("link"), globalAlpha: 0.2 }).fillRect(
        drag.x,
        0,
        drag.at - drag.x,
        clientHeight,
      );
    }
  }

  /**
   * @param {LanePainter} painter
   * @param {Span} span
   */
  drawWakes(painter, span) {
    const most = 30;
    for (const wait of [this.trace.cause(span), ...this.trace.effects(span).slice(0, most)]) {
      const [from, to] = [wait?.waker, wait?.goroutine].map(
        (g) => g && this.lanes.find((lane) => lane.goroutine === g),
      );
      const middle = (/** @type {Lane} */ lane) => lane.y + lane.height / 2 - this.stage.box.scrollTop;
      if (wait && from && to) painter.arrow(wokenAt(wait), middle(from), middle(to));
    }
  }
}
