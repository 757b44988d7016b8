// The filters: conditions on labels, the box that suggests them, and the kinds of time.

import { reasonOf } from "explorer/client.js";
import {
  negated,
  parseCondition,
  spellCondition,
  withCondition,
  withoutKeys,
} from "explorer/conditions.js";
import { KINDS } from "explorer/kinds.js";
import { changeView, readView, toggled } from "explorer/view.js";
import { button, element, find, part, refill } from "viewer/dom.js";
import { chip } from "viewer/header.js";
import { printable, spellCount, spellTime } from "viewer/spell.js";

/** @import { Sums } from "explorer/client.js" */
/** @import { Loader } from "explorer/loader.js" */
/** @typedef {{text: string, shown: string, hint: string, isWhole: boolean}} Suggestion */

const MOST_VALUES = 10000;
const MOST_SUGGESTED = 50;

/** @param {string} text */
function conditionChip(text) {
  const change = (/** @type {string[]} */ ...instead) =>
    changeView({ where: readView().where.flatMap((one) => (one === text ? instead : one)) });
  const spelt = spellCondition(text);
  const flip = button("", () => change(negated(text)), spelt);
  const remove = button("", () => change(), "×");
  Object.assign(flip, { title: `Negate ${spelt}`, value: text.replace("!=", "=") });
  Object.assign(remove, { title: "Remove", ariaLabel: `Remove ${spelt}`, value: `× ${text}` });
  return element("span", "chip condition", flip, remove);
}

/** @param {Sums} sums Of one key. Gives its values in their order, with their CPU time. */
function valuesOf({ groups, rows }) {
  const times = groups.map(() => 0);
  for (const [, group, , kind, nanoseconds] of rows)
    if (kind === "cpu") times[group] += nanoseconds;
  return groups.flatMap((values, i) =>
    values ? { value: values[0], hint: times[i] ? `${spellTime(times[i] / 1e6)} of CPU` : "" } : [],
  );
}

/**
 * @param {string} text
 * @param {string} wanted
 */
function holds(text, wanted) {
  return text.toLowerCase().includes(wanted.trim().toLowerCase());
}

export class Filters {
  input = find("filter", HTMLInputElement);
  /** @type {Suggestion[]} */
  #suggestions = [];
  /** The one that Enter takes, or -1 for the text as it is. */
  #chosen = -1;
  /**
   * The values of the key that is being typed.
   * @type {{key: string, abort: AbortController, sums?: Sums, failure?: string} | null}
   */
  #asked = null;
  #isOpen = false;

  /** @param {Loader} loader */
  constructor(loader) {
    const { input } = this;
    this.loader = loader;
    input.onfocus = input.oninput = input.onclick = () => this.#open();
    input.onblur = () => this.#close();
    input.onkeydown = (event) => this.#press(event);
    // Or the box would lose the focus, and the list go before the click.
    part("suggestions").onmousedown = (event) => event.preventDefault();
  }

  render() {
    const { arrivals, shown } = this.loader;
    const { where, kind: chosen } = readView();
    const bounds = (arrivals?.where ?? []).map((text) =>
      chip(spellCondition(text), "From the command line"),
    );
    refill(part("conditions"), [...bounds, ...where.map(conditionChip)]);
    // Under a filter the answer does not tell which other kinds there are.
    const kinds = chosen.length ? KINDS : (shown?.ranking.current.kinds ?? []);
    const toggles = kinds.map(({ id, name, colour }) => {
      const swatch = element("i", "swatch");
      swatch.style.background = `var(--${colour})`;
      const toggle = () => changeView({ kind: toggled(readView().kind, id) });
      const ariaPressed = String(chosen.includes(id));
      return Object.assign(button("", toggle, swatch, name), { value: id, ariaPressed });
    });
    refill(part("kinds"), toggles);
    if (this.#isOpen) this.#suggest();
  }

  #open() {
    this.#isOpen = true;
    this.#chosen = -1;
    this.#suggest();
  }

