// What the user has chosen to see. It lives in the URL's fragment, so a link reproduces it.

const DEFAULTS = {
  /** "flame", "inverted" or "table". */
  tab: "flame",
  search: "",
  process: "",
  thread: "",
  label: "",
  state: "",
  /** "START-END" in milliseconds, or "-LENGTH" for the latest stretch. */
  range: "",
  /** The range to compare with. */
  baseline: "",
  /** The keys of the functions from the root to the zoomed frame, joined by dots. */
  zoom: "",
  /** The key of the function in the side panel. */
  selected: "",
  /** A column of the table; a leading "-" reverses its order. */
  sort: "",
  /** "1" keeps processes and threads apart. */
  split: "",
  /** "1" exchanges the two sides of a comparison. */
  swap: "",
  /** "light" or "dark"; else the system's. */
  theme: "",
};

/** @typedef {typeof DEFAULTS} View */

const NAMES = /** @type {(keyof View)[]} */ (Object.keys(DEFAULTS));
/** Changes that the browser's Back button undoes. */
const STEPS = ["tab", "zoom", "process", "thread", "label", "state", "range", "baseline"];

export const NO_FILTERS = { process: "", thread: "", label: "", state: "", range: "" };

export function readView() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const view = { ...DEFAULTS };
  for (const name of NAMES) view[name] = fields.get(name) ?? DEFAULTS[name];
  if (!["inverted", "table"].includes(view.tab)) view.tab = DEFAULTS.tab;
  return view;
}

/** @param {Partial<View>} change */
export function changeView(change) {
  const old = readView();
  const view = { ...old, ...change };
  const chosen = NAMES.filter((name) => view[name] !== DEFAULTS[name]);
  const url = `#${new URLSearchParams(chosen.map((name) => [name, view[name]]))}`;
  if (NAMES.some((name) => STEPS.includes(name) && view[name] !== old[name])) {
    history.pushState(null, "", url);
  } else {
    history.replaceState(null, "", url);
  }
  dispatchEvent(new Event("hashchange"));
}

/** @param {() => void} listener */
export function onViewChange(listener) {
  addEventListener("hashchange", listener);
}
