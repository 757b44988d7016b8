// Asks for what the view needs, and again when windows arrive. Only the newest load may show.

import { Client, reasonOf, requestJson } from "explorer/client.js";
import { narrowed, withoutKeys } from "explorer/conditions.js";
import { periodOf, shiftOf } from "explorer/period.js";
import { Rates, windowLengthOf } from "explorer/rates.js";
import { MINUTE } from "explorer/times.js";
import { changeView, comparedKey, rankedKeys, readView } from "explorer/view.js";
import { pause } from "viewer/feed.js";

/** @import { Arrivals, IncidentList, Selection, Sums } from "explorer/client.js" */
/** @import { Period } from "explorer/period.js" */
/** @import { View } from "explorer/view.js" */

/**
 * @typedef {{current: Rates, baseline: Rates | null}} Sides
 *
 * @typedef {object} Shown What has come so far for one view.
 * @property {View} view
 * @property {Period} period
 * @property {Selection} selection
 * @property {Selection | null} baseline
 * @property {Sides} ranking
 * @property {Sides} [below] The heaviest groups of the ranked keys and the one below them.
 * @property {Map<string, Sides>} opened The same for each open row alone.
 * @property {IncidentList} [incidents]
 * @property {string[]} choices The values of the compared key, the newest first.
 */

export const USUAL_ROWS = 30;
export const MOST_ROWS = 1000;
const MOST_BELOW = 200;
const MOST_CHOICES = 200;
const POLL_PAUSE = 2000;
/** The ranking waits this long for the rows below it, which would move it under the pointer. */
const REST_PATIENCE = 250;
/** After a query, new windows wait this many times as long, to spare the source. */
const PAUSE_FACTOR = 4;

/** @param {View} view */
export function rowLimit({ rows }) {
  return Math.min(Math.max(1, parseInt(rows) || USUAL_ROWS), MOST_ROWS);
}

/**
 * @param {View} view
 * @param {Period} period
 * @returns {{selection: Selection, baseline: Selection | null}}
 */
function selectSides(view, period) {
  const { since, until } = period;
  const selection = { since, until, where: view.where, activity: view.kind };
  const key = comparedKey(view);
  const ofValue = (/** @type {string} */ value) => ({
    ...selection,
    where: narrowed(view.where, [key], [value]),
  });
  if (key) return { selection: ofValue(view.after), baseline: ofValue(view.before) };
  const shift = Math.min(shiftOf(view.against, period), since - 1);
  const earlier = { ...selection, since: since - shift, until: until - shift };
  return { selection, baseline: shift ? earlier : null };
}

/** @param {Sums} sums Of one key. Gives its values, the one that appeared last first. */
function newestFirst({ groups, rows }) {
  const firsts = groups.map(() => Infinity);
  for (const [time, group] of rows) firsts[group] = Math.min(firsts[group], time);
  return groups
    .flatMap((values, i) => (values ? { value: values[0], first: values[0] ? firsts[i] : 0 } : []))
    .sort((a, b) => b.first - a.first || b.value.localeCompare(a.value, "en", { numeric: true }))
    .map(({ value }) => value);
}

export class Loader {
  client = new Client();
  /** @type {Arrivals | null} */
  arrivals = null;
  /** @type {Shown | null} */
  shown = null;
  /** @type {Period | null} Of the view, even before its answer. */
  period = null;
  /** @type {string[]} The keys of labels in the period. */
  keys = [];
  /** Whether what is shown is of an earlier view. */
  isStale = false;
  isPaused = false;
  wasCancelled = false;
  /** Why the last load did not finish. */
  failure = "";
  /** Why new windows cannot be looked for. */
  outage = "";
  /** @type {{began: number, isUpdate: boolean, abort: AbortController} | null} */
  running = null;
  /** As the last answer had it. */
  windowLength = MINUTE;

