// Draws the panels with plotly.js, on one time axis. No text of the user's reaches it, since it reads labels as HTML.

export const MARGIN = { l: 56, r: 16, t: 28, b: 44 };

/** Each panel's share of the height, from the top, and the pixels between two panels. */
const SHARES = [0.27, 0.35, 0.19, 0.19];
const GAP = 30;

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {number} panel */
const suffix = (panel) => (panel === 0 ? "" : String(panel + 1));

/**
 * @param {Series} series
 * @param {number} panel
 */
function trace({ label, style, start, step, values }, panel) {
  const look = {
    area: { color: colour("faint"), width: 0 },
    baseline: { color: colour("baseline"), width: 1.5 },
    changed: { color: colour("changed"), width: 2 },
    desired: { color: colour("changed"), width: 1, dash: "dot" },
    recorded: { color: colour("recorded"), width: 1.5, dash: "dash" },
  }[style];
  const fill = style === "area" ? { fill: "tozeroy", fillcolor: colour("area") } : {};
  const axes = { yaxis: `y${suffix(panel)}`, legend: `legend${suffix(panel)}` };
  return { name: label, x0: start, dx: step, y: values, mode: "lines", line: { ...look, shape: "vh" }, ...fill, ...axes };
}

/** @param {NonNullable<Chart["changes"]>} changes */
function marks(changes) {
  const [x, y] = [0, 1].map((column) => changes.map((change) => change[column]));
  const marker = { size: 7, color: colour("paper"), line: { color: colour("changed"), width: 1.5 } };
  return { name: "decision", x, y, mode: "markers", marker, yaxis: "y2", legend: "legend2", cliponaxis: false };
}

/**
 * @param {Chart} chart
 * @param {number} height
 * @param {number | null} at
 */
function layout({ panels, ticks, during, faults, axis_label }, height, at) {
  const gap = GAP / (height - MARGIN.t - MARGIN.b);
  const grid = { gridcolor: colour("line"), zeroline: false };
  const spanning = { xref: "x", yref: "paper", y0: 0, y1: 1 };
  const fault = { ...spanning, type: "rect", layer: "below", fillcolor: colour("fault"), line: { width: 2, color: colour("fault") } };
  const explained = at === null ? [] : [{ ...spanning, type: "line", x0: at, x1: at, line: { width: 1, color: colour("text") } }];
  /** @type {Record<string, unknown>} */
  const axes = {};
  let top = 1;
  const annotations = panels.map(({ title, series }, index) => {
    const [y, bottom] = [top, Math.max(0, top - SHARES[index] * (1 - gap * (panels.length - 1)))];
    const highest = series.flatMap(({ values }) => values).reduce((/** @type {number} */ most, it) => Math.max(most, it ?? 0), 0);
    const range = [0, Math.max(1.1 * highest, 0.01)];
    axes[`yaxis${suffix(index)}`] = { ...grid, domain: [bottom, y], range, fixedrange: true, nticks: 4, exponentformat: "SI", ticklabelstandoff: 4 };
    axes[`legend${suffix(index)}`] = { orientation: "h", x: 1, y, xanchor: "right", yanchor: "bottom", bgcolor: "#0000", traceorder: "normal" };
    top = bottom - gap;
    return { text: `<b>${title}</b>`, xref: "paper", yref: "paper", x: 0, y, xanchor: "left", yanchor: "bottom", showarrow: false };
  });
  const [tickvals, ticktext] = [0, 1].map((column) => ticks.map((tick) => tick[column]));
  return {
    ...axes,
    annotations,
    xaxis: { ...grid, range: [...during], tickvals, ticktext, anchor: "y4", ticklabelstandoff: 5, title: { text: axis_label, standoff: 4, font: { size: 12 } } },
    shapes: [...faults.map(([x0, x1], nth) => ({ ...fault, x0, x1, name: "fault", showlegend: nth === 0 })), ...explained],
    margin: { ...MARGIN, autoexpand: false },
    font: { family: "system-ui, sans-serif", size: 12, color: colour("text") },
    paper_bgcolor: colour("paper"),
    plot_bgcolor: "#0000",
    showlegend: true,
    hovermode: false,
    height,
  };
}

/**
 * @param {HTMLElement} box
 * @param {Chart} chart
 * @param {number | null} at the time to mark
 */
export function plot(box, chart, at) {
  const lines = chart.panels.flatMap(({ series }, panel) => series.map((one) => trace(one, panel)));
  const traces = chart.changes?.length ? [...lines, marks(chart.changes)] : lines;
  // The published types lack the second and later legends, and `x0`.
  const figure = /** @type {[Plotly.Data[], Partial<Plotly.Layout>]} */ (
    /** @type {unknown} */ ([traces, { ...layout(chart, box.clientHeight, at), width: box.clientWidth }])
  );
  return Plotly.react(box, ...figure, { displayModeBar: false, doubleClick: false, showTips: false });
}
