// The form that adds a spike or an outage, and the list of those that have been added.

import { element, find, part } from "./dom.js";

/** Each kind of `[[fault]]`, with the key that says how large it is. */
const KINDS = [
  { kind: "load-surge", name: "Spike in load", size: "factor", defaultSize: "2", affectsAllServices: true },
  { kind: "load-dip", name: "Dip in load", size: "share", defaultSize: "80%", affectsAllServices: true },
  { kind: "create-failure", name: "Outage: no replica starts", size: "share", defaultSize: "100%" },
  { kind: "crash", name: "Outage: replicas crash", size: "share", defaultSize: "50%", isInstant: true },
  { kind: "metrics-gap", name: "Outage: metrics go missing", size: "share", defaultSize: "100%" },
  { kind: "slow-dependency", name: "Requests take longer", size: "factor", defaultSize: "3" },
];

const kindField = find("fault-kind", HTMLSelectElement);
const [fromField, lastsField, sizeField] = ["from", "lasts", "size"].map((name) => find(`fault-${name}`, HTMLInputElement));

/** @param {(fault: Fault, needsService: boolean) => void} onAdd */
export function setUpFaultForm(onAdd) {
  const showKind = () => {
    const { size, defaultSize, isInstant = false } = KINDS[kindField.selectedIndex];
    part("fault-size-name").textContent = size === "factor" ? "Factor" : "Share";
    [sizeField.value, lastsField.disabled] = [defaultSize, isInstant];
  };
  kindField.replaceChildren(...KINDS.map(({ kind, name }) => new Option(name, kind)));
  kindField.addEventListener("change", showKind);
  showKind();
  part("add-fault").addEventListener("submit", (event) => {
    event.preventDefault();
    const { kind, size, isInstant, affectsAllServices } = KINDS[kindField.selectedIndex];
    const lasts = isInstant ? null : { lasts: lastsField.value.trim() };
    onAdd({ kind, from: fromField.value.trim(), ...lasts, [size]: sizeField.value.trim() }, !affectsAllServices);
  });
}

/**
 * Fills in the time. Only a time that `isChosen` by a click replaces one that the user has entered.
 * @param {string} time
 * @param {boolean} isChosen
 */
export function suggestFaultTime(time, isChosen) {
  if (isChosen || fromField.value === (fromField.dataset.suggested ?? "")) fromField.value = time;
  if (!isChosen) fromField.dataset.suggested = time;
}

/**
 * @param {Fault[]} faults
 * @param {(index: number) => void} onRemove
 */
export function showFaults(faults, onRemove) {
  const items = faults.map(({ kind, ...keys }, index) => {
    const name = KINDS.find((known) => known.kind === kind)?.name ?? kind;
    const details = Object.entries(keys).map(([key, value]) => `${key} ${value}`);
    const remove = element("button", { type: "button", ariaLabel: `Remove: ${name}`, onclick: () => onRemove(index) }, "Remove");
    const text = element("div", {}, name, element("div", { className: "hint" }, details.join(", ")));
    return element("li", { className: "row" }, text, remove);
  });
  part("faults").replaceChildren(...items);
}
