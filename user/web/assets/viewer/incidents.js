// Deaths, stalls and deadlocks: their marks above the strip, and the dialog that a mark opens.

import { button, element, find, part, refill } from "viewer/dom.js";
import { labelsOf, slicesIn, spanOf } from "viewer/selection.js";
import { printable, spellCount, spellCounted, spellMoment } from "viewer/spell.js";
import { changeView } from "viewer/view.js";

/** @import { Incident, IncidentThread, Profile } from "viewer/decode.js" */
/** @import { Model } from "viewer/model.js" */

/** The gravest first. Each has its own shape, so that colour alone tells nothing. */
const SYMBOLS = { death: "✕", deadlock: "■", stall: "▲" };
const KINDS = Object.keys(SYMBOLS);
/** In pixels. Incidents that are nearer than this share a mark. */
const MARK_WIDTH = 30;
const MOST_ON_A_MARK = 99;
const MOST_LISTED = 200;
/** The range that an incident selects starts this many milliseconds before it. */
const LEAD = 1000;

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

/** @param {Incident[]} incidents */
function spellKinds(incidents) {
  const counts = KINDS.map((kind) => incidents.filter((one) => one.kind === kind).length);
  return KINDS.flatMap((kind, i) => (counts[i] ? spellCounted(counts[i], kind) : [])).join(", ");
}

/** @param {Incident} incident */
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
 * @param {() => void} select
 */
function describe(profile, incident, select) {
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
    profile.slices.length > 1 ? button("", select, "Show the samples of that time") : "",
  ];
}

export class Incidents {
  lane = part("marks");
  dialog = find("incidents", HTMLDialogElement);
  /** @type {Model | null} */
  model = null;
  /** @type {Incident[]} Those that the filters let pass, oldest first. */
  shown = [];

  /** @param {(from: number, to: number) => string} rangeOf */
  constructor(rangeOf) {
    this.rangeOf = rangeOf;
    this.lane.onkeydown = (event) => this.#press(event);
    part("list-incidents").onclick = () => this.list();
  }

  /** @param {Model} model */
  render(model) {
    const all = model.profile.info.incidents;
    this.model = model;
    this.shown = all.filter((one) => passes(model, one)).sort((a, b) => a.start - b.start);
    this.lane.hidden = part("list-incidents").hidden = !all.length;
    const summary = spellKinds(inRange(model, this.shown));
    part("list-incidents").textContent = summary || "No incidents here";
    find("list-incidents", HTMLButtonElement).disabled = !summary;
    refill(this.lane, this.#marks(spanOf(model.profile.slices)));
  }

  /** Opens those of the range. */
  list() {
    if (this.model) this.#open(inRange(this.model, this.shown));
  }

  /** @param {{start: number, end: number}} whole */
  #marks({ start, end }) {
    const width = this.lane.clientWidth;
    const place = (/** @type {number} */ time) =>
      Math.max(0, Math.min(((time - start) / (end - start || 1)) * width, width - 1));
    /** @type {{x: number, incidents: Incident[]}[]} */
    const groups = [];
    for (const incident of this.shown) {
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

  /** @param {Incident[]} incidents */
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
   * @param {Incident[]} incidents
   */
  #open(incidents) {
    if (!this.model || !incidents.length) return;
    const { profile } = this.model;
    const listed = incidents
      .toSorted((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || b.start - a.start)
      .slice(0, MOST_LISTED);
    const unlisted = incidents.length - listed.length;
    const leftOut = profile.info.incidentsLeftOut;
    const notes = [
      unlisted && `${spellCount(unlisted)} more: narrow the range or the filters to list them.`,
      leftOut && `The profile had no room for ${spellCounted(leftOut, "other incident")}.`,
    ];
    part("incidents-title").textContent = spellKinds(incidents);
    part("incidents-note").textContent = notes.filter(Boolean).join(" ");
    part("incident-list").replaceChildren(...listed.map((one, i) => this.#entry(profile, one, !i)));
    this.dialog.showModal();
  }

  /**
   * Its stacks are built when it is first opened.
   * @param {Profile} profile
   * @param {Incident} incident
   * @param {boolean} open
   */
  #entry(profile, incident, open) {
    const symbol = element("b", incident.kind, SYMBOLS[incident.kind]);
    const entry = element("details", "", element("summary", "", symbol, spellIncident(incident)));
    const fill = () => {
      if (entry.childElementCount > 1) return;
      entry.append(...describe(profile, incident, () => this.#select(incident)));
    };
    if (open) fill();
    return Object.assign(entry, { open, ontoggle: fill });
  }

  /** @param {Incident} incident */
  #select({ start, length }) {
    this.dialog.close();
    changeView({ range: this.rangeOf(length ? start : start - LEAD, start + length + 1) });
  }
}
