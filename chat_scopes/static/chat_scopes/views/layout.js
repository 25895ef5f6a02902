import { arrange, h, morph } from "../dom.js";
import { addressOf, routeOf } from "../routes.js";
import { t } from "../strings.js";
import { button, icon, iconButton, onEscape } from "./controls.js";
import { createMenu } from "./menu.js";
import { conversationPicker, scopePicker } from "./pickers.js";

const SPOKEN_MS = 10_000;

/** The frame around whatever is shown: header, side panel and live region. @param {Context} context */
export function createLayout(context) {
  const { base, page, go } = context;
  const pageTitle = document.title;
  /** @type {Place | null} */
  let place = null;
  /** @type {ReturnType<typeof conversationPicker> | null} */
  let picker = null;
  const here = () => ({ kind: place?.kind, scopeId: `${place?.scope.id}` });
  const newChat = () => go({ ...here(), conversationId: null });
  const closeDrawer = () => setDrawer(false);

  const toggle = iconButton("conversations", "list", () => setDrawer(true));
  const titles = h("div", "titles");
  const menu = h("div");
  const header = h("div", "bar", toggle, titles, iconButton("newChat", "plus", newChat), menu);
  const main = h("div", "main");
  const side = h("nav", { class: "side", "aria-label": t("conversations") });
  const live = h("div", { class: "unseen", role: "status", "aria-atomic": "false" });
  const scrim = h("div", { class: "scrim", onclick: closeDrawer });
  const element = h(
    "div",
    page ? "chat page" : "chat",
    h("div", "frame", side, scrim, main),
    live,
    context.dialog.element,
  );

  /** @param {boolean} open */
  function setDrawer(open) {
    if (main.inert === open) return;
    main.inert = element.classList.toggle("drawer", open);
    if (open) picker?.refresh();
    (open ? side.querySelector("button") : toggle)?.focus();
  }

  /** @param {string} title */
  function setTitle(title) {
    const scope = place?.scope.title ?? "";
    morph(titles, [h("h2", { dir: "auto" }, title || scope), title && h("p", { dir: "auto" }, scope)]);
    if (page) document.title = title ? `${title} · ${pageTitle}` : pageTitle;
  }

  // Unless a new page has brought its own title.
  context.signal.addEventListener("abort", () => document.title.endsWith(` · ${pageTitle}`) && setTitle(""));
  onEscape(side, closeDrawer);
  element.onclick = (event) => {
    const link = /** @type {Element} */ (event.target).closest("a");
    const route = link && routeOf(base, link);
    if (!route || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const inPicker = picker?.element.contains(link);
    if (!inPicker && !page) return;
    event.preventDefault();
    go(inPicker ? { ...here(), ...route } : route);
  };

  return {
    element,
    refresh: () => picker?.refresh(),

    /** @param {Element} view */
    show(view, title = "") {
      closeDrawer();
      live.replaceChildren();
      menu.replaceChildren();
      setTitle(title);
      arrange(main, [place && header, view]);
    },

    /** @param {Place | null} next */
    setPlace(next) {
      const key = addressOf(base, here());
      place = next;
      if (!place) {
        picker = null;
        side.replaceChildren();
      } else if (!picker || key !== addressOf(base, here())) {
        picker = conversationPicker(context, place);
        const scopes = h("details", "scopes", h("summary", "", h("bdi", "", place.scope.title), icon("next")));
        scopes.ontoggle = () => scopes.children[1] ?? scopes.append(scopePicker(context));
        const top = h("div", "bar", button("newChat", newChat), iconButton("close", "close", closeDrawer));
        side.replaceChildren(...(page ? [scopes] : []), top, picker.element);
      }
      picker?.mark({ conversationId: place?.conversationId });
    },

    /** @param {Context} visit @param {Conversation} conversation */
    setConversation(visit, conversation) {
      /** @param {State} state @param {State} [previous] */
      function update({ conversationId, title, loaded }, previous) {
        if (conversationId && !menu.firstChild) menu.append(createMenu(visit, conversation, newChat));
        const same = previous && title === previous.title && loaded === previous.loaded;
        if (same && conversationId === previous.conversationId) return;
        picker?.mark({ conversationId, title });
        setTitle(title ?? (loaded ? t(conversationId ? "untitled" : "newChat") : ""));
      }
      update(conversation.state());
      conversation.listeners.add(update);
    },

    /** @param {string} text */
    announce(text) {
      const line = live.appendChild(h("p", "", text));
      setTimeout(() => line.remove(), SPOKEN_MS);
    },
  };
}
