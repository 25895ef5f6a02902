// The buttons that open the lists of scheduled tasks. The lists' code is loaded on first use.

import { h } from "../dom.js";
import { t } from "../strings.js";
import { button } from "./controls.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 */
export function tasksButton(context, conversation) {
  return button("tasks", async () => (await loadLists(context, "tasks"))?.showTasks(context, conversation));
}

/** @param {Context} context */
export function allTasksButton(context) {
  return button("allTasks", async () => (await loadLists(context, "allTasks"))?.showAllTasks(context));
}

/**
 * Gives nothing if the code cannot be loaded, which the dialog then says, or if the user has left meanwhile.
 * @param {Context} context
 * @param {string} key The dialog's title.
 */
async function loadLists({ dialog, signal }, key) {
  const module = await import("../lazy/task-list.js").catch(console.error);
  if (signal.aborted) return null;
  if (!module) dialog.show(key, h("p", "stack", t("reloadNeeded")));
  return module || null;
}
