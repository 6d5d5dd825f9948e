// Asks the server, and drops any answer that a later turn has made stale.

import { settingTexts } from "./state.js";

const [tab] = crypto.getRandomValues(new Uint32Array(1));
let turn = 0;

/** Makes every open question stale. The server stops its work on them when the next question reaches it. */
export function nextTurn() {
  turn += 1;
}

/**
 * @template {keyof Answers} Topic
 * @param {Topic} topic
 * @param {State} state
 * @returns {Promise<Answers[Topic] | Refusal | null>} `null` if the question has become stale
 */
export async function ask(topic, state) {
  const keys = [...new Set([...state.keys, ...state.settings.keys()])];
  const question = { ...state, keys, settings: settingTexts(state.settings), topic, tab, turn };
  let answer;
  try {
    const response = await fetch("ask", { method: "POST", body: JSON.stringify(question) });
    answer = response.ok ? await response.json() : { error: await response.text() };
  } catch {
    answer = { error: "The server does not answer. Start `scalesim serve` again, and reload this page." };
  }
  return question.turn === turn ? answer : null;
}
