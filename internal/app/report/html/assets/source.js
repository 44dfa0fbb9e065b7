// A function's source, with the cost of each line and what the compiler decided there.

const GO_TOKENS = new RegExp(
  [
    /(\/\/.*)/,
    /("(?:[^"\\]|\\.)*"|`[^`]*`|'(?:[^'\\]|\\.)+')/,
    /\b(break|case|chan|const|continue|default|defer|else|fallthrough|for|func|go|goto|if|interface|map|range|return|select|struct|switch|type|var)\b/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
);

/** @param {string} line */
function highlighted(line) {
  // Splitting gives the text between tokens, and then each of the pattern's groups.
  const classes = ["", "comment", "string", "keyword"];
  return line.split(GO_TOKENS).map((text, i) => {
    const className = classes[i % classes.length];
    return text && className ? el("span", { className }, text) : text;
  });
}

/** @param {number} fn */
function listingOf(fn) {
  return data.listings.find((listing) => listing.function === fn);
}

class SourceView {
  constructor() {
    /** @type {Listing | undefined} */
    this.shown = undefined;
  }

  render() {
    const [rows, matches, chosen] = [currentRows(), currentMatches(), chosenFunction()];
    const cum = (/** @type {Listing} */ listing) => rows.get(listing.function)?.[2] ?? 0;
    const isStandard = (/** @type {Listing} */ listing) => Number(originOf(listing.function) >= STANDARD);
    const listings = data.listings
      .filter((listing) => cum(listing) > 0 && (matches?.[listing.function] ?? true))
      .sort((a, b) => isStandard(a) - isStandard(b) || cum(b) - cum(a));
    const ofFinding = data.findings.map((f) => listings.find((listing) => f.functions.includes(listing.function)));
    const listing = chosen >= 0 ? listingOf(chosen) : (ofFinding.find(Boolean) ?? listings[0]);
    const entries = listings.map((other) => {
      const fn = other.function;
      const name = el("span", { className: "name" }, swatch("origin" + originOf(fn)), labelOf(fn));
      const share = note(percent(cum(other) / currentTree().total));
      const entry = link(choice(fn), other === listing ? "current" : "", name, share);
      return Object.assign(entry, { id: "listed-" + fn, title: nameOf(fn) });
    });
    fill(byId("listings"), ...entries);
    all("#listings .current")[0]?.scrollIntoView({ block: "nearest" });
    if (listing) {
      this.show(listing);
    } else {
      const why = `The page has no source for ${labelOf(chosen)}. It holds the heaviest functions whose files were at hand; whet list shows any other.`;
      fill(byId("listing"), el("p", { className: "note" }, chosen >= 0 ? why : "No function with source matches."));
    }
    this.shown = listing;
  }

  /** @param {Listing} listing */
  show(listing) {
    const costs = new Map(
      ((chosenPart() ?? currentProfile()).lines?.[listing.function] ?? []).map((line) => [line[0], line]),
    );
    const most = Math.max(...[...costs.values()].map((line) => line[2]));
    const findings = findingsIn.get(listing.function) ?? [];
    const rows = listing.lines.flatMap((line, i) => {
      const [, flat, cum] = costs.get(line.number) ?? [0, 0, 0];
      const found = findings.filter((finding) => finding.line === line.number);
      const row = el(
        "tr",
        { className: cum === most ? "hottest" : "" },
        el("td", { className: "number" }, flat ? cost(flat) : ""),
        barCell(cum ? cost(cum) : "", cum && cum / most),
        el("th", { scope: "row" }, String(line.number)),
        el("td", { className: "text" }, ...highlighted(line.text), this.remarks(line, found, cum > 0)),
      );
      const skipped = i > 0 && line.number > listing.lines[i - 1].number + 1;
      return skipped ? [el("tr", {}, el("td", { colSpan: 3 }), el("td", {}, note("⋯"))), row] : [row];
    });
    const headings = ["Own", "With callees", "Line"].map((title) => el("th", { className: "number" }, title));
    const title = el("th", { className: "grow" }, `${listing.file} · ${labelOf(listing.function)}`);
    const head = el("thead", {}, el("tr", {}, ...headings, title));
    fill(byId("listing"), el("table", { className: "listing" }, head, el("tbody", {}, ...rows)));
    if (listing !== this.shown) all("#listing .hottest th")[0]?.scrollIntoView({ block: "center" });
  }

  /**
   * What goes beneath a line. The compiler's decisions are spelled out only where there is a cost.
   * @param {ListedLine} line
   * @param {Finding[]} findings
   * @param {boolean} costly
   */
  remarks(line, findings, costly) {
    const decisions = line.decisions ?? [];
    if (findings.length + decisions.length === 0) return undefined;
    if (!costly && findings.length === 0) {
      const title = decisions.map((decision) => decision.message).join("\n");
      return el("span", { className: "aside", title }, [...new Set(decisions.map(({ kind }) => kind))].join(", "));
    }
    const remarks = el(
      "div",
      { className: "remarks" },
      ...findings.map((finding) => el("div", {}, findingMark(finding), el("strong", {}, " " + finding.message))),
      ...decisions.map(({ kind, message, steps }) => {
        const words = [el("span", { className: "badge " + kind }, kind), " " + message];
        if (!steps) return el("div", {}, ...words);
        return el("details", {}, el("summary", {}, ...words), ...steps.map((step) => el("div", {}, "→ " + step)));
      }),
    );
    remarks.style.setProperty("--indent", String(line.text.match(/^\t*/)?.[0].length));
    return remarks;
  }
}
