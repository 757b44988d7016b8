// The viewer's feed when the explorer opens it: one query, which is in the URL. It adds a bar that
// says what was asked, and leads back.

import { reasonOf, request } from "explorer/client.js";
import { spellCondition } from "explorer/conditions.js";
import { spellKinds } from "explorer/kinds.js";
import { Progress } from "explorer/progress.js";
import { spellSpan, spellZone } from "explorer/times.js";
import { decode } from "viewer/decode.js";
import { button, element } from "viewer/dom.js";
import { Feed } from "viewer/feed.js";
import { chip } from "viewer/header.js";
import { start as startViewer } from "viewer/main.js";
import { printable } from "viewer/spell.js";

const query = new URLSearchParams(location.search);
const back = query.get("back") ?? "";
query.delete("back");
if (query.has("share")) query.delete("per");

/**
 * Null if the query has no such period.
 * @param {string} prefix
 */
function periodIn(prefix) {
  const [since, until] = ["since", "until"].map((name) => Number(query.get(prefix + name)));
  return since && new Date(until).getTime() > since ? { since, until } : null;
}

function describeQuery() {
  const [period, earlier] = [periodIn(""), periodIn("base_")];
  const kinds = query.getAll("activity");
  const against = query.getAll("base_where").map(spellCondition);
  if (earlier) against.push(spellSpan(earlier.since, earlier.until));
  return [
    ...query.getAll("where").map((text) => chip(spellCondition(text), "")),
    kinds.length > 0 && chip(`Only ${printable(spellKinds(kinds))}`, "Kinds of time"),
    period && element("span", "", spellSpan(period.since, period.until)),
    against.length > 0 && element("b", "", `against ${against.join(", ")}`),
    period && element("span", "faint", spellZone([period.since, period.until])),
    against.length > 0 && basisButton(),
  ];
}

function basisButton() {
  const url = new URL(location.href);
  if (query.has("share")) url.searchParams.delete("share");
  else url.searchParams.set("share", "1");
  const text = query.has("share") ? "Compare rates" : "Compare shares";
  return button("", () => location.assign(url.search + location.hash), text);
}

class QueryFeed extends Feed {
  #abort = new AbortController();
  #progress = new Progress(() => this.#abort.abort());
  #again = Object.assign(
    button("", () => this.start(), "Try again"),
    { hidden: true },
  );

  /** @param {() => void} changed */
  constructor(changed) {
    super(changed);
    const link = Object.assign(element("a", "", "← Explorer"), { href: `./#${back}` });
    const bar = element("nav", "", link, ...describeQuery(), this.#progress.element, this.#again);
    document.querySelector("header")?.after(Object.assign(bar, { id: "query" }));
    addEventListener("keydown", ({ key }) => key === "Escape" && this.#abort.abort());
  }

  async start() {
    const { signal } = (this.#abort = new AbortController());
    this.#report("", { began: performance.now(), isUpdate: false });
    try {
      this.profile = await decode(await request(`profile?${query}`, signal));
      this.#report("", null);
    } catch (error) {
      this.#report(signal.aborted ? "The query was cancelled." : reasonOf(error), null);
    }
  }

  /**
   * @param {string} failure
   * @param {{began: number, isUpdate: boolean} | null} running
   */
  #report(failure, running) {
    this.failure = failure;
    this.#again.hidden = !failure;
    this.#progress.render(running);
    this.changed();
  }
}

export function start() {
  startViewer(QueryFeed);
}
