// The period's incidents, for the viewer's marks and dialog.

import { narrowed } from "explorer/conditions.js";
import { viewerLink } from "explorer/links.js";
import { element } from "viewer/dom.js";
import { Incidents } from "viewer/incidents.js";
import { printable, spellCounted } from "viewer/spell.js";

/** @import { Listed } from "explorer/client.js" */
/** @import { Loader, Shown } from "explorer/loader.js" */
/** @typedef {Listed & {start: number, moment: number}} Incident */

/** They say whose samples belong to an incident. */
const KEYS_OF_OWNER = ["host", "service", "app", "mode"];

/** @param {Incident} incident */
function describe({ labels, stack }) {
  const pairs = Object.entries(labels).map(([key, value]) => printable(`${key}=${value}`));
  const frames = stack.map((frame) => element("li", "", printable(frame))).reverse();
  return [element("p", "faint", pairs.join(" ")), element("ul", "", ...frames)];
}

/**
 * To the windows of its service on its host, from the one that it began in.
 * @param {Incident} incident
 * @param {number} windowLength
 */
function linkTo({ time, length, labels }, windowLength) {
  const keys = KEYS_OF_OWNER.filter((key) => labels[key]);
  const values = keys.map((key) => labels[key]);
  const [since, until] = [time - Math.ceil(1.5 * windowLength), time + length + 1];
  return viewerLink({ since, until, where: narrowed([], keys, values), detail: 1 });
}

export class Marks {
  /** @param {Loader} loader */
  constructor(loader) {
    /** @type {Incidents<Incident>} */
    this.incidents = new Incidents((one) => location.assign(linkTo(one, loader.windowLength)));
  }

  /** @param {Shown} shown */
  render({ incidents: list, period }) {
    const all = (list?.incidents ?? []).map((one) => ({
      ...one,
      start: one.time,
      moment: one.time,
    }));
    const note = list?.leftOut ? `${spellCounted(list.leftOut, "other incident")} not listed` : "";
    this.incidents.render({
      hasAny: all.length > 0,
      shown: all,
      listed: all,
      note: note && `${note}: narrow the range or the filters.`,
      whole: { start: period.since, end: period.until },
      canSelect: true,
      describe,
    });
    return note;
  }
}
