// The lists from which a scope or a conversation is picked. They hold plain links, which the layout follows.

import { h, morph } from "../dom.js";
import { addressOf } from "../routes.js";
import { t } from "../strings.js";
import { button, ignoreDoubleClick } from "./controls.js";
import { conversationLink } from "./conversation-link.js";
import { icon } from "./icons.js";
import { createSearchList } from "./search-list.js";

/**
 * The scope picker as a whole page.
 * @param {Context} context
 * @param {Node} [wayBack]
 */
export function createScopePage(context, wayBack) {
  const picker = createScopePicker(context);
  picker.prepend(h("h2", {}, t("chooseScope")));
  picker.append(h("div", {}, allTasksButton(context)));
  if (wayBack) picker.prepend(wayBack);
  return h("div", "scroller", picker);
}

/**
 * The button that leads to the inbox.
 * @param {Context} context
 * @param {Node} [badge]
 */
export function inboxButton({ go }, badge) {
  // In the drawer, it appears where the drawer's button has just been clicked.
  const attributes = { type: "button", class: "to-inbox", onclick: ignoreDoubleClick(() => go({})) };
  return h("button", attributes, icon("previous"), t("allConversations"), badge);
}

/** @param {Context} context */
export function allTasksButton(context) {
  return button("allTasks", async () => {
    const module = await import("../lazy/task-list.js").catch(console.error);
    if (context.signal.aborted) return;
    if (module) module.showAllTasks(context);
    else context.dialog.show("allTasks", h("p", "stack", t("reloadNeeded")));
  });
}

/**
 * The current scope's name, which opens to the scope picker. The picker loads when it is first opened.
 * @param {Context} context
 * @param {Scope} scope
 */
export function createScopeSwitcher(context, scope) {
  const summary = h("summary", {}, h("bdi", {}, scope.title), icon("next"));
  const element = h("details", "scopes", summary);
  element.addEventListener("toggle", () => element.append(createScopePicker(context)), { once: true });
  return element;
}

/**
 * The user's scopes, with a tab for each kind if there are several.
 * @param {Context} context
 */
function createScopePicker(context) {
  const { kinds } = context.api.session();
  let chosenKind = kinds[0]?.kind;
  const tabs = h("div", { class: "tabs", role: "group", "aria-label": t("kinds") });
  const list = createSearchList(context, { label: t("search"), path: () => `${chosenKind}/scopes/`, link });

  /** @param {Scope} scope */
  function link({ id, title, subtitle, status }) {
    return h(
      "a",
      { href: addressOf(context.base, { kind: chosenKind, scopeId: String(id) }) },
      h("bdi", {}, title),
      subtitle && h("small", {}, h("bdi", {}, subtitle)),
      status && h("span", "badge", status),
    );
  }

  /** @param {Kind} kind */
  function tab({ kind, label }) {
    // Two kinds on one model have the same label.
    const isAmbiguous = kinds.some((other) => other.kind !== kind && other.label === label);
    const attributes = { "aria-pressed": String(kind === chosenKind), onclick: () => choose(kind) };
    return h("button", attributes, isAmbiguous ? `${label} (${kind})` : label);
  }

  /** @param {string} kind */
  function choose(kind) {
    chosenKind = kind;
    morph(tabs, kinds.map(tab));
    list.reload();
  }

  if (chosenKind) choose(chosenKind);
  return h("div", "picker", kinds.length > 1 && tabs, list.element);
}

/**
 * The user's conversations about one scope.
 * @param {Context} context
 * @param {Place} place
 */
export function createConversationPicker(context, { kind, scope }) {
  /** @type {{conversationId?: string | null, title?: string | null}} */
  let current = {};
  const list = createSearchList(context, {
    label: t("searchConversations"),
    path: () => "conversations/",
    filter: { kind, scopeId: String(scope.id) },
    link,
  });

  /** @param {InboxEntry} item */
  function isCurrent(item) {
    return item.conversationId === current.conversationId;
  }

  /**
   * @param {InboxEntry} item
   * @param {string} search
   */
  function link(item, search) {
    // The title from the socket is newer than the list's. It is saved on the item to outlast the visit.
    if (isCurrent(item)) item.title = current.title ?? item.title;
    return conversationLink(context, item, { search, isCurrent: isCurrent(item) });
  }

  /**
   * Mark the open conversation. The list is loaded again only if it lacks that one, so that later pages stay.
   * @param {typeof current} next
   */
  function setCurrent(next) {
    const hasMoved = next.conversationId !== current.conversationId;
    current = next;
    list.draw();
    if (hasMoved && !list.items().some(isCurrent)) list.reload();
  }

  return { element: list.element, refresh: list.refresh, setCurrent };
}
