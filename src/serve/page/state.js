// The page's state, and its form in the URL after the `#`.

/**
 * The state of some files as they are given.
 * @param {string | null} scenario
 * @param {string | null} policy
 * @returns {State}
 */
export function unchanged(scenario, policy) {
  return { scenario, policy, service: null, settings: new Map(), keys: [], faults: [], zoom: null, at: null };
}

/**
 * @param {string} text `KEY=VALUE`
 * @returns {[string, string]}
 */
export function splitSetting(text) {
  const [key = "", ...value] = text.split("=");
  return [key, value.join("=")];
}

/** @param {Map<string, string>} settings */
export const settingTexts = (settings) => [...settings].map(([key, value]) => `${key}=${value}`);

/** @returns {State} */
export function fromUrl() {
  const url = new URLSearchParams(location.hash.slice(1));
  const [from, until, at] = ["from", "until", "at"].map((name) => Number(url.get(name) ?? NaN));
  return {
    scenario: url.get("scenario"),
    policy: url.get("policy"),
    service: url.get("service"),
    settings: new Map(url.getAll("set").map(splitSetting)),
    keys: url.getAll("key"),
    faults: url.getAll("fault").map((fault) => Object.fromEntries(new URLSearchParams(fault))),
    zoom: Number.isFinite(from + until) ? [from, until] : null,
    at: Number.isFinite(at) ? at : null,
  };
}

/** @param {State} state */
export function saveInUrl({ scenario, policy, service, settings, keys, faults, zoom, at }) {
  const fields = {
    scenario: [scenario],
    policy: [policy],
    service: [service],
    set: settingTexts(settings),
    key: keys,
    fault: faults.map((fault) => new URLSearchParams(fault)),
    from: [zoom?.[0]],
    until: [zoom?.[1]],
    at: [at],
  };
  const url = new URLSearchParams();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of values) if (value !== null && value !== undefined) url.append(name, String(value));
  }
  history.replaceState(null, "", `#${url}`);
}
