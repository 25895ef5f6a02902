// Navigation: decides which view the element shows.
//
// Showing one route is a visit. Each visit has an abort signal, and all that it starts (a socket, timers, listeners)
// ends with that signal.

import { reportEvents } from "./conversation/events.js";
import { deliverInBackground, forgetAll, forgetLost, openInBackground, resume } from "./conversation/keeping.js";
import { trackReading } from "./conversation/reading.js";
import { createListUpdates, watchMarkedCount } from "./list-updates.js";
import { allMemories, forgetAllBut, recall, scopeKey, writeBookmark } from "./memory.js";
import { createApi, isNotFound } from "./network/api.js";
import { createBackoff } from "./network/backoff.js";
import { checkLoginWhenShown, listenForSignOut } from "./network/login-watch.js";
import { resolvePlace } from "./places.js";
import { addressOf, newChatRoute, routeOf } from "./routes.js";
import { t } from "./strings.js";
import { createChat } from "./views/chat.js";
import { createDialog } from "./views/dialog.js";
import { createInbox } from "./views/inbox.js";
import { createLayout } from "./views/layout.js";
import { createScopePage, inboxButton } from "./views/pickers.js";
import {
  endedScreen,
  importFailedScreen,
  loadingScreen,
  reconnectingScreen,
  signedOutScreen,
} from "./views/screens.js";

/**
 * Start the app, and return its root element.
 * @param {Settings} settings
 * @param {Route} embeddedRoute What the element's attributes ask for. The full page follows its address instead.
 * @param {AbortSignal} lifetime
 */
