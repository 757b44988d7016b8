// Makes the SVG flame graph interactive. Only the rows in view are drawn, and nothing recurses, so
// neither size nor depth is a limit. Names reach the page through textContent alone.
"use strict";

/**
 * Depth, label, colour, count and value; in a comparison, the baseline's count and
 * value follow, and 1 if the change is significant. Values are scaled as `diff` scales
 * them. Parents come before their children.
 * @typedef {number[]} Row
 *
 * @typedef {object} Data
 * @property {number} margin
 * @property {number} rowHeight
 * @property {string} unit of the values
 * @property {string} counted what the counts count
 * @property {boolean} differential
 * @property {number} baselinePart how much of the graph's width is the baseline's
 * @property {string[]} labels
 * @property {Row[]} rows
 *
 * @typedef {object} Frame
 * @property {number} index
 * @property {number} end the index after its last descendant
 * @property {number} depth
 * @property {string} label
 * @property {Row} row
 * @property {number} left as a share of the whole graph
 * @property {number} width likewise
 * @property {Frame | null} parent
 */

const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";
const MAIN = 3; // where each side's count and value start in a row
const BASELINE = 5;
const SIGNIFICANT = 7;
const CHARACTER_WIDTH = 6.7;
const NARROWEST = 0.4;
const ROWS_BEYOND_VIEW = 30;

const svg = document.documentElement;
const layer = byId("frames");
/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");
const frames = layOut(data.rows);
const root = frames[0];

const overlay = add(svg, SVG, "foreignObject", { id: "overlay", width: "100%" });
const header = reflowHeader(byId("header"));
const toolbar = add(header, HTML, "div", { id: "toolbar" });
const matched = add(toolbar, HTML, "span", { id: "matched", role: "status" });
const searchBox = /** @type {HTMLInputElement} */ (
  add(toolbar, HTML, "input", { id: "search", placeholder: "Search (text or regex)" })
);
const resetButton = add(toolbar, HTML, "button", { id: "reset" }, "Reset");
add(header, HTML, "div", { id: "keys" }, "click or ⏎ zoom · ←↑↓→ move · / search · n next · Esc back");
const details = add(overlay, HTML, "div", { id: "details", hidden: "" });

