// A control for each key: a slider with a text field, a list of choices, or a text field alone.

import { element, find, options, part } from "./dom.js";

/** @typedef {(key: string, value: string | null) => void} OnSet `null` undoes the change of the key */

/** @type {Map<string, { field: HTMLElement, message: HTMLElement }>} */
const shownControls = new Map();

/**
 * @param {Answers["controls"]} answer
 * @param {Map<string, string>} settings
 * @param {OnSet} onSet
 */
export function showControls({ main, added, known_keys }, settings, onSet) {
  const controls = [...main, ...added.filter(({ key }) => main.every((other) => other.key !== key))];
  shownControls.clear();
  for (const [id, prefix] of [["policy-controls", "policy."], ["world-controls", "scenario."]]) {
    const own = controls.filter(({ key }) => key.startsWith(prefix));
    const none = element("p", { className: "hint" }, "It has none of the usual keys. Add any key below.");
    part(id).replaceChildren(...(own.length > 0 ? own.map((it) => controlFor(it, settings.get(it.key), onSet)) : [none]));
  }
  find("known-keys", HTMLDataListElement).replaceChildren(...options(known_keys));
}

/** @param {string} key */
export function focusControl(key) {
  shownControls.get(key)?.field.focus();
}

/**
 * Shows a message beside the control of `key`, and clears all others. Returns whether there is such a control.
 * @param {string | null} key
 * @param {string} text
 */
export function showBeside(key, text) {
  for (const [own, { field, message }] of shownControls) {
    field.ariaInvalid = String(own === key);
    message.textContent = own === key ? text : "";
    if (own === key) message.scrollIntoView({ block: "nearest" });
  }
  return key !== null && shownControls.has(key);
}

/**
 * @param {Control} control
 * @param {string | undefined} changed the value that the page has given the key
 * @param {OnSet} onSet
 */
function controlFor({ key, title, description, given, steps, choices }, changed, onSet) {
  const id = `key:${key}`;
  const field =
    choices.length > 0 && steps.length === 0
      ? element("select", { id }, ...options([...new Set([given, ...choices, changed ?? given])]))
      : element("input", { id, placeholder: "not set", spellcheck: false, autocomplete: "off" });
  const slider = element("input", { type: "range", max: String(steps.length - 1), ariaLabel: `${title ?? key}, slider` });
  const undo = element("button", { type: "button" }, given === "" ? "unset" : `back to ${given}`);
  const message = element("pre", { className: "error", role: "alert" });
  const box = element(
    "div",
    { className: "control", title: description ?? "" },
    element("div", { className: "row" }, element("label", { htmlFor: id }, ...breakable(title ?? key)), undo),
    title === null ? element("p", { className: "hint" }, description ?? "") : element("code", {}, ...breakable(key)),
    element("div", { className: "row" }, ...(steps.length > 1 ? [slider] : []), field),
    message,
  );

  /** @param {string} value */
  const show = (value) => {
    [field.value, slider.ariaValueText, undo.hidden] = [value, value, value === given];
    slider.value = String(nearestStep(steps, value) ?? slider.value);
    box.classList.toggle("is-changed", value !== given);
    box.classList.toggle("is-unset", value === "");
  };
  /** @param {string} value */
  const set = (value) => {
    show(value || given);
    onSet(key, field.value === given ? null : field.value);
  };
  slider.value = String(Math.floor(steps.length / 2));
  show(changed ?? given);
  slider.addEventListener("input", () => set(steps[slider.valueAsNumber]));
  field.addEventListener("change", () => set(field.value.trim()));
  undo.addEventListener("click", () => {
    set(given);
    field.focus();
  });
  shownControls.set(key, { field, message });
  return box;
}

/**
 * A key that may be broken after any dot.
 * @param {string} key
 */
const breakable = (key) => key.split(/(?<=\.)/).flatMap((segment) => [segment, element("wbr", {})]);

/**
 * The index of the step that is nearest to a typed value, among those with the same unit.
 * @param {string[]} steps
 * @param {string} value
 */
function nearestStep(steps, value) {
  /** @param {string} text */
  const unit = (text) => text.replace(/^[\d.]+/, "");
  /** @param {number} index */
  const distance = (index) => Math.abs(parseFloat(steps[index]) - parseFloat(value));
  const comparable = [...steps.keys()].filter((index) => unit(steps[index]) === unit(value));
  return comparable.sort((a, b) => distance(a) - distance(b)).at(0);
}
