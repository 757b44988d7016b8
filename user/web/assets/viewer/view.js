// What the user has chosen to see. It lives in the URL's fragment, so a link reproduces it.

const DEFAULTS = {
  /** "flame", "inverted" or "table". */
  tab: "flame",
  search: "",
  process: "",
  thread: "",
  label: "",
  state: "",
  /** "threads" or "tasks"; else both. */
  subject: "",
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

/** What made the history's current entry, if it may still add to that. */
let gestureUnderWay = "";

export const NO_FILTERS = { process: "", thread: "", label: "", state: "", subject: "", range: "" };

export function readView() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const view = { ...DEFAULTS };
  for (const name of NAMES) view[name] = fields.get(name) ?? DEFAULTS[name];
  if (!["inverted", "table"].includes(view.tab)) view.tab = DEFAULTS.tab;
  return view;
}

/**
 * Each change but that of the theme is a step that Back undoes.
 * @param {Partial<View>} change
 */
export function changeView(change, gesture = "") {
  const old = readView();
  const view = { ...old, ...change };
  const chosen = NAMES.filter((name) => view[name] !== DEFAULTS[name]);
  const url = `#${new URLSearchParams(chosen.map((name) => [name, view[name]]))}`;
  const isStep = NAMES.some((name) => name !== "theme" && view[name] !== old[name]);
  visit(url, isStep, gesture);
}

/**
 * The steps of one `gesture` in a row, such as the letters of a search, are one to Back.
 * @param {string} url
 * @param {boolean} isStep
 * @param {string} gesture
 */
export function visit(url, isStep, gesture) {
  if (isStep && !(gesture && gesture === gestureUnderWay)) {
    history.pushState(null, "", url);
    gestureUnderWay = gesture;
  } else {
    history.replaceState(null, "", url);
  }
  dispatchEvent(new Event("hashchange"));
}

export const prefersDark = matchMedia("(prefers-color-scheme: dark)");

export function theme() {
  return readView().theme || (prefersDark.matches ? "dark" : "light");
}

export function endGesture() {
  gestureUnderWay = "";
}

/** @param {() => void} listener */
export function onViewChange(listener) {
  addEventListener("popstate", endGesture);
  addEventListener("hashchange", listener);
}
