// Handles the pointer and the keyboard on the chart: the values at a time, zooming, and picking a decision.

import { element, part } from "./dom.js";
import { MARGIN, plot } from "./plot.js";
import { displayTime } from "./time.js";

/** A click this near to a decision's mark is meant for it. A pointer that moves further is dragging. */
const NEAR_PIXELS = 8;
const KEY_STEPS = 100;
const NUMBER = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: "morePrecision" });

const [box, readout] = [part("chart"), part("readout")];
const cursor = part("chart-area").appendChild(element("div", { id: "cursor", hidden: true }));

/** @typedef {{ onZoom: (zoom: Stretch | null) => void, onPick: (at: number) => void }} Handlers */

export class ChartView {
  /** @type {Chart | null} */
  chart = null;
  /** @type {number | null} The time whose decision is explained. */
  #picked = null;
  /** @type {number | null} The time whose values are shown. */
  #pointed = null;
  #handlers;

  /** @param {Handlers} handlers */
  constructor(handlers) {
    this.#handlers = handlers;
    box.addEventListener("pointermove", (event) => this.#pointAt(this.#timeAt(event.clientX)));
    ["pointerleave", "blur"].forEach((type) => box.addEventListener(type, () => this.#pointAt(null)));
    box.addEventListener("pointerdown", (event) => this.#awaitClick(event));
    box.addEventListener("keydown", (event) => this.#press(event));
    const moves = { earlier: [-0.5, 1], later: [0.5, 1], "zoom-in": [0, 0.25], "zoom-out": [0, 4], "zoom-all": [0, Infinity] };
    for (const [id, [shift, scale]] of Object.entries(moves)) part(id).addEventListener("click", () => this.#move(shift, scale));
    const redraw = () => void (this.chart && this.show(this.chart, this.#picked));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
    new ResizeObserver(redraw).observe(box);
  }

  /**
   * @param {Chart} chart
   * @param {number | null} picked
   */
  async show(chart, picked) {
    [this.chart, this.#picked] = [chart, picked];
    const drawn = await plot(box, chart, picked);
    drawn.removeAllListeners("plotly_relayout");
    drawn.on("plotly_relayout", () => this.#zoomTo(drawn.layout.xaxis.range?.map(Number) ?? chart.during));
  }

  clear() {
    this.chart = null;
    Plotly.purge(box);
  }

  /** @param {number[]} stretch */
  #zoomTo([from, until]) {
    const end = this.chart?.end ?? 0;
    const length = Math.ceil(until - from);
    const start = Math.max(0, Math.min(Math.floor(from), end - length));
    this.#handlers.onZoom(length < end ? [start, start + length] : null);
  }

  /**
   * Pans and zooms. Zooming in centres on the picked time, if that is in view.
   * @param {number} shift in widths of the chart
   * @param {number} scale
   */
  #move(shift, scale) {
    if (this.chart === null) return;
    const [[from, until], picked] = [this.chart.during, this.#picked ?? NaN];
    const middle = scale < 1 && from <= picked && picked <= until ? picked : (from + until) / 2 + shift * (until - from);
    this.#zoomTo([-0.5, 0.5].map((side) => middle + side * scale * (until - from)));
  }

  #secondsPerPixel() {
    const [from, until] = this.chart?.during ?? [0, 0];
    return (until - from) / (box.clientWidth - MARGIN.l - MARGIN.r);
  }

  /** @param {number} clientX */
  #timeAt(clientX) {
    const [from, until] = this.chart?.during ?? [0, 0];
    const at = from + (clientX - box.getBoundingClientRect().left - MARGIN.l) * this.#secondsPerPixel();
    return from <= at && at <= until ? at : null;
  }

  /**
   * While the button is down, plotly.js covers the page with an element of its own, which gets the release.
   * @param {PointerEvent} down
   */
  #awaitClick(down) {
    const at = this.#timeAt(down.clientX);
    if (at === null || down.button !== 0 || !(down.target instanceof Element && down.target.matches(".nsewdrag"))) return;
    /** @param {PointerEvent} up */
    const onRelease = (up) => Math.abs(up.clientX - down.clientX) < NEAR_PIXELS && this.#pick(at);
    addEventListener("pointerup", onRelease, { once: true });
  }

  /** @param {number} at */
  #pick(at) {
    const marks = (this.chart?.changes ?? []).map(([time]) => time).sort((a, b) => Math.abs(a - at) - Math.abs(b - at));
    this.#handlers.onPick(Math.abs(marks[0] - at) <= NEAR_PIXELS * this.#secondsPerPixel() ? marks[0] : Math.round(at));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const [from, until] = this.chart?.during ?? [0, 0];
    const at = this.#pointed ?? this.#picked ?? from;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === "Enter") this.#pick(at);
    if (direction === undefined) return;
    event.preventDefault();
    this.#pointAt(Math.max(from, Math.min(at + (direction * (until - from)) / KEY_STEPS, until)));
  }

  /** @param {number | null} at */
  #pointAt(at) {
    this.#pointed = at;
    readout.hidden = cursor.hidden = at === null || this.chart === null;
    if (at === null || this.chart === null) return;
    /** @param {Series} series */
    const line = ({ label, start, step, values }) => {
      const value = values[Math.ceil((at - start) / step)] ?? null;
      return element("div", { className: "row" }, element("span", {}, label), value === null ? "-" : NUMBER.format(value));
    };
    const panels = this.chart.panels.flatMap(({ title, series }) => [element("strong", {}, title), ...series.map(line)]);
    readout.replaceChildren(element("div", { className: "hint" }, displayTime(this.chart, at)), ...panels);
    const x = MARGIN.l + (at - this.chart.during[0]) / this.#secondsPerPixel();
    cursor.style.left = `${x}px`;
    readout.style.left = `${x < box.clientWidth / 2 ? x + 16 : x - 16 - readout.offsetWidth}px`;
  }
}
