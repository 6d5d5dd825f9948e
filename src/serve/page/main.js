// Keeps the page's state, and shows the server's answers for it.

import { ChartView } from "./chart.js";
import { focusControl, showBeside, showControls } from "./controls.js";
import { element, find, options, part, showHtml } from "./dom.js";
import { setUpFaultForm, showFaults, suggestFaultTime } from "./faults.js";
import { showGraph } from "./graph.js";
import { ask, nextTurn } from "./server.js";
import { fromUrl, saveInUrl, splitSetting, unchanged } from "./state.js";
import { scenarioTime } from "./time.js";

/** The least time between two runs while a slider is dragged, and the pause before the other seeds are run. */
const RUN_EVERY_MS = 120;
const PAUSE_MS = 300;
const OUTDATED = "These results are of the last settings that could be run.";

const [scenarioField, policyField, serviceField] = ["scenario", "policy", "service"].map((id) => find(id, HTMLSelectElement));
const diffSection = find("diff-section", HTMLDetailsElement);
const view = new ChartView({ onZoom: zoomTo, onPick: explain });

/** What the controls say, which may be invalid. */
let wanted = fromUrl();
/** @type {State | null} The last valid state, whose results are on the page. */
let shown = null;
/** @type {string | null} The key that was changed last. An error that names no key is shown beside its control. */
let lastKey = null;
/** @type {{ text: string, key: string | null }} An error stays beside its control while other keys are changed. */
let lastError = { text: "", key: null };
/** @type {string | null} The `figuresKey` of the figures on the page, once they are of all the seeds. */
let completeFigures = null;
let isRunScheduled = false;
/** Whether the server has refused `wanted`. */
let isRefused = false;
/** @type {{ previous: number | null, next: number | null }} */
let nearbyChanges = { previous: null, next: null };

/** @param {State} state */
const figuresKey = ({ scenario, policy, settings, faults }) => JSON.stringify([scenario, policy, [...settings], faults]);

/** @param {string} text */
function setStatus(text) {
  part("status").textContent = text;
}

/** @param {Refusal | null} refusal */
function showError(refusal) {
  const text = refusal?.error ?? "";
  const keyIfUnnamed = text === lastError.text ? lastError.key : lastKey;
  const key = refusal?.setting ? splitSetting(refusal.setting)[0] : keyIfUnnamed;
  [lastError, isRefused] = [{ text, key }, refusal !== null];
  const isBesideControl = showBeside(refusal && key, text);
  const isOfFault = !isBesideControl && key?.startsWith("scenario.fault");
  part("fault-error").textContent = isOfFault ? text : "";
  part("error").textContent = isBesideControl || isOfFault ? "" : text;
  document.body.classList.toggle("is-outdated", refusal !== null);
  if (refusal !== null) setStatus(shown === null ? "" : OUTDATED);
}

/** @param {Figures} figures */
function showFigures({ answer, commands }) {
  showHtml("answer", answer);
  showHtml("commands", commands);
}

/**
 * Runs a state, and shows its results if it is valid.
 * @param {State} state
 */
async function run(state) {
  const isWanted = figuresKey(state) === figuresKey(wanted);
  nextTurn();
  setStatus("Running…");
  const answer = await ask("run", state);
  if (answer === null) return;
  if ("error" in answer) return showError(answer);
  const { chart, graph, figures, seeds } = answer;
  shown = state;
  saveInUrl(state);
  if (isWanted) showError(null);
  if (completeFigures !== figuresKey(state)) {
    showFigures(figures);
    completeFigures = seeds === 1 ? figuresKey(state) : null;
  }
  showGraph(graph, serviceField.value, pickService);
  suggestFaultTime(scenarioTime(chart, 60 * Math.round((chart.during[0] + chart.during[1]) / 120)), false);
  await Promise.all([view.show(chart, state.at), showDecision(), showDiff(), showAllSeeds(state, seeds)]);
}

/**
 * @param {State} state
 * @param {number} seeds
 */
async function showAllSeeds(state, seeds) {
  if (completeFigures === null) {
    setStatus(`The figures are of 1 run. Running all ${seeds}…`);
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    const figures = shown !== null && figuresKey(shown) === figuresKey(state) ? await ask("figures", state) : null;
    if (figures === null) return;
    if ("error" in figures) return setStatus(`The figures are of 1 run, since all ${seeds} could not be run here.`);
    showFigures(figures);
    completeFigures = figuresKey(state);
  }
  if (document.body.classList.contains("is-outdated")) return setStatus(OUTDATED);
  const runs = seeds === 1 ? "1 run." : `${seeds} runs, of which the chart shows the first.`;
  setStatus(`${runs} Drag to zoom${view.chart?.changes ? "" : ", which also marks the decisions"}.`);
}

async function showDecision() {
  const state = shown;
  if (state === null || state.at === null) {
    nearbyChanges = { previous: null, next: view.chart?.changes?.[0]?.[0] ?? view.chart?.during[0] ?? null };
    part("decision").replaceChildren(element("p", { className: "hint" }, "Click the chart to see what was decided then, and why."));
  } else {
    const answer = await ask("decision", state);
    if (answer === null || "error" in answer || shown?.at !== state.at) return;
    nearbyChanges = answer;
    showHtml("decision", answer.table);
  }
  part("previous-change").ariaDisabled = String(nearbyChanges.previous === null);
  part("next-change").ariaDisabled = String(nearbyChanges.next === null);
}

async function showDiff() {
  const answer = shown && diffSection.open ? await ask("diff", shown) : null;
  if (answer === null) return;
  if ("error" in answer) part("diff").replaceChildren(element("pre", { className: "error" }, answer.error));
  else showHtml("diff", answer.diff);
}

