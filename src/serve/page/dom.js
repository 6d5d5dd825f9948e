// Finds and makes elements. Text goes into the page only as text.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new TypeError(`the page has no ${type.name} called ${id}`);
  return found;
}

/** @param {string} id */
export const part = (id) => find(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {NoInfer<Partial<HTMLElementTagNameMap[Tag]>>} properties
 * @param {(Node | string)[]} children
 * @returns {NoInfer<HTMLElementTagNameMap[Tag]>}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * Replaces a part's content, and keeps its folded section open if it was.
 * @param {string} id
 * @param {Html} html
 */
export function showHtml(id, html) {
  const wasOpen = part(id).querySelector("details")?.open ?? false;
  part(id).innerHTML = html;
  part(id).querySelector("details")?.toggleAttribute("open", wasOpen);
}

/** @param {string[]} values */
export const options = (values) => values.map((value) => new Option(value, value));
