// The flame graph. A call's width is its weight, and only what is wider than a pixel is visited.

const FLAME_ROW = 21;
const FLAME_MARGIN = 12;
const MARKED_FINDINGS = 15; // more would hide the graph; the tip and the other views name them all

/**
 * @typedef {{root: Call, row: number, direction: number}} Layer a tree, and the row of its root
 * @typedef {{call: Call, x: number, y: number, width: number}} Box
 */

class FlameView {
  constructor() {
    const label = "Flame graph. Arrows move, Enter zooms. The Top view has the same figures as a table.";
    this.stage = new Stage(byId("flame"), label, () => this.draw());
    /** @type {Layer[]} */
    this.layers = [];
    /** @type {Box[]} */
    this.boxes = [];
    /** @type {Call | undefined} */
    this.cursor = undefined;
    /** @type {ReturnType<typeof memo<Layer[]>>} */
    this.layersMemo = memo();
    const canvas = this.stage.canvas;
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    onClicks(canvas, (event) => this.enter(this.callAt(event)));
    canvas.addEventListener("keydown", (event) => this.press(event.key) && event.preventDefault());
  }

  get around() {
    return this.layers.length > 1;
  }

  /** The function to show the callers of: the chosen one, or else the heaviest. */
  centre() {
    if (chosenFunction() >= 0) return chosenFunction();
    const rows = [...currentRows().values()];
    return rows.reduce((a, b) => (b[1] + b[3] > a[1] + a[3] ? b : a), rows[0])?.[0] ?? -1;
  }

  makeLayers() {
    const [profile, tree] = [currentProfile(), currentTree()];
    if (state.mode === "around") {
      const [callers, callees] = treesAround(tree, this.centre());
      return [
        { root: callees, row: callers.height, direction: 1 },
        { root: callers, row: callers.height, direction: -1 },
      ];
    }
    let root = tree;
    if (state.mode === "inverted") {
      root = profile.inverted ? buildTree(profile, profile.inverted, currentPart(), folded()) : invertTree(tree);
    }
    return [{ root, row: 0, direction: 1 }];
  }

  render() {
    const [before, profile] = [this.layers, currentProfile()];
    const key = [currentTree(), state.mode, state.mode === "around" && state.fn];
    this.layers = this.layersMemo(key, () => this.makeLayers());
    const legend = profile.diff
      ? [
          ["less", "less than before"],
          ["level", "the same"],
          ["more", "more"],
        ]
      : ORIGINS.map((title, origin) => ["origin" + origin, title]);
    if (profile.id === "wall") legend.push(["origin" + MADE_UP, "a route, or how the time was spent"]);
    fill(
      byId("flame-legend"),
      ...legend.map(([className, title]) => el("span", {}, swatch(className), title)),
      data.findings.length > 0 && el("span", {}, el("b", { className: "rank" }, "1"), " a finding"),
    );
    const widths = profile.diff
      ? ["A width is the old and the new cost together. Profiles are samples, not proof."]
      : [];
    byId("flame-notes").textContent = [...widths, ...(profile.notes ?? [])].join(" ");
    if (before !== this.layers) {
      this.cursor = undefined;
      this.stage.begin(this.height());
      this.stage.box.scrollTop = this.layers[0].row * FLAME_ROW - this.stage.box.clientHeight / 2;
    }
    this.draw();
  }

  /** The call that fills the width. */
  zoomed() {
    let call = this.layers[0].root;
    for (const fn of this.around || !state.zoom ? [] : state.zoom.split("-")) {
      call = call.children.find((child) => child.fn === Number(fn)) ?? call;
    }
    return call;
  }

  height() {
    const zoomed = this.zoomed();
    return (this.layers[0].row + zoomed.depth + zoomed.height + 1) * FLAME_ROW + 2 * FLAME_MARGIN;
  }

  /** Places the calls that can be seen. */
  layOut() {
    const { clientWidth, clientHeight, scrollTop } = this.stage.box;
    const whole = clientWidth - 2 * FLAME_MARGIN;
    /** @type {Box[]} */
    const boxes = [];
    for (const { root, row, direction } of this.layers) {
      const start = direction > 0 ? this.zoomed() : root;
      const yOf = (/** @type {Call} */ call) => FLAME_MARGIN + (row + direction * call.depth) * FLAME_ROW - scrollTop;
      const placed = [{ call: start, x: FLAME_MARGIN, y: yOf(start), width: whole }];
      for (const box of placed) {
        let x = box.x;
        for (const call of box.call.children) {
          const width = (whole * call.weight) / start.weight;
          if (!(width >= 0.7)) break;
          placed.push({ call, x, y: yOf(call), width });
          x += width;
        }
      }
      for (let call = start.parent; call; call = call.parent) {
        placed.push({ call, x: FLAME_MARGIN, y: yOf(call), width: whole });
      }
      for (const box of placed.slice(direction > 0 ? 0 : 1)) {
        if (box.y > -FLAME_ROW && box.y < clientHeight) boxes.push(box);
      }
    }
    return boxes;
  }

