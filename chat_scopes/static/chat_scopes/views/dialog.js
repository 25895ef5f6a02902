import { h } from "../dom.js";
import { explain, t } from "../strings.js";
import { button, iconButton } from "./controls.js";

export function createDialog() {
  const element = h("dialog", { "aria-labelledby": "dialog-title" });
  let showing = new AbortController();

  function close() {
    element.close();
    element.replaceChildren();
    showing.abort();
  }

  /** Returns a signal that aborts when the dialog closes. @param {string} key @param {Node} body */
  function show(key, body) {
    close();
    showing = new AbortController();
    element.append(h("div", "bar", h("h2", { id: "dialog-title" }, t(key)), iconButton("close", "close", close)), body);
    element.showModal();
    return showing.signal;
  }

  /**
   * Ask before doing something. The dialog stays, with the reason, if it fails.
   * @param {string} key @param {HTMLElement} question @param {() => Promise<unknown>} action
   */
  function ask(key, question, action, dangerous = true) {
    const problem = h("p", { class: "error", role: "alert" });
    const accept = h("button", `button primary ${dangerous ? "danger" : ""}`, t(dangerous ? key : "save"));
    const form = h("form", "stack", question, problem, h("div", "buttons", button("cancel", close), accept));
    const signal = show(key, form);
    form.onsubmit = (event) => {
      event.preventDefault();
      action().then(
        () => signal.aborted || close(),
        (error) => problem.replaceChildren(explain(error)),
      );
    };
  }

  element.onclose = () => element.open || close();
  element.addEventListener("mousedown", ({ target }) => target === element && close());
  return { element, show, ask, close };
}
