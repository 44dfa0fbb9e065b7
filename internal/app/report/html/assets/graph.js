// The call graph. Go lays it out as SVG; here it gets the page's colours, and can be moved and clicked.

class GraphView {
  constructor() {
    this.box = byId("graph");
    this.scale = 1;
    /** @type {Graph | undefined} */
    this.graph = undefined;
    /** @type {SVGSVGElement | undefined} */
    this.svg = undefined;
    for (const button of all("#view-graph [data-zoom]")) {
      const factor = button.dataset.zoom === "in" ? 1.3 : 1 / 1.3;
      button.onclick = () => this.zoom(button.dataset.zoom === "fit" ? this.fitting() : this.scale * factor);
    }
    this.box.addEventListener("pointermove", (event) => {
      if (event.buttons === 1 && event.pointerType === "mouse") this.box.scrollBy(-event.movementX, -event.movementY);
    });
    const wheel = (/** @type {WheelEvent} */ event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(this.scale * 2 ** (-event.deltaY / 300));
    };
    this.box.addEventListener("wheel", wheel, { passive: false });
  }

  /** @param {Graph} graph */
  load(graph) {
    const parsed = new DOMParser().parseFromString(graph.svg, "image/svg+xml");
    const svg = /** @type {SVGSVGElement} */ (document.adoptNode(parsed.querySelector("svg") ?? parsed));
    // The legend goes beneath, as text, and the room that it had is cut off.
    const legend = all(":scope > text", svg);
    byId("graph-notes").textContent = legend
      .slice(1)
      .map((line) => line.textContent)
      .join(" ");
    for (const part of [...legend, ...all(":scope > rect", svg)]) part.remove();
    const [drawing] = svg.querySelectorAll("g");
    svg.viewBox.baseVal.height -= drawing.transform.baseVal[0].matrix.f;
    drawing.removeAttribute("transform");
    all(".function", svg).forEach((node, i) => {
      const fn = graph.functions[i];
      const share = (currentRows().get(fn)?.[2] ?? 0) / currentTree().total;
      const choose = () => go(choice(fn));
      node.style.setProperty("--heat", 12 + 88 * Math.sqrt(share) + "%");
      node.style.setProperty("--origin", `var(--origin${originOf(fn)})`);
      Object.assign(node, { tabIndex: 0, role: "button", onclick: choose });
      node.onkeydown = (event) => event.key === "Enter" && choose();
    });
    fill(this.box, svg);
    return svg;
  }

  fitting() {
    const { width, height } = this.svg?.viewBox.baseVal ?? new DOMRect();
    return Math.min(1.2, this.box.clientWidth / width, this.box.clientHeight / height) * 0.99;
  }

  /** @param {number} scale */
  zoom(scale) {
    if (!this.svg) return;
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.box;
    const factor = clamp(scale, 0.05, 4) / this.scale;
    this.scale *= factor;
    this.svg.setAttribute("width", String(this.svg.viewBox.baseVal.width * this.scale));
    this.svg.setAttribute("height", String(this.svg.viewBox.baseVal.height * this.scale));
    this.box.scrollLeft = (scrollLeft + clientWidth / 2) * factor - clientWidth / 2;
    this.box.scrollTop = (scrollTop + clientHeight / 2) * factor - clientHeight / 2;
  }

  render() {
    const [{ graph }, matches] = [chosenPart() ?? currentProfile(), currentMatches()];
    if (!graph) {
      this.graph = this.svg = undefined;
      byId("graph-notes").textContent = "";
      const why = `The page has no room for a call graph of ${state.part}. The other views have it, and whet export draws any.`;
      return void fill(this.box, el("p", { className: "note" }, why));
    }
    const functions = graph.functions;
    if (graph !== this.graph) {
      this.graph = graph;
      this.svg = this.load(graph);
      this.zoom(clamp(this.box.clientWidth / this.svg.viewBox.baseVal.width - 0.02, 0.8, 1.1));
      all(".function", this.box)[0].scrollIntoView({ block: "center", inline: "center" });
    }
    all(".function", this.box).forEach((node, i) => {
      node.classList.toggle("faint", matches !== undefined && !matches[functions[i]]);
      node.classList.toggle("found", findingsIn.has(functions[i]));
      if (node.classList.toggle("current", functions[i] === chosenFunction())) {
        node.scrollIntoView({ block: "nearest", inline: "nearest" });
      }
    });
  }
}
