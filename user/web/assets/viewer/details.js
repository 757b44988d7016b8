// The side panel: one function's source, callers and callees, or else an overview.

import { wordsFor } from "viewer/census.js";
import { toneOf } from "viewer/compare.js";
import { button, element, part, refill } from "viewer/dom.js";
import {
  changeCell,
  changesOf,
  describeChange,
  functionButton,
  significantGrowths,
  walkWithArrows,
  weightCells,
} from "viewer/rows.js";
import { sourceSection } from "viewer/source.js";
import { spellCount, spellShare } from "viewer/spell.js";
import { explainAwait, spellMeanTasks } from "viewer/tasks.js";
import { changeView } from "viewer/view.js";

/** @import { Feed } from "viewer/feed.js" */
/** @import { Func } from "viewer/functions.js" */
/** @import { Model } from "viewer/model.js" */

const OVERVIEW_LENGTH = 25;
const NEIGHBOURS_LENGTH = 12;

/**
 * The functions with the largest of `values`.
 * @param {Model} model
 * @param {string} title
 * @param {Float64Array} values By function.
 * @param {number} length
 * @param {(func: Func) => HTMLElement[]} cells
 */
function ranking(model, title, values, length, cells = ({ id }) => weightCells(model, values[id])) {
  const ranked = model.profile.functions
    .filter(({ id }) => values[id] > 0)
    .sort((a, b) => values[b.id] - values[a.id]);
  const row = (/** @type {Func} */ func) =>
    element("tr", "", ...cells(func), element("td", "wide", functionButton(func, title)));
  const section = element(
    "section",
    "",
    element("h3", "", title),
    element("table", "", ...ranked.slice(0, length).map(row)),
    ranked.length > length &&
      element("p", "note", `and ${spellCount(ranked.length - length)} more`),
  );
  return ranked.length > 0 && Object.assign(section, { ariaLabel: title });
}

/** @param {Model} model */
function overview(model) {
  const { marks } = model;
  const matching = (/** @type {Float64Array} */ values) =>
    marks ? values.map((value, id) => value * marks[id]) : values;
  const changeOf = changesOf(model, "self");
  if (changeOf) {
    const grown = matching(significantGrowths(model, changeOf));
    const item = wordsFor(model.profile).item.toLowerCase();
    const shrunk = grown.map((growth) => -growth);
    const cells = (/** @type {Func} */ func) => [
      element("td", "number", describeChange(model, changeOf(func)).sizes),
      changeCell(model, changeOf(func)),
    ];
    return [
      ranking(model, "Grew most, by self", grown, NEIGHBOURS_LENGTH, cells),
      ranking(model, "Shrank most", shrunk, NEIGHBOURS_LENGTH, cells),
      !grown.some(Boolean) && element("p", "note", `No ${item} changed by more than noise.`),
    ];
  }
  const { self, total } = model.totals();
  if (marks) return [ranking(model, "Matches, by total", matching(total), OVERVIEW_LENGTH)];
  return [ranking(model, wordsFor(model.profile).top, self, OVERVIEW_LENGTH)];
}

/**
 * @param {Model} model
 * @param {Func} func
 * @param {"self" | "total"} measure
 */
function figure(model, func, measure) {
  const weight = model.totals()[measure][func.id];
  const change = changesOf(model, measure)?.(func);
  const told = change && describeChange(model, change);
  return element(
    "div",
    `figure ${measure}`,
    element("b", "", spellShare(model.share(weight))),
    element("span", "faint", `${measure} · ${model.spellWeight(weight)}`),
    !!told && element("span", toneOf(change), `was ${told.before}, ${told.change}`),
  );
}

/**
 * @param {Model} model
 * @param {Func} func
 */
function summary(model, func) {
  const close = button("close", () => changeView({ selected: "" }), "×");
  const place = func.firstLine ? `${func.file}:${func.firstLine}` : func.file;
  const tasks = spellMeanTasks(model.profile, model.current.slices, model.details(func).ofTasks);
  return element(
    "section",
    "summary",
    Object.assign(close, { ariaLabel: "Close", value: "close" }),
    element("h2", "", element("i", `swatch ${func.category}`), func.name),
    element("p", "faint", explainAwait(func) || place),
    element("div", "figures", figure(model, func, "total"), figure(model, func, "self")),
    tasks !== "" && element("p", "tasks", tasks),
  );
}

export class Details {
  container = part("details");
  /** The key of the function that is shown. */
  shown = "";

  /** @param {Feed} feed */
  constructor(feed) {
    this.feed = feed;
    walkWithArrows(this.container);
  }

  /** @param {Model} model */
  render(model) {
    const func = model.selected;
    const key = func && func.category !== "group" ? func.key : "";
    if (this.shown !== key) {
      for (const scroller of [this.container, ...this.container.querySelectorAll("h2, .listing")])
        scroller.scrollTo(0, 0);
    }
    this.shown = key;
    if (!func || !key) return refill(this.container, overview(model));
    const { callers, callees } = model.details(func);
    refill(this.container, [
      summary(model, func),
      sourceSection(model, func, this.feed),
      ranking(model, wordsFor(model.profile).above, callers, NEIGHBOURS_LENGTH),
      ranking(model, wordsFor(model.profile).below, callees, NEIGHBOURS_LENGTH),
    ]);
  }
}