export function createApp(settings, embeddedRoute, lifetime) {
  const { base, isFullPage } = settings;
  /** @type {Context} */
  const app = {
    ...settings,
    api: createApi(base, () => showEnding("signedOut")),
    dialog: createDialog(),
    lists: createListUpdates(base, lifetime),
    signal: lifetime,
    go,
    reopen: (memory) => (lifetime.aborted ? null : openInBackground(app, memory)),
    emit,
    announce: (text) => layout.announce(text),
  };
  const layout = createLayout(app);
  let visit = new AbortController();
  /** @type {Place | null} */
  let place = null;
  /**
   * The ids of the conversations that were deleted while they were open. The tab's history may still lead to them.
   * @type {Set<string | null | undefined>}
   */
  const deleted = new Set();

  /**
   * Dispatch a DOM event that names the current place.
   * @param {string} name
   * @param {object} [detail]
   */
  function emit(name, detail) {
    return settings.emit(name, {
      kind: place?.kind,
      scopeId: place?.scope.id,
      conversationId: place?.conversationId,
      ...detail,
    });
  }

  function endVisit() {
    visit.abort();
    visit = new AbortController();
    app.dialog.close();
    settings.setControls(null);
  }

  /**
   * Go where the user has asked to go.
   * @param {Route} route
   */
  function go(route) {
    const address = addressOf(base, route);
    if (isFullPage && isAtDeletedConversation()) {
      history.replaceState(null, "", address);
    } else if (isFullPage && address !== location.pathname + location.search) {
      history.pushState(null, "", address);
    }
    startVisit(route, { takeFocus: true });
  }

  function isAtDeletedConversation() {
    return deleted.has(routeOf(base, location)?.conversationId);
  }

  function followAddress() {
    if (isAtDeletedConversation()) history.replaceState(null, "", base);
    startVisit(routeOf(base, location) ?? {}, { takeFocus: true });
  }

  /**
   * Ask the server what the route means, until it answers, and show that.
   * @param {Route} route
   * @param {{takeFocus: boolean}} options
   */
  function startVisit(route, { takeFocus }) {
    endVisit();
    const { signal } = visit;
    const context = { ...app, signal };
    const backoff = createBackoff(signal, attempt);
    // Attempts can overlap, as when the network comes back during one. The first to succeed wins.
    let hasArrived = false;
    const isOver = () => hasArrived || signal.aborted;

    async function attempt() {
      if (isOver()) return;
      let found;
      try {
        found = await resolvePlace(context, route, place);
      } catch (error) {
        if (!isOver()) handleFailure(error);
        return;
      }
      if (isOver()) return;
      hasArrived = true;
      showPlace(context, route, found, takeFocus);
    }

    /** @param {unknown} error */
    function handleFailure(error) {
      if (isNotFound(error)) {
        for (const memory of allMemories()) {
          if (isAbout(route, memory)) forgetLost(app, memory);
        }
        showEnding("denied");
      } else {
        layout.show(reconnectingScreen());
        backoff.tryLater();
      }
    }

    layout.show(loadingScreen());
    backoff.tryNow();
  }

  /**
   * @param {Context} context
   * @param {Route} route
   * @param {Place | null} found
   * @param {boolean} takeFocus
   */
  function showPlace(context, route, found, takeFocus) {
    place = found;
    // Someone else may have used this tab, and signed out on a page with no chat.
    forgetAllBut(app.api.session().user);
    layout.setPlace(place);
    if (isFullPage) watchMarkedCount(context, layout.setMarkedCount);
    /** @type {Controls} */
    let controls = {};
    if (!place) {
      layout.show(homeView(context, route));
    } else if (place.task) {
      showTaskEditor(context, place, place.task);
    } else {
      controls = showConversation(context, place, takeFocus);
    }
    checkLoginWhenShown(context);
    if (!place || place.task) listenForSignOut(context, showEnding);
    deliverInBackground(app);
    if (!context.signal.aborted) emit("conversation-changed");
    // A listener may have moved the chat elsewhere.
    if (!context.signal.aborted) settings.setControls(controls);
  }

  /**
   * What a route with no scope shows.
   * @param {Context} context
   * @param {Route} route
   */
  function homeView(context, { picksScope, search = "" }) {
    if (!isFullPage) return createScopePage(context);
    return picksScope ? createScopePage(context, inboxButton(context)) : createInbox(context, search);
  }

  /**
   * @param {Context} context
   * @param {Place} here
   * @param {Task} task
   */
  async function showTaskEditor(context, here, task) {
    const module = await import("./lazy/task-editor.js").catch(console.error);
    if (context.signal.aborted) return;
    const onGone = () => showEnding("denied");
    const view = module ? module.createTaskEditor(context, here, task, onGone) : importFailedScreen();
    layout.show(view, t("task"));
  }

  /**
   * @param {Context} context
   * @param {Place} here
   * @param {boolean} takeFocus
   * @returns {Controls}
   */
  function showConversation(context, here, takeFocus) {
    const bookmarkKey = scopeKey(context, here.kind, here.scope.id);
    const memory = recall(context, here);
    const conversation = resume(context, memory);
    const chat = createChat(context, conversation, here, memory, layout.headerPlace);

    /**
     * A new chat gets its id from the server with its first prompt.
     * @param {string | null} conversationId
     */
    function adoptId(conversationId) {
      here.conversationId = conversationId;
      if (isFullPage) {
        history.replaceState(null, "", addressOf(base, here));
      } else {
        writeBookmark(bookmarkKey, conversationId);
      }
      emit("conversation-changed");
    }

    /** @type {Listener} */
    function onChange(state, _previous, action) {
      if (state.ended) {
        showEnding(state.ended);
        return;
      }
      // While a new chat's first prompt is on its way, it has no bookmark. A reload then opens the latest conversation,
      // which is the one that the prompt created.
      if (!isFullPage && action.type === "delivery") {
        const isOnItsWay = state.outbox.some(({ delivery }) => delivery === "sending" || delivery === "unknown");
        writeBookmark(bookmarkKey, state.conversationId ?? (isOnItsWay ? null : ""));
      }

      if (state.conversationId !== here.conversationId) adoptId(state.conversationId);
    }

    if (!isFullPage) writeBookmark(bookmarkKey, here.conversationId ?? "");
    layout.show(chat.element);
    layout.setConversation(context, conversation);
    if (takeFocus) chat.focus();
    conversation.subscribe(onChange);
    // After `onChange`, so that the first turn's events already have the new conversation's id.
    reportEvents(conversation, emit, app.announce);
    trackReading(context, conversation, chat.element);
    return { ...chat.controls, newChat: () => go(newChatRoute(here)) };
  }

  /**
   * Take all that is private off the page, and say why.
   * @param {Ending} ending
   */
  function showEnding(ending) {
    if (lifetime.aborted) return;
    endVisit();
    if (ending === "signedOut") {
      forgetAll();
      // The Sign in link leads back to this address, and someone else may follow it.
      if (isFullPage) history.replaceState(null, "", location.pathname);
    } else {
      deliverInBackground(app);
    }
    if (ending === "deleted" && place?.conversationId) deleted.add(place.conversationId);
    layout.setMarkedCount("");
    if (isFullPage && ending !== "signedOut") watchMarkedCount({ ...app, signal: visit.signal }, layout.setMarkedCount);
    const wayOut = routeAfter(ending);
    const screen = ending === "signedOut" ? signedOutScreen(settings.loginUrl) : endedScreen(ending, () => go(wayOut));

    // The side panel lists the conversation's title, so it is emptied even where the scope stays.
    layout.setPlace(null);
    place = ending === "deleted" && place ? { ...place, conversationId: null } : null;
    layout.setPlace(place);
    layout.show(screen);
    layout.announce(t(`ended.${ending}`));
    settings.setControls(ending === "signedOut" ? {} : { newChat: () => go(wayOut) });
    emit("conversation-changed");
  }

  /**
   * Where "New chat" leads after an ending.
   * @param {Ending} ending
   * @returns {Route}
   */
  function routeAfter(ending) {
    // The scope itself may be lost, so the full page offers the scope picker.
    if (ending === "denied" && isFullPage) return { picksScope: true };
    return place ? newChatRoute(place) : { ...embeddedRoute, conversationId: null };
  }

  lifetime.addEventListener("abort", endVisit);
  if (isFullPage) {
    addEventListener("popstate", followAddress, { signal: lifetime });
    followAddress();
  } else {
    startVisit(embeddedRoute, { takeFocus: false });
  }
  return layout.element;
}

/**
 * Whether a memory is of the conversation or the task that a route names or, if it names none, of its scope.
 * @param {Route} route
 * @param {Memory} memory
 */
function isAbout({ kind, scopeId, taskId, conversationId = taskId }, memory) {
  if (conversationId) return memory.conversationId === conversationId;
  return memory.kind === kind && memory.scopeId === scopeId;
}
