// Making elements. Text only ever becomes a text node, so no name or source line can be markup.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {Child[]} children
 */
function el(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/**
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Child[]} children
 */
function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/** @param {string} text */
function note(text) {
  return el("span", { className: "note" }, text);
}

/**
 * A link that changes some of the state.
 * @param {Partial<State>} changes
 * @param {string} className
 * @param {Child[]} children
 */
function link(changes, className, ...children) {
  return el("a", { href: "#" + new URLSearchParams(changes), className }, ...children);
}

/** @param {string} className */
function swatch(className) {
  return el("i", { className });
}

/** @param {number} fn */
function findingMarks(fn) {
  return (findingsIn.get(fn) ?? []).map((finding) => findingMark(finding));
}

/** @param {Finding} finding */
function findingMark(finding) {
  const mark = link({ view: "summary", at: finding.id }, "rank", String(finding.rank));
  mark.title = mark.ariaLabel = `Finding ${finding.rank}: ${finding.message}`;
  return mark;
}

/**
 * A cell whose background is a bar.
 * @param {string} text
 * @param {number} share
 */
function barCell(text, share) {
  const cell = el("td", { className: "number filled" }, text);
  cell.style.setProperty("--share", 100 * Math.min(1, Math.abs(share)) + "%");
  return cell;
}

/**
 * @param {HTMLElement} select
 * @param {[string, string][]} options values and their texts
 * @param {string} value
 */
function setOptions(select, options, value) {
  fill(select, ...options.map(([v, text]) => el("option", { value: v, selected: v === value }, text)));
}

/**
 * @param {HTMLElement} control
 * @param {(value: string) => void} use
 */
function onInput(control, use) {
  control.addEventListener("input", () => use(/** @type {HTMLInputElement} */ (control).value));
}

/**
 * Handles clicks on a drawing. The first click of two can move what is under the pointer, or put
 * something else there, so the second never acts by its own place.
 * @param {HTMLElement} canvas
 * @param {(event: MouseEvent) => void} single
 * @param {() => void} [double]
 */
function onClicks(canvas, single, double) {
  let beganHere = false;
  /** @param {MouseEvent} event */
  const clicked = (event) => {
    if (event.detail <= 1) {
      beganHere = event.target === canvas;
      if (beganHere) single(event);
    } else if (beganHere) {
      event.preventDefault();
      event.stopPropagation();
      getSelection()?.removeAllRanges();
      canvas.focus({ preventScroll: true });
      if (event.detail === 2) double?.();
    }
  };
  addEventListener("click", clicked, { capture: true });
}

/**
 * @param {MouseEvent} event
 * @param {Child[]} lines
 */
function showTip(event, ...lines) {
  const tip = fill(byId("tip"), ...lines.map((line) => line && el("div", {}, line)));
  tip.hidden = false;
  const [gap, width, height] = [14, tip.offsetWidth, tip.offsetHeight];
  const below = event.clientY + gap + height < innerHeight;
  tip.style.left = clamp(event.clientX + gap, 4, innerWidth - width - 4) + "px";
  tip.style.top = (below ? event.clientY + gap : event.clientY - gap - height) + "px";
}

function hideTip() {
  byId("tip").hidden = true;
}

/**
 * Lets a click on a heading sort a table that Go wrote.
 * @param {HTMLElement} table
 */
function makeSortable(table) {
  const headings = all("thead th", table);
  const [body] = all("tbody", table);
  headings.forEach((heading, column) => {
    if (!heading.textContent) return;
    const numeric = heading.classList.contains("number");
    const sort = () => {
      const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = descending ? "descending" : "ascending";
      const rows = [...body.children].sort((a, b) => {
        const [x, y] = (descending ? [b, a] : [a, b]).map((row) => row.children[column]);
        if (!numeric) return x.textContent.localeCompare(y.textContent);
        return Number(x.getAttribute("data-value")) - Number(y.getAttribute("data-value"));
      });
      body.append(...rows);
    };
    fill(heading, el("button", { onclick: sort }, ...heading.childNodes));
  });
}
