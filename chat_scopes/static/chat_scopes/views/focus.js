// Keeps the keyboard focus in the chat when the control that had it is removed or hidden.

import { rootOf } from "../dom.js";
import { hasTouchKeyboard } from "./controls.js";

/**
 * @param {HTMLElement} element The whole app.
 * @param {HTMLElement} main Takes the focus when nothing in it is a better place.
 */
export function keepFocus(element, main) {
  /** @type {HTMLElement | null} */
  let last = null;

  /** @param {HTMLElement} lost */
  function successorOf(lost) {
    // On a touch screen the composer would bring up the keyboard. After a code block, it would end a selection.
    const mayType = !hasTouchKeyboard() && lost.matches("button, a, summary, input, textarea");
    const places = ["dialog[open] button", mayType && ".composer textarea", ".main .screen .button", ".talk .scroller"];
    const found = places.map((selector) => selector && element.querySelector(selector)).find(Boolean);
    return /** @type {HTMLElement} */ (found || main);
  }

  function check() {
    if (!last || last.checkVisibility() || !element.checkVisibility()) return;
    const lost = last;
    last = null;
    const isNowhere = document.activeElement === document.body || rootOf(element).activeElement === lost;
    if (isNowhere) successorOf(lost).focus({ preventScroll: true });
  }

  element.addEventListener("focusin", ({ target }) => {
    last = /** @type {HTMLElement} */ (target);
  });
  // Removing a control may fire this too. Only if the control is still there afterwards did the user leave it.
  element.addEventListener("focusout", () => {
    queueMicrotask(() => {
      if (last?.checkVisibility() && rootOf(element).activeElement !== last) last = null;
    });
  });
  main.tabIndex = -1;
  new MutationObserver(check).observe(element, { subtree: true, childList: true, attributeFilter: ["hidden", "open"] });
}
