// Buttons and text fields. A `key` is the key of the control's label in `strings.py`, and also its `name`.

import { h } from "../dom.js";
import { t } from "../strings.js";
import { icon } from "./icons.js";

/** The key code of a key press that an input method (IME) has handled. */
const IME_KEY_CODE = 229;

/**
 * @param {string} key
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {"" | "primary" | "error"} variant
 */
export function button(key, onclick, variant = "") {
  return h(
    "button",
    { type: "button", name: key, class: `button ${variant}`, part: "button", onclick: showingWork(onclick) },
    t(key),
  );
}

/**
 * @param {string} key
 * @param {import("./icons.js").IconName} iconName
 * @param {((event: MouseEvent) => unknown) | null} onclick Null disables the button.
 */
export function iconButton(key, iconName, onclick) {
  const attributes = {
    type: "button",
    name: key,
    class: "quiet",
    part: `icon-button ${key}`,
    title: t(key),
    "aria-label": t(key),
    // Not `disabled`, which would make the button lose the focus.
    "aria-disabled": !onclick,
    onclick: onclick && showingWork(onclick),
  };
  return h("button", attributes, icon(iconName));
}

/**
 * Run a button's action, unless its last one is still under way. If that returns a promise, the button shows a spinner
 * until it settles.
 * @param {HTMLElement} control
 * @param {() => unknown} action
 */
export function whileBusy(control, action) {
  if (control.hasAttribute("aria-busy")) return;
  const work = action();
  if (!(work instanceof Promise)) return;
  control.setAttribute("aria-busy", "true");
  work.finally(() => control.removeAttribute("aria-busy"));
}

/**
 * @param {(event: MouseEvent) => unknown} onclick
 * @returns {(event: MouseEvent) => void}
 */
function showingWork(onclick) {
  return (event) => whileBusy(/** @type {HTMLElement} */ (event.currentTarget), () => onclick(event));
}

/** Whether text is typed on the screen, where the keyboard covers the page and has no Shift+Enter. */
export function hasTouchKeyboard() {
  return matchMedia("(pointer: coarse)").matches;
}

/**
 * A click handler that ignores the second click of a double click. For a button that appears where another has just
 * been clicked, as Stop does after Send.
 * @param {() => unknown} action
 * @returns {(event: MouseEvent) => unknown}
 */
export function ignoreDoubleClick(action) {
  return (event) => event.detail !== 2 && action();
}

/**
 * Handle Escape, and mark the key press as used, so that a panel around the chat stays open.
 * @param {HTMLElement} element
 * @param {() => unknown} action Returns false if it had no use for the key.
 */
export function onEscape(element, action) {
  element.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.isComposing && action() !== false) event.preventDefault();
  });
}

/**
 * A field that grows with its text. Enter submits, and Shift+Enter breaks the line. On a touch keyboard Enter breaks
 * the line, and only Ctrl+Enter or Cmd+Enter submits.
 * @param {string} key
 * @param {() => void} submit
 */
export function textField(key, submit) {
  const enterkeyhint = hasTouchKeyboard() ? "enter" : "send";
  const field = h("textarea", { name: key, rows: 1, dir: "auto", "aria-label": t(key), enterkeyhint });
  field.onkeydown = (event) => {
    const submits = hasTouchKeyboard() ? event.ctrlKey || event.metaKey : !event.shiftKey;
    if (event.key === "Enter" && submits && !isForInputMethod(event)) {
      event.preventDefault();
      submit();
    }
  };
  field.addEventListener("input", () => fitToText(field));
  return field;
}

/**
 * Set a field's text as if it had been typed.
 * @param {HTMLTextAreaElement} field
 * @param {string} text
 */
export function setText(field, text) {
  field.value = text;
  field.dispatchEvent(new Event("input"));
}

/**
 * Whether a key press belongs to an input method, like the Enter that confirms a Japanese word.
 * @param {KeyboardEvent} event
 */
function isForInputMethod(event) {
  // Safari ends the composition before this event, so there only the key code tells.
  return event.isComposing || event.keyCode === IME_KEY_CODE;
}

/**
 * Size a field in the browsers whose CSS cannot.
 * @param {HTMLTextAreaElement} field
 */
function fitToText(field) {
  if (CSS.supports("field-sizing", "content")) return;
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight}px`;
}
