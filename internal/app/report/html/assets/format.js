// Quantities, written as the terminal writes them, and the ticks of an axis.

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/**
 * Keeps three digits, in the largest unit that leaves a whole part.
 * @param {number} n
 * @param {string[]} units
 */
function scaled(n, units) {
  let i = 0;
  for (; i < units.length - 1 && n >= 999.5; i++) n /= 1000;
  const step = n < 9.995 ? 100 : n < 99.95 ? 10 : 1;
  return `${Math.round(n * step) / step} ${units[i]}`;
}

const NANOSECONDS_IN = new Map([
  ["nanoseconds", 1],
  ["microseconds", 1e3],
  ["milliseconds", 1e6],
  ["seconds", 1e9],
]);

/**
 * @param {number} value
 * @param {string} unit a profile's, or "share", "ratio" or "percentile" (one request in so many)
 * @returns {string}
 */
function quantity(value, unit) {
  if (value < 0) return "−" + quantity(-value, unit);
  if (unit === "share") return Number((100 * value).toFixed(1)) + "%";
  if (unit === "ratio") return value.toFixed(2) + "×";
  if (unit === "percentile") return "p" + Number((100 - 100 / value).toFixed(Math.max(0, Math.log10(value) - 0.01)));
  if (value === 0) return "0";
  if (unit === "bytes") return scaled(value, ["B", "KB", "MB", "GB", "TB"]);
  const factor = NANOSECONDS_IN.get(unit);
  if (factor) return scaled(value * factor, ["ns", "µs", "ms", "s"]);
  return value < 100
    ? String(Number(value.toPrecision(value < 10 ? 2 : 3)))
    : Math.round(value).toLocaleString("en-US");
}

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  return quantity(nanoseconds, "nanoseconds");
}

/** @param {number} share */
function percent(share) {
  const [value, digits] = [100 * (share || 0), Math.abs(share) >= 0.0995 ? 0 : 1];
  // Go rounds an exact half to the even digit, and toFixed rounds it up.
  const isHalf = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  return (isHalf ? (2 * Math.round((value * 10 ** digits) / 2)) / 10 ** digits : value).toFixed(digits) + "%";
}

/**
 * @param {number} before
 * @param {number} after
 */
function change(before, after) {
  if (before === after) return "no change";
  if (before === 0) return "new";
  if (after === 0) return "gone";
  return (after > before ? "+" : "−") + percent(Math.abs(after / before - 1));
}

/**
 * A moment of a trace, with the digits that tell it from one a step away.
 * @param {number} nanoseconds
 * @param {number} step
 */
function moment(nanoseconds, step) {
  const [size, unit] = nanoseconds >= 1e9 || step >= 1e8 ? [1e9, " s"] : [1e6, " ms"];
  return (nanoseconds / size).toFixed(clamp(Math.ceil(Math.log10(size / step) - 1e-9), 0, 9)) + unit;
}

/**
 * The least of 1, 2, 5, 10, 20... that is at least rough.
 * @param {number} rough
 */
function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

/**
 * @param {number} low
 * @param {number} high
 * @param {number} step
 */
function multiples(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: count > 0 ? count : 0 }, (_, i) => (first + i) * step);
}