  /** The mark of the arrivals that the client's answers are of. */
  #mark = "";
  /** How far the server's clock is ahead of the browser's. */
  #skew = 0;
  #restsUntil = 0;
  #pointerDown = false;

  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
    for (const name of /** @type {const} */ (["pointerdown", "pointerup", "pointermove"])) {
      addEventListener(name, (event) => (this.#pointerDown = event.buttons !== 0));
    }
  }

  get now() {
    return Date.now() + this.#skew;
  }

  /** @param {boolean} isUpdate The view is the same, so what is shown stays until all has come. */
  async load(isUpdate = false) {
    this.running?.abort.abort();
    const running = { began: performance.now(), isUpdate, abort: new AbortController() };
    const { signal } = running.abort;
    Object.assign(this, { running, isStale: !isUpdate, wasCancelled: false });
    if (!isUpdate) this.failure = "";
    this.changed();
    const failure = await this.#loadView(readView(), isUpdate, signal).then(() => "", reasonOf);
    if (signal.aborted) return;
    this.failure = failure;
    this.#finish();
  }

  cancel() {
    if (!this.running) return;
    this.wasCancelled = true;
    this.#finish();
  }

  togglePause() {
    this.isPaused = !this.isPaused && !this.wasCancelled;
    if (this.wasCancelled) this.load();
    else this.changed();
  }

  /** Looks for new windows for as long as the page is open. */
  async follow() {
    for (;;) {
      await pause(POLL_PAUSE);
      if (this.#mayUpdate) await this.#poll();
    }
  }

  get #mayUpdate() {
    const isHeld = this.isPaused || this.wasCancelled || this.#pointerDown || document.hidden;
    return !isHeld && !this.running && performance.now() >= this.#restsUntil;
  }

  /** @param {AbortSignal} [signal] */
  async #askForArrivals(signal) {
    /** @type {Arrivals} */
    const arrivals = await requestJson("arrivals", signal);
    this.#skew = arrivals.now - Date.now();
    return (this.arrivals = arrivals);
  }

  async #poll() {
    const began = performance.now();
    const hadOutage = Boolean(this.outage) || !this.arrivals;
    try {
      await this.#askForArrivals();
      this.outage = "";
    } catch (error) {
      this.outage = reasonOf(error);
    }
    if (this.outage || !this.#mayUpdate) this.changed();
    else if (hadOutage || this.#isBehind()) await this.load(Boolean(this.shown));
    this.#restAfter(began);
  }

  #isBehind() {
    const { arrivals, shown } = this;
    if (!arrivals) return false;
    if (arrivals.mark !== this.#mark) return true;
    if (!shown || shown.view.range.includes("..")) return false;
    return (
      periodOf(shown.view.range, arrivals, this.now, this.windowLength).until !== shown.period.until
    );
  }

  /** @param {number} began */
  #restAfter(began) {
    this.#restsUntil = performance.now() + PAUSE_FACTOR * (performance.now() - began);
  }

