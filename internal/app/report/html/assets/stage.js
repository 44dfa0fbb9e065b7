// A canvas that fills a scrolling box. It is only as large as what is seen, however tall its content.

const SANS = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif";

const TALLEST_PRINT = 1400; // what fits on a sheet; a timeline can have thousands of lanes

/** @type {Map<string, string>} */
const colours = new Map();

/**
 * One of the style sheet's colours, in the theme of the moment.
 * @param {string} name
 */
function colour(name) {
  if (!colours.has(name))
    colours.set(
      name,
      getComputedStyle(document.body)
        .getPropertyValue("--" + name)
        .trim(),
    );
  return colours.get(name) ?? "";
}

/**
 * Clears a canvas, and sizes it for the screen's pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function blankCanvas(canvas, width, height) {
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  Object.assign(canvas.style, { width: width + "px", height: height + "px" });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return Object.assign(pen, { font: "12px " + SANS, textBaseline: "middle", textAlign: "left", globalAlpha: 1 });
}

/**
 * Writes as much of a text as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
function writeWithin(pen, text, x, y, room) {
  const width = pen.measureText(text).width;
  const fits = Math.floor((text.length * (room - 12)) / width);
  if (width <= room) pen.fillText(text, x, y);
  else if (fits > 1) pen.fillText(text.slice(0, fits) + "…", x, y, room);
}

/**
 * Writes a function's label, without its package if room is short.
 * @param {CanvasRenderingContext2D} pen
 * @param {number} fn
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
function writeFunction(pen, fn, x, y, room) {
  const labels = labelsOf(fn);
  writeWithin(pen, labels.find((text) => pen.measureText(text).width <= room) ?? labels[labels.length - 1], x, y, room);
}

class Stage {
  /**
   * @param {HTMLElement} box
   * @param {string} label
   * @param {() => void} draw
   */
  constructor(box, label, draw) {
    this.box = box;
    this.height = 0;
    this.canvas = el("canvas", { tabIndex: 0, role: "application", ariaLabel: label });
    this.content = el("div", {}, this.canvas);
    this.canvas.addEventListener("pointerleave", hideTip);
    box.append(this.content);
    box.addEventListener("scroll", draw);
    new ResizeObserver(() => box.clientWidth && draw()).observe(box);
    // Paper cannot scroll, so for printing the box grows to hold its content.
    addEventListener("beforeprint", () => {
      if (!box.clientWidth) return;
      Object.assign(box.style, {
        flex: "none",
        width: box.offsetWidth + "px",
        height: Math.min(this.height, TALLEST_PRINT) + "px",
      });
      draw();
    });
    addEventListener("afterprint", () => Object.assign(box.style, { flex: "", width: "", height: "" }));
  }

  /** @param {number} height of the whole content */
  begin(height) {
    this.height = height;
    this.content.style.height = Math.max(height, this.box.clientHeight) + "px";
    return blankCanvas(this.canvas, this.box.clientWidth, this.box.clientHeight);
  }

  /**
   * Scrolls until a stretch of the content is seen, with some room above it.
   * @param {number} y
   * @param {number} height
   * @param {number} above
   */
  reveal(y, height, above) {
    const { scrollTop, clientHeight } = this.box;
    if (y - above < scrollTop || y + height > scrollTop + clientHeight) this.box.scrollTop = y - clientHeight / 2;
  }
}