let zoomed = root;
/** @type {Frame | null} */
let selected = null;
/** @type {Set<string>} */
let matches = new Set();
let drawnAtScroll = 0;
/** The header's height, which grows in a narrow window. */
let graphTop = 0;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {Element} parent
 * @param {string} namespace
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 */
function add(parent, namespace, name, attributes = {}, text = "") {
  const element = document.createElementNS(namespace, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.textContent = text;
  return /** @type {HTMLElement} */ (parent.appendChild(element));
}

/**
 * Replaces the drawn header with one whose text can wrap.
 * @param {HTMLElement} drawn
 */
function reflowHeader(drawn) {
  drawn.remove();
  const flowing = add(overlay, HTML, "div", { id: "header" });
  for (const { id, textContent } of drawn.querySelectorAll("text[id]"))
    add(flowing, HTML, "div", { id }, textContent ?? "").title = textContent ?? "";
  const legend = add(flowing, HTML, "div", { id: "legend" });
  for (const swatch of drawn.querySelectorAll("rect[fill]")) {
    const entry = add(legend, HTML, "span", {}, swatch.nextElementSibling?.textContent ?? "");
    entry.style.setProperty("--swatch", swatch.getAttribute("fill"));
  }
  return flowing;
}

/**
 * By value where the profile has values, and by count otherwise.
 * @param {Row} row
 * @param {number} side
 */
function share(row, side) {
  const column = data.rows[0][side + 1] ? side + 1 : side;
  return data.rows[0][column] ? row[column] / data.rows[0][column] : 0;
}

/**
 * How much of the graph's width one side gives a frame.
 * @param {Row} row
 * @param {number} side
 */
function sizeOf(row, side) {
  return share(row, side) * (side === MAIN ? 1 - data.baselinePart : data.baselinePart);
}

/** @param {Row[]} rows */
function layOut(rows) {
  /** @type {Frame[]} */
  const path = [];
  const lefts = [0];
  return rows.map((row, index) => {
    const depth = row[0];
    for (const finished of path.splice(depth)) finished.end = index;
    const width = sizeOf(row, MAIN) + sizeOf(row, BASELINE);
    const left = lefts[depth];
    lefts[depth] += width;
    lefts[depth + 1] = left;
    const parent = path[depth - 1] ?? null;
    const label = data.labels[row[1]];
    path.push({ index, end: rows.length, depth, label, row, left, width, parent });
    return path[depth];
  });
}

/** @param {Frame} frame */
function childrenOf(frame) {
  const children = [];
  for (let i = frame.index + 1; i < frame.end; i = frames[i].end) children.push(frames[i]);
  return children;
}

/**
 * @param {Frame} outer
 * @param {Frame} inner
 */
function contains(outer, inner) {
  return outer.index <= inner.index && inner.index < outer.end;
}

/**
 * A path in a heap starts with the one above it, which need not be drawn again.
 * @param {Frame} frame
 */
function drawnLabel({ label, parent, depth }) {
  const above = data.unit === "bytes" && depth > 1 ? (parent?.label ?? "") : "";
  return (label.startsWith(above) && label.slice(above.length)) || label;
}

/** @param {Frame} frame */
function boxOf(frame) {
  const span = svg.clientWidth - 2 * data.margin;
  const y = graphTop + frame.depth * data.rowHeight;
  if (contains(frame, zoomed)) return { x: data.margin, y, width: span };
  const scale = span / zoomed.width;
  return { x: data.margin + (frame.left - zoomed.left) * scale, y, width: frame.width * scale };
}

/**
 * @param {string} label
 * @param {number} pixels
 */
function fit(label, pixels) {
  let kept = "";
  let room = pixels / CHARACTER_WIDTH;
  for (const character of label) {
    room -= character >= "\u2e80" ? 2 : 1;
    if (room < 0) return [...kept].slice(0, -1).join("") + "…";
    kept += character;
  }
  return kept;
}

/** @param {Frame} frame */
function drawFrame(frame) {
  const { x, y, width } = boxOf(frame);
  const group = add(layer, SVG, "g", { "data-index": frame.index });
  group.classList.toggle("ancestor", frame.depth < zoomed.depth);
  group.classList.toggle("match", frame !== root && matches.has(frame.label));
  group.classList.toggle("selected", frame === selected);
  const fill = "#" + frame.row[2].toString(16).padStart(6, "0");
  const height = data.rowHeight - 1;
  add(group, SVG, "rect", { x, y, width: width > 2 ? width - 1 : width, height, rx: 2, fill });
  if (width > 5 * CHARACTER_WIDTH)
    add(group, SVG, "text", { x: x + 4, y: y + height - 4 }, fit(drawnLabel(frame), width - 8));
}

function draw() {
  graphTop = header.offsetHeight + 2;
  const firstRow = (scrollY - graphTop) / data.rowHeight - ROWS_BEYOND_VIEW;
  const lastRow = (scrollY + innerHeight) / data.rowHeight + ROWS_BEYOND_VIEW;
  const narrowest = (zoomed.width * NARROWEST) / innerWidth;
  let deepest = zoomed.depth;
  layer.replaceChildren();
  for (let i = 0; i < frames.length && root.width > 0; ) {
    const frame = frames[i];
    const shown = contains(frame, zoomed) || (contains(zoomed, frame) && frame.width >= narrowest);
    if (shown && frame.depth >= firstRow && frame.depth <= lastRow) drawFrame(frame);
    if (shown) deepest = Math.max(deepest, frame.depth);
    i = shown ? i + 1 : frame.end;
  }
  document.getElementById("empty")?.setAttribute("y", String(graphTop + data.rowHeight));
  const height = graphTop + (deepest + 1) * data.rowHeight + data.margin;
  svg.setAttribute("height", String(Math.max(height, innerHeight)));
  resetButton.toggleAttribute("disabled", zoomed === root && !searchBox.value);
  drawnAtScroll = scrollY;
  followScroll();
}

function followScroll() {
  overlay.setAttribute("y", String(scrollY));
  overlay.setAttribute("height", String(innerHeight));
}

/** @param {number} fraction */
function percent(fraction) {
  return (100 * fraction).toFixed(2) + "%";
}

/**
 * @param {string} name
 * @param {Row} row
 * @param {number} side
 */
function describeWeight(name, row, side) {
  const count = `${row[side].toLocaleString("en-US")} ${data.counted}${row[side] === 1 ? "" : "s"}`;
  const value =
    data.unit === "nanoseconds"
      ? `${(row[side + 1] / 1e9).toFixed(3)} s`
      : `${row[side + 1].toLocaleString("en-US")} ${data.unit}`;
  return [name, percent(share(row, side)), root.row[side + 1] ? value : "", count];
}

/** @param {Frame} frame */
function describe(frame) {
  const { row } = frame;
  if (data.differential) {
    const change = sizeOf(row, MAIN) / sizeOf(row, BASELINE) - 1;
    const spelled = isFinite(change) ? (change < 0 ? "−" : "+") + percent(Math.abs(change)) : "new";
    const sides = [describeWeight("Before", row, BASELINE), describeWeight("After", row, MAIN)];
    return [...sides, ["Change", spelled, row[SIGNIFICANT] ? "" : "within noise"]];
  }
  const own = [...row];
  for (const child of childrenOf(frame)) {
    own[MAIN] -= child.row[MAIN];
    own[MAIN + 1] -= child.row[MAIN + 1];
  }
  const lines = [describeWeight("Total", row, MAIN), describeWeight("Own", own, MAIN)];
  const ofParent = data.unit === "bytes" ? "Of its parent" : "Of its caller";
  if (frame.parent?.width) lines.push([ofParent, percent(frame.width / frame.parent.width)]);
  return lines;
}

/**
 * @param {Frame} frame
 * @param {number} x in the window
 * @param {number} y
 */
function showDetails(frame, x, y) {
  details.replaceChildren();
  add(details, HTML, "b", {}, frame.label);
  const table = add(details, HTML, "table");
  for (const cells of describe(frame)) {
    const line = add(table, HTML, "tr");
    for (const cell of cells) add(line, HTML, "td", {}, cell);
  }
  details.hidden = false;
  const left = Math.max(0, Math.min(x + 12, svg.clientWidth - details.offsetWidth - 8));
  const fitsBelow = y + 20 + details.offsetHeight < innerHeight;
  const top = fitsBelow ? y + 20 : y - 12 - details.offsetHeight;
  details.style.transform = `translate(${left}px, ${top}px)`;
}

/** @param {Frame} frame */
function zoom(frame) {
  zoomed = frame;
  details.hidden = true;
  if (selected && !contains(frame, selected)) selected = frame;
  draw();
}

/** @param {Frame | null | undefined} frame */
function select(frame) {
  if (!frame) return;
  selected = frame;
  while (!contains(zoomed, frame) && zoomed.parent) zoomed = zoomed.parent;
  if (boxOf(frame).width < 2 && frame.parent) zoomed = frame.parent;
  draw(); // sets the height that the scrolling needs
  const { x, y } = boxOf(frame);
  if (y < scrollY + graphTop || y > scrollY + innerHeight - 2 * data.rowHeight) {
    scrollTo(0, y - innerHeight / 2);
    draw();
  }
  showDetails(frame, x, y - scrollY + 4);
}

/**
 * Labels are full of brackets, so the query matches as plain text too. Capitals make case count.
 * @param {string} query
 */
function findLabels(query) {
  const exact = query !== query.toLowerCase();
  let pattern = /(?!)/;
  try {
    pattern = new RegExp(query, exact ? "" : "i");
  } catch {
    // Not a regular expression, or not yet.
  }
  // As a pattern, "[gc]" would match every label with a g or a c.
  if (/^\[[^\]]*\]$/.test(query)) pattern = /(?!)/;
  return data.labels.filter(
    (label) => (exact ? label : label.toLowerCase()).includes(query) || pattern.test(label),
  );
}

