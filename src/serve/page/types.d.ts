// What the server sends. The Rust side is in `serve/answers.rs`, `input/controls/` and `report/what_if/`.

/** A table of the scenario's `[[fault]]`. */
type Fault = Record<string, string>;

/** A stretch of a run, in seconds since its start. */
type Stretch = [from: number, until: number];

/** All that decides what is shown. */
interface State {
  scenario: string | null;
  policy: string | null;
  service: string | null;
  /** The changed keys, with their values. */
  settings: Map<string, string>;
  /** The keys that the user has asked a control for. */
  keys: string[];
  faults: Fault[];
  zoom: Stretch | null;
  /** The time whose decision is explained. */
  at: number | null;
}

interface Refusal {
  error: string;
  /** The `KEY=VALUE` that is at fault, if the error is about one. */
  setting?: string | null;
}

interface Control {
  key: string;
  title: string | null;
  description: string | null;
  given: string;
  steps: string[];
  choices: string[];
}

interface Series {
  label: string;
  style: "area" | "baseline" | "changed" | "desired" | "recorded";
  start: number;
  step: number;
  values: (number | null)[];
}

interface Chart {
  during: Stretch;
  end: number;
  epoch: number | null;
  axis_label: string;
  ticks: [at: number, label: string][];
  faults: Stretch[];
  changes: [at: number, count: number][] | null;
  panels: { title: string; series: Series[] }[];
}

interface Graph {
  nodes: { name: string; x: number; row: number; is_bottleneck: boolean }[];
  calls: [caller: number, callee: number][];
}

/** HTML from the server, which has escaped all text in it. */
type Html = string & { readonly isEscaped: true };

interface Figures {
  answer: Html;
  commands: Html;
  seeds: number;
}

/** The answer to each topic. */
interface Answers {
  catalogue: { scenarios: { name: string; policies: string[] }[] };
  controls: { description: string; services: string[]; service: string; main: Control[]; added: Control[]; known_keys: string[] };
  run: { chart: Chart; graph: Graph | null; figures: Figures; seeds: number };
  figures: Figures;
  decision: { table: Html; previous: number | null; next: number | null };
  diff: { diff: Html };
}
