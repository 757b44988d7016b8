// Deaths, stalls and deadlocks: their marks above the strip, and the dialog that a mark opens.

import { button, element, find, part, refill } from "viewer/dom.js";
import { labelsOf, slicesIn, spanOf } from "viewer/selection.js";
import { printable, spellCount, spellCounted, spellMoment } from "viewer/spell.js";

/** @import { Incident, IncidentThread, Profile } from "viewer/decode.js" */
/** @import { Model } from "viewer/model.js" */

/** The gravest first. Each has its own shape, so that colour alone tells nothing. */
const SYMBOLS = { death: "✕", deadlock: "■", stall: "▲" };
const KINDS = Object.keys(SYMBOLS);
/** In pixels. Incidents that are nearer than this share a mark. */
const MARK_WIDTH = 30;
const MOST_ON_A_MARK = 99;
const MOST_LISTED = 200;

/** @typedef {Pick<Incident, "kind" | "headline" | "start" | "moment" | "length">} Brief */

/**
 * @template {Brief} Type
 * @typedef {object} Marked
 * @property {boolean} hasAny Whatever the filters.
 * @property {Type[]} shown Those that get a mark.
 * @property {Type[]} listed Those of the range.
 * @property {string} note On those that are missing, or "".
 * @property {{start: number, end: number}} whole What the lane spans, in the terms of `start`.
 * @property {boolean} canSelect Whether there is more than one time to show.
 * @property {(incident: Type) => HTMLElement[]} describe
 */

/**
 * The filters of states and of tasks are about samples alone.
 * @param {Model} model
 * @param {Incident} incident
 */
function passes({ profile, view }, { origin: id, threads }) {
  const origin = profile.info.origins[id];
  const pids = [origin.pid, ...threads.map(({ pid }) => String(pid))];
  return (
    (!view.process || pids.includes(view.process)) &&
    (!view.thread || threads.some(({ tid, name }) => [String(tid), name].includes(view.thread))) &&
    (!view.label ||
      labelsOf(origin).includes(view.label) ||
      threads.some(({ labels }) => labels.includes(view.label)))
  );
}

/**
 * A range that reaches an end of the profile has what lies past that end too.
 * @param {Model} model
 * @param {Incident[]} incidents
 */
function inRange({ profile, view }, incidents) {
  const whole = spanOf(profile.slices);
  const { start, end } = spanOf(slicesIn(profile.slices, view.range));
  return incidents.filter(
    (one) =>
      (start <= whole.start || one.start + one.length >= start) &&
      (end >= whole.end || one.start < end),
  );
}

/**
 * @param {Model} model
 * @returns {Marked<Incident>}
 */
export function incidentsOf(model) {
  const { profile } = model;
  const { incidents, incidentsLeftOut: leftOut } = profile.info;
  const shown = incidents.filter((one) => passes(model, one));
  return {
    hasAny: incidents.length > 0,
    shown,
    listed: inRange(model, shown),
    note: leftOut ? `The profile had no room for ${spellCounted(leftOut, "other incident")}.` : "",
    whole: spanOf(profile.slices),
    canSelect: profile.slices.length > 1,
    describe: (incident) => describe(profile, incident),
  };
}

/** @param {Brief[]} incidents */
function spellKinds(incidents) {
  const counts = KINDS.map((kind) => incidents.filter((one) => one.kind === kind).length);
  return KINDS.flatMap((kind, i) => (counts[i] ? spellCounted(counts[i], kind) : [])).join(", ");
}

/** @param {Brief} incident */
function spellIncident({ moment, headline }) {
  return `${spellMoment(moment, true)}: ${printable(headline)}`;
}

/**
 * @param {Incident} incident
 * @param {IncidentThread} thread
 */
function spellThread({ task }, { tid, name, isCulprit, lock, holder, labels }) {
  const words = [
    `Thread ${tid}`,
    name && ` "${name}"`,
    task && `, in task "${task}"`,
    isCulprit && " got the signal",
    lock && ` waits for ${lock}`,
    holder && `, and so for ${holder === tid ? "itself" : `thread ${holder}`}`,
    lock && !holder && ", which no thread is left to release",
    labels.length && ` (${labels.join(" ")})`,
  ];
  return printable(words.filter(Boolean).join(""));
}

/**
 * @param {Profile} profile
 * @param {number} frame
 */
function frameItem({ frames, functions, functionOf }, frame) {
  const { name, file, category } = functions[functionOf[frame]];
  const place = frames.line[frame] ? `${file}:${frames.line[frame]}` : file;
  const swatch = element("i", `swatch ${category}`);
  return element("li", "", swatch, name, " ", element("span", "faint", place));
}

/**
 * @param {Profile} profile
 * @param {Incident} incident
 */
