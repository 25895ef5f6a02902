// The full page's first view: the user's conversations about all scopes, and one search through them.

import { arrange, h } from "../dom.js";
import { readBookmark, searchKey, writeBookmark } from "../memory.js";
import { addressOf } from "../routes.js";
import { t } from "../strings.js";
import { conversationLink } from "./conversation-link.js";
import { icon } from "./icons.js";
import { allTasksButton, createScopePage } from "./pickers.js";
import { importFailedScreen, loadingScreen } from "./screens.js";
import { createSearchList } from "./search-list.js";

/**
 * @param {Context} context
 * @param {string} linkedSearch What a link to the inbox asks for.
 */
export function createInbox(context, linkedSearch) {
  const { base, lists, signal } = context;
  const bookmarkKey = searchKey(context);
  const placeKey = `${bookmarkKey} place`;
  /**
   * Where the user was in the list when they left it, until they are there again.
   * @type {{pages: number, top: number, href?: string} | null}
   */
  let leftAt = JSON.parse(readBookmark(placeKey) ?? "null");
  const list = createSearchList(context, {
    label: t("searchConversations"),
    path: () => "conversations/",
    firstSearch: linkedSearch || (readBookmark(bookmarkKey) ?? ""),
    /** @param {InboxEntry} entry */
    link: (entry, search) => conversationLink(context, entry, { search, showsScope: true }),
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
  const approvals = h("div");
  const loadingApprovals = context.api.session().kinds.some((kind) => kind.approvers) && loadApprovals();
  const inbox = h("div", "scroller", h("div", "inbox", approvals, heading, list.element));
  const element = h("div", "home", loadingScreen());
  /** @type {HTMLElement | undefined} */
  let scopePage;

  async function loadApprovals() {
    const module = await import("../lazy/team/approvals.js").catch(() => approvals.append(importFailedScreen()));
    await module?.showApprovals(context, approvals, () => scopePage && list.refresh());
  }

  /**
   * Someone with no conversations yet, and nothing to approve, gets the scope picker instead.
   * @param {{search: string, isEmpty: boolean}} outcome
   */
  async function onLoad({ search, isEmpty }) {
    if (loadingApprovals) await loadingApprovals; // They are above the list, which should not move once it shows.
    if (signal.aborted) return;
    const isNewcomer = isEmpty && !search && !approvals.firstChild;
    arrange(element, [isNewcomer ? (scopePage ??= createScopePage(context)) : inbox]);
    // Back from a hit returns to the hits.
    writeBookmark(bookmarkKey, search || null);
    if (!leftAt || list.items().length === 0) return;
    inbox.scrollTop = leftAt.top;
    [...inbox.querySelectorAll("a")].find((link) => link.href === leftAt?.href)?.focus({ preventScroll: true });
    leftAt = null;
  }

  /** @param {Event} event A scroll, or a click that may open a row. */
  function rememberPlace({ target }) {
    if (signal.aborted) return;
    const href = /** @type {Element} */ (target).closest("a")?.href;
    writeBookmark(placeKey, JSON.stringify({ pages: list.pages(), top: inbox.scrollTop, href }));
  }

  lists.subscribe(list.refresh, signal);
  inbox.onscroll = rememberPlace;
  inbox.onclick = rememberPlace;
  inbox.oninput = () => {
    leftAt = null;
  };
  list.reload(leftAt?.pages);
  return element;
}
