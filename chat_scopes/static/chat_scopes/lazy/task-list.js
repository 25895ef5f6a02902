// The dialogs that list scheduled tasks: one conversation's, and all the user's. A task's page is `task-editor.js`.

import { h, morph } from "../dom.js";
import { nextQuery } from "../network/api.js";
import { addressOf } from "../routes.js";
import { explain, t } from "../strings.js";
import { button, ignoreDoubleClick } from "../views/controls.js";
import { allTasksButton } from "../views/pickers.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 */
export async function showTasks(context, conversation) {
  const { api, base, dialog } = context;
  const body = h("div", "stack results", h("p", {}, t("loading")));
  dialog.show("tasks", body);
  try {
    const tasks = await allPages(api, conversation.path("tasks/"));
    const links = tasks.map((task) => taskLink(base, task, null));
    morph(body, [list(links, t("noTasks")), h("div", {}, allTasksButton(context))]);
  } catch (error) {
    morph(body, [h("p", {}, explain(error))]);
    conversation.showError(error);
  }
}

/** @param {Context} context */
export function showAllTasks({ api, base, dialog }) {
  const body = h("div", "stack results", h("p", {}, t("loading")));

  /** @param {string} [idToDelete] A task to delete first. */
  async function load(idToDelete) {
    try {
      if (idToDelete) await api.request("DELETE", `tasks/${idToDelete}/`);
      const rows = await allPages(api, "tasks/");
      morph(body, [list(rows.map(row), t("noOwnTasks"))]);
    } catch (error) {
      morph(body, [h("p", {}, explain(error))]);
    }
  }

  /** @param {OwnTask} own */
  function row({ id, scopeTitle, task }) {
    if (task) return taskLink(base, task, scopeTitle);
    const remove = ignoreDoubleClick(() => load(id));
    // The name makes `morph` replace the button, whose handler differs for each task.
    return h("div", { class: "lost", name: id }, h("small", {}, t("lostTask")), button("delete", remove, "error"));
  }

  dialog.show("allTasks", body);
  load();
}

/** @param {Task} task */
export function taskBadge({ paused, holdReason, nextRuns }) {
  if (paused) return h("span", "badge", t("paused"));
  if (holdReason) return h("span", "badge", t("heldUp"));
  return h("span", "badge", nextRuns.length > 0 ? t("active") : t("finished"));
}

/**
 * @param {Context["api"]} api
 * @param {string} path
 */
export async function allPages(api, path) {
  const results = [];
  /** @type {string | null} */
  let query = "";
  while (query !== null) {
    const page = await api.get(path + query);
    results.push(...page.results);
    query = nextQuery(page);
  }
  return results;
}

/**
 * @param {Node[]} rows
 * @param {string} ifEmpty
 */
function list(rows, ifEmpty) {
  if (rows.length === 0) return h("p", {}, ifEmpty);
  return h("ul", {}, ...rows.map((row) => h("li", {}, row)));
}

/**
 * @param {string} base
 * @param {Task} task
 * @param {string | null} scopeTitle
 */
function taskLink(base, task, scopeTitle) {
  return h(
    "a",
    { href: addressOf(base, { taskId: task.id }) },
    h("bdi", {}, task.prompt),
    h("small", {}, task.schedule),
    scopeTitle && h("small", {}, h("bdi", {}, scopeTitle)),
    taskBadge(task),
  );
}
