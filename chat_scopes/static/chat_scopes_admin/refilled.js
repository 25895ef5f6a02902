// After Back, a browser loads the change form anew and fills in values from the earlier page, even untouched ones.
// To judge them, the server needs the record of what that page showed, which is kept in the history entry.

const [shown, earlier, refilled] = ["_chat_shown", "_chat_earlier", "_chat_refilled"].map(
  (name) => /** @type {HTMLInputElement | null} */ (document.querySelector(`input[name=${name}]`)),
);
const [visit] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));

/** @param {any} control */
function differsFromPage(control) {
  if (control.options) return [...control.options].some((option) => option.selected !== option.defaultSelected);
  if (["checkbox", "radio"].includes(control.type)) return control.checked !== control.defaultChecked;
  return control.value !== control.defaultValue;
}

if (shown && earlier && refilled) {
  if (visit?.type === "back_forward" && history.state?.chatShown) {
    earlier.value = history.state.chatShown;
    const noteRefilled = () => {
      const controls = [...(shown.form?.elements ?? [])].filter(differsFromPage);
      refilled.value = controls.map((control) => control.getAttribute("name")).join(" ");
    };
    addEventListener("pageshow", () => setTimeout(noteRefilled), { once: true });
  } else {
    history.replaceState({ ...history.state, chatShown: shown.value }, "");
  }
}
