// Builds elements. Strings only ever become text nodes, and the page's policy forbids the rest.

/** @typedef {Node | string | null | false} Child */

const TOOLTIP_GAP = 14;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== null && child !== false));
  return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {Child[]} children
 */
export function button(className, action, ...children) {
  return Object.assign(element("button", className, ...children), { onclick: action });
}

/**
 * An element of body.html.
 * @template {HTMLElement} Type
 * @param {string} id
 * @param {new () => Type} type
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} id */
export function part(id) {
  return find(id, HTMLElement);
}

/**
 * A button stands for one thing, and never comes to stand for another under the pointer.
 * @param {Node} node
 */
function kindOf(node) {
  return node instanceof HTMLButtonElement ? `button ${node.value}` : node.nodeName;
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function copyAttributes(old, fresh) {
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The page's policy forbids setting that attribute as such.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
}

/**
 * @param {HTMLElement} parent
 * @param {Node[]} nodes
 */
function patch(parent, nodes) {
  const olds = [...parent.childNodes];
  for (const old of olds.slice(nodes.length)) old.remove();
  nodes.forEach((fresh, i) => {
    const old = olds[i];
    if (!old) parent.append(fresh);
    else if (kindOf(old) !== kindOf(fresh)) old.replaceWith(fresh);
    else if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
      copyAttributes(old, fresh);
      patch(old, [...fresh.childNodes]);
    } else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  });
}

/**
 * Gives `parent` these children. Only what differs is changed, so that an update leaves scrolling
 * and selected text alone. The focus passes to the new button of the same value.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function refill(parent, children) {
  const focused = document.activeElement;
  const value = focused instanceof HTMLButtonElement && parent.contains(focused) && focused.value;
  patch(parent, [...element("div", "", ...children).childNodes]);
  if (!value) return;
  [...parent.querySelectorAll("button")]
    .find((candidate) => candidate.value === value)
    ?.focus({ preventScroll: true });
}

/**
 * Fills the background of `target` from the left.
 * @template {HTMLElement} Type
 * @param {Type} target
 * @param {number} share
 */
export function withBar(target, share) {
  target.classList.add("bar");
  target.style.setProperty("--share", `${share * 100}%`);
  return target;
}

/**
 * Clears `canvas`, and gives a context that draws on it sharply in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function freshCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * @param {MouseEvent} event
 * @param {Child[]} children
 */
export function showTooltip({ clientX, clientY }, children) {
  const tooltip = part("tooltip");
  tooltip.hidden = false;
  refill(tooltip, children);
  const x = Math.min(clientX + TOOLTIP_GAP, innerWidth - tooltip.offsetWidth);
  const below = clientY + TOOLTIP_GAP;
  const above = clientY - TOOLTIP_GAP - tooltip.offsetHeight;
  tooltip.style.translate = `${x}px ${below + tooltip.offsetHeight > innerHeight ? above : below}px`;
}

/**
 * Follows drags along `target`, from `a` to `b` in pixels.
 * @param {HTMLElement} target
 * @param {(a: number, b: number) => void} moved
 * @param {(a: number, b: number) => void} released
 */
export function onDrag(target, moved, released) {
  /** @type {number | null} */
  let start = null;
  target.onpointerdown = (event) => {
    start = event.offsetX;
    target.setPointerCapture(event.pointerId);
  };
  target.onpointermove = (event) => start === null || moved(start, event.offsetX);
  target.onpointerup = (event) => start === null || released(start, event.offsetX);
  target.onlostpointercapture = () => (start = null);
}

/** Gives the colours of colours.css by name, in the theme that is in force. */
export function palette() {
  const style = getComputedStyle(document.documentElement);
  /** @type {Map<string, string>} */
  const known = new Map();
  return (/** @type {string} */ name) => {
    const colour = known.get(name) ?? style.getPropertyValue(`--${name}`);
    known.set(name, colour);
    return colour;
  };
}
