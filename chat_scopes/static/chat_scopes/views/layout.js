// The frame around every view: the header, the side panel, and the live region that screen readers listen to.

import { arrange, h, morph } from "../dom.js";
import { newChatRoute, routeOf, scopeLinkTarget } from "../routes.js";
import { t } from "../strings.js";
import { button, iconButton, onEscape } from "./controls.js";
import { keepFocus } from "./focus.js";
import { createMenu } from "./menu.js";
import { createConversationPicker, createScopeSwitcher, inboxButton } from "./pickers.js";

/** How long an announcement stays in the live region. */
const ANNOUNCEMENT_MS = 10_000;

/** @param {Context} context */
export function createLayout(context) {
  const { base, isFullPage, go } = context;
  const hostTitle = document.title;
  /** @type {Place | null} */
  let place = null;
  /** @type {ReturnType<typeof createConversationPicker> | null} */
  let picker = null;
  /** What we last wrote to `document.title`. */
  let tabTitle = hostTitle;

  const drawerButton = iconButton("conversations", "list", openDrawer);
  const countBadge = h("span", { class: "badge count", hidden: true });
  const titles = h("slot", { name: "header" });
  const headerPlace = h("div");
  const menuHolder = h("div");
  const header = h(
    "div",
    { class: "bar", part: "header" },
    drawerButton,
    h("div", "titles", titles),
    headerPlace,
    iconButton("newChat", "plus", startNewChat),
    menuHolder,
  );
  const main = h("div", "main");
  const side = h("nav", { class: "side", part: "sidebar", "aria-label": t("conversations") });
  const scrim = h("div", { class: "scrim", onclick: closeDrawer });
  const liveRegion = h("div", { class: "unseen", role: "status", "aria-atomic": "false" });
  const frame = h("div", "frame", side, scrim, main);
  const element = h(
    "div",
    { class: isFullPage ? "chat page" : "chat", part: "frame" },
    frame,
    liveRegion,
    context.dialog.element,
  );

  function startNewChat() {
    if (place) go(newChatRoute(place));
  }

  function openDrawer() {
    if (main.inert) return;
    main.inert = true;
    element.classList.add("drawer");
    picker?.refresh();
    side.querySelector("button")?.focus();
  }

  function closeDrawer() {
    if (!main.inert) return;
    main.inert = false;
    element.classList.remove("drawer");
    drawerButton.focus();
  }

  /** A list in a closed drawer is left alone, since opening the drawer loads it. */
  function refreshListIfShown() {
    if (side.checkVisibility()) picker?.refresh();
  }

  /**
   * Show a title in the header, over the scope's name. It stays out of the tab's title, which the browser's history
   * keeps after a sign-out.
   * @param {string} title With "", the scope's name is the heading.
   */
  function setTitle(title) {
    const heading = h("h2", { dir: "auto" }, title || scopeName());
    morph(titles, [heading, title && h("p", { dir: "auto" }, scopeName())]);
  }

  /** The scope's name, as a link if the scope has a page. */
  function scopeName() {
    if (!place) return "";
    const href = scopeLinkTarget(place.scope);
    return href ? h("a", { href }, place.scope.title) : place.scope.title;
  }

  /** @param {string} count How many conversations are unread or waiting, or "" if none is. */
  function setMarkedCount(count) {
    countBadge.textContent = count;
    countBadge.hidden = !count;
    drawerButton.classList.toggle("has-marks", Boolean(count));
    if (!isFullPage) return;
    document.title = count ? `(${count}) ${hostTitle}` : hostTitle;
    tabTitle = document.title;
  }

  /** Give the tab its title back, unless another page has set its own by now, as Turbo does. */
  function restoreHostTitle() {
    if (isFullPage && document.title === tabTitle) document.title = hostTitle;
  }

  /**
   * Follow a link to one of the chat's pages without loading a page. An embedded chat does so only for its list of
   * conversations, and lets other links lead to the full page. The host may take over any other link into its site.
   * @param {MouseEvent} event
   */
  function followLink(event) {
    // Not from `target`, which hides a link in a card's shadow root.
    const link = event.composedPath().find((node) => node instanceof HTMLAnchorElement);
    if (!link || event.defaultPrevented || !replacesThisPage(link, event)) return;

    const route = routeOf(base, link);
    if (route && place && picker?.element.contains(link)) {
      event.preventDefault();
      // Naming the scope saves the request that would look it up.
      go({ ...newChatRoute(place), ...route });
    } else if (route && isFullPage) {
      event.preventDefault();
      go(route);
    } else if (!context.emit("navigate", { url: link.pathname + link.search + link.hash })) {
      event.preventDefault();
    }
  }

  /**
   * Put a view in the frame, in place of the last one.
   * @param {Element} view
   */
  function show(view, title = "") {
    closeDrawer();
    liveRegion.replaceChildren();
    headerPlace.replaceChildren();
    menuHolder.replaceChildren();
    setTitle(title);
    arrange(main, [place && header, view]);
  }

  /**
   * Make the side panel show a place. Within one scope it keeps its list, with its search and its later pages.
   * @param {Place | null} next
   */
  function setPlace(next) {
    const previous = place;
    place = next;
    if (!next) {
      picker = null;
      side.replaceChildren();
      return;
    }
    if (!previous || !isSameScope(previous, next)) fillSidePanel(next);
    picker?.setCurrent({ conversationId: next.conversationId });
  }

  /** @param {Place} next */
  function fillSidePanel(next) {
    picker = createConversationPicker(context, next);
    const buttons = h("div", "bar", button("newChat", startNewChat), iconButton("close", "close", closeDrawer));
    side.replaceChildren(buttons, picker.element);
    if (isFullPage) side.prepend(inboxButton(context, countBadge), createScopeSwitcher(context, next.scope));
  }

  /**
   * Keep the header and the side panel in step with the open conversation.
   * @param {Context} visitContext Its signal aborts when the conversation is left.
   * @param {Conversation} conversation
   */
  function setConversation(visitContext, conversation) {
    /** @param {State} state */
    function draw(state) {
      const { conversationId, title } = state;
      if (conversationId && !menuHolder.firstChild) {
        menuHolder.append(createMenu(visitContext, conversation, startNewChat));
      }
      picker?.setCurrent({ conversationId, title });
      setTitle(headingOf(state));
    }

    draw(conversation.state());
    conversation.subscribe((state, previous) => {
      const hasChanged =
        state.conversationId !== previous.conversationId ||
        state.title !== previous.title ||
        state.loaded !== previous.loaded;
      if (hasChanged) draw(state);
    });
  }

  /** @param {string} text */
  function announce(text) {
    const line = h("p", {}, text);
    liveRegion.append(line);
    setTimeout(() => line.remove(), ANNOUNCEMENT_MS);
  }

  context.signal.addEventListener("abort", restoreHostTitle);
  context.lists.subscribe(refreshListIfShown, context.signal);
  keepFocus(element, main);
  onEscape(side, closeDrawer);
  element.onclick = followLink;
  return { element, headerPlace, show, setPlace, setConversation, setMarkedCount, announce };
}

/**
 * Whether a click on a link would load a page of this site in this tab.
 * @param {HTMLAnchorElement} link
 * @param {MouseEvent} event
 */
function replacesThisPage(link, { ctrlKey, metaKey, shiftKey, altKey }) {
  const opensElsewhere = ctrlKey || metaKey || shiftKey || altKey || link.target || link.hasAttribute("download");
  return link.origin === location.origin && !opensElsewhere;
}

/**
 * @param {Place} one
 * @param {Place} other
 */
function isSameScope(one, other) {
  return one.kind === other.kind && String(one.scope.id) === String(other.scope.id);
}

/** @param {State} state */
function headingOf({ conversationId, title, loaded }) {
  if (title !== null) return title;
  if (!loaded) return "";
  return conversationId ? t("untitled") : t("newChat");
}
