// Starts the explorer's first page, and redraws it whenever an answer comes or the view changes.

import { Chart } from "explorer/chart.js";
import { Controls } from "explorer/controls.js";
import { Filters } from "explorer/filters.js";
import { LANES } from "explorer/kinds.js";
import { Loader } from "explorer/loader.js";
import { Marks } from "explorer/marks.js";
import { Progress } from "explorer/progress.js";
import { focusRanking, renderRanking } from "explorer/ranking.js";
import { message, renderSummary } from "explorer/summary.js";
import { changeView, readView, spellView } from "explorer/view.js";
import { find, part, refill } from "viewer/dom.js";
import { onViewChange, prefersDark, theme } from "viewer/view.js";

const loader = new Loader(render);
const progress = new Progress(() => loader.cancel());
const controls = new Controls(loader);
const filters = new Filters(loader);
const chart = new Chart();
const marks = new Marks(loader);
/** The view that was last asked for, but for its theme. */
let asked = "none yet";

function render() {
  const { shown, running, isStale } = loader;
  const said = message(loader);
  document.documentElement.dataset.theme = theme();
  document.body.ariaBusy = String(Boolean(running));
  document.body.classList.toggle("stale", isStale);
  progress.render(running);
  renderSummary(loader);
  controls.render();
  filters.render();
  refill(part("message"), said);
  part("message").hidden = !said.length;
  part("ranking").hidden = said.length > 0;
  part("strip").hidden = !shown;
  if (!shown) return;
  const { current, baseline } = shown.ranking;
  const lanes = LANES.filter((lane) =>
    [current, baseline].some((one) => one?.lanes.includes(lane)),
  );
  chart.render(shown.ranking, lanes);
  part("unlisted").textContent = marks.render(shown);
  if (!said.length) renderRanking(shown, lanes);
}

function followView() {
  const wanted = spellView({ ...readView(), theme: "" });
  if (wanted === asked) return render();
  asked = wanted;
  controls.forgetTyping();
  loader.load();
}

/** By the id of the button that does each. */
const ACTIONS = {
  earlier: () => controls.move(-0.5, 1),
  later: () => controls.move(0.5, 1),
  "zoom-out": () => controls.move(0, 2),
  "zoom-in": () => controls.move(0, 0.5),
  status: () => loader.togglePause(),
  theme: () => changeView({ theme: theme() === "dark" ? "light" : "dark" }, { isStep: false }),
  keys: () => find("help", HTMLDialogElement).showModal(),
};

/** @type {Record<string, (() => unknown) | undefined>} */
const KEYS = {
  "/": () => filters.input.focus(),
  f: focusRanking,
  "[": ACTIONS.earlier,
  "]": ACTIONS.later,
  "-": ACTIONS["zoom-out"],
  "+": ACTIONS["zoom-in"],
  b: () => changeView({ against: readView().against ? "" : "previous", before: "", after: "" }),
  i: () => marks.incidents.list(),
  p: ACTIONS.status,
  t: ACTIONS.theme,
  "?": ACTIONS.keys,
  Escape: () => loader.cancel(),
};

/** @type {typeof KEYS} */
const KEYS_OF_STRIP = { ArrowLeft: ACTIONS.earlier, ArrowRight: ACTIONS.later };

/** @param {KeyboardEvent} event */
function press(event) {
  const { target, key } = event;
  // AltGr, which some keyboards need for brackets, comes as Ctrl and Alt.
  if (event.metaKey || event.ctrlKey !== event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  const typing = target instanceof HTMLElement && target.matches("select, input");
  const action = (target === chart.canvas && KEYS_OF_STRIP[key]) || KEYS[key];
  if (!action || (typing && key !== "Escape")) return;
  event.preventDefault();
  action();
}

export function start() {
  document.title = "Explorer · pybpf";
  part("facts").before(progress.element);
  for (const [id, action] of Object.entries(ACTIONS)) part(id).onclick = action;
  addEventListener("keydown", press);
  addEventListener("resize", render);
  prefersDark.onchange = render;
  onViewChange(followView);
  followView();
  loader.follow();
}
