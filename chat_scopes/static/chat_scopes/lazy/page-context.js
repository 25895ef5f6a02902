// The line that shows the page's context: in the composer before a prompt is sent, and under the prompt afterwards.

import { h } from "../dom.js";
import { t } from "../strings.js";
import { iconButton } from "../views/controls.js";

/** More would not fit the line. Its button opens the whole. */
const MAX_SUMMARY_CHARACTERS = 200;

/**
 * @param {Context} context
 * @param {object} page
 * @param {() => void} [remove]
 */
export function contextLine({ dialog }, page, remove) {
  const facts = Object.entries(page).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
  if (facts.length === 0) return null;
  const summary = `${t("pageContext")} · ${facts.join(", ")}`.slice(0, MAX_SUMMARY_CHARACTERS);
  // As an attribute, the value also makes `morph` renew the handler.
  const value = JSON.stringify(page, null, 2);
  const onclick = () =>
    dialog.show("pageContext", h("div", "stack details", h("pre", { tabindex: 0, dir: "ltr" }, value)));
  const control = h("button", { type: "button", value, onclick }, summary);
  return h(
    "div",
    { class: "note context", part: "context" },
    control,
    remove && iconButton("dropContext", "close", remove),
  );
}
