import { createApi, isMissing } from "./network/api.js";
import { createBackoff } from "./network/socket.js";
import { openConversation } from "./conversation/conversation.js";
import { h } from "./dom.js";
import { watch } from "./conversation/events.js";
import { bookmark, memories, recall } from "./memory.js";
import { addressOf, resolve, routeOf, scopeKey, scopePath } from "./routes.js";
import { t } from "./strings.js";
import { createChat } from "./views/chat.js";
import { button, createDialog } from "./views/controls.js";
import { createLayout } from "./views/layout.js";
import { scopePicker } from "./views/pickers.js";
import { taskEditor } from "./lazy/task-editor.js";

/**
 * Decides what the element shows. Each route is one visit, and all that a visit started ends with it.
 * @param {Settings} settings @param {Route} embedded @param {AbortSignal} life
 */
export function createApp(settings, embedded, life) {
  const { base, page } = settings;
  const api = createApi(base, () => end("signedOut"));
  /** @type {Context} */
  const app = { ...settings, api, dialog: createDialog(), signal: life, go, announce: (text) => layout.announce(text) };
  const layout = createLayout(app);
  let visit = new AbortController();
  /** @type {Place | null} */
  let place = null;

  /** @param {string} name @param {object} [detail] */
  const emit = (name, detail) =>
    settings.emit(name, {
      kind: place?.kind,
      scopeId: place?.scope.id,
      conversationId: place?.conversationId,
      ...detail,
    });

  function leave() {
    visit.abort();
    visit = new AbortController();
    app.dialog.close();
    return visit.signal;
  }

  /** @param {Route} route */
  function go(route) {
    const address = addressOf(base, route);
    if (page && address !== location.pathname + location.search) history.pushState(null, "", address);
    open(route, true);
  }

  /** @param {Route} route */
  function open(route, chosen = false) {
    const signal = leave();
    const context = { ...app, signal };
    let entered = false;
    layout.show(h("p", "screen late", t("loading")));
    const backoff = createBackoff(signal, async () => {
      if (entered) return;
      let found;
      try {
        found = await resolve(context, route, place);
      } catch (error) {
        if (signal.aborted || entered) return;
        if (isMissing(error)) return end("denied");
        layout.show(h("p", "screen", t("reconnecting")));
        return backoff.later();
      }
      if (signal.aborted || entered) return;
      entered = true;
      layout.setPlace((place = found));
      if (!place) layout.show(h("div", "scroller", scopePicker(context, h("h2", "", t("chooseScope")))));
      else if (place.task) layout.show(taskEditor(context, place.task, () => end("denied")), t("task"));
      else enter(context, place, chosen);
      if (!signal.aborted) emit("conversation-changed");
    });
    backoff.now();
  }

  /** @param {Context} context @param {Place} here @param {boolean} chosen */
  function enter(context, here, chosen) {
    const key = scopeKey(context, scopePath(here.kind, here.scope.id));
    const memoryKey = () => `${key} ${here.conversationId}`;
    const memory = recall(memoryKey());
    const conversation = openConversation(context, here, memory.outbox);
    const chat = createChat(context, conversation, here.scope, memory);
    if (!page) bookmark(key, here.conversationId ?? "");
    layout.show(chat.element);
    layout.setConversation(context, conversation);
    if (chosen || page) chat.focus();

    conversation.listeners.add((state, previous, action) => {
      memory.outbox = state.outbox;
      if (state.ended) {
        memories.delete(memoryKey());
        return end(state.ended);
      }
      // A reload before the first prompt is acknowledged finds its conversation as the latest.
      if (!page && action.type === "compose") bookmark(key, state.conversationId);
      if (state.conversationId !== here.conversationId) {
        memories.delete(memoryKey());
        here.conversationId = state.conversationId;
        recall(memoryKey(), memory);
        if (page) history.replaceState(null, "", addressOf(base, here));
        else bookmark(key, here.conversationId);
        emit("conversation-changed");
      } else if (previous.turn && !state.turn) layout.refresh();
    });
    // Second, so that the first turn's events already name the new conversation.
    watch(conversation, emit, app.announce);
  }

  /** Take all that is private off the page, and say why. @param {Ending} why */
  function end(why) {
    if (life.aborted) return;
    leave();
    const home = place ? { kind: place.kind, scopeId: `${place.scope.id}` } : embedded;
    const login = new URL(settings.login, location.href);
    login.searchParams.set("next", location.pathname + location.search);
    if (why === "signedOut") memories.clear();
    const next =
      why === "signedOut"
        ? h("a", { class: "button primary", href: login }, t("signIn"))
        : button("newChat", () => go({ ...(why === "denied" && page ? {} : home), conversationId: null }), "primary");
    layout.setPlace(null); // The list holds the title too.
    layout.setPlace((place = why === "deleted" && place ? { ...place, conversationId: null } : null));
    layout.show(h("div", "screen", h("p", "", t(`ended.${why}`)), next));
    layout.announce(t(`ended.${why}`));
    emit("conversation-changed");
  }

  life.addEventListener("abort", leave);
  if (page) addEventListener("popstate", () => open(routeOf(base, location) ?? {}), { signal: life });
  open(page ? (routeOf(base, location) ?? {}) : embedded);
  return layout.element;
}
