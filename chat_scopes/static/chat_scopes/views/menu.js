import { h } from "../dom.js";
import { addressOf } from "../routes.js";
import { t } from "../strings.js";
import { button, icon, onEscape } from "./controls.js";
import { showTasks } from "../lazy/task-editor.js";
import { showActivity } from "./tool-call.js";

/** @param {Context} context @param {Conversation} conversation @param {() => void} newChat */
export function createMenu(context, conversation, newChat) {
  const { api, base, dialog, signal } = context;
  const { path, state } = conversation;

  /** @param {string} method @param {string} rest @param {object} [body] */
  const call = (method, rest, body) =>
    api.call(method, path(rest), body).catch((error) => {
      if (error.code === 404) conversation.report(error);
      throw error;
    });

  function rename() {
    const input = h("input", { value: state().title, required: true, dir: "auto", "aria-label": t("title") });
    const save = async () =>
      conversation.dispatch({ type: "info", data: await call("PATCH", "", { title: input.value }) });
    dialog.ask("rename", input, save, false);
    input.focus();
    input.select();
  }

  async function remove() {
    // The socket may report the deletion first, which ends this visit but leaves its address.
    const address = location.href;
    const shown = () => !signal.aborted || state().ended;
    await call("DELETE", "");
    if (shown() && address === location.href) newChat();
  }

  /** @param {string} key @param {string} format */
  const download = (key, format) =>
    h("a", { href: `${base}api/${path("export/")}?format=${format}`, download: "chat" }, t(key));
  const summary = h("summary", { class: "quiet", title: t("options"), "aria-label": t("options") }, icon("more"));
  const items = h(
    "div",
    { class: "items", tabindex: -1 },
    button("rename", rename),
    button("activity", () => showActivity(context, conversation)),
    button("tasks", () => showTasks(context, conversation)),
    download("exportMarkdown", "markdown"),
    download("exportJson", "json"),
    !context.page && h("a", { href: addressOf(base, state()) }, t("fullPage")),
    h("hr"),
    button("clear", () => dialog.ask("clear", h("p", "", t("clearWarning")), () => call("POST", "clear/")), "error"),
    button("delete", () => dialog.ask("delete", h("p", "", t("deleteWarning")), remove), "error"),
  );
  const menu = h("details", "menu", summary, items);

  function close() {
    summary.focus();
    menu.open = false;
  }

  // Before the item's own handler, so that a dialog gives the focus back to the menu's button.
  items.addEventListener("click", close, true);
  onEscape(menu, close);
  menu.addEventListener("focusout", ({ relatedTarget }) => {
    if (!menu.contains(/** @type {Node} */ (relatedTarget))) menu.open = false;
  });
  return menu;
}
