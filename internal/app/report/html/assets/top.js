// The table of functions.

/** @typedef {{id: string, title: string, of: (row: number[]) => number, signed?: boolean}} Column */

/** @type {Column[]} */
const PLAIN_COLUMNS = [
  { id: "flat", title: "Own", of: (row) => row[1] },
  { id: "cum", title: "With callees", of: (row) => row[2] },
];

/** @type {Column[]} */
const DIFF_COLUMNS = [
  { id: "change", title: "Change with callees", of: (row) => row[2] - row[4], signed: true },
  { id: "old", title: "Old", of: (row) => row[4] },
  { id: "new", title: "New", of: (row) => row[2] },
  { id: "own-change", title: "Own change", of: (row) => row[1] - row[3], signed: true },
];

const TOP_PAGE = 100;

/**
 * Orders rows as whet top does: by the first column in which they differ, and then by name.
 * @param {Column[]} columns
 * @param {number[]} a
 * @param {number[]} b
 */
function heavierFirst(columns, a, b) {
  for (const column of columns) {
    const order = Math.abs(column.of(b)) - Math.abs(column.of(a));
    if (order !== 0) return order;
  }
  return nameOf(a[0]) < nameOf(b[0]) ? -1 : 1;
}

class TopView {
  constructor() {
    this.shown = TOP_PAGE;
    this.section = byId("view-top");
    /** @type {ReturnType<typeof memo<number[][]>>} */
    this.sortedMemo = memo();
  }

  render() {
    const [profile, matches, chosen] = [currentProfile(), currentMatches(), chosenFunction()];
    const columns = profile.diff ? DIFF_COLUMNS : PLAIN_COLUMNS;
    const reversed = state.sort.startsWith("-");
    const asked = state.sort.replace("-", "");
    const column = columns.find((c) => c.id === asked) ?? columns[0];
    const by = asked === "name" ? asked : column.id;
    const rows = this.sortedMemo([currentRows(), matches, state.sort], () => {
      const kept = [...currentRows().values()].filter((row) => matches?.[row[0]] ?? true);
      if (by === "name") kept.sort((a, b) => (labelOf(a[0]) < labelOf(b[0]) ? -1 : 1));
      else kept.sort((a, b) => heavierFirst([column, ...columns], a, b));
      return reversed ? kept.reverse() : kept;
    });
    /** @type {(id: string, title: string, className: string, colSpan: number) => HTMLElement} */
    const heading = (id, title, className, colSpan) => {
      const ariaSort = id !== by ? null : reversed === (id === "name") ? "descending" : "ascending";
      const onclick = () => go({ sort: id === by && !reversed ? "-" + id : id });
      return el("th", { className, ariaSort, colSpan }, el("button", { id: "sort-" + id, onclick }, title));
    };
    const headings = columns.map((c) => heading(c.id, c.title, "number", profile.diff ? 1 : 2));
    // The chosen function is there even if it ranks too low.
    const listed = rows.filter((row, i) => i < this.shown || row[0] === chosen);
    const more = () => {
      this.shown *= 4;
      this.render();
    };
    const table = el(
      "table",
      { className: profile.diff ? "top changes" : "top" },
      el("thead", {}, el("tr", {}, ...headings, heading("name", "Function", "grow", 1))),
      el("tbody", {}, ...listed.map((row) => this.row(row, columns))),
    );
    const reduced = profile.inverted && (folded() || currentPart() >= 0);
    fill(
      this.section,
      table,
      rows.length > this.shown &&
        el("p", {}, el("button", { id: "more", onclick: more }, `Show more of the ${quantity(rows.length, "count")}`)),
      reduced && el("p", {}, note("These figures are from the reduced flame graph, so they leave out lighter calls.")),
    );
    all("tr.current", table)[0]?.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {number[]} row
   * @param {Column[]} columns
   */
  row(row, columns) {
    const [fn, tree] = [row[0], currentTree()];
    const cells = columns.flatMap((column) => {
      const value = column.of(row);
      const share = value / Math.max(tree.total, tree.base);
      const figure = el("td", { className: "number" }, value ? cost(value) : "");
      if (!currentProfile().diff) return [figure, barCell(value ? percent(share) : "", share)];
      if (!column.signed) return [figure];
      const cell = barCell(value ? (value > 0 ? "+" : "") + cost(value) : "", share);
      cell.classList.add(value > 0 ? "rose" : "fell");
      return [cell];
    });
    const name = link(choice(fn), "name", swatch("origin" + originOf(fn)), labelOf(fn));
    Object.assign(name, { id: "row-" + fn, title: nameOf(fn) });
    const className = fn === chosenFunction() ? "current" : "";
    return el("tr", { className }, ...cells, el("td", {}, name, ...findingMarks(fn)));
  }
}
