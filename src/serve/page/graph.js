// The call graph, from the top down, with a button for each service.

import { element, part } from "./dom.js";

const ROW_PIXELS = 38;
const SVG = "http://www.w3.org/2000/svg";

/**
 * @param {Graph | null} graph
 * @param {string} picked
 * @param {(service: string) => void} onPick
 */
export function showGraph(graph, picked, onPick) {
  const box = part("graph");
  box.hidden = graph === null;
  if (graph === null) return;
  const places = graph.nodes.map(({ x, row }) => ({ x: `${100 * x}%`, y: `${(row + 0.5) * ROW_PIXELS}px` }));
  const lines = document.createElementNS(SVG, "svg");
  for (const [caller, callee] of graph.calls) {
    const ends = { x1: places[caller].x, y1: places[caller].y, x2: places[callee].x, y2: places[callee].y };
    const line = lines.appendChild(document.createElementNS(SVG, "line"));
    Object.entries(ends).forEach(([name, value]) => line.setAttribute(name, value));
  }
  const buttons = graph.nodes.map(({ name, is_bottleneck }, index) => {
    const label = is_bottleneck ? `${name} (bottleneck)` : name;
    const button = element("button", { title: label, ariaPressed: String(name === picked), onclick: () => onPick(name) }, label);
    Object.assign(button.style, { left: places[index].x, top: places[index].y });
    return button;
  });
  const hadFocus = box.contains(document.activeElement);
  box.style.height = `${(1 + Math.max(...graph.nodes.map(({ row }) => row))) * ROW_PIXELS}px`;
  box.replaceChildren(element("p", { className: "hint" }, "Callers are above the services that they call."), lines, ...buttons);
  if (hadFocus) buttons.find((button) => button.ariaPressed === "true")?.focus();
}
