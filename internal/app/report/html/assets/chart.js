// Line and dot charts. Each series has its own dashes or shape as well as its own colour.

const CHART_MARGIN = { left: 62, right: 18, top: 10, bottom: 24 };
const DASHES = [[], [6, 3]];
const NO_VALUE = -1;

/** @type {Chart[]} */
const charts = [];

class Chart {
  /** @param {HTMLElement} figure */
  constructor(figure) {
    this.figure = figure;
    this.data = data.charts[Number(figure.dataset.chart)];
    const { title, series, style, xTitle, axis } = this.data;
    const keys = series.length > 1 && style !== "named" ? series : [];
    const legend = keys.map((s, i) => el("span", {}, swatch(`series${i} ${style}`), s.name));
    const caption = el("strong", {}, title, xTitle && note(style === "named" ? "" : ` by ${xTitle}`));
    const described = series.map((s) => `${s.name} up to ${quantity(Math.max(0, ...s.y), this.data.yUnit)}`);
    this.canvas = el("canvas", { role: "img", ariaLabel: `${title}: ${described.join(", ")}` });
    this.height = axis ? 116 : style === "named" ? 320 : 220;
    /** @type {number | undefined} */
    this.pointer = undefined;
    fill(figure, el("figcaption", {}, caption, el("span", { className: "legend" }, ...legend)), this.canvas);
    this.canvas.addEventListener("pointermove", (event) => this.hover(event));
    this.canvas.addEventListener("pointerleave", () => {
      hideTip();
      this.point(undefined);
    });
    new ResizeObserver(() => this.draw()).observe(figure);
  }

  peers() {
    return charts.filter((chart) => chart === this || (this.data.axis && chart.data.axis === this.data.axis));
  }

  /**
   * The range of some values. Dots may leave zero out, since their differences are what matters.
   * @param {number[]} values
   */
  range(values) {
    const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
    if (this.data.style === "line" || this.data.axis) return [0, Math.max(high, 0) * 1.05 || 1];
    const room = (high - low || high || 1) * 0.12;
    return [Math.max(0, low - room), high + room];
  }

  scales() {
    const { logX, series, yUnit, axis } = this.data;
    const xs = this.peers().flatMap((chart) => chart.data.series.flatMap((s) => s.edges ?? s.x));
    const along = logX ? Math.log10 : Number;
    const [x0, x1] = logX || axis ? [logX ? along(xs[0]) : 0, along(Math.max(...xs)) || 1] : this.range(xs);
    const [y0, y1] = yUnit === "share" && logX ? [0, 1] : this.range(series.flatMap((s) => s.y));
    const { left, right, top, bottom } = CHART_MARGIN;
    const [across, down] = [this.figure.clientWidth - left - right, this.height - top - bottom];
    const xStep = roundStep(((x1 - x0) * 80) / across);
    const xTicks = multiples(x0, x1, logX || this.data.xUnit === "count" ? Math.max(1, xStep) : xStep);
    const hasValues = series.some((s) => s.y.some((value) => value !== NO_VALUE));
    return {
      x: (/** @type {number} */ value) => left + (across * (along(value) - x0)) / (x1 - x0 || 1),
      y: (/** @type {number} */ value) => top + down * (1 - (value - y0) / (y1 - y0)),
      xTicks: logX ? xTicks.map((power) => 10 ** power) : xTicks,
      yTicks: hasValues ? multiples(y0, y1, roundStep(((y1 - y0) * 22) / down)) : [],
    };
  }

  draw() {
    const width = this.figure.clientWidth;
    if (width === 0) return;
    const pen = blankCanvas(this.canvas, width, this.height);
    const { x, y, xTicks, yTicks } = this.scales();
    const { series, style, xUnit, yUnit, xTitle } = this.data;
    const { left, right, top, bottom } = CHART_MARGIN;
    const floor = this.height - bottom;
    Object.assign(pen, { font: "11px " + SANS, textAlign: "right" });
    for (const tick of yTicks) {
      pen.fillStyle = colour("line");
      pen.fillRect(left, Math.round(y(tick)), width - left - right, 1);
      pen.fillStyle = colour("note");
      pen.fillText(quantity(tick, yUnit), left - 8, y(tick));
    }
    if (style === "named") pen.fillText(`${xTitle} →`, width - right, floor - 8);
    pen.textAlign = "center";
    for (const tick of xTicks) pen.fillText(quantity(tick, xUnit), x(tick), floor + 14);
    if (this.pointer !== undefined) pen.fillRect(x(this.pointer), top, 1, floor - top);
    if (style === "named") return this.drawNamed(pen, x, y);
    this.drawMissing(pen, x);
    series.forEach((s, i) => {
      pen.strokeStyle = pen.fillStyle = colour("series" + i);
      Object.assign(pen, { lineWidth: 2, lineJoin: "round" }).setLineDash(DASHES[i]);
      for (const run of unbrokenRuns(s)) {
        const points = run.map((j) => [x(s.x[j]), y(s.y[j])]);
        if (style === "line" && run.length > 1) drawLine(pen, points, series.length === 1 ? floor : undefined);
        else drawDots(pen, points, i > 0);
      }
    });
  }