  draw() {
    if (this.layers.length === 0) return;
    const pen = this.stage.begin(this.height());
    const [matches, chosen, above] = [currentMatches(), chosenFunction(), this.zoomed().depth];
    const diff = currentProfile().diff;
    this.boxes = this.layOut();
    for (const box of this.boxes) {
      const { call, x, y, width } = box;
      const faint = matches ? !matches[call.fn] : call.depth < above;
      const drawn = width > 3 ? width - 1 : width - 0.3;
      pen.globalAlpha = faint ? 0.35 : 1;
      pen.fillStyle = colour(diff ? "level" : matches?.[call.fn] ? "match" : "origin" + originOf(call.fn));
      pen.fillRect(x, y, drawn, FLAME_ROW - 1);
      if (diff) {
        pen.globalAlpha *= Math.abs(call.total - call.base) / call.weight;
        pen.fillStyle = colour(call.total > call.base ? "more" : "less");
        pen.fillRect(x, y, drawn, FLAME_ROW - 1);
      }
      pen.globalAlpha = faint ? 0.6 : 1;
      this.label(pen, box);
      if ((call.fn === chosen && chosen >= 0 && width > 2) || call === this.cursor) {
        Object.assign(pen, { globalAlpha: 1, strokeStyle: colour("text"), lineWidth: 2 });
        pen.strokeRect(x + 1, y + 1, Math.max(drawn - 2, 0.5), FLAME_ROW - 3);
      }
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Box} box
   */
  label(pen, { call, x, y, width }) {
    const middle = y + FLAME_ROW / 2;
    let [left, right] = [x + 5, x + width - 5];
    const finding = findingsIn.get(call.fn)?.[0];
    if (finding && finding.rank <= MARKED_FINDINGS) {
      const rank = String(finding.rank);
      const size = 7 * rank.length + 8;
      pen.fillStyle = colour("text");
      if (width < size + 8) {
        pen.fillRect(x, y + FLAME_ROW - 4, Math.max(width - 1, 0.7), 3);
        return;
      }
      pen.beginPath();
      pen.roundRect(left - 1, y + 3, size, FLAME_ROW - 7, 7);
      pen.fill();
      pen.fillStyle = colour("surface");
      pen.fillText(rank, left + 3, middle);
      left += size + 3;
    }
    if (right - left < 18) return;
    pen.fillStyle = colour("text");
    if (right - left > 130) {
      const diff = currentProfile().diff;
      const figure = diff ? change(call.base, call.total) : percent(call.total / currentTree().total);
      const size = pen.measureText(figure).width;
      if (pen.measureText(labelOf(call.fn)).width + size + 10 < right - left) {
        const alpha = pen.globalAlpha;
        pen.globalAlpha *= 0.7;
        pen.fillText(figure, right - size, middle);
        pen.globalAlpha = alpha;
        right -= size;
      }
    }
    writeFunction(pen, call.fn, left, middle, right - left);
  }

  /** @param {MouseEvent} event */
  callAt({ offsetX, offsetY }) {
    return this.boxes.find(
      ({ x, y, width }) => offsetX >= x && offsetX < x + width && offsetY >= y && offsetY < y + FLAME_ROW,
    )?.call;
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const call = this.callAt(event);
    this.stage.canvas.style.cursor = call ? "pointer" : "";
    if (!call) return hideTip();
    const hasOwn = state.mode === "" && call.self + call.selfBase > 0;
    showTip(
      event,
      el("strong", { className: "name" }, nameOf(call.fn)),
      describeCost(call.total, call.base),
      hasOwn && note("own: " + describeCost(call.self, call.selfBase)),
      ...(findingsIn.get(call.fn) ?? []).map((finding) => `Finding ${finding.rank}: ${finding.message}`),
    );
  }

  /**
   * Chooses a call's function, and zooms to it.
   * @param {Call | undefined} call
   */
  enter(call) {
    if (!call) return;
    this.cursor = call.parent && call;
    go({ ...choice(call.fn), zoom: this.around ? "" : call.path().join("-") });
  }

  /** @param {string} key */
  press(key) {
    const call = this.cursor ?? this.zoomed();
    if (key === "Enter") this.enter(call);
    else if (key === "Escape") this.enter(this.layers[0].root);
    else if (key.startsWith("Arrow")) this.move(call, key);
    else return false;
    return true;
  }

  /**
   * @param {Call} call
   * @param {string} key
   */
  move(call, key) {
    let root = call;
    while (root.parent) root = root.parent;
    const way = key === "ArrowDown" || key === "ArrowRight" ? 1 : -1;
    const vertical = key === "ArrowDown" || key === "ArrowUp";
    const layer = this.layers.find((l) => (call === root ? l.direction === way : l.root === root));
    if (!layer) return;
    const siblings = call.parent?.children ?? [];
    let next = siblings[siblings.indexOf(call) + way];
    if (vertical)
      next = way === layer.direction ? (call === root ? layer.root : call).children[0] : (call.parent ?? call);
    if (!next) return;
    this.cursor = next;
    this.stage.reveal(FLAME_MARGIN + (layer.row + layer.direction * next.depth) * FLAME_ROW, FLAME_ROW, 0);
    if (this.around) {
      // Choosing would move the centre, so the place is only said.
      byId("flame-notes").textContent = `${labelOf(next.fn)}: ${describeCost(next.total, next.base)}`;
      return this.draw();
    }
    const outside = next.depth <= this.zoomed().depth && state.zoom !== "";
    refine("move", { ...choice(next.fn), zoom: outside ? next.path().join("-") : state.zoom });
  }
}