  #close() {
    this.#isOpen = false;
    this.#asked?.abort.abort();
    this.#asked = null;
    this.#showList("");
  }

  /** @param {string} key */
  #askForValues(key) {
    const { period, client } = this.loader;
    if (!period || this.#asked?.key === key) return;
    this.#asked?.abort.abort();
    const asked = (this.#asked = { key, abort: new AbortController() });
    const { since, until } = period;
    const where = withoutKeys(readView().where, [key]);
    client
      .sums({ since, until, where, by: [key], limit: MOST_VALUES }, asked.abort.signal)
      .then((sums) => Object.assign(asked, { sums }))
      .catch((error) => Object.assign(asked, { failure: reasonOf(error) }))
      .then(() => asked === this.#asked && this.#suggest());
  }

  #suggest() {
    const typed = parseCondition(this.input.value.trimStart());
    if (!typed) {
      const keys = this.loader.keys.filter((key) => holds(key, this.input.value.replace(/!$/, "")));
      const operator = this.input.value.endsWith("!") ? "!=" : "=";
      const suggest = (/** @type {string} */ key) => ({
        text: key + operator,
        shown: key,
        hint: "",
      });
      this.#suggestions = keys.map((key) => ({ ...suggest(key), isWhole: false }));
      return this.#showList("Type KEY=VALUE, or KEY!=VALUE to leave it out");
    }
    const { key, operator, value: wanted } = typed;
    this.#askForValues(key);
    const { sums, failure } = this.#asked ?? {};
    const values = sums ? valuesOf(sums).filter(({ value }) => holds(value, wanted)) : [];
    this.#suggestions = values.slice(0, MOST_SUGGESTED).map(({ value, hint }) => {
      return { text: key + operator + value, shown: value || `(no ${key})`, hint, isWhole: true };
    });
    const more = values.length - this.#suggestions.length;
    if (!sums) this.#showList(failure ?? "Looking for values…");
    else if (more) this.#showList(`${spellCount(more)} more: type to narrow them`);
    else if (sums.groups.includes(null)) this.#showList("Lighter values are not listed");
    else this.#showList(values.length ? "" : "No such value in this range, with the other filters");
  }

  /** @param {string} note */
  #showList(note) {
    const list = part("suggestions");
    list.hidden = !this.#isOpen;
    this.input.ariaExpanded = String(this.#isOpen);
    const options = this.#suggestions.map((one, i) => {
      const parts = [element("span", "", printable(one.shown)), element("span", "faint", one.hint)];
      return Object.assign(element("li", "", ...parts), {
        id: `suggestion-${i}`,
        role: "option",
        ariaSelected: String(i === this.#chosen),
        onclick: () => this.#take(one),
      });
    });
    refill(list, [...options, note !== "" && element("li", "note", printable(note))]);
    this.input.setAttribute("aria-activedescendant", options[this.#chosen]?.id ?? "");
    list.children[this.#chosen]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Pick<Suggestion, "text" | "isWhole">} suggestion */
  #take({ text, isWhole }) {
    this.input.value = isWhole ? "" : text;
    if (!isWhole) return this.#open();
    this.#close();
    changeView({ where: withCondition(readView().where, text) });
  }

  #enter() {
    const typed = parseCondition(this.input.value.trim());
    const whole = typed && { text: typed.key + typed.operator + typed.value.trim(), isWhole: true };
    const exact = this.#suggestions.find(({ shown }) => shown === this.input.value.trim());
    const taken = this.#suggestions[this.#chosen] ?? whole ?? exact ?? this.#suggestions[0];
    if (taken && this.#isOpen) this.#take(taken);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const { where } = readView();
    if (move) {
      this.#isOpen = true;
      this.#chosen = Math.max(-1, Math.min(this.#chosen + move, this.#suggestions.length - 1));
      this.#suggest();
    } else if (event.key === "Enter") this.#enter();
    else if (event.key === "Escape") this.input.blur();
    else if (event.key === "Backspace" && !this.input.value && !event.repeat)
      changeView({ where: where.slice(0, -1) });
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
