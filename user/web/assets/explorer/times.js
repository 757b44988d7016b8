// Moments and lengths of time as they are typed and shown, in milliseconds and the browser's zone.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {Record<string, number>} */
const UNITS = { d: DAY, h: HOUR, m: MINUTE, s: SECOND };
const DATE_AND_TIME =
  /^(?:(\d{4})-(\d\d)-(\d\d))?[ T]*(?:(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?)? *(Z|UTC|(?:UTC)?[+-]\d\d:?\d\d)?$/i;
/** By how much a change of the clocks may repeat a time. */
const CLOCK_CHANGES = [-2 * HOUR, -HOUR, -HOUR / 2, HOUR / 2, HOUR, 2 * HOUR];

/**
 * "1h30m"; 0 if it is no length.
 * @param {string} text
 */
export function parseLength(text) {
  if (!/^(\d{1,4}[dhms])+$/.test(text)) return 0;
  const parts = [...text.matchAll(/(\d+)(.)/g)];
  return parts.reduce((sum, [, count, unit]) => sum + Number(count) * UNITS[unit], 0);
}

/** @param {number} length As "1 h 30 min". */
export function spellLength(length) {
  const parts = Object.entries(UNITS).flatMap(([unit, size]) => {
    const count = Math.floor(length / size);
    length -= count * size;
    return count ? `${count} ${unit === "m" ? "min" : unit}` : [];
  });
  return parts.slice(0, 2).join(" ") || `${Math.round(length)} ms`;
}

/** @param {number} moment How far the local clock is ahead of UTC then. */
export function offsetAt(moment) {
  return -new Date(moment).getTimezoneOffset() * MINUTE;
}

/** @param {number} moment As "+01:00". */
function spellOffset(moment) {
  const offset = offsetAt(moment);
  return (offset < 0 ? "-" : "+") + new Date(Math.abs(offset)).toISOString().slice(11, 16);
}

/** @param {number[]} moments As "Europe/Berlin, UTC+01:00", with each offset that they have. */
export function spellZone(moments) {
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
  const offsets = [...new Set(moments.map(spellOffset))];
  return timeZone === "UTC" ? timeZone : `${timeZone}, UTC${offsets.join(" to ")}`;
}

/** @param {number} moment As "2026-03-14 15:30", with the seconds if it has any. */
export function spellLocal(moment) {
  const text = new Date(moment + offsetAt(moment)).toISOString();
  return text.replace("T", " ").replace(/(:00)?\.\d+Z$/, "");
}

/**
 * @param {number} since
 * @param {number} until
 */
export function spellSpan(since, until) {
  const [from, to] = [spellLocal(since), spellLocal(until)];
  return `${from} – ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to}`;
}

/** @param {number} wall What a local clock shows, read as UTC. Gives each moment when it does. */
function momentsAt(wall) {
  const near = wall - offsetAt(wall - offsetAt(wall));
  return [0, ...CLOCK_CHANGES].map((by) => near + by).filter((at) => at + offsetAt(at) === wall);
}

/** @param {number} moment As parseMoment reads it back. */
export function spellTyped(moment) {
  const isRepeated = momentsAt(moment + offsetAt(moment)).length > 1;
  return spellLocal(moment) + (isRepeated ? ` ${spellOffset(moment)}` : "");
}

/**
 * What the clock shows, read as UTC; NaN if no clock ever shows that.
 * @param {string[]} fields From the year to the fraction of a second.
 * @param {number} now
 */
function wallTime([year, month, day, hour = "0", minute = "00", second = "00", fraction], now) {
  const date = year ? `${year}-${month}-${day}` : spellLocal(now).slice(0, 10);
  const text = `${date}T${hour.padStart(2, "0")}:${minute}:${second}`;
  const wall = Date.parse(`${text}Z`);
  const isReal = !isNaN(wall) && new Date(wall).toISOString().startsWith(text);
  return isReal ? wall + Math.round(Number(fraction ?? 0) * SECOND) : NaN;
}

/**
 * Throws the reason if the text names no moment, or two.
 * @param {string} text
 * @param {number} now
 */
export function parseMoment(text, now) {
  const age = parseLength(text.replace(/^-|\s|ago$/g, ""));
  if (age || text === "now") return now - age;
  if (/^(\d{10}|\d{13})$/.test(text)) return Number(text.padEnd(13, "0"));
  const fields = DATE_AND_TIME.exec(text)?.slice(1) ?? [];
  const wall = fields[0] || fields[3] ? wallTime(fields, now) : NaN;
  if (!(wall > DAY)) throw new Error(`"${text}" is not a time like 2026-03-14 15:30, 2h or now.`);
  if (fields[7]) {
    const [, sign = "+", hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)/.exec(fields[7]) ?? [];
    return wall - Number(`${sign}1`) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
  }
  const moments = momentsAt(wall).sort((a, b) => a - b);
  if (moments.length === 1) return moments[0];
  if (!moments.length) throw new Error(`The clocks skipped ${text}.`);
  throw new Error(`The clocks showed ${text} twice: add ${moments.map(spellOffset).join(" or ")}.`);
}
