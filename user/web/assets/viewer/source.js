// A function's source, with the time beside each line.

import { element, withBar } from "viewer/dom.js";
import { remember } from "viewer/model.js";
import { printable } from "viewer/spell.js";

/** @import { Feed } from "viewer/feed.js" */
/** @import { Func } from "viewer/functions.js" */
/** @import { Model } from "viewer/model.js" */

/** Lines shown on each side of one that was sampled. */
const CONTEXT = 6;
const MOST_SAMPLED_LINES = 200;
const LONGEST_LINE = 400;
const KEYWORDS =
  "and as assert async await break class continue def del elif else except finally for from " +
  "global if import in is lambda nonlocal not or pass raise return try while with yield None True False";
const STRING = `""".*?(?:"""|$)|'''.*?(?:'''|$)|"[^"]*"|'[^']*'`;
const TOKEN = new RegExp(`(#.*|${STRING}|\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`);

const splitLines = remember((/** @type {string} */ text) => text.trimEnd().split(/\r\n|\r|\n/));

/**
 * The numbers of the lines, from `first` to `last`, that begin inside a triple-quoted string.
 * @param {string[]} text
 * @param {number} first
 * @param {number} last
 */
function linesInStrings(text, first, last) {
  const inside = new Set();
  for (let line = Math.max(first, 1), open = ""; line <= Math.min(last, text.length); line++) {
    if (open) inside.add(line);
    for (const [quote] of text[line - 1].matchAll(/"""|'''/g)) {
      open = open === quote ? "" : open || quote;
    }
  }
  return inside;
}

/**
 * Colours Python's comments, strings and keywords.
 * @param {string} line
 * @param {boolean} isInString
 */
function highlight(line, isInString) {
  if (isInString) return [element("span", "string", line)];
  return line.split(TOKEN).map((piece, i) => {
    if (i % 2 === 0) return piece;
    const kind = piece.startsWith("#") ? "comment" : /^["']/.test(piece) ? "string" : "keyword";
    return element("span", kind, piece);
  });
}

/**
 * The numbers of the lines to show, in order. A blank line after the last sampled one ends them,
 * since the next function may follow.
 * @param {number[]} sampled
 * @param {number} firstLine
 * @param {string[]} text
 */
function linesToShow(sampled, firstLine, text) {
  const shown = new Set(sampled);
  const lastSampled = Math.max(...sampled);
  for (const middle of [firstLine, ...sampled].filter(Boolean)) {
    const last = Math.min(middle + CONTEXT, text.length);
    for (let line = Math.max(middle - CONTEXT, firstLine, 1); line <= last; line++) {
      if (line > lastSampled && !text[line - 1].trim()) break;
      shown.add(line);
    }
  }
  return [...shown].sort((a, b) => a - b);
}

/**
 * Without the indentation that they all share.
 * @param {string[]} lines
 */
function dedent(lines) {
  const indents = lines.map((line) => line.search(/\S/)).filter((indent) => indent >= 0);
  const shared = Math.min(...indents);
  return lines.map((line) => line.slice(shared));
}

/**
 * @param {Model} model
 * @param {Func} func
 * @param {string[]} text
 */
function listing(model, func, text) {
  const { lines } = model.details(func);
  const hottest = [...lines].sort(([, a], [, b]) => b.total - a.total).slice(0, MOST_SAMPLED_LINES);
  const numbers = linesToShow(
    hottest.map(([line]) => line),
    func.firstLine,
    text,
  );
  const codes = dedent(numbers.map((n) => printable((text[n - 1] ?? "").slice(0, LONGEST_LINE))));
  const inStrings = linesInStrings(text, func.firstLine, Math.max(...numbers));
  const time = (/** @type {number} */ weight) =>
    element("td", "number", weight ? model.spellWeight(weight) : "");
  const rows = numbers.map((number, i) => {
    const { total, self } = lines.get(number) ?? { total: 0, self: 0 };
    const cell = element("td", "code", ...highlight(codes[i], inStrings.has(number)));
    return element(
      "tr",
      i > 0 && numbers[i - 1] !== number - 1 ? "after-gap" : "",
      time(total),
      time(self),
      element("td", "number faint", String(number)),
      withBar(cell, total / hottest[0][1].total),
    );
  });
  const head = ["total", "self", "line", ""].map((title) => element("th", "number", title));
  return element("div", "listing", element("table", "", element("tr", "", ...head), ...rows));
}

/**
 * Why the file has no text, or why its text is in doubt; else "".
 * @param {Model} model
 * @param {string} path
 * @param {Feed} feed
 */
function noteOn({ profile: { info } }, path, feed) {
  const note = info.sourceNotes.find(([noted]) => noted === path)?.[1];
  if (feed.source(path) !== null) return note ?? "";
  if (!path || path.startsWith("<")) return "No text: no file is named for this code.";
  return feed.wasCutOff(path) ? "No text: pybpf does not answer." : (note ?? info.noSource);
}

/**
 * @param {Model} model
 * @param {Func} func
 * @param {Feed} feed
 */
export function sourceSection(model, func, feed) {
  if (!model.details(func).lines.size) return null;
  const text = feed.source(func.path);
  const note = noteOn(model, func.path, feed);
  const section = element(
    "section",
    "",
    element("h3", "", "Source"),
    // Always there, so that the listing stays the same element when a note comes.
    Object.assign(element("p", "note", note), { hidden: !note }),
    listing(model, func, text ? splitLines(text) : []),
  );
  return Object.assign(section, { ariaLabel: "Source" });
}
