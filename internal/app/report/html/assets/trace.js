// A trace as lanes of spans, and the wake-ups between them.

const PARTS = ["Running", "Ready", "Network", "Sync", "Syscall", "Sleep", "GC assist", "Other"];
const MARK_TRACKS = ["GC", "World stopped", "Tasks", "Regions"];

/**
 * @typedef {object} Span
 * @property {string} id for links
 * @property {number} start
 * @property {number} end
 * @property {string} paint the name of its colour
 * @property {string} title
 * @property {number} fn what its goroutine runs, or -1
 * @property {Goroutine} [goroutine]
 * @property {number} stack or -1
 * @property {number} [core]
 * @property {number} [busy] the part of it that is running, if it is several turns
 * @property {boolean} [isStart] it is a goroutine's first wait
 * @property {Goroutine} [waker] which ended this wait, or started this goroutine
 * @property {number} [wakerStack]
 *
 * @typedef {{id: number, fn: number, spans: Span[], woke: Span[]}} Goroutine
 */

/**
 * The place of the first span that ends after a time. Spans are in order, and do not overlap.
 * @param {Span[]} spans
 * @param {number} time
 */
function firstAfter(spans, time) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle].end > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * When a span's waker acted.
 * @param {Span} span
 */
function wokenAt(span) {
  return span.isStart ? span.start : span.end;
}

class Trace {
  /** @param {PackedTrace} packed */
  constructor(packed) {
    this.packed = packed;
    const [ids = [], functions] = packed.goroutines;
    /** @type {Goroutine[]} */
    this.goroutines = ids.map((id, i) => ({ id, fn: functions[i], spans: [], woke: [] }));
    /** @type {Span[][]} */
    this.cores = Array.from({ length: Math.min(packed.procs, 256) }, () => []);
    /** @type {Record<string, Span[]>} by the letter that starts their ids */
    this.spans = { s: this.readStays(), t: this.readTurns(), m: this.readMarks() };
    for (const spans of this.cores) spans?.sort((a, b) => a.end - b.end);
    const rank = new Map(packed.groups.map((fn, i) => [fn, i]));
    const order = (/** @type {Goroutine} */ g) => rank.get(g.fn) ?? rank.size + g.fn;
    // Within a group, those that live longest come first: the brief ones can be thousands, and too narrow to see.
    const life = (/** @type {Goroutine} */ { spans }) =>
      spans.length ? spans[spans.length - 1].end - spans[0].start : 0;
    this.inOrder = [...this.goroutines].sort((a, b) => order(a) - order(b) || life(b) - life(a) || a.id - b.id);
  }

  /** @param {Span} span */
  addToCore(span) {
    if (span.core !== undefined) (this.cores[span.core] ??= []).push(span);
  }

  /**
   * What a core's lane says of a function: whether the collector or the program ran.
   * @param {number} fn
   */
  runningPaint(fn) {
    return /^runtime\.(gcBgMarkWorker|bgsweep|bgscavenge)/.test(nameOf(fn)) ? "part6" : "part0";
  }

  readStays() {
    const [ends = [], lengths, owners, parts, cores, stacks, reasons, wakers, wakerStacks] = this.packed.stays;
    const [from, to] = this.packed.detail;
    let end = 0;
    return ends.map((step, i) => {
      const [goroutine, reason] = [this.goroutines[owners[i]], this.packed.texts[reasons[i]]];
      end += step;
      /** @type {Span} */
      const span = {
        id: "s" + i,
        start: end - lengths[i],
        end,
        paint: parts[i] === 0 ? this.runningPaint(goroutine.fn) : "part" + parts[i],
        title: reason && reason !== "start" ? "Waiting: " + reason : PARTS[parts[i]],
        fn: goroutine.fn,
        goroutine,
        stack: stacks[i],
        core: cores[i] >= 0 ? cores[i] : undefined,
        isStart: reason === "start",
        waker: this.goroutines[wakers[i]],
        wakerStack: wakerStacks[i],
      };
      goroutine.spans.push(span);
      span.waker?.woke.push(span);
      if (span.start >= from && span.end <= to) this.addToCore(span);
      return span;
    });
  }

