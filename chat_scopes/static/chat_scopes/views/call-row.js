// A compact row for a tool call or a model request, which opens to its input and output.

import { h, morph } from "../dom.js";
import { t } from "../strings.js";
import { icon } from "./icons.js";

/**
 * Any other state is a failure of some kind, and gets the alert icon.
 * @type {Record<string, import("./icons.js").IconName | undefined>}
 */
const STATE_ICONS = {
  running: "spinner",
  done: "check",
  approved: "check",
  awaiting_approval: "clock",
  awaiting_answer: "clock",
  denied: "close",
  not_run: "close",
};

export function createCallRow() {
  const summary = h("summary");
  const details = h("div", "details");
  const element = h("details", "row", summary, details);
  /** @type {{call: Call, description?: string}} */
  let shown;

  /**
   * @param {Call} call
   * @param {object} [extras]
   * @param {string} [extras.time] Shown in the row, after the state.
   * @param {string} [extras.description] Shown when the row is open, above the input.
   */
  function update(call, { time, description } = {}) {
    shown = { call, description };
    const state = displayState(call);
    const facts = [
      t(`state.${state === "not_run" ? state : (call.failure ?? state)}`),
      call.attempts > 1 && t("attempts", { count: call.attempts }),
      time,
    ];
    element.dataset.state = state;
    morph(summary, [
      icon(STATE_ICONS[state] ?? "alert"),
      h("bdi", {}, call.label ?? call.name),
      h("small", {}, facts.filter(Boolean).join(" · ")),
      icon("next"),
    ]);
    if (element.open) drawDetails();
  }

  function drawDetails() {
    const { call, description } = shown;
    morph(details, [
      description && h("small", {}, description),
      call.label && h("code", {}, call.name),
      ...labelledValue(t("input"), call.input),
      ...labelledValue(t("output"), call.output),
      call.truncated && h("small", {}, t("truncated")),
    ]);
  }

  // Input and output can be large, so they are in the page only while the row is open.
  element.ontoggle = () => (element.open ? drawDetails() : details.replaceChildren());
  return { element, update };
}

/**
 * A call's input or output as text.
 * @param {unknown} value
 */
export function formatValue(value) {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/**
 * A call that has been decided stays "awaiting_approval" until the others of its answer are too. Show the decision.
 * If a new turn begins before they are, all are "denied", even one that the user had approved.
 * @param {Call} call
 */
function displayState({ state, approved }) {
  if (state === "denied" && approved) return "not_run";
  if (state !== "awaiting_approval" || typeof approved !== "boolean") return state;
  return approved ? "approved" : "denied";
}

/**
 * @param {string} label
 * @param {unknown} value
 */
function labelledValue(label, value) {
  if (value === null || value === undefined) return [];
  return [h("small", {}, label), h("pre", { tabindex: 0, dir: "ltr" }, formatValue(value))];
}
