// Drawing a trace's lanes for one stretch of time. Spans finer than a pixel are summed up first.

const AXIS_HEIGHT = 26;

/**
 * @typedef {object} Lane
 * @property {string} label
 * @property {number} y
 * @property {number} height
 * @property {boolean} [heading]
 * @property {Span[]} [spans]
 * @property {Goroutine} [goroutine]
 * @property {{values: number[], limit?: number[], unit: string, paint: string}} [counter]
 */

/**
 * The lanes above the goroutines' own.
 * @param {Trace} trace
 * @param {Goroutine | undefined} only
 */
function makeLanes(trace, only) {
  /** @type {Lane[]} */
  const lanes = [];
  let y = AXIS_HEIGHT + 4;
  /** @type {(label: string, height: number, more: Partial<Lane>) => void} */
  const add = (label, height, more) => {
    lanes.push({ label, y, height, ...more });
    y += height;
  };
  const { heap_bytes, goal_bytes, threads, runnable } = trace.packed.series;
  add("Heap and goal", 40, { counter: { values: heap_bytes, limit: goal_bytes, unit: "bytes", paint: "series1" } });
  add("Threads at work", 34, { counter: { values: threads, unit: "count", paint: "series0" } });
  add("Ready goroutines", 34, { counter: { values: runnable, unit: "count", paint: "part1" } });
  /** @param {number} track */
  const addMarks = (track) => {
    const { rows, hidden } = trace.markRows(track, track > 1 ? only : undefined);
    const more = hidden > 0 ? `${quantity(hidden, "count")} do not fit` : "";
    rows.forEach((spans, i) => add(i === 0 ? MARK_TRACKS[track] : i === 1 ? more : "", 18, { spans }));
  };
  [0, 1].forEach(addMarks);
  add("Cores", 26, { heading: true });
  trace.cores.forEach((spans, core) => {
    add("Core " + core, 24, { spans: only ? spans.filter((span) => span.goroutine === only) : spans });
  });
  y += 6;
  [2, 3].forEach(addMarks);
  return lanes;
}

/**
 * Adds a lane for each goroutine that lives in a window, since a server has thousands that do not.
 * @param {Lane[]} above
 * @param {Goroutine[]} goroutines
 * @param {{from: number, to: number}} window
 */
function withGoroutines(above, goroutines, { from, to }) {
  const lanes = [...above];
  const alone = goroutines.length === 1;
  const height = alone ? 30 : 18;
  let y = lanes[lanes.length - 1].y + lanes[lanes.length - 1].height + 4;
  let last = -1;
  for (const goroutine of goroutines) {
    const { spans, fn, id } = goroutine;
    if (!alone && !(spans[0]?.start <= to && spans[spans.length - 1].end >= from)) continue;
    if (fn !== last) {
      lanes.push({ label: "Goroutines of " + labelOf(fn), y, height: 26, heading: true });
      y += 26;
    }
    lanes.push({ label: "G " + id, y, height, spans, goroutine });
    y += height;
    last = fn;
  }
  return lanes;
}

class LanePainter {
  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {PackedTrace} packed
   * @param {{from: number, to: number, left: number, right: number}} frame times, and where they are
   */
  constructor(pen, packed, frame) {
    this.pen = pen;
    this.packed = packed;
    this.frame = frame;
    this.scale = (frame.right - frame.left) / (frame.to - frame.from);
  }

  /** @param {number} time */
  x(time) {
    const { from, left, right } = this.frame;
    return clamp(left + (time - from) * this.scale, left, right);
  }

  /**
   * @param {number} height of the canvas
   * @param {() => void} drawLanes which go over the grid and under the axis
   */
  withAxis(height, drawLanes) {
    const { pen, frame, packed } = this;
    const step = roundStep(110 / this.scale);
    const ticks = multiples(frame.from, frame.to, step);
    pen.fillStyle = colour("line");
    for (const tick of ticks) pen.fillRect(Math.round(this.x(tick)), 0, 1, height);
    drawLanes();
    pen.fillStyle = colour("surface");
    pen.fillRect(0, 0, frame.right + 20, AXIS_HEIGHT);
    pen.fillStyle = colour("line");
    pen.fillRect(0, AXIS_HEIGHT - 1, frame.right + 20, 1);
    if (packed.turns.length > 0) {
      const [start, end] = packed.detail.map((time) => this.x(time));
      pen.fillStyle = colour("link");
      if (packed.detail[1] > frame.from && packed.detail[0] < frame.to) {
        pen.fillRect(start, AXIS_HEIGHT - 4, Math.max(end - start, 2), 4);
      }
    }
    pen.fillStyle = colour("note");
    for (const tick of ticks) {
      if (this.x(tick) < frame.right - 50) pen.fillText(moment(tick, step), this.x(tick) + 3, AXIS_HEIGHT / 2 - 1);
    }
  }

