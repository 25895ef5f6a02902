import { h, rootOf } from "../dom.js";
import { explain, t } from "../strings.js";

/** @type {Record<string, string>} */
const PATHS = {
  alert: "M12 3a9 9 0 1 0 .01 0M12 8v5m0 3v.01",
  check: "m5 13 4 4L19 7",
  clock: "M12 3a9 9 0 1 0 .01 0M12 7v5l3 2",
  close: "m6 6 12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  down: "M12 5v14m-6-6 6 6 6-6",
  edit: "m4 20 1-5L16 4l4 4L9 19z",
  list: "M4 7h16M4 12h16M4 17h10",
  more: "M5 11a1 1 0 1 0 .01 0M12 11a1 1 0 1 0 .01 0M19 11a1 1 0 1 0 .01 0",
  next: "m9 6 6 6-6 6",
  plus: "M12 5v14M5 12h14",
  previous: "m15 6-6 6 6 6",
  retry: "M19 8a8 8 0 1 0 1 5m0-10v5h-5",
  spinner: "M12 4a8 8 0 1 0 8 8",
  stop: "M8 8h8v8H8z",
  up: "M12 19V5m-6 6 6-6 6 6",
};

/** @param {string} name */
export function icon(name) {
  const span = h("span", { class: `icon ${name}`, "aria-hidden": true });
  span.innerHTML = `<svg viewBox="0 0 24 24"><path d="${PATHS[name]}"/></svg>`;
  return span;
}

/** @param {string} key @param {(event: MouseEvent) => unknown} onclick */
export const button = (key, onclick, style = "") =>
  h("button", { type: "button", name: key, class: `button ${style}`, onclick }, t(key));

/**
 * Without `onclick` it is disabled, in the way that lets it keep the focus.
 * @param {string} key @param {string} name @param {((event: MouseEvent) => unknown) | false} onclick
 */
export const iconButton = (key, name, onclick) =>
  h(
    "button",
    {
      type: "button",
      name: key,
      class: "quiet",
      title: t(key),
      "aria-label": t(key),
      "aria-disabled": !onclick,
      onclick,
    },
    icon(name),
  );

/**
 * For a button that takes another's place, where the second half of a double click would land.
 * @param {() => unknown} action
 */
export const deliberate = (action) => (/** @type {MouseEvent} */ event) => event.detail !== 2 && action();

/** @param {HTMLElement} element @param {() => void} close */
export const onEscape = (element, close) =>
  element.addEventListener("keydown", ({ key, isComposing }) => key === "Escape" && !isComposing && close());

/**
 * Copy `text`, and say on the button how that went.
 * @param {HTMLElement} source @param {string} text @param {Context["announce"]} announce
 */
export async function copy(source, text, announce) {
  let copied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Plain HTTP has no clipboard API. Safari fires the event only with something selected.
    const field = h("textarea", "unseen", " ");
    field.oncopy = (event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    rootOf(source).append(field);
    field.focus({ preventScroll: true });
    field.select();
    copied = document.execCommand("copy");
    field.remove();
    source.focus({ preventScroll: true });
  }
  const outcome = h("span", "outcome", t(copied ? "copied" : "copyFailed"));
  source.querySelector(".outcome")?.remove();
  source.append(outcome);
  announce(outcome.textContent);
  setTimeout(() => outcome.remove(), 2000);
}

/**
 * A field that grows with its text. Enter submits, unless it breaks the line or confirms an IME candidate.
 * @param {string} key @param {() => void} submit
 */
export function textField(key, submit) {
  const field = h("textarea", { name: key, rows: 1, dir: "auto", "aria-label": t(key), enterkeyhint: "send" });
  field.onkeydown = (event) => {
    // Safari ends the composition before this event, which then has only the key code to show for it.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    submit();
  };
  field.addEventListener("input", () => {
    if (CSS.supports("field-sizing", "content")) return;
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight}px`;
  });
  return field;
}

/** @param {HTMLTextAreaElement} field @param {string} text */
export function setText(field, text) {
  field.value = text;
  field.dispatchEvent(new Event("input"));
}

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
