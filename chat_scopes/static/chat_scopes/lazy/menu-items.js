// What the conversation's menu offers.

import { h } from "../dom.js";
import { isNotFound } from "../network/api.js";
import { addressOf } from "../routes.js";
import { pageLanguage, t } from "../strings.js";
import { button } from "../views/controls.js";
import { handleDownloads } from "../views/files.js";
import { showActivity } from "./activity.js";
import { showTasks } from "./task-list.js";
import { keepTypedInDialog } from "./typed.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {() => void} startNewChat
 */
export function menuItems(context, conversation, startNewChat) {
  const { api, base, dialog, isFullPage, lists, signal } = context;

  /**
   * Make a request about the conversation. An error is thrown on, for the dialog to show.
   * @param {string} method
   * @param {string} subpath
   * @param {object} [body]
   */
  async function request(method, subpath, body) {
    try {
      const result = await api.request(method, conversation.path(subpath), body);
      lists.report();
      return result;
    } catch (error) {
      if (isNotFound(error)) conversation.showError(error);
      throw error;
    }
  }

  function askForTitle() {
    const { title } = conversation.state();
    const field = h("input", { value: title, required: true, dir: "auto", "aria-label": t("title") });
    const showing = dialog.ask("rename", field, async () => {
      const renamed = await request("PATCH", "", { title: field.value });
      conversation.dispatch({ type: "info", data: renamed });
    });
    keepTypedInDialog(context, conversation.memory, "title", field, showing);
    field.focus();
    field.select();
  }

  function confirmClear() {
    dialog.confirm("clear", t("clearWarning"), () => request("POST", "clear/"));
  }

  function confirmDelete() {
    dialog.confirm("delete", t("deleteWarning"), deleteConversation);
  }

  async function deleteConversation() {
    const address = location.href;
    await request("DELETE", "");
    // The socket may report the deletion before the response does. That aborts the signal too, but the user is still
    // here, looking at the notice.
    const hasLeft = (signal.aborted && !conversation.state().ended) || address !== location.href;
    if (hasLeft) return;
    conversation.dispatch({ type: "end", why: "deleted" });
    startNewChat();
  }

  /**
   * @param {string} label
   * @param {string} format
   */
  function exportLink(label, format) {
    const href = `${base}api/${conversation.path("export/")}?format=${format}&language=${pageLanguage()}`;
    const link = h("a", { href, download: "chat" }, label);
    handleDownloads(context, conversation, link);
    return link;
  }

  const rename = button("rename", askForTitle);
  const endings = [h("hr"), button("clear", confirmClear, "error"), button("delete", confirmDelete, "error")];

  /** @param {State} state */
  function offerByRole({ team }) {
    for (const item of [rename, ...endings]) item.hidden = team !== null && team.role !== "owner";
  }

  offerByRole(conversation.state());
  conversation.subscribe((state, previous) => state.team !== previous.team && offerByRole(state));
  return [
    rename,
    button("activity", () => showActivity(context, conversation)),
    button("tasks", () => showTasks(context, conversation)),
    exportLink(t("exportMarkdown"), "markdown"),
    exportLink(t("exportJson"), "json"),
    !isFullPage && h("a", { href: addressOf(base, conversation.state()) }, t("fullPage")),
    ...endings,
  ];
}