  /**
   * @param {Lane} lane
   * @param {number} y
   * @param {boolean} current
   */
  lane(lane, y, current) {
    const { pen, frame } = this;
    if (lane.heading) {
      pen.fillStyle = colour("page");
      pen.fillRect(0, y + 4, frame.right + 20, lane.height - 6);
    }
    pen.font = (lane.heading || current ? "600 12px " : "12px ") + SANS;
    pen.fillStyle = colour(lane.heading || current ? "text" : "note");
    writeWithin(
      pen,
      lane.label,
      12,
      y + lane.height / 2 + (lane.counter ? -6 : 1),
      (lane.heading ? frame.right : frame.left) - 16,
    );
    pen.font = "11px " + SANS;
    if (lane.counter) this.counter(lane.counter, y + 3, lane.height - 6);
    if (lane.goroutine && lane.spans?.length) {
      // A thread runs through the goroutine's life, and shows where spans were left out.
      const [born, ended] = [this.x(lane.spans[0].start), this.x(lane.spans[lane.spans.length - 1].end)];
      pen.fillStyle = colour("part5");
      pen.fillRect(born, y + lane.height - 3, ended - born, 2);
    }
    if (lane.spans) this.spans(lane.spans, y + 1, lane.height - 2, !lane.goroutine);
    pen.font = "12px " + SANS;
  }

  /**
   * @param {NonNullable<Lane["counter"]>} counter
   * @param {number} y
   * @param {number} height
   */
  counter({ values, limit = [], unit, paint }, y, height) {
    const { pen, packed } = this;
    const most = Math.max(...values, ...limit);
    if (!(most > 0)) return;
    /** @param {number[]} steps */
    const outline = (steps) => {
      pen.beginPath();
      steps.forEach((value, i) => {
        for (const edge of [i, i + 1]) {
          pen.lineTo(this.x(packed.from + edge * packed.series.step_ns), y + height * (1 - value / most));
        }
      });
    };
    outline(values);
    pen.lineTo(this.x(packed.to), y + height);
    pen.lineTo(this.x(packed.from), y + height);
    Object.assign(pen, { fillStyle: colour(paint), globalAlpha: 0.55 }).fill();
    outline(limit);
    Object.assign(pen, { strokeStyle: colour("note"), lineWidth: 1, globalAlpha: 1 }).stroke();
    pen.fillStyle = colour("note");
    writeWithin(pen, "up to " + quantity(most, unit), 12, y + height / 2 + 8, this.frame.left - 16);
  }

  /**
   * @param {Span[]} spans
   * @param {number} y
   * @param {number} height
   * @param {boolean} byFunction labels say what ran, and not the state
   */
  spans(spans, y, height, byFunction) {
    const { pen, frame } = this;
    // The pixel at hand: how much of it each colour covers.
    let pixel = -1;
    /** @type {Map<string, number>} */
    const covered = new Map();
    const flush = () => {
      let [total, most, paint] = [0, 0, ""];
      for (const [name, width] of covered) {
        total += width;
        if (width > most) [most, paint] = [width, name];
      }
      const tall = height * clamp(total, 0.25, 1);
      pen.fillStyle = colour(paint);
      pen.fillRect(pixel, y + height - tall, 1, tall);
      covered.clear();
    };
    for (let i = firstAfter(spans, frame.from); i < spans.length && spans[i].start < frame.to; i++) {
      const span = spans[i];
      const x = this.x(span.start);
      const width = this.x(span.end) - x;
      if (covered.size > 0 && (width >= 1 || Math.floor(x) !== pixel)) flush();
      if (width < 1) {
        pixel = Math.floor(x);
        covered.set(span.paint, (covered.get(span.paint) ?? 0) + width * (span.busy ?? 1));
        continue;
      }
      const tall = height * Math.max(span.busy ?? 1, 0.25);
      pen.fillStyle = colour(span.paint);
      pen.fillRect(x, y + height - tall, width > 4 ? width - 0.7 : width, tall);
      if (width < 36) continue;
      pen.fillStyle = colour("text");
      if (byFunction && span.fn >= 0) writeFunction(pen, span.fn, x + 4, y + height / 2 + 1, width - 8);
      else writeWithin(pen, span.title, x + 4, y + height / 2 + 1, width - 8);
    }
    if (covered.size > 0) flush();
  }

  /**
   * @param {Span} span
   * @param {number} y
   * @param {number} height
   */
  outline(span, y, height) {
    const x = this.x(span.start);
    Object.assign(this.pen, { strokeStyle: colour("text"), lineWidth: 2 });
    this.pen.strokeRect(x, y + 1, Math.max(this.x(span.end) - x, 1), height - 2);
  }

  /**
   * A wake-up, from one lane to another.
   * @param {number} time
   * @param {number} fromY
   * @param {number} toY
   */
  arrow(time, fromY, toY) {
    if (time < this.frame.from || time > this.frame.to) return;
    const [pen, x, back] = [this.pen, this.x(time), toY > fromY ? -8 : 8];
    pen.fillStyle = colour("text");
    pen.fillRect(x - 0.75, fromY, 1.5, toY + back - fromY);
    pen.beginPath();
    pen.arc(x, fromY, 3, 0, 2 * Math.PI);
    pen.moveTo(x, toY);
    pen.lineTo(x - 4.5, toY + back);
    pen.lineTo(x + 4.5, toY + back);
    pen.fill();
  }
}
