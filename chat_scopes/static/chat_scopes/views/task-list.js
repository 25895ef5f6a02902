// The dialog that lists a conversation's scheduled tasks. Each links to its page, which is `lazy/task-editor.js`.

import { h, morph } from "../dom.js";
import { addressOf } from "../routes.js";
import { explain, t } from "../strings.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 */
export async function showTasks({ api, base, dialog }, conversation) {
  const body = h("div", "stack results", h("p", {}, t("loading")));
  dialog.show("tasks", body);
  try {
    const { results } = await api.get(conversation.path("tasks/"));
    morph(body, [taskList(base, results)]);
  } catch (error) {
    morph(body, [h("p", {}, explain(error))]);
    conversation.showError(error);
  }
}

/** @param {Task} task */
export function taskBadge({ paused, nextRuns }) {
  if (paused) return h("span", "badge", t("paused"));
  return h("span", "badge", nextRuns.length > 0 ? t("active") : t("finished"));
}

/**
 * @param {string} base
 * @param {Task[]} tasks
 */
function taskList(base, tasks) {
  if (tasks.length === 0) return h("p", {}, t("noTasks"));
  return h("ul", {}, ...tasks.map((task) => h("li", {}, taskLink(base, task))));
}

/**
 * @param {string} base
 * @param {Task} task
 */
function taskLink(base, task) {
  const href = addressOf(base, { taskId: task.id });
  return h("a", { href }, h("bdi", {}, task.prompt), h("small", {}, task.schedule), taskBadge(task));
}