/** The matches that are not inside another, so that no sample counts twice. */
function outermostMatches() {
  const found = [];
  for (let i = 1; i < frames.length; ) {
    const isMatch = matches.has(frames[i].label);
    if (isMatch) found.push(frames[i]);
    i = isMatch ? frames[i].end : i + 1;
  }
  return found;
}

function search() {
  const query = searchBox.value;
  matches = new Set(query ? findLabels(query) : []);
  const found = outermostMatches();
  const shares = (data.differential ? [BASELINE, MAIN] : [MAIN]).map((side) =>
    percent(found.reduce((sum, frame) => sum + share(frame.row, side), 0)),
  );
  matched.textContent = !query ? "" : found.length ? `Matched ${shares.join(" → ")}` : "No match";
  layer.classList.toggle("searching", found.length > 0);
  draw();
}

/** @param {number} step */
function selectMatch(step) {
  const found = outermostMatches().sort((a, b) => b.width - a.width);
  const at = selected ? found.indexOf(selected) : -1;
  select(found.at(at < 0 ? 0 : (at + step) % found.length));
}

/** @param {number} step */
function selectBeside(step) {
  const current = selected ?? zoomed;
  const row = frames
    .slice(zoomed.index, zoomed.end)
    .filter((frame) => frame === current || (frame.depth === current.depth && boxOf(frame).width >= 2));
  select(row[row.indexOf(current) + step]);
}

