// A scheduled task's page: its schedule and buttons, the form that changes it, and its next and past runs.

import { forgetLost } from "../conversation/keeping.js";
import { h, morph } from "../dom.js";
import { forget, recall } from "../memory.js";
import { isNotFound } from "../network/api.js";
import { addressOf } from "../routes.js";
import { explain, formatDateTime, t } from "../strings.js";
import { button, ignoreDoubleClick } from "../views/controls.js";
import { allTasksButton } from "../views/pickers.js";
import { styled } from "./stylesheet.js";
import { taskBadge } from "./task-list.js";
import { createTaskForm } from "./task-form.js";

/** The page has no socket, so it polls to show runs as they happen. */
const POLL_INTERVAL_MS = 3000;

/**
 * @param {Context} context
 * @param {Place} place
 * @param {Task} task
 * @param {() => void} onGone Called when the task turns out to be deleted, or no longer the user's to see.
 */
export function createTaskEditor(context, place, task, onGone) {
  const { api, base, dialog, go, signal } = context;
  const path = `tasks/${task.id}/`;
  const { conversationId } = task;
  // Filed under the task's id, so that losing the task forgets nothing of its conversation.
  const memory = recall(context, { ...place, conversationId: task.id });
  /** @type {TaskRun[]} */
  let pastRuns = [];
  /** Numbers the refreshes, so that a late response to an earlier one can be ignored. */
  let latestRefresh = 0;
  let isChanging = false;
  let isSaving = false;
  /** A poll may find the task gone before the response to the user's own deletion has come. */
  let isDeleting = false;

  const overview = h("div", "stack");
  const problem = h("p", { class: "error", role: "alert" });
  const form = createTaskForm(task, memory, save);
  const runs = h("div", "runs");

  function draw() {
    const reason = task.pauseReason ?? task.holdReason;
    morph(overview, [h("h3", {}, task.schedule, taskBadge(task)), buttons(), reason && h("p", "notice", reason)]);
    morph(runs, runSections(task, pastRuns));
  }

  function buttons() {
    const togglePause = ignoreDoubleClick(() => change("PATCH", path, { paused: !task.paused }));
    return h(
      "div",
      "buttons",
      // It has no name, so that `morph` keeps the element, and its focus, when the label changes.
      h("button", { class: "button", onclick: togglePause }, task.paused ? t("resume") : t("pause")),
      button("runNow", ignoreDoubleClick(runNow)),
      h("a", { class: "button", href: addressOf(base, { conversationId }) }, t("openConversation")),
      allTasksButton(context),
      button("delete", () => dialog.confirm("delete", t("deleteTaskWarning"), deleteTask), "error"),
    );
  }

  async function refresh() {
    latestRefresh += 1;
    const ownRefresh = latestRefresh;
    try {
      const [current, page] = await Promise.all([api.get(path), api.get(`${path}runs/`)]);
      if (ownRefresh !== latestRefresh) return;
      task = current;
      pastRuns = page.results;
      form.follow(task);
      draw();
    } catch (error) {
      // After any other failure, the next poll tries again.
      if (!isNotFound(error) || isDeleting || signal.aborted) return;
      forgetLost(context, memory);
      onGone();
    }
  }

  /**
   * Ask for a change with one of the buttons, and show the task as it is afterwards.
   * @param {string} method
   * @param {string} target
   * @param {object} body
   */
  async function change(method, target, body) {
    if (isChanging) return;
    isChanging = true;
    try {
      await api.request(method, target, body);
      problem.replaceChildren();
    } catch (error) {
      problem.replaceChildren(explain(error));
    }
    isChanging = false;
    await refresh();
  }

  /** Run what the form shows, and so nothing unless that could be saved. */
  async function runNow() {
    if (form.isChanged() && form.element.reportValidity()) await save();
    if (!form.isChanged()) await change("POST", `${path}run/`, {});
  }

  async function save() {
    if (isSaving) return;
    isSaving = true;
    // Take in what was changed elsewhere first, so that only a true clash is refused.
    await refresh();
    const changes = form.changes();
    try {
      form.showSaved(await api.request("PATCH", path, changes), changes);
    } catch (error) {
      if (error.status === "conflict") {
        await refresh();
        form.rebase(task);
      }
      form.showFailure(error);
    }
    isSaving = false;
    await refresh();
  }

  async function deleteTask() {
    isDeleting = true;
    try {
      await api.request("DELETE", path);
    } finally {
      isDeleting = false;
    }
    forget((other) => other === memory);
    if (!signal.aborted) go({ conversationId });
  }

  const pollTimer = setInterval(() => {
    if (!document.hidden && !isSaving) refresh();
  }, POLL_INTERVAL_MS);
  signal.addEventListener("abort", () => clearInterval(pollTimer));
  draw();
  refresh();
  return styled(
    "task-editor.css",
    h("div", "scroller", h("div", "column task", overview, problem, form.element, runs)),
  );
}

/**
 * The lists of next and past runs, in the task's time zone.
 * @param {Task} task
 * @param {TaskRun[]} pastRuns
 */
function runSections({ nextRuns, timeZone }, pastRuns) {
  const nextItems = nextRuns.map((time) => h("li", {}, formatDateTime(time, { timeZone, dateStyle: "full" })));
  const pastItems = pastRuns.map(({ createdAt, status }) =>
    h("li", {}, formatDateTime(createdAt, { timeZone }), h("span", "badge", t(`state.${status}`))),
  );
  return [section("nextRuns", nextItems), section("pastRuns", pastItems)];
}

/**
 * @param {string} key The key of its heading in `strings.py`, and also its class.
 * @param {Node[]} items
 */
function section(key, items) {
  const content = items.length > 0 ? h("ul", {}, ...items) : h("p", "note", t("noRuns"));
  return h("section", key, h("h3", {}, t(key)), content);
}
