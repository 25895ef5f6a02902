// The full page's first view: the user's conversations about all scopes, and one search through them.

import { arrange, h } from "../dom.js";
import { readBookmark, searchKey, writeBookmark } from "../memory.js";
import { addressOf } from "../routes.js";
import { t } from "../strings.js";
import { conversationLink } from "./conversation-link.js";
import { icon } from "./icons.js";
import { allTasksButton, createScopePage } from "./pickers.js";
import { loadingScreen } from "./screens.js";
import { createSearchList } from "./search-list.js";

/**
 * @param {Context} context
 * @param {string} linkedSearch What a link to the inbox asks for.
 */
export function createInbox(context, linkedSearch) {
  const { base, lists, signal } = context;
  const bookmarkKey = searchKey(context);
  const list = createSearchList(context, {
    label: t("searchConversations"),
    path: () => "conversations/",
    firstSearch: linkedSearch || (readBookmark(bookmarkKey) ?? ""),
    /** @param {InboxEntry} entry */
    link: (entry, search) => conversationLink(base, entry, { search, showsScope: true }),
    onLoad,
  });
  const href = addressOf(base, { picksScope: true });
  const newChat = h("a", { class: "button primary", href }, icon("plus"), t("newChat"));
  const heading = h(
    "div",
    "bar",
    h("h2", {}, t("conversations")),
    h("div", "buttons", allTasksButton(context), newChat),
  );
  const inbox = h("div", "scroller", h("div", "inbox", heading, list.element));
  const element = h("div", "home", loadingScreen());
  /** @type {HTMLElement | undefined} */
  let scopePage;

  /**
   * Someone with no conversations yet gets the scope picker instead.
   * @param {{search: string, isEmpty: boolean}} outcome
   */
  function onLoad({ search, isEmpty }) {
    if (signal.aborted) return;
    const isNewcomer = isEmpty && !search;
    arrange(element, [isNewcomer ? (scopePage ??= createScopePage(context)) : inbox]);
    // Back from a hit returns to the hits.
    writeBookmark(bookmarkKey, search || null);
  }

  lists.subscribe(list.refresh, signal);
  list.reload();
  return element;
}
