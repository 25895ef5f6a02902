// The element's one modal dialog. A `key` is the key of its title in `strings.py`.

import { h } from "../dom.js";
import { explain, t } from "../strings.js";
import { button, iconButton, whileBusy } from "./controls.js";

export function createDialog() {
  const element = h("dialog", { "aria-labelledby": "dialog-title" });
  let showing = new AbortController();

  function close() {
    element.close();
    element.replaceChildren();
    showing.abort();
  }

  /**
   * Open the dialog, in place of whatever it shows.
   * @param {string} key
   * @param {Node} body
   * @returns {AbortSignal} Aborts when the dialog closes.
   */
  function show(key, body) {
    close();
    showing = new AbortController();
    const title = h("h2", { id: "dialog-title" }, t(key));
    element.append(h("div", "bar", title, iconButton("close", "close", close)), body);
    element.showModal();
    return showing.signal;
  }

  /**
   * Ask before doing something that cannot be undone.
   * @param {string} key Also labels the button that goes ahead.
   * @param {string} warning
   * @param {() => Promise<unknown>} action
   */
  function confirm(key, warning, action) {
    showForm(key, h("p", {}, warning), h("button", "button primary danger", t(key)), action);
  }

  /**
   * Ask for a value.
   * @param {string} key
   * @param {HTMLElement} field
   * @param {() => Promise<unknown>} save
   */
  function ask(key, field, save) {
    return showForm(key, field, h("button", "button primary", t("save")), save);
  }

  /**
   * Show a form that closes once its action has succeeded. If the action fails, the form stays and says why.
   * @param {string} key
   * @param {HTMLElement} content
   * @param {HTMLElement} submitButton
   * @param {() => Promise<unknown>} action
   * @returns {AbortSignal} Aborts when the dialog closes.
   */
  function showForm(key, content, submitButton, action) {
    const problem = h("p", { class: "error", role: "alert" });
    const buttons = h("div", "buttons", button("cancel", close), submitButton);
    const form = h("form", "stack", content, problem, buttons);
    const signal = show(key, form);

    async function submit() {
      problem.replaceChildren();
      try {
        await action();
        if (!signal.aborted) close();
      } catch (error) {
        problem.replaceChildren(explain(error));
      }
    }

    form.onsubmit = (event) => {
      event.preventDefault();
      whileBusy(submitButton, submit);
    };
    return signal;
  }

  // Closed by the browser, the dialog would give the focus back too late, when `focus.js` has found it another place.
  element.oncancel = close;
  // A repeated Escape may come with no `cancel`. This event is late, and by then `show` may have opened the dialog again.
  element.onclose = () => {
    if (!element.open) close();
  };
  // Only a press on the backdrop has the dialog itself as its target.
  element.addEventListener("mousedown", (event) => {
    if (event.target !== element) return;
    event.preventDefault(); // It would take the focus from where closing puts it.
    close();
  });
  return { element, show, confirm, ask, showForm, close };
}
