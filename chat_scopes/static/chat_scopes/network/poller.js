// Stands in for a WebSocket on a site that has none. Frames go out as REST requests, and come in from the poll route.

import { isNotFound, isUnauthorized } from "./api.js";

/** How often the login is checked while there is no conversation to poll. */
const LOGIN_CHECK_MS = 5000;

/**
 * @param {URL} socketUrl It ends in the kind.
 * @param {Context["api"]} api
 * @returns {Socket}
 */
export function openPoller(socketUrl, api) {
  const kind = socketUrl.pathname.split("/").at(-2);
  const writes = api.openWrites();
  /**
   * What is followed. It is replaced to start anew, so that a poll on its way can tell that it is outdated.
   * @type {{conversationId?: string, after?: string}}
   */
  let place = {};
  let timer = 0;
  let isPolling = false;
  /** Whether something has changed since the last poll set out. */
  let isBehind = false;
  /** Frames are handled one at a time and in order, as on a socket. */
  let queue = Promise.resolve();

  const socket = {
    /** @type {number} */
    readyState: WebSocket.CONNECTING,
    /** @type {Socket["onopen"]} */
    onopen: null,
    /** @type {Socket["onmessage"]} */
    onmessage: null,
    /** @type {Socket["onclose"]} */
    onclose: null,
    send,
    close,
  };
  const isOpen = () => socket.readyState === WebSocket.OPEN;

  /** @param {string} text */
  function send(text) {
    const frame = JSON.parse(text);
    // Each request has a timeout of its own, so a ping has nothing to find out.
    if (frame.type === "ping") queueMicrotask(() => receive({ type: "pong" }));
    else queue = queue.then(() => handle(frame)).catch((error) => refuse(error, frame.clientId));
  }

  /** @param {Action} frame */
  async function handle({ type, scopeId, ...fields }) {
    if (!isOpen()) return;
    const conversationId = fields.conversationId ?? place.conversationId;
    if (type === "load_conversation") {
      follow(conversationId);
    } else if (type === "force_unlock") {
      await api.request("POST", `conversations/${conversationId}/stop/`, fields);
    } else {
      const path = `${kind}/scopes/${encodeURIComponent(scopeId ?? "-")}/messages/`;
      const sent = await api.request("POST", path, { ...fields, conversationId });
      // No frame tells of a prompt that was stored before, but a replay does.
      if (sent.repeated) follow(sent.conversationId);
      else if (sent.conversationId !== place.conversationId) follow(sent.conversationId, sent.after);
    }
  }

  /**
   * Pass on a conversation's frames, from a replay or from a cursor.
   * @param {string} conversationId
   * @param {string} [after]
   */
  function follow(conversationId, after) {
    place = { conversationId, after };
    poll();
  }

  /** Poll now, or as soon as the poll that is on its way is back. A hidden tab waits until it is shown. */
  async function poll() {
    clearTimeout(timer);
    isBehind = true;
    if (isPolling || !isOpen() || document.hidden) return;
    isPolling = true;
    isBehind = false;
    const waitMs = await ask(place).catch(refuse);
    isPolling = false;
    timer = setTimeout(poll, isBehind ? 0 : (waitMs ?? LOGIN_CHECK_MS));
  }

  /**
   * @param {typeof place} asked
   * @returns {Promise<number | void>} How long the server wants us to wait.
   */
  async function ask(asked) {
    const { conversationId, after = "" } = asked;
    if (!conversationId) return api.checkSession();
    const path = `conversations/${conversationId}/poll/?after=${encodeURIComponent(after)}`;
    const page = await api.get(path).catch(async (error) => {
      // A socket keeps its login, but a request takes that of whoever has signed in since.
      if (isNotFound(error)) await api.checkSession();
      throw error;
    });
    asked.after = page.after;
    if (asked === place) page.frames.forEach(receive);
    return page.waitMs;
  }

  /**
   * Turn a failed request into what a socket would have done: send an error frame, or close. The reconnect that
   * follows checks the login and the conversation, and so finds out why.
   * @param {Partial<Problem>} error
   * @param {string} [clientId]
   */
  function refuse(error, clientId) {
    const { status, message, retryAt } = error;
    if (status && !isUnauthorized(error)) {
      receive({ type: "error", workflowId: null, status, message, retryAt, clientId });
    } else {
      close();
      socket.onclose?.(new CloseEvent("close"));
    }
  }

  /** @param {object} frame */
  function receive(frame) {
    socket.onmessage?.(new MessageEvent("message", { data: JSON.stringify(frame) }));
  }

  function close() {
    socket.readyState = WebSocket.CLOSED;
    clearTimeout(timer);
    writes.close();
    document.removeEventListener("visibilitychange", poll);
  }

  writes.onmessage = poll;
  document.addEventListener("visibilitychange", poll);
  timer = setTimeout(poll, LOGIN_CHECK_MS);
  queueMicrotask(() => {
    if (socket.readyState !== WebSocket.CONNECTING) return;
    socket.readyState = WebSocket.OPEN;
    socket.onopen?.(new Event("open"));
  });
  return socket;
}
