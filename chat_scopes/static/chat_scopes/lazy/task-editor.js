// A scheduled task's page: its schedule and buttons, the form that changes it, and its next and past runs.

import { h, morph } from "../dom.js";
import { isNotFound } from "../network/api.js";
import { addressOf } from "../routes.js";
import { formatDateTime, t } from "../strings.js";
import { button } from "../views/controls.js";
import { taskBadge } from "../views/task-list.js";
import { createTaskForm } from "./task-form.js";

/** The page has no socket, so it polls to show runs as they happen. */
const POLL_INTERVAL_MS = 3000;

/**
 * @param {Context} context
 * @param {Task} task
 * @param {() => void} onGone Called when the task turns out to be deleted, or no longer the user's to see.
 */
export function createTaskEditor({ api, base, dialog, go, signal }, task, onGone) {
  const path = `tasks/${task.id}/`;
  const { conversationId } = task;
  /** @type {TaskRun[]} */
  let pastRuns = [];
  /** Numbers the refreshes, so that a late response to an earlier one can be ignored. */
  let latestRefresh = 0;

  const overview = h("div", "stack");
  const form = createTaskForm(task, save);
  const runs = h("div", "runs");

  function draw() {
    morph(overview, [
      h("h3", {}, task.schedule, taskBadge(task)),
      buttons(),
      task.pauseReason && h("p", "notice", task.pauseReason),
    ]);
    morph(runs, runSections(task, pastRuns));
  }

  function buttons() {
    const togglePause = () => change("PATCH", path, { paused: !task.paused });
    return h(
      "div",
      "buttons",
      // It has no name, so that `morph` keeps the element, and its focus, when the label changes.
      h("button", { class: "button", onclick: togglePause }, task.paused ? t("resume") : t("pause")),
      button("runNow", () => change("POST", `${path}run/`, {})),
      h("a", { class: "button", href: addressOf(base, { conversationId }) }, t("openConversation")),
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
      draw();
    } catch (error) {
      // After any other failure, the next poll tries again.
      if (isNotFound(error) && !signal.aborted) onGone();
    }
  }

  /**
   * Ask for a change, and show the task as it is afterwards.
   * @param {string} method
   * @param {string} target
   * @param {object} body
   * @returns {Promise<boolean>} Whether the server accepted it.
   */
  async function change(method, target, body) {
    let failure = null;
    try {
      await api.request(method, target, body);
    } catch (error) {
      failure = error;
    }
    form.showFailure(failure);
    await refresh();
    return !failure;
  }

  async function save() {
    const wasAccepted = await change("PATCH", path, form.changesTo(task));
    if (wasAccepted) form.showSaved();
  }

  async function deleteTask() {
    await api.request("DELETE", path);
    if (!signal.aborted) go({ conversationId });
  }

  const pollTimer = setInterval(() => {
    if (!document.hidden) refresh();
  }, POLL_INTERVAL_MS);
  signal.addEventListener("abort", () => clearInterval(pollTimer));
  draw();
  refresh();
  return h("div", "scroller", h("div", "column task", overview, form.element, runs));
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