/**
 * Changes what is simulated.
 * @param {Partial<State>} changes
 * @param {string | null} key
 */
function change(changes, key) {
  [wanted, lastKey, isRefused] = [{ ...wanted, ...changes }, key, false];
  showFaults(wanted.faults, removeFault);
  if (isRunScheduled) return;
  const started = wanted;
  isRunScheduled = true;
  setTimeout(() => {
    isRunScheduled = false;
    if (wanted !== started) void run(wanted);
  }, RUN_EVERY_MS);
  void run(wanted);
}

/** @type {import("./controls.js").OnSet} */
function setKey(key, value) {
  const settings = new Map(wanted.settings);
  if (value === null) settings.delete(key);
  else settings.set(key, value);
  change({ settings }, key);
}

/** @param {number} index */
function removeFault(index) {
  change({ faults: wanted.faults.filter((_, other) => other !== index) }, null);
  part("fault-kind").focus();
}

/**
 * A zoom cancels any run of a change that is under way, so it must run that change too.
 * @param {Stretch | null} zoom
 */
function zoomTo(zoom) {
  wanted = { ...wanted, zoom };
  if (shown !== null) void run(isRefused ? { ...shown, zoom } : wanted);
}

/** @param {number | null} at */
function explain(at) {
  if (shown === null || view.chart === null || at === null) return;
  [wanted, shown] = [{ ...wanted, at }, { ...shown, at }];
  suggestFaultTime(scenarioTime(view.chart, at), true);
  const [from, until] = view.chart.during;
  const start = Math.max(0, Math.floor(at - (until - from) / 2));
  if (at < from || until < at) return zoomTo([start, start + until - from]);
  saveInUrl(shown);
  void view.show(view.chart, at);
  void showDecision().then(() => part("decisions").scrollIntoView({ block: "nearest" }));
}

/** @param {string} service */
function pickService(service) {
  void open({ ...wanted, service });
}

/**
 * Shows the controls of a state. Returns the server's refusal, if there is one.
 * @param {State} state
 */
async function loadControls(state) {
  const answer = await ask("controls", state);
  if (answer === null || "error" in answer) return answer;
  part("description").textContent = answer.description;
  serviceField.replaceChildren(...options(answer.services));
  serviceField.value = answer.service;
  serviceField.parentElement?.toggleAttribute("hidden", answer.services.length === 0);
  showControls(answer, state.settings, setKey);
  return null;
}

/**
 * Shows a state from the start, with its own controls.
 * @param {State} state
 */
async function open(state) {
  nextTurn();
  const catalogue = await ask("catalogue", state);
  if (catalogue === null) return;
  if ("error" in catalogue) return showError(catalogue);
  const scenario = state.scenario ?? catalogue.scenarios[0].name;
  const policies = catalogue.scenarios.find(({ name }) => name === scenario)?.policies ?? [];
  const opened = { ...state, scenario, policy: state.policy ?? policies[0] ?? null };
  if (shown?.scenario !== scenario || shown.policy !== opened.policy) clearResults();
  [wanted, lastKey, isRefused] = [opened, null, false];
  scenarioField.replaceChildren(...options(catalogue.scenarios.map(({ name }) => name)));
  policyField.replaceChildren(...options(policies));
  [scenarioField.value, policyField.value] = [scenario, opened.policy ?? ""];
  document.title = `${scenario} - scalesim`;
  showFaults(opened.faults, removeFault);
  if (await loadControls(opened)) ["policy-controls", "world-controls"].forEach((id) => part(id).replaceChildren());
  if (wanted === opened) await run(opened);
}

/** Clears the results, so that they are not mistaken for those of the next scenario or policy. */
function clearResults() {
  [shown, completeFigures] = [null, null];
  ["answer", "commands", "decision", "diff"].forEach((id) => part(id).replaceChildren());
  part("graph").hidden = true;
  view.clear();
}

/** @param {SubmitEvent} event */
async function addKey(event) {
  event.preventDefault();
  const field = find("new-key", HTMLInputElement);
  const [key, value] = splitSetting(field.value).map((text) => text.trim());
  const keys = [...new Set([...wanted.keys, key])];
  const settings = value === "" ? wanted.settings : new Map([...wanted.settings, [key, value]]);
  const refusal = await loadControls({ ...wanted, keys, settings });
  part("key-error").textContent = refusal?.error ?? "";
  if (refusal !== null) return;
  field.value = "";
  focusControl(key);
  change({ keys, settings }, key);
}

setUpFaultForm((fault, needsService) => {
  const service = needsService && serviceField.value !== "" ? { service: serviceField.value } : null;
  change({ faults: [...wanted.faults, { ...fault, ...service }] }, "scenario.fault");
});
scenarioField.addEventListener("change", () => void open(unchanged(scenarioField.value, null)));
policyField.addEventListener("change", () => {
  // The changes of the world stay, so that two policies can be tried on the same day.
  /** @param {string} key */
  const isOfWorld = (key) => key.startsWith("scenario.");
  const settings = new Map([...wanted.settings].filter(([key]) => isOfWorld(key)));
  void open({ ...wanted, policy: policyField.value, settings, keys: wanted.keys.filter(isOfWorld) });
});
serviceField.addEventListener("change", () => pickService(serviceField.value));
find("add-key", HTMLFormElement).addEventListener("submit", (event) => void addKey(event));
part("reset").addEventListener("click", () => void open(unchanged(scenarioField.value || null, policyField.value || null)));
part("previous-change").addEventListener("click", () => explain(nearbyChanges.previous));
part("next-change").addEventListener("click", () => explain(nearbyChanges.next));
diffSection.addEventListener("toggle", () => void showDiff());
addEventListener("hashchange", () => void open(fromUrl()));
void open(wanted);
