// What the copy buttons do.

import { h, rootOf } from "../dom.js";
import { t } from "../strings.js";

const OUTCOME_SHOWN_MS = 2000;

/**
 * Copy text, and say on the button whether that worked.
 * @param {HTMLElement} button
 * @param {string} text
 * @param {Context["announce"]} announce
 */
export async function copy(button, text, announce) {
  let wasCopied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    wasCopied = copyByCommand(button, text);
  }
  const message = wasCopied ? t("copied") : t("copyFailed");
  const outcome = h("span", "outcome", message);
  button.querySelector(".outcome")?.remove();
  button.append(outcome);
  announce(message);
  setTimeout(() => outcome.remove(), OUTCOME_SHOWN_MS);
}

/**
 * Copy without the Clipboard API, which plain HTTP does not have.
 * @param {HTMLElement} button Gets the focus back.
 * @param {string} text
 * @returns {boolean} Whether it worked.
 */
function copyByCommand(button, text) {
  // Safari fires the copy event only if something is selected, hence a field with a space in it.
  const field = h("textarea", "unseen", " ");
  field.oncopy = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  rootOf(button).append(field);
  field.focus({ preventScroll: true });
  field.select();
  const wasCopied = document.execCommand("copy");
  field.remove();
  button.focus({ preventScroll: true });
  return wasCopied;
}
