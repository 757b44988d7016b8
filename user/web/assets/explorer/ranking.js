// The table: groups ranked by their mean rate, each with its trend and the heaviest below it.

import { narrowed, withCondition } from "explorer/conditions.js";
import { CPU, kindsOf, spellRate } from "explorer/kinds.js";
import { flameLink } from "explorer/links.js";
import { MOST_ROWS, rowLimit } from "explorer/loader.js";
import { changeView, comparedKey, rankedKeys, readView, toggled } from "explorer/view.js";
import { button, element, part, refill, withBar } from "viewer/dom.js";
import { printable, spellChange, spellShare } from "viewer/spell.js";

/** @import { Lane } from "explorer/kinds.js" */
/** @import { Shown, Sides } from "explorer/loader.js" */
/** @import { Group, Rates } from "explorer/rates.js" */
/** @import { Child } from "viewer/dom.js" */

/**
 * @typedef {object} Row
 * @property {Sides} sides The answers that it is from.
 * @property {Group} group
 * @property {Group | null} before Its baseline, if that is known.
 * @property {Row | null} parent
 * @property {number} mean In the lane that ranks.
 */

const FEW_BELOW = 3;
const MORE_ROWS_FACTOR = 4;
/** A share above this differs from 1 only by rounding. */
const WHOLE = 0.9999;
/** A smaller change of a rate, or of a share, is not coloured. */
const NOTABLE = { ofRate: 0.1, ofShare: 0.02 };

/**
 * @param {string} className
 * @param {Child[]} children
 */
function cell(className, ...children) {
  return element("td", className, ...children);
}

/**
 * An area on its own scale from 0. A recorded step has at least a line, and a gap has nothing.
 * @param {Rates} rates
 * @param {Float64Array} series
 * @param {Lane} lane
 */
function trend(rates, series, lane) {
  const steps = rates.lengthsOf(lane);
  const most = Math.max(...series) || 1;
  const points = steps.flatMap((step, i) => {
    const y = step ? (95 - (95 * series[i]) / most).toFixed(1) : 100;
    return [i, i + 1].map((edge) => `${((100 * edge) / steps.length).toFixed(2)}% ${y}%`);
  });
  const area = element("div", lane === CPU ? "trend" : "trend of-waits");
  area.style.clipPath = `polygon(0 100%, ${points.join()}, 100% 100%)`;
  return area;
}

/**
 * @param {Rates} rates
 * @param {Group} group
 * @param {Lane} lane
 */
function breakdown(rates, group, lane) {
  const parts = kindsOf(lane).flatMap(({ id, name, colour }) => {
    const mean = rates.meanOf(group.rates.get(id), lane);
    if (!mean) return [];
    const piece = Object.assign(element("i", ""), { title: `${name}: ${spellRate(mean)}` });
    piece.style.cssText = `background: var(--${colour}); flex-grow: ${1e6 * mean}`;
    return piece;
  });
  return element("span", "breakdown roomy", ...parts);
}

/**
 * @param {string} text
 * @param {string} title
 * @param {string} id What it stands for.
 * @param {() => void} action
 */
function smallButton(text, title, id, action) {
  return Object.assign(button("small", action, text), {
    title,
    ariaLabel: title,
    value: text + id,
  });
}

class Table {
  /**
   * @param {Shown} shown
   * @param {Lane[]} lanes The first ranks.
   */
  constructor(shown, lanes) {
    this.shown = shown;
    this.view = shown.view;
    this.keys = rankedKeys(shown.view);
    this.lane = lanes[0];
    this.otherLanes = lanes.slice(1);
    /** Two values of a label need not have had the same hosts or traffic. */
    this.byShare = Boolean(comparedKey(shown.view));
  }

  /**
   * The named groups, with those that only the baseline has, heaviest first.
   * @param {Sides} sides
   * @param {Row | null} parent
   * @returns {Row[]}
   */
  rowsOf(sides, parent) {
    const { current, baseline } = sides;
    const prefix = parent?.group.values ?? [];
    const listed = [...current.groups, ...(baseline?.groups ?? [])]
      .flatMap(({ values }) =>
        values && prefix.every((one, i) => one === values[i]) ? [values] : [],
      )
      .map((values) => /** @type {const} */ ([JSON.stringify(values), values]));
    return [...new Map(listed).values()]
      .flatMap((values) => {
        const group = current.find(values);
        const before = baseline?.lengthOf(this.lane) ? baseline.find(values) : null;
        return group ? { sides, group, before, parent, mean: current.mean(group, this.lane) } : [];
      })
      .sort((a, b) => b.mean - a.mean);
  }

  /** @param {Group | undefined} group All of the ranking, or its others. */
  plainRow(group) {
    const { ranking: sides } = this.shown;
    if (!group) return null;
    const before =
      group.values && sides.baseline?.lengthOf(this.lane) ? sides.baseline.total : null;
    return { sides, group, before, parent: null, mean: sides.current.mean(group, this.lane) };
  }

