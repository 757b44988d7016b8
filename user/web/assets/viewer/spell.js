// Numbers, times and names as the viewer shows them.

const INTEGER = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB"];
const UNSEEN = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/**
 * Spells out the characters that would hide or reorder the text around them.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(UNSEEN, (character) =>
    character === "\t" ? "    " : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/**
 * Leaves out the middle, since long names such as those of tests mostly differ at the end.
 * @param {string} text
 * @param {number} longest
 */
export function abridged(text, longest) {
  const all = [...text];
  const head = Math.floor(longest / 2);
  return all.length > longest
    ? [...all.slice(0, head), "…", ...all.slice(head + 1 - longest)].join("")
    : text;
}

/** @param {number} value */
export function spellCount(value) {
  return INTEGER.format(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function spellCounted(count, noun) {
  return `${spellCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} milliseconds */
export function spellTime(milliseconds) {
  const seconds = milliseconds / 1000;
  if (milliseconds < 999.5) return `${Number(milliseconds.toPrecision(3))} ms`;
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  if (seconds < 7200) return `${(seconds / 60).toFixed(1)} min`;
  if (seconds < 172800) return `${(seconds / 3600).toFixed(1)} h`;
  return `${(seconds / 86400).toFixed(1)} d`;
}

/** @param {number} bytes */
function spellBytes(bytes) {
  const step = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZES.length - 1);
  const size = bytes / 1024 ** step;
  return `${size.toFixed(step ? 1 + +(size < 100) : 0)} ${SIZES[step]}`;
}

/**
 * @param {number} value
 * @param {string} unit As in decode.js.
 */
export function spellValue(value, unit) {
  return unit === "nanoseconds" ? spellTime(value / 1000) : spellBytes(value);
}

/** @param {number} share From 0 to 1. */
export function spellShare(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

/** @param {number} change A difference of shares. */
export function spellChange(change) {
  const points = Math.abs(change * 100).toFixed(1);
  return points === "0.0" ? points : (change > 0 ? "+" : "−") + points;
}

/**
 * @param {number} unixMilliseconds
 * @param {boolean} withDate
 */
export function spellMoment(unixMilliseconds, withDate) {
  return new Date(unixMilliseconds).toLocaleString(undefined, {
    dateStyle: withDate ? "medium" : undefined,
    timeStyle: "medium",
    hourCycle: "h23",
  });
}
