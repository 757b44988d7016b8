// Pieces that the table and the side panel share.

import { toneOf } from "viewer/compare.js";
import { button, element, withBar } from "viewer/dom.js";
import { spellShare } from "viewer/spell.js";
import { changeView } from "viewer/view.js";

/** @import { Change } from "viewer/compare.js" */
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
    element("span", "faint", func.place),
  );
  return Object.assign(made, {
    value: `${list} ${func.key}`,
    title: `${func.name}  ${func.place}`,
  });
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

/**
 * As "1.76 s → 3.29 s" and "+86.9%".
 * @param {Model} model
 * @param {Change} change
 */
export function describeChange({ comparison, spellWeight }, change) {
  const [before, after] = [change.before, change.after].map(
    (size) => comparison?.spellSize(size, spellWeight) ?? "",
  );
  return { before, sizes: `${before} → ${after}`, change: comparison?.spellChange(change) ?? "" };
}

/**
 * @param {Model} model
 * @param {Change} change
 */
export function changeCell(model, change) {
  const cell = element("td", `number ${toneOf(change)}`, describeChange(model, change).change);
  return Object.assign(cell, { title: change.significant ? "" : "Within noise" });
}

/**
 * How each function has changed from the baseline; null when nothing is compared.
 * @param {Model} model
 * @param {"self" | "total"} measure
 * @returns {((func: Func) => Change) | null}
 */
export function changesOf({ comparison, baselineTotals, totals }, measure) {
  const before = baselineTotals()?.[measure];
  const after = totals()[measure];
  if (!comparison || !before) return null;
  return (func) => comparison.change(before[func.id], after[func.id], func, measure);
}

/**
 * By function: its growth, or 0 where that is noise.
 * @param {Model} model
 * @param {(func: Func) => Change} changeOf
 */
export function significantGrowths(model, changeOf) {
  return Float64Array.from(model.profile.functions, (func) => {
    const { significant, growth } = changeOf(func);
    return significant ? growth : 0;
  });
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