  /**
   * Its share of its parent, or of all, now and in the baseline.
   * @param {Row} row
   */
  sharesOf({ sides, group, before, parent }) {
    const { current, baseline } = this.shown.ranking;
    const share = (
      /** @type {Rates | null} */ own,
      /** @type {Group | null} */ part,
      /** @type {Rates | null} */ top,
    ) => {
      const whole = parent ? (top === current ? parent.group : parent.before) : top?.total;
      if (!own || !part || !top || !whole) return NaN;
      const { lane } = this;
      return (
        (own.mean(part, lane) * own.lengthOf(lane)) / (top.mean(whole, lane) * top.lengthOf(lane))
      );
    };
    return [share(sides.current, group, current), share(sides.baseline, before, baseline)];
  }

  /** @param {Row} row */
  comparisonCells(row) {
    const { sides, before, mean } = row;
    if (!sides.baseline) return [];
    const earlier = before ? sides.baseline.mean(before, this.lane) : NaN;
    const [share, earlierShare] = this.sharesOf(row);
    // All of both sides has the same share, however much it grew.
    const ofShare = Math.min(share, earlierShare) > WHOLE ? NaN : share - earlierShare;
    const change = this.byShare ? ofShare : mean / earlier - 1;
    const isNotable = Math.abs(change) >= (this.byShare ? NOTABLE.ofShare : NOTABLE.ofRate);
    const tone = !isNotable ? "faint" : change > 0 ? "up" : "down";
    const text = isFinite(change) ? spellChange(change) + (this.byShare ? " points" : "%") : "";
    return [
      cell("number faint roomy", before ? spellRate(earlier) : "–"),
      cell(`number ${tone}`, text || (mean && earlier === 0 ? "new" : "–")),
    ];
  }

  /**
   * @param {Row} row
   * @param {Child[]} title
   * @param {string} className
   */
  line(row, title, className) {
    const { sides, group, mean } = row;
    const [share] = this.sharesOf(row);
    const spelt = isNaN(share) ? "–" : spellShare(share);
    const series = group.series(this.lane);
    const others = this.otherLanes.map((lane) => {
      const itsMean = sides.current.mean(group, lane);
      const rate = spellRate(itsMean);
      const content = group.values && itsMean ? this.link(row, lane, rate) : rate;
      const kinds = kindsOf(lane).length > 1 && breakdown(sides.current, group, lane);
      return cell("number roomy", content, kinds);
    });
    const kinds = kindsOf(this.lane).length > 1 && breakdown(sides.current, group, this.lane);
    return element(
      "tr",
      className,
      cell("wide", element("div", "title", ...title)),
      cell("number mean", spellRate(mean), kinds),
      ...this.comparisonCells(row),
      withBar(cell("number roomy", spelt), (!row.parent && share) || 0),
      cell("", trend(sides.current, series, this.lane)),
      cell("number faint roomy", spellRate(Math.max(...series))),
      ...others,
    );
  }

  /**
   * @param {Row} row
   * @param {Lane} lane
   * @param {Child[]} children
   */
  link({ sides, group }, lane, ...children) {
    const values = group.values ?? [];
    const keys = [...this.keys, this.view.below].slice(0, values.length);
    const { kind: chosen } = this.view;
    const kinds = kindsOf(lane).map(({ id }) => id);
    const activity = kinds.filter((id) => !chosen.length || chosen.includes(id));
    const isAll = !chosen.length && !this.otherLanes.length;
    const href = flameLink(this.shown, sides, keys, values, isAll ? [] : activity);
    const tabIndex = lane === this.lane ? 0 : -1;
    return Object.assign(element("a", "", ...children), { href, tabIndex });
  }

  /**
   * Its link, and the buttons that keep only it or drop it.
   * @param {Row} row
   */
  titleOf(row) {
    const { group, parent } = row;
    const values = group.values ?? [];
    const keys = [...this.keys, this.view.below].slice(0, values.length);
    const first = parent ? keys.length - 1 : 0;
    const [name, ...more] = values.slice(first).filter(Boolean).map(printable);
    /** @type {Child[]} */
    const text = [name ?? element("i", "", `no ${printable(keys[first])}`)];
    if (more.length) text.push(" ", element("span", "faint", more.join(" ")));
    const link = this.link(row, this.lane, ...text);
    const labels = keys.map((key, i) => printable(`${key}=${values[i]}`)).join(" ");
    link.title = `The flame graph of ${labels}`;
    const id = JSON.stringify(values);
    const keep = () => changeView({ where: narrowed(readView().where, keys, values) });
    // Conditions cannot drop a combination, so this drops its most specific label.
    const last = Math.max(first, values.findLastIndex(Boolean));
    const dropped = `${keys[last]}!=${values[last]}`;
    const drop = () => changeView({ where: withCondition(readView().where, dropped) });
    return [
      link,
      smallButton("=", `Keep only ${labels}`, id, keep),
      smallButton("≠", `Add the filter ${printable(dropped)}`, id, drop),
    ];
  }