  readTurns() {
    const [cores = [], starts, lengths, busy, counts, functions, owners, stacks] = this.packed.turns;
    let start = 0;
    return cores.map((core, i) => {
      start += starts[i];
      /** @type {Span} */
      const span = {
        id: "t" + i,
        start,
        end: start + lengths[i],
        paint: this.runningPaint(functions[i]),
        title: counts[i] > 1 ? `${counts[i]} turns, ${busy[i]}% busy` : PARTS[0],
        fn: functions[i],
        goroutine: this.goroutines[owners[i]],
        stack: stacks[i],
        core,
        busy: busy[i] / 100,
      };
      this.addToCore(span);
      return span;
    });
  }

  readMarks() {
    const [tracks = [], ends, lengths, names, owners] = this.packed.marks;
    let end = 0;
    return tracks.map((track, i) => {
      end += ends[i];
      const [paint, title] = [["part6", "stopped", "task", "task"][track], this.packed.texts[names[i]]];
      return {
        id: "m" + i,
        start: end - lengths[i],
        end,
        paint,
        title,
        fn: -1,
        goroutine: this.goroutines[owners[i]],
        stack: -1,
      };
    });
  }

  /**
   * One track's marks, in as few rows as keep them apart. Those past the last row are counted.
   * @param {number} track
   * @param {Goroutine} [only]
   */
  markRows(track, only) {
    const most = 6;
    /** @type {Span[][]} */
    const rows = [];
    let hidden = 0;
    const marks = this.spans.m.filter(
      (mark, i) => this.packed.marks[0][i] === track && (!only || mark.goroutine === only),
    );
    for (const mark of marks.sort((a, b) => a.start - b.start)) {
      const row = rows.find((spans) => spans[spans.length - 1].end <= mark.start);
      if (row) row.push(mark);
      else if (rows.length < most) rows.push([mark]);
      else hidden++;
    }
    return { rows, hidden };
  }

  /**
   * @param {string} id
   * @returns {Span | undefined}
   */
  span(id) {
    return /^[stm]\d+$/.test(id) ? this.spans[id[0]][Number(id.slice(1))] : undefined;
  }

  /**
   * The wait whose end led to a span: itself, or one just before it.
   * @param {Span} span
   */
  cause(span) {
    if (span.waker || span.id[0] === "m") return span.waker && span;
    const spans = span.goroutine?.spans ?? [];
    let start = span.start;
    for (let i = firstAfter(spans, start) - 1; i >= 0 && spans[i].end === start; start = spans[i--].start) {
      if (spans[i].waker) return spans[i];
      if (spans[i].title !== PARTS[1]) break;
    }
    return undefined;
  }

  /**
   * What a wait's waker was doing as it acted, if that was kept.
   * @param {Span} wait
   * @returns {Span | undefined}
   */
  wakerSpan(wait) {
    const spans = wait.waker?.spans ?? [];
    const span = spans[firstAfter(spans, wokenAt(wait) - 1)];
    return span?.start <= wokenAt(wait) ? span : undefined;
  }

  /**
   * The waits that a span's goroutine ended during it.
   * @param {Span} span
   */
  effects(span) {
    const woke = span.goroutine?.woke.filter((wait) => wokenAt(wait) > span.start && wokenAt(wait) <= span.end);
    return (woke ?? []).sort((a, b) => wokenAt(a) - wokenAt(b));
  }

  /**
   * Where a woken goroutine next ran, or else the wait itself.
   * @param {Span} wait
   */
  resumption(wait) {
    const spans = wait.goroutine?.spans ?? [];
    for (let i = firstAfter(spans, wait.end), end = wait.end; spans[i]?.start === end; end = spans[i++].end) {
      if (spans[i].core !== undefined) return spans[i];
    }
    return wait;
  }
}
