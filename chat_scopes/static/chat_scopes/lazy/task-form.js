// The form for a scheduled task's prompt and schedule.

import { h } from "../dom.js";
import { explain, t } from "../strings.js";

/**
 * @param {Task} task Gives the fields their first values.
 * @param {() => void} onSubmit
 */
export function createTaskForm(task, onSubmit) {
  /** By their names in the REST API, which is how an error names the one at fault. */
  const fields = {
    prompt: h("textarea", { required: true, dir: "auto" }),
    cron: h("input", { dir: "ltr", spellcheck: "false", autocapitalize: "off" }),
    runAt: h("input", { type: "datetime-local" }),
    timeZone: h("input", { required: true, dir: "ltr", list: "zones" }),
  };
  const scheduleType = h("select", {}, new Option(t("repeating"), "cron"), new Option(t("once"), "runAt"));
  const cronRow = h("div", "wide", h("label", {}, t("cron"), fields.cron), h("small", {}, t("cronHint")));
  const runAtRow = h("div", "wide", h("label", {}, t("runAt"), fields.runAt));
  const zones = Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }));
  const outcome = h("p", { role: "status" });
  const element = h(
    "form",
    "card",
    h("div", "wide", h("label", {}, t("prompt"), fields.prompt)),
    h("label", {}, t("schedule"), scheduleType),
    h("label", {}, t("timeZone"), fields.timeZone),
    cronRow,
    runAtRow,
    h("datalist", { id: "zones" }, ...zones),
    h("div", "buttons wide", outcome, h("button", "button primary", t("save"))),
  );

  function isRepeating() {
    return scheduleType.value === "cron";
  }

  /** Show and require the field of the chosen type of schedule, and hide the other. */
  function showScheduleField() {
    cronRow.hidden = !isRepeating();
    runAtRow.hidden = isRepeating();
    fields.cron.required = isRepeating();
    fields.runAt.required = !isRepeating();
  }

  /**
   * The body of the request that saves the form.
   * @param {Task} stored The task as the server has it now.
   */
  function changesTo(stored) {
    const changes = { prompt: fields.prompt.value, timeZone: fields.timeZone.value };
    if (isRepeating()) return { ...changes, cron: fields.cron.value };
    // The server refuses a time that has passed, so the time is sent only if it was changed.
    const isSameTime = fields.runAt.value === localRunAt(stored) && changes.timeZone === stored.timeZone;
    return isSameTime ? changes : { ...changes, runAt: fields.runAt.value };
  }

  /**
   * Show why a request failed, and focus the field at fault.
   * @param {(Problem & {field?: string}) | null} failure Null clears the last one.
   */
  function showFailure(failure) {
    for (const [name, field] of Object.entries(fields)) {
      const isAtFault = name === failure?.field;
      field.ariaInvalid = String(isAtFault);
      if (isAtFault) field.focus();
    }
    outcome.className = failure ? "error" : "";
    outcome.textContent = failure ? explain(failure) : "";
  }

  function showSaved() {
    outcome.textContent = t("saved");
  }

  fields.prompt.value = task.prompt;
  fields.cron.value = task.cron ?? "";
  fields.runAt.value = localRunAt(task);
  fields.timeZone.value = task.timeZone;
  scheduleType.value = task.cron ? "cron" : "runAt";
  showScheduleField();

  scheduleType.onchange = showScheduleField;
  element.onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return { element, changesTo, showFailure, showSaved };
}

/**
 * A task's one run in its own time zone, as a `datetime-local` field wants it: "2030-01-02T09:00".
 * @param {Task} task
 */
function localRunAt({ runAt, timeZone }) {
  if (!runAt) return "";
  // Swedish writes dates in the ISO order: "2030-01-02 09:00:00".
  const [date, time] = new Date(runAt).toLocaleString("sv", { timeZone }).split(" ");
  return `${date}T${time.slice(0, "09:00".length)}`;
}
