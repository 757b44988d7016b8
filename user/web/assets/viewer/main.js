// Starts the viewer, and redraws it whenever the profile or the view changes.

import { Details } from "viewer/details.js";
import { button, element, find, part, refill } from "viewer/dom.js";
import { Feed } from "viewer/feed.js";
import { showTab, TABS, Toolbar } from "viewer/filters.js";
import { Flame } from "viewer/flame.js";
import { renderHeader, renderStatus } from "viewer/header.js";
import { deriveModel } from "viewer/model.js";
import { downloadPprof } from "viewer/pprof.js";
import { Strip } from "viewer/strip.js";
import { Table } from "viewer/table.js";
import { changeView, NO_FILTERS, onViewChange, prefersDark, readView, theme } from "viewer/view.js";

/** @import { Child } from "viewer/dom.js" */
/** @import { Model } from "viewer/model.js" */

const toolbar = new Toolbar(render);
const strip = new Strip();
const flame = new Flame();
const table = new Table();
/** @type {Feed} */
let feed;
/** @type {Details} */
let details;

/**
 * What to say when there is nothing to draw.
 * @param {Model | null} model
 * @returns {Child[]}
 */
function message(model) {
  const say = (/** @type {string} */ title, /** @type {Child} */ advice) => [
    element("h2", "", title),
    element("p", "", advice),
  ];
  if (!model) return feed.failure ? say("The profile cannot be shown", feed.failure) : ["Loading…"];
  if (model.current.total) return [];
  const { view, profile } = model;
  if (Object.keys(NO_FILTERS).some((name) => Reflect.get(view, name))) {
    return say(
      "No samples match",
      button("", () => changeView(NO_FILTERS), "Clear the filters"),
    );
  }
  const idle =
    profile.info.mode === "cpu" && "Only running threads are sampled: --idle adds the rest.";
  return say(
    feed.isConnected && profile.info.status === "live" ? "Waiting for samples" : "No samples",
    idle,
  );
}

function render() {
  const view = readView();
  const model = feed.profile && deriveModel(feed.profile, view);
  const said = message(model);
  document.documentElement.dataset.theme = theme();
  renderStatus(feed);
  refill(part("message"), said);
  const panel = said.length ? "message" : view.tab === "table" ? "table" : "flame";
  for (const id of ["message", "table", "flame"]) part(id).hidden = id !== panel;
  part("details").hidden = panel === "message";
  find("export", HTMLButtonElement).disabled = panel === "message";
  if (!model) return;

  renderHeader(model);
  toolbar.render(model);
  strip.render(model);
  if (panel === "message") return;
  details.render(model);
  (panel === "table" ? table : flame).render(model);
}

/** Undoes the innermost choice. */
function back() {
  const view = readView();
  if (view.search) changeView({ search: "" });
  else if (view.zoom || view.selected) changeView({ zoom: "", selected: "" });
  else changeView({ range: "" });
}

/** By the id of the button that does each. */
const ACTIONS = {
  export: () => feed.profile && downloadPprof(deriveModel(feed.profile, readView())),
  theme: () => changeView({ theme: theme() === "dark" ? "light" : "dark" }),
  status: () => feed.togglePause(),
  swap: () => changeView({ swap: readView().swap ? "" : "1" }),
  keys: () => find("help", HTMLDialogElement).showModal(),
};

/** @type {Record<string, (() => unknown) | undefined>} */
const KEYS = {
  ...Object.fromEntries(TABS.map((tab, i) => [i + 1, () => showTab(tab)])),
  "/": () => toolbar.search.select(),
  f: () => part(readView().tab === "table" ? "table" : "flame").focus(),
  b: () => strip.toggleBaseline(),
  i: () => strip.incidents.list(),
  e: () => part("export").click(),
  p: ACTIONS.status,
  t: ACTIONS.theme,
  "?": ACTIONS.keys,
  Escape: back,
};

/** @param {KeyboardEvent} event */
function press(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  const typing =
    event.target instanceof HTMLElement && event.target.matches("select, input:not([type])");
  if (event.target === toolbar.search && ["Enter", "Escape"].includes(event.key)) KEYS.f?.();
  if (event.target === toolbar.labelSearch && event.key === "Enter") part("label").focus();
  const action = KEYS[event.key];
  if (!action || (typing && event.key !== "Escape")) return;
  event.preventDefault();
  action();
}

/** @param {typeof Feed} Source Where the profile comes from. */
export function start(Source = Feed) {
  feed = new Source(render);
  details = new Details(feed);
  for (const [id, action] of Object.entries(ACTIONS)) part(id).onclick = action;
  addEventListener("keydown", press);
  addEventListener("resize", render);
  prefersDark.onchange = render;
  onViewChange(render);
  render();
  feed.start();
}