  /**
   * Its line, and those below it.
   * @param {Row} row
   */
  section(row) {
    const id = JSON.stringify(row.group.values);
    const { below, opened } = this.shown;
    const isOpen = this.view.open.includes(id);
    const sides = opened.get(id) ?? below;
    const all = sides ? this.rowsOf(sides, row) : [];
    const isCut = Boolean(sides?.current.isCut);
    const named = all.some(({ group }) => group.values?.at(-1)) ? all : [];
    const listed = isOpen ? all : named.slice(0, FEW_BELOW);
    const toggle = () => changeView({ open: toggled(readView().open, id) });
    const title = `List ${isOpen ? "fewer" : "all"} values of ${printable(this.view.below)}`;
    const opener = smallButton(isOpen ? "▾" : "▸", title, "", toggle);
    Object.assign(opener, { value: id, ariaExpanded: String(isOpen), className: "small opener" });
    opener.disabled =
      !isOpen && listed.length === named.length && !(isCut && this.hasRest(row, all));
    const rest = opened.has(id) && sides?.current.groups.find(({ values }) => !values);
    const lines = listed.map((one) => this.line(one, this.titleOf(one), "below"));
    if (sides && rest) {
      const mean = sides.current.mean(rest, this.lane);
      const others = { sides, group: rest, before: null, parent: row, mean };
      lines.push(this.line(others, [element("i", "", "all others")], "below"));
    }
    return [this.line(row, [opener, ...this.titleOf(row)], "ranked"), ...lines];
  }

  /**
   * Whether it has time that the rows below it lack.
   * @param {Row} row
   * @param {Row[]} below
   */
  hasRest(row, below) {
    return below.reduce((sum, { mean }) => sum + mean, 0) < WHOLE * row.mean || !below.length;
  }

  head() {
    const { lane, shown } = this;
    const th = (/** @type {string} */ text, /** @type {string} */ className, title = "") =>
      Object.assign(element("th", className, text), { title, scope: "col" });
    const mean = "The mean over the time that was recorded";
    const compared = [
      th("Baseline", "number roomy", "Its mean in the baseline"),
      th(this.byShare ? "Change of share" : "Change", "number", "The flame graph tests for noise"),
    ];
    return element(
      "tr",
      "",
      th(printable(this.keys.join(", ")), "wide"),
      th(`${lane.name}, ${lane.unit}`, "number", mean),
      ...(shown.baseline ? compared : []),
      th("Share", "number roomy", "Of all, or of the row that it is below"),
      th("Trend", "", "Each on its own scale, from 0"),
      th("Peak", "number roomy", "In the fullest step"),
      ...this.otherLanes.map(({ name, unit }) => th(`${name}, ${unit}`, "number roomy", mean)),
    );
  }

  body() {
    const { ranking } = this.shown;
    const total = this.plainRow(ranking.current.total);
    const others = this.plainRow(ranking.current.groups.find(({ values }) => !values));
    const rows = Math.min(MORE_ROWS_FACTOR * rowLimit(this.view), MOST_ROWS);
    const more = button("", () => changeView({ rows: String(rows) }), "List more");
    const canGrow = rows > rowLimit(this.view);
    return [
      total && this.line(total, [this.link(total, this.lane, "Everything")], "total"),
      ...this.rowsOf(ranking, null).flatMap((row) => this.section(row)),
      others && this.line(others, [element("i", "", "all others"), canGrow && more], "others"),
    ];
  }
}

/** @param {KeyboardEvent} event The arrows move among the rows, and open and close them. */
function press(event) {
  const links = [...part("ranking").querySelectorAll(".title a")];
  const row = event.target instanceof Element && event.target.closest("tr");
  const at = links.findIndex((link) => link.closest("tr") === row);
  const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: links.length - 1 }[event.key];
  const expanded = { ArrowLeft: "true", ArrowRight: "false" }[event.key];
  if (event.altKey || (to === undefined && !expanded)) return;
  event.preventDefault();
  const opener = row && row.querySelector(`[aria-expanded="${expanded}"]`);
  if (opener instanceof HTMLElement) opener.click();
  const next = links[to ?? at];
  if (next instanceof HTMLElement) next.focus();
}

export function focusRanking() {
  part("ranking").querySelector("a")?.focus();
}

/**
 * @param {Shown} shown
 * @param {Lane[]} lanes
 */
export function renderRanking(shown, lanes) {
  const table = new Table(shown, lanes);
  const [head, body] = [element("thead", "", table.head()), element("tbody", "", ...table.body())];
  refill(part("ranking"), [element("table", "", head, body)]);
  part("ranking").onkeydown = press;
}
