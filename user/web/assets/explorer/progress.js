// Shows that a query is running, and for how long it has, with a button that cancels it.

import { button, element } from "viewer/dom.js";

const TICK = 250;
/** A quicker query would only make the page flicker. */
const PATIENCE = { forView: 300, forUpdate: 3000 };

export class Progress {
  #text = element("span", "faint");
  #timer = 0;

  /** @param {() => void} cancel */
  constructor(cancel) {
    const stop = Object.assign(button("", cancel, "Cancel"), { title: "Cancel the query (Esc)" });
    const spinner = element("i", "spinner");
    this.element = element("span", "", spinner, this.#text, stop);
    Object.assign(this.element, { id: "progress", hidden: true });
  }

  /** @param {{began: number, isUpdate: boolean} | null} running */
  render(running) {
    clearTimeout(this.#timer);
    const waited = running ? performance.now() - running.began : 0;
    this.element.hidden = waited < (running?.isUpdate ? PATIENCE.forUpdate : PATIENCE.forView);
    const doing = running?.isUpdate ? "Updating" : "Querying";
    this.#text.textContent = `${doing}, ${Math.floor(waited / 1000)} s`;
    if (running) this.#timer = setTimeout(() => this.render(running), TICK);
  }
}
