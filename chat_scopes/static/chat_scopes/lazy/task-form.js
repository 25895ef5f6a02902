// The form for a scheduled task's prompt and schedule.
//
// The task may change elsewhere while the form is open. A part that the user has not touched follows such a change,
// and only the touched parts are saved. Until then they are in the tab's memory, and so outlive a reload or a visit elsewhere.

import { h } from "../dom.js";
import { explain, t } from "../strings.js";
import { button } from "../views/controls.js";
import { scheduleOf, valuesOf } from "./patterns.js";
import { createScheduleFields } from "./schedule-fields.js";
import { setTyped } from "./typed.js";

/**
 * @param {Task} latest
 * @param {Memory} memory
 * @param {() => void} onSubmit
 */
export function createTaskForm(latest, memory, onSubmit) {
  const kept = JSON.parse(memory.typed.form ?? "{}");
  /**
   * The task that the user's changes are made to.
   * @type {Task}
   */
  let base = kept.base ?? latest;
  const prompt = h("textarea", { required: true, dir: "auto" });
  const timing = createScheduleFields();
  const outcome = h("p", { role: "status" });
  const unsaved = h("div", "notice wide", h("p", {}, t("unsaved")), button("discard", discard));
  const element = h(
    "form",
    "card",
    h("div", "wide", h("label", {}, t("prompt"), prompt)),
    ...timing.rows,
    unsaved,
    h("div", "buttons wide", outcome, h("button", "button primary", t("save"))),
  );

  /**
   * Whether the prompt field differs from a task's. A textarea writes every line break as "\n".
   * @param {Task} task
   */
  function promptDiffers(task) {
    return prompt.value !== task.prompt.replace(/\r\n?/g, "\n");
  }

  /** @param {Task} task */
  function scheduleDiffers(task) {
    return JSON.stringify(timing.schedule()) !== scheduleKey(task);
  }

  function isChanged() {
    return promptDiffers(base) || scheduleDiffers(base);
  }

  function keepChanges() {
    unsaved.hidden = !isChanged();
    setTyped(
      memory,
      "form",
      isChanged() ? JSON.stringify({ base, prompt: prompt.value, values: timing.values() }) : "",
    );
  }

  function discard() {
    prompt.focus();
    reset(latest);
    showFailure(null);
  }

  /** @param {Task} task */
  function reset(task) {
    base = task;
    prompt.value = task.prompt;
    timing.fill(valuesOf(task));
    keepChanges();
  }

  /** The body of the request that saves the form. */
  function changes() {
    return {
      revision: base.revision,
      ...(promptDiffers(base) && { prompt: prompt.value }),
      ...(scheduleDiffers(base) && timing.schedule()),
    };
  }

  /**
   * Take in the task as it is now, unless a part was changed both here and elsewhere. The form then keeps its old
   * revision, so that the server refuses the next save and the user hears of it.
   * @param {Task} task
   */
  function follow(task) {
    latest = task;
    const promptClashes = task.prompt !== base.prompt && promptDiffers(base) && promptDiffers(task);
    const scheduleClashes = scheduleKey(task) !== scheduleKey(base) && scheduleDiffers(base) && scheduleDiffers(task);
    if (!promptClashes && !scheduleClashes) rebase(task);
  }

  /**
   * Keep the user's changes, and make them changes to this newer task.
   * @param {Task} task
   */
  function rebase(task) {
    if (task.revision === base.revision) return;
    if (!promptDiffers(base)) prompt.value = task.prompt;
    if (!scheduleDiffers(base)) timing.fill(valuesOf(task));
    base = task;
    keepChanges();
  }

  /**
   * Show why a save failed, and focus the field at fault.
   * @param {(Problem & {field?: string}) | null} failure Null clears the last outcome.
   */
  function showFailure(failure) {
    // These fields have their names in the REST API, which is how an error names the one at fault.
    for (const [name, field] of Object.entries({ prompt, ...timing.fields })) {
      const isAtFault = name === failure?.field;
      field.ariaInvalid = String(isAtFault);
      if (isAtFault) field.focus();
    }
    outcome.className = failure ? "error" : "";
    outcome.textContent = failure ? explain(failure) : "";
  }

  /**
   * @param {Task} task As it was saved.
   * @param {object} sent What `changes` gave for that save. The user may have typed more since.
   */
  function showSaved(task, sent) {
    const isAllSaved = JSON.stringify(changes()) === JSON.stringify(sent);
    rebase(task);
    showFailure(null);
    if (!isAllSaved) return;
    reset(task);
    outcome.textContent = t("saved");
  }

  prompt.value = kept.prompt ?? base.prompt;
  timing.fill(kept.values ?? valuesOf(base));
  follow(latest);
  keepChanges();
  element.oninput = () => {
    showFailure(null);
    keepChanges();
  };
  element.onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return { element, isChanged, changes, follow, rebase, showFailure, showSaved };
}

/**
 * A task's schedule as the fields would give it, for comparing.
 * @param {Task} task
 */
function scheduleKey(task) {
  return JSON.stringify(scheduleOf(valuesOf(task)));
}