  /**
   * Shades the periods in which there was nothing to measure, and says why.
   * @param {CanvasRenderingContext2D} pen
   * @param {(value: number) => number} x
   */
  drawMissing(pen, x) {
    const [{ y: values, edges }] = this.data.series;
    const { top, bottom } = CHART_MARGIN;
    for (let from = values.indexOf(NO_VALUE), to = 0; edges && from >= 0; from = values.indexOf(NO_VALUE, to)) {
      for (to = from; values[to] === NO_VALUE; ) to++;
      const [left, width] = [x(edges[from]), x(edges[to]) - x(edges[from])];
      Object.assign(pen, { fillStyle: colour("worse"), globalAlpha: 0.15 });
      pen.fillRect(left, top, width, this.height - top - bottom);
      pen.globalAlpha = 1;
      writeWithin(pen, this.data.missing ?? "", left + width / 2, top + 12, width);
    }
  }

  /**
   * Draws a dot for each series, with its name where that covers no other.
   * @param {CanvasRenderingContext2D} pen
   * @param {(value: number) => number} x
   * @param {(value: number) => number} y
   */
  drawNamed(pen, x, y) {
    /** @type {number[][]} */
    const taken = [];
    Object.assign(pen, { font: "12px " + SANS, textAlign: "left" });
    for (const s of this.data.series) {
      const [atX, atY] = [x(s.x[0]), y(s.y[0])];
      const name = s.name + (s.standing === 2 ? " (chosen)" : "");
      const width = pen.measureText(name).width;
      const left = atX + width + 12 < this.figure.clientWidth ? atX + 10 : atX - width - 10;
      pen.fillStyle = colour(["text", "series0", "series1"][s.standing ?? 0]);
      pen.beginPath();
      pen.arc(atX, atY, s.standing === 2 ? 7 : 4.5, 0, 2 * Math.PI);
      pen.fill();
      const free = (/** @type {number} */ at) =>
        taken.every(([from, to, line]) => to < left || from > left + width || Math.abs(line - at) > 12);
      const line = [atY, atY - 13, atY + 13].find(free);
      if (line === undefined) continue;
      taken.push([left, left + width, line]);
      pen.fillStyle = colour("text");
      pen.fillText(name, left, line);
    }
  }

  /** @param {number | undefined} value */
  point(value) {
    for (const chart of this.peers()) {
      chart.pointer = value;
      chart.draw();
    }
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const { x, y } = this.scales();
    const { series, style, xUnit, yUnit } = this.data;
    if (style === "named") {
      const far = (/** @type {Series} */ s) => Math.hypot(x(s.x[0]) - event.offsetX, y(s.y[0]) - event.offsetY);
      const s = series.reduce((a, b) => (far(b) < far(a) ? b : a));
      return showTip(
        event,
        el("strong", {}, s.name),
        `CPU ${quantity(s.y[0], yUnit)}, memory ${quantity(s.x[0], xUnit)}`,
      );
    }
    const far = (/** @type {number} */ value) => Math.abs(x(value) - event.offsetX);
    const at = series[0].x.reduce((best, value) => (far(value) < far(best) ? value : best));
    // The load and the service are measured over different periods, so each figure stands under its own.
    /** @type {Map<string, HTMLElement[]>} */
    const byPeriod = new Map();
    for (const { data: peer } of new Set([this, ...this.peers()])) {
      for (const s of peer.series) {
        const i = pointAt(s, at);
        if (i < 0) continue;
        const period = (s.edges?.slice(i, i + 2) ?? [at]).map((edge) => quantity(edge, xUnit)).join(" to ");
        const value = s.y[i] === NO_VALUE ? peer.missing : quantity(s.y[i], peer.yUnit);
        byPeriod.set(period, [...(byPeriod.get(period) ?? []), el("span", {}, note(s.name + " "), value)]);
      }
    }
    this.point(at);
    showTip(event, ...[...byPeriod].flatMap(([period, lines]) => [el("strong", {}, period), ...lines]));
  }
}

/**
 * The place of the point that describes a value of x, or -1.
 * @param {Series} series
 * @param {number} at
 */
function pointAt({ x, edges }, at) {
  return edges ? x.findIndex((_, i) => edges[i] <= at && at < edges[i + 1]) : x.indexOf(at);
}

/**
 * The places of a series' points, divided where one has no value.
 * @param {Series} series
 */
function unbrokenRuns({ y }) {
  /** @type {number[][]} */
  const runs = [[]];
  y.forEach((value, i) => (value === NO_VALUE ? runs.push([]) : runs[runs.length - 1].push(i)));
  return runs.filter((run) => run.length > 0);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number[][]} points
 * @param {number} [floor] down to which the area beneath it is tinted
 */
function drawLine(pen, points, floor) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
  if (floor === undefined) return;
  pen.lineTo(points[points.length - 1][0], floor);
  pen.lineTo(points[0][0], floor);
  pen.globalAlpha = 0.1;
  pen.fill();
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number[][]} points
 * @param {boolean} square
 */
function drawDots(pen, points, square) {
  pen.beginPath();
  for (const [x, y] of points) {
    pen.moveTo(x, y);
    if (square) pen.rect(x - 2.5, y - 2.5, 5, 5);
    else pen.arc(x, y, points.length > 300 ? 1.5 : 2.8, 0, 2 * Math.PI);
  }
  pen.fill();
}
