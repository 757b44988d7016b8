// Pieces that the table and the side panel share.

import { button, element, withBar } from "viewer/dom.js";
import { spellChange, spellShare } from "viewer/spell.js";
import { changeView } from "viewer/view.js";

/** @import { Func } from "viewer/functions.js" */
/** @import { Model } from "viewer/model.js" */

/**
 * @param {Func} func
 * @param {string} list Tells it from the same function's buttons elsewhere.
 */
export function functionButton(func, list) {
  const made = button(
    "function",
    () => changeView({ selected: func.key }),
    element("i", `swatch ${func.category}`),
    element("span", "name", func.name),
    element("span", "faint", func.file),
  );
  return Object.assign(made, { value: `${list} ${func.key}`, title: `${func.name}  ${func.file}` });
}

/**
 * Two cells: the weight, and its share of the selection.
 * @param {Model} model
 * @param {number} weight
 */
export function weightCells(model, weight) {
  const share = model.share(weight);
  return [
    element("td", "number", weight ? model.spellWeight(weight) : ""),
    withBar(element("td", "number", weight ? spellShare(share) : ""), share),
  ];
}

/** @param {number} change */
export function changeCell(change) {
  const text = spellChange(change);
  return element("td", `number ${text === "0.0" ? "faint" : change > 0 ? "up" : "down"}`, text);
}

/**
 * How a function's share has moved from the baseline's; null when nothing is compared.
 * @param {Model} model
 * @param {"self" | "total"} measure
 */
export function shareChanges(model, measure) {
  const before = model.baselineTotals()?.[measure];
  const now = model.totals()[measure];
  return before
    ? now.map((weight, id) => model.share(weight) - model.baselineShare(before[id]))
    : null;
}

/**
 * Lets the up and down arrows walk the functions listed in `container`.
 * @param {HTMLElement} container
 */
export function walkWithArrows(container) {
  container.onkeydown = (event) => {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!direction) return;
    const buttons = [...container.querySelectorAll("button")].filter((b) => b.matches(".function"));
    buttons[buttons.findIndex((b) => b === document.activeElement) + direction]?.focus();
    event.preventDefault();
  };
}
