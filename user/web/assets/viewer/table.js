// The sortable table of functions.

import { wordsFor } from "viewer/census.js";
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
import { spellCount } from "viewer/spell.js";
import { changeView } from "viewer/view.js";

/** @import { Func } from "viewer/functions.js" */
/** @import { Model } from "viewer/model.js" */

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {string} title
 * @property {number} span
 * @property {(func: Func) => HTMLElement[]} cells
 * @property {(a: Func, b: Func) => number} compare
 */

const PAGE = 100;
/** In pixels: what a number takes, and the least that is to be left for a name. */
const NUMBER_WIDTH = 76;
const NAME_WIDTH = 160;

/**
 * @param {Model} model
 * @param {"self" | "total"} name
 * @param {string} title
 * @returns {Column[]}
 */
function measureColumns(model, name, title) {
  const { total } = model.totals();
  const largestFirst = (/** @type {Float64Array} */ values) =>
    /** @type {Column["compare"]} */ (
      (a, b) => values[b.id] - values[a.id] || total[b.id] - total[a.id]
    );
  const weights = model.totals()[name];
  const changeOf = changesOf(model, name);
  /** @type {Column[]} */
  const columns = [
    {
      name,
      title,
      span: 2,
      cells: (func) => weightCells(model, weights[func.id]),
      compare: largestFirst(weights),
    },
  ];
  if (changeOf) {
    columns.push({
      name: `${name}-change`,
      title: "Before, change",
      span: 2,
      cells: (func) => [
        element("td", "number faint", describeChange(model, changeOf(func)).before),
        changeCell(model, changeOf(func)),
      ],
      compare: largestFirst(significantGrowths(model, changeOf)),
    });
  }
  return columns;
}

/**
 * With only the share or the change. The side panel still has the rest.
 * @param {Column} column
 * @returns {Column}
 */
function narrowed(column) {
  const title = column.title.replace("Before, change", "Change");
  return { ...column, title, span: 1, cells: (func) => column.cells(func).slice(1) };
}

/** @type {Column} */
const FUNCTION_COLUMN = {
  name: "name",
  title: "Function",
  span: 1,
  cells: (func) => [element("td", "wide", functionButton(func, "table"))],
  compare: (a, b) => +(a.name > b.name) - +(a.name < b.name),
};

/**
 * @param {Column} column
 * @param {Column} sorted
 * @param {boolean} reversed
 */
function heading(column, sorted, reversed) {
  const sort = column === sorted && !reversed ? `-${column.name}` : column.name;
  const sorter = button("", () => changeView({ sort }), column.title);
  sorter.value = column.name;
  const cell = element("th", column === FUNCTION_COLUMN ? "" : "number", sorter);
  cell.colSpan = column.span;
  if (column === sorted) {
    cell.ariaSort = reversed === (column === FUNCTION_COLUMN) ? "descending" : "ascending";
  }
  return cell;
}

/**
 * Those that the search matches, and that either side has time in.
 * @param {Model} model
 */
function listed({ profile, marks, totals, baselineTotals }) {
  const now = totals().total;
  const before = baselineTotals()?.total;
  return profile.functions.filter(({ id }) => (now[id] || before?.[id]) && (!marks || marks[id]));
}

export class Table {
  container = part("table");
  limit = PAGE;

  constructor() {
    walkWithArrows(this.container);
  }

  /** @param {Model} model */
  render(model) {
    const measures = [
      ...measureColumns(model, "self", "Self"),
      ...measureColumns(model, "total", "Total"),
    ];
    const isNarrow = this.container.offsetWidth < 2 * measures.length * NUMBER_WIDTH + NAME_WIDTH;
    this.container.classList.toggle("narrow", isNarrow);
    const columns = [...(isNarrow ? measures.map(narrowed) : measures), FUNCTION_COLUMN];
    FUNCTION_COLUMN.title = wordsFor(model.profile).item;
    const reversed = model.view.sort.startsWith("-");
    const sorted =
      columns.find(({ name }) => name === model.view.sort.slice(+reversed)) ?? columns[0];
    const functions = listed(model).sort(sorted.compare);
    if (reversed) functions.reverse();

    const row = (/** @type {Func} */ func) =>
      element(
        "tr",
        func === model.selected ? "selected" : "",
        ...columns.flatMap((c) => c.cells(func)),
      );
    const head = element("tr", "", ...columns.map((column) => heading(column, sorted, reversed)));
    const body = element("tbody", "", ...functions.slice(0, this.limit).map(row));
    refill(this.container, [
      element("table", "", element("thead", "", head), body),
      this.#footer(model, functions.length),
    ]);
  }

  /**
   * @param {Model} model
   * @param {number} count
   */
  #footer(model, count) {
    if (!count) return element("p", "note", "No function matches the search.");
    const showMore = () => {
      this.limit += PAGE;
      this.render(model);
    };
    const more = button("more", showMore, `Show more of ${spellCount(count)}`);
    return count > this.limit && Object.assign(more, { value: "more" });
  }
}