function selectWidestChild() {
  select(childrenOf(selected ?? zoomed).sort((a, b) => b.width - a.width)[0]);
}

function clearSearch() {
  searchBox.value = "";
  searchBox.blur();
  search();
}

function reset() {
  selected = null;
  zoom(root);
  clearSearch();
}

function focusSearch() {
  searchBox.focus({ preventScroll: true });
  searchBox.select();
}

/** @type {Record<string, () => void>} */
const keys = {
  "/": focusSearch,
  n: () => selectMatch(1),
  N: () => selectMatch(-1),
  0: reset,
  Enter: () => zoom(selected ?? zoomed),
  Escape: () => (zoomed === root ? reset() : zoom(root)),
  ArrowUp: () => select((selected ?? zoomed).parent),
  ArrowDown: selectWidestChild,
  ArrowLeft: () => selectBeside(-1),
  ArrowRight: () => selectBeside(1),
};

/** @type {Record<string, () => void>} */
const keysWhileTyping = {
  Escape: clearSearch,
  Enter: () => {
    searchBox.blur();
    selectMatch(1);
  },
};

/** @param {KeyboardEvent} event */
function actionFor(event) {
  if (event.ctrlKey || event.metaKey) return event.key === "f" ? focusSearch : undefined;
  if (event.altKey || (event.target === resetButton && event.key === "Enter")) return undefined;
  return (event.target === searchBox ? keysWhileTyping : keys)[event.key];
}

/** @param {Event} event */
function frameAt(event) {
  const group = /** @type {Element} */ (event.target).closest("[data-index]");
  return group && frames[Number(group.getAttribute("data-index"))];
}

addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});
layer.addEventListener("click", (event) => zoom(frameAt(event) ?? zoomed));
svg.addEventListener("mousemove", (event) => {
  const frame = frameAt(event);
  if (frame) showDetails(frame, event.clientX, event.clientY);
  else details.hidden = true;
});
svg.addEventListener("mouseleave", () => (details.hidden = true));
searchBox.addEventListener("input", search);
resetButton.addEventListener("click", reset);
addEventListener("resize", draw);
addEventListener("scroll", () => {
  const rowsMoved = Math.abs(scrollY - drawnAtScroll) / data.rowHeight;
  if (rowsMoved > ROWS_BEYOND_VIEW / 2) draw();
  else followScroll();
});

document.title = byId("title").textContent ?? "";
// A phone would otherwise lay the page out 980 pixels wide, and shrink it.
add(svg, HTML, "meta", { name: "viewport", content: "width=device-width" });
svg.removeAttribute("viewBox");
svg.setAttribute("width", "100%");
searchBox.value = new URLSearchParams(location.search).get("s") ?? "";
search();