function describe(profile, incident) {
  const threads = incident.threads.flatMap((thread) => {
    const items = profile.info.incidentStacks[thread.stack].map((id) => frameItem(profile, id));
    return [
      element("h3", "", spellThread(incident, thread)),
      element("ul", "", ...items.reverse()),
    ];
  });
  return [
    element("p", "faint", printable(labelsOf(profile.info.origins[incident.origin]).join(" "))),
    ...threads,
    element("p", "up", printable(incident.missing)),
  ];
}

/** @template {Brief} Type */
export class Incidents {
  lane = part("marks");
  dialog = find("incidents", HTMLDialogElement);
  /** @type {Marked<Type> | null} */
  marked = null;

  /** @param {(incident: Type) => void} select Shows the samples of its time. */
  constructor(select) {
    this.select = select;
    this.lane.onkeydown = (event) => this.#press(event);
    part("list-incidents").onclick = () => this.list();
  }

  /** @param {Marked<Type>} marked */
  render(marked) {
    this.marked = marked;
    this.lane.hidden = part("list-incidents").hidden = !marked.hasAny;
    const summary = spellKinds(marked.listed);
    part("list-incidents").textContent = summary || "No incidents here";
    find("list-incidents", HTMLButtonElement).disabled = !summary;
    refill(this.lane, this.#marks(marked));
  }

  /** Opens those of the range. */
  list() {
    if (this.marked) this.#open(this.marked.listed);
  }

  /** @param {Marked<Type>} marked */
  #marks({ shown, whole: { start, end } }) {
    const width = this.lane.clientWidth;
    const place = (/** @type {number} */ time) =>
      Math.max(0, Math.min(((time - start) / (end - start || 1)) * width, width - 1));
    /** @type {{x: number, incidents: Type[]}[]} */
    const groups = [];
    for (const incident of shown.toSorted((a, b) => a.start - b.start)) {
      const x = Math.max(0, Math.min(place(incident.start) - MARK_WIDTH / 2, width - MARK_WIDTH));
      const last = groups.at(-1);
      if (last && x < last.x + MARK_WIDTH) last.incidents.push(incident);
      else groups.push({ x, incidents: [incident] });
    }
    return groups.map(({ x, incidents }, i) => {
      const mark = this.#mark(incidents);
      const { start: from, length } = incidents[0];
      mark.style.left = `${x}px`;
      mark.style.setProperty("--from", `${place(from) - x - 1}px`);
      mark.style.setProperty("--length", `${place(from + length) - place(from)}px`);
      // One stop for Tab; the arrows go from there.
      return Object.assign(mark, { tabIndex: i ? -1 : 0 });
    });
  }

  /** @param {Type[]} incidents */
  #mark(incidents) {
    const [first, count] = [incidents[0], incidents.length];
    const { kind } = incidents.reduce((a, b) =>
      KINDS.indexOf(b.kind) < KINDS.indexOf(a.kind) ? b : a,
    );
    const number = count > MOST_ON_A_MARK ? "+" : count > 1 && String(count);
    const mark = button(`mark ${kind}`, () => this.#open(incidents), SYMBOLS[kind], number);
    mark.title = mark.ariaLabel =
      count > 1
        ? `${spellKinds(incidents)} from ${spellMoment(first.moment, true)}`
        : spellIncident(first);
    mark.value = `${first.kind} ${first.moment}`;
    return mark;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const marks = [...this.lane.querySelectorAll("button")];
    const at = marks.findIndex((mark) => mark === event.target);
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: marks.length - 1 }[
      event.key
    ];
    if (next === undefined) return;
    event.preventDefault();
    marks[next]?.focus();
  }

  /**
   * What it lists stays as it is, whatever updates come.
   * @param {Type[]} incidents
   */
  #open(incidents) {
    if (!this.marked || !incidents.length) return;
    const { marked } = this;
    const listed = incidents
      .toSorted((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || b.start - a.start)
      .slice(0, MOST_LISTED);
    const unlisted = incidents.length - listed.length;
    const notes = [
      unlisted && `${spellCount(unlisted)} more: narrow the range or the filters to list them.`,
      marked.note,
    ];
    part("incidents-title").textContent = spellKinds(incidents);
    part("incidents-note").textContent = notes.filter(Boolean).join(" ");
    part("incident-list").replaceChildren(...listed.map((one, i) => this.#entry(marked, one, !i)));
    this.dialog.showModal();
  }

  /**
   * Its stacks are built when it is first opened.
   * @param {Marked<Type>} marked
   * @param {Type} incident
   * @param {boolean} open
   */
  #entry(marked, incident, open) {
    const symbol = element("b", incident.kind, SYMBOLS[incident.kind]);
    const entry = element("details", "", element("summary", "", symbol, spellIncident(incident)));
    const fill = () => {
      if (entry.childElementCount > 1) return;
      const select = button("", () => this.#select(incident), "Show the samples of that time");
      entry.append(...marked.describe(incident), marked.canSelect ? select : "");
    };
    if (open) fill();
    return Object.assign(entry, { open, ontoggle: fill });
  }

  /** @param {Type} incident */
  #select(incident) {
    this.dialog.close();
    this.select(incident);
  }
}
