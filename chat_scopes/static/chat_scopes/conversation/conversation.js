// One open conversation: its state, its socket, and what a person can do in it.
//
// Conversations share none of these, so a late frame or response can never reach the wrong one.

import { isNotFound, nextQuery } from "../network/api.js";
import { keepConnected } from "../network/socket.js";
import { scopePath } from "../routes.js";
import { browserTimeZone, t } from "../strings.js";
import { reduce } from "./reducer.js";
import { initialState, runningTurn } from "./state.js";

/** An id by which the server recognises a prompt that it gets twice. Plain HTTP has no `crypto.randomUUID`. */
export function newClientId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/**
 * @param {Context} context
 * @param {Memory} memory Names the conversation, and holds what was left undone when it was last open.
 */
export function openConversation({ api, socketPath, signal, pageContext }, memory) {
  const { kind, scopeId, conversationId, outbox: leftovers, edits } = memory;
  let state = initialState(conversationId, { outbox: leftovers, edits, stop: memory.stop });
  /** @type {Set<Listener>} */
  const listeners = new Set();
  let hasResent = false;

  const socket = keepConnected(`${socketPath}${kind}/`, api, signal, {
    beforeOpen,
    checkLogin,
    onOpen,
    onFrame,
    onDrop,
    onEnd: end,
  });

  // The state

  /** @param {Action} action */
  function dispatch(action) {
    if (signal.aborted) return;
    const previous = state;
    const next = reduce(previous, action);
    if (next === previous) return;
    state = next;
    for (const listener of listeners) listener(next, previous, action);
  }

  /**
   * Call `listener` after each change. Returns a function that unsubscribes it.
   * @param {Listener} listener
   */
  function subscribe(listener) {
    listeners.add(listener);
    return () => listeners.delete(listener);
  }

  /** @param {Partial<State>} values */
  function set(values) {
    dispatch({ type: "set", values });
  }

  /** @param {Ending} why */
  function end(why) {
    dispatch({ type: "end", why });
  }

  // The socket

  /**
   * @param {string} type
   * @param {object} [fields]
   * @returns {boolean} False if there is no open socket.
   */
  function sendFrame(type, fields) {
    return socket.send({ type, scopeId, conversationId: state.conversationId, ...fields });
  }

  /** @returns {boolean} False in a new chat, which has nothing to replay, or with no open socket. */
  function requestReplay() {
    return state.conversationId ? sendFrame("load_conversation") : false;
  }

  function sendStop() {
    sendFrame("force_unlock", { reason: "Stopped by the user" });
  }

  async function beforeOpen() {
    await api.checkSession();
    markSendingAsUnknown();
    for (const { clientId } of promptsThatAre("unknown")) await checkDelivery(clientId);
  }

  /** The server has refused the socket's login. If the browser's is good, what was refused with it goes again. */
  async function checkLogin() {
    await api.checkSession();
    for (const { clientId } of promptsThatAre("sending")) {
      hasResent = true;
      setDelivery(clientId, "waiting");
    }
  }

  function onOpen() {
    // Where there is a replay, its end is what brings the conversation back online.
    if (!requestReplay()) dispatch({ type: "online" });
    sendWaitingPrompts();
  }

  function onDrop() {
    markSendingAsUnknown();
    set({ offline: true });
  }

  /** @param {Action} frame */
  function onFrame(frame) {
    const isRefusal = frame.type === "error" && !frame.workflowId;
    if (frame.type === "chat_closed") {
      end(frame.status === "removed" ? "denied" : "deleted");
    } else if (isRefusal && frame.status === "access_denied") {
      onDenied(frame.clientId);
    } else if (isRefusal && frame.status === "unavailable") {
      socket.reconnect();
    } else if (isRefusal && frame.clientId) {
      setDelivery(frame.clientId, "unsent", frame);
    } else if (isRefusal && frame.status === "rate_limited") {
      socket.reconnect(); // Too many tabs were loading at once. This one tries again after the backoff.
    } else {
      applyFrame(frame);
    }
  }

  /**
   * A prompt is also denied if one of its files has expired, and that must not cost the user what they typed.
   * @param {string} clientId
   */
  function onDenied(clientId) {
    if (state.outbox.some((prompt) => prompt.clientId === clientId && prompt.files?.length)) {
      setDelivery(clientId, "unsent", { type: "error", message: t("fileGone") });
      api
        .get(state.conversationId ? path() : scopePath(kind, scopeId))
        .catch((error) => isNotFound(error) && end("denied"));
    } else {
      end("denied");
    }
  }

  /** @param {Action} frame */
  function applyFrame(frame) {
    const wasNewChat = !state.conversationId;
    dispatch(frame);
    // If the server already had a first prompt that we sent again, it joins us to that conversation with no replay.
    if (wasNewChat && hasResent) requestReplay();
    if (frame.type === "history_complete") {
      // The replay shows that the turn still runs, so its stop was pressed offline or got lost.
      if (state.stop) sendStop();
      sendWaitingPrompts();
    }
  }

  // The outbox

  /** @param {Delivery} delivery */
  function promptsThatAre(delivery) {
    return state.outbox.filter((prompt) => prompt.delivery === delivery);
  }

  /**
   * @param {string} clientId
   * @param {Delivery} delivery
   * @param {Action} [problem] The error frame that refused the prompt.
   */
  function setDelivery(clientId, delivery, problem) {
    dispatch({ type: "delivery", clientId, delivery, problem });
  }

  function sendWaitingPrompts() {
    for (const { clientId, content, files, page, toAgent, model } of promptsThatAre("waiting")) {
      // A prompt written after a stop must not overtake it, so it waits for the replay, after which the stop goes first.
      const waitsForStop = (state.offline || !state.loaded) && state.stop?.writtenBefore.includes(clientId) === false;
      if (waitsForStop) continue;
      const ids = files?.map(({ id }) => id);
      const wasSent = sendFrame("message", {
        clientId,
        content,
        files: ids,
        context: page,
        toAgent,
        model,
        timeZone: browserTimeZone(),
      });
      if (wasSent) setDelivery(clientId, "sending");
    }
  }

  /** A prompt that was on its way when its socket closed may or may not have arrived. */
  function markSendingAsUnknown() {
    for (const { clientId } of promptsThatAre("sending")) setDelivery(clientId, "unknown");
  }

  /**
   * Ask the server whether it has stored a prompt.
   * @param {string} clientId
   */
  async function checkDelivery(clientId) {
    let stored;
    try {
      stored = await api.get(`sent/?clientId=${clientId}`);
    } catch (error) {
      if (!isNotFound(error)) throw error;
      setDelivery(clientId, "unsent");
      return;
    }
    // A prompt that an earlier new chat left behind has created a conversation of its own, which is not this one.
    const belongsElsewhere = !state.conversationId && leftovers.some((prompt) => prompt.clientId === clientId);
    if (belongsElsewhere) {
      discard(clientId);
    } else {
      dispatch({ type: "delivery", clientId, delivery: "stored", conversationId: stored.conversationId });
    }
  }

  // What a person can do

  /**
   * The page's context, unless the user has removed that from the composer.
   * @param {(error: unknown) => void} [report]
   */
  function currentPage(report) {
    const page = pageContext(report);
    return JSON.stringify(page) === state.droppedPage ? null : page;
  }

  /**
   * Send a prompt, now or once there is a connection.
   * @param {string} content
   * @param {object} [extras]
   * @param {FileInfo[]} [extras.files]
   * @param {object | null} [extras.page] Kept with the prompt, since the page may have changed by the time that is sent.
   * @param {boolean} [extras.toAgent] False makes it a note to the other members.
   * @param {string | null} [extras.model]
   * @returns {boolean} False if it is too long, and so should stay in the composer.
   */
  function send(content, { files, page = currentPage(), toAgent = true, model = state.model } = {}) {
    const limit = api.session().maxMessageCharacters;
    // The server counts code points. `length` counts UTF-16 units, which is quicker and never gives fewer.
    if (content.length > limit && [...content].length > limit) {
      set({ notice: { status: "too_large", message: t("tooLong", { count: limit }) } });
      return false;
    }
    const prompt = { clientId: newClientId(), content, files, page, toAgent, model, delivery: "waiting" };
    dispatch({ type: "compose", prompt });
    sendWaitingPrompts();
    return true;
  }

  /** @param {string} clientId */
  function resend(clientId) {
    hasResent = true;
    setDelivery(clientId, "waiting");
    sendWaitingPrompts();
  }

  /** @param {string} clientId */
  function discard(clientId) {
    dispatch({ type: "discard", clientId });
  }

  function stop() {
    const turn = runningTurn(state);
    if (!turn) return;
    set({ stop: { turn, writtenBefore: state.outbox.map((prompt) => prompt.clientId) } });
    sendStop();
  }

  /** Have the running turn end at its next step, so that the queued prompts are answered with all that it has found. */
  function steer() {
    return act("steer/", { model: state.model });
  }

  /**
   * Ask for a change. Its error, or none, takes the place of the last one.
   * @param {string} method
   * @param {string} subpath Below the conversation's path.
   * @param {object} [body]
   * @returns {Promise<boolean>} Whether the server accepted it.
   */
  async function request(method, subpath, body) {
    dismissNotice();
    try {
      await api.request(method, path(subpath), body);
      return true;
    } catch (error) {
      showError(error);
      return false;
    }
  }

  /**
   * Take back a queued prompt. It leaves the transcript by a frame.
   * @param {number} messageId
   */
  function withdraw(messageId) {
    return request("DELETE", `messages/${messageId}/`);
  }

  /**
   * Ask for a change such as a retry or an edit, one at a time. Its result comes over the socket.
   * @param {string} subpath Below the conversation's path.
   * @param {object} [body]
   * @returns {Promise<boolean>} Whether the server accepted it.
   */
  async function act(subpath, body = {}) {
    if (state.acting) return false;
    set({ acting: true });
    const wasAccepted = await request("POST", subpath, body);
    set({ acting: false });
    return wasAccepted;
  }

  async function loadEarlier() {
    const { epoch, before: cursor } = state;
    try {
      const page = await api.get(path(`messages/?before=${encodeURIComponent(cursor ?? "")}`));
      const before = new URLSearchParams(nextQuery(page) ?? "").get("before");
      dispatch({ type: "page", epoch, cursor, before, results: page.results });
    } catch (error) {
      if (epoch === state.epoch) showError(error);
    }
  }

  /** @param {Problem} error A request's. */
  function showError(error) {
    // A 404 may be about one message or call, or about the whole conversation. A replay shows which.
    if (isNotFound(error)) requestReplay();
    set({ notice: error });
  }

  function dismissNotice() {
    set({ notice: null });
  }

  /** The conversation's path in the REST API, or a path below it. */
  function path(subpath = "") {
    return `conversations/${state.conversationId}/${subpath}`;
  }

  return {
    memory,
    state: () => state,
    subscribe,
    dispatch,
    path,
    currentPage,
    send,
    resend,
    discard,
    stop,
    steer,
    request,
    withdraw,
    act,
    loadEarlier,
    showError,
    dismissNotice,
  };
}