  #finish() {
    if (this.running) this.#restAfter(this.running.began);
    this.running?.abort.abort();
    this.running = null;
    if (this.isStale) this.shown = null;
    this.isStale = false;
    this.changed();
  }

  /**
   * @param {View} view
   * @param {boolean} isUpdate
   * @param {AbortSignal} signal
   */
  async #loadView(view, isUpdate, signal) {
    const arrivals = this.arrivals ?? (await this.#askForArrivals(signal));
    if (arrivals.mark !== this.#mark) this.client.forget();
    this.#mark = arrivals.mark;
    if (!arrivals.first) {
      this.shown = null;
      return;
    }
    let shown = await this.#loadRanking(view, arrivals, signal);
    // Only an answer tells how long the windows are, and so how short a step may be.
    this.windowLength = windowLengthOf(shown.ranking.current.sums.steps) || this.windowLength;
    if (periodOf(view.range, arrivals, this.now, this.windowLength).step !== shown.period.step)
      shown = await this.#loadRanking(view, arrivals, signal);
    const publish = () => {
      signal.throwIfAborted();
      Object.assign(this, { shown, isStale: false });
      this.changed();
    };
    const parts = this.#loadRest(shown, signal);
    await Promise.race([Promise.allSettled(parts), pause(REST_PATIENCE)]);
    if (!isUpdate) publish();
    const rest = parts.map((part) => part.then(() => isUpdate || publish()));
    // What one query cannot give must not keep back the others.
    const failed = (await Promise.allSettled(rest)).find(({ status }) => status === "rejected");
    publish();
    if (failed?.status === "rejected") throw failed.reason;
  }

  /**
   * @param {View} view
   * @param {Arrivals} arrivals
   * @param {AbortSignal} signal
   * @returns {Promise<Shown>}
   */
  async #loadRanking(view, arrivals, signal) {
    signal.throwIfAborted();
    const period = (this.period = periodOf(view.range, arrivals, this.now, this.windowLength));
    const choices = comparedKey(view) ? await this.#loadChoices(view, period, signal) : [];
    if (!view.before && !view.after && choices[0]) {
      // This starts another load, and ends the present one.
      changeView({ after: choices[0], before: choices[1] ?? "" }, { isStep: false });
    }
    const asked = { view, period, ...selectSides(view, period) };
    const ranking = await this.#loadSides(asked, rankedKeys(view), rowLimit(view), null, signal);
    return { ...asked, ranking, choices, opened: new Map() };
  }

  /**
   * @param {View} view
   * @param {Period} period
   * @param {AbortSignal} signal
   */
  async #loadChoices(view, period, signal) {
    const by = [comparedKey(view)];
    const query = { ...period, where: withoutKeys(view.where, by), by, limit: MOST_CHOICES };
    return newestFirst(await this.client.sums(query, signal));
  }

  /**
   * Each of these promises fills in one part.
   * @param {Shown} shown
   * @param {AbortSignal} signal
   */
  #loadRest(shown, signal) {
    const { view, selection, ranking } = shown;
    const by = [...rankedKeys(view), view.below];
    const listed = ranking.current.groups.flatMap(({ values }) => (values ? [values] : []));
    const taken = ["", comparedKey(view), ...rankedKeys(view)];
    const hasBelow = listed.length > 0 && !taken.includes(view.below);
    const open = hasBelow ? listed.filter((row) => view.open.includes(JSON.stringify(row))) : [];
    const loadBelow = async (/** @type {string[] | null} */ row) => {
      const sides = await this.#loadSides(shown, by, MOST_BELOW, row, signal);
      if (row) shown.opened.set(JSON.stringify(row), sides);
      else shown.below = sides;
    };
    return [
      ...(hasBelow ? [null, ...open] : []).map(loadBelow),
      this.#loadIncidents(shown, signal),
      this.client
        .labels({ ...selection, where: [] }, signal)
        .then(({ keys }) => (this.keys = keys)),
    ];
  }

  /**
   * A database may have no table for them, which must not look like a broken page.
   * @param {Shown} shown
   * @param {AbortSignal} signal
   */
  async #loadIncidents(shown, signal) {
    shown.incidents = await this.client.incidents(shown.selection, signal).catch((error) => ({
      incidents: [],
      leftOut: 0,
      warnings: [`Incidents are not marked. ${reasonOf(error)}`],
    }));
  }

  /**
   * @param {Pick<Shown, "view" | "period" | "selection" | "baseline"> & Partial<Shown>} asked
   * @param {string[]} by
   * @param {number} limit
   * @param {string[] | null} row The values of the ranked keys to keep to, if any.
   * @param {AbortSignal} signal
   * @returns {Promise<Sides>}
   */
  async #loadSides(asked, by, limit, row, signal) {
    const { view, selection, baseline, ranking } = asked;
    const { step } = asked.period;
    const load = async (/** @type {Selection} */ side, /** @type {number} */ limit) => {
      const whole = side === selection ? ranking?.current : ranking?.baseline;
      const where = row ? narrowed(side.where, rankedKeys(view), row) : side.where;
      const sums = await this.client.sums({ ...side, where, step, by, limit }, signal);
      const period = { since: side.since, until: side.until, step };
      return new Rates(sums, period, this.now, whole ?? Boolean(comparedKey(view)));
    };
    // The baseline has more rows, to find those that have risen from further down.
    const sides = await Promise.all([
      load(selection, limit),
      baseline && load(baseline, 2 * limit),
    ]);
    return { current: sides[0], baseline: sides[1] };
  }
}
