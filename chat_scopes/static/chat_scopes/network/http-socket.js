// Stands in for a WebSocket where a proxy refuses those. Frames go out as REST requests, and come in as server-sent events.

import { pageLanguage } from "../strings.js";

/** The server sends something every 15 seconds, so a stream that is silent this long has died. */
const SILENCE_MS = 40_000;

/**
 * @param {URL} socketUrl It ends in the kind.
 * @param {Context["api"]} api
 * @returns {Socket}
 */
export function openHttpSocket(socketUrl, api) {
  const kind = socketUrl.pathname.split("/").at(-2);
  /** Aborts the event stream that is open. */
  let stream = new AbortController();
  /** @type {string | null} */
  let followed = null;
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

  /** @param {string} text */
  function send(text) {
    const frame = JSON.parse(text);
    // Each request and the stream have timeouts of their own, so a ping has nothing to find out.
    if (frame.type === "ping") queueMicrotask(() => receive({ type: "pong" }));
    else queue = queue.then(() => handle(frame)).catch((error) => refuse(error, frame.clientId));
  }

  /** @param {Action} frame */
  async function handle({ type, scopeId, ...fields }) {
    if (socket.readyState !== WebSocket.OPEN) return;
    const conversationId = fields.conversationId ?? followed;
    if (type === "load_conversation") {
      follow(conversationId);
    } else if (type === "force_unlock") {
      await api.request("POST", `conversations/${conversationId}/stop/`, fields);
    } else {
      const path = `${kind}/scopes/${encodeURIComponent(scopeId ?? "-")}/messages/`;
      const sent = await api.request("POST", path, { ...fields, conversationId });
      // No event tells of a prompt that was stored before, but a replay does.
      if (sent.repeated) follow(sent.conversationId);
      else if (sent.conversationId !== followed) follow(sent.conversationId, sent.after);
    }
  }

  /**
   * Pass on a conversation's frames, from a replay or from a cursor.
   * @param {string} conversationId
   * @param {string} [after]
   */
  async function follow(conversationId, after) {
    if (socket.readyState !== WebSocket.OPEN) return;
    stream.abort();
    stream = new AbortController();
    followed = conversationId;
    const { signal } = stream;
    const query = new URLSearchParams({ language: pageLanguage(), ...(after && { after }) });
    let silence = setTimeout(drop, SILENCE_MS);
    signal.addEventListener("abort", () => clearTimeout(silence));
    try {
      const response = await fetch(`${api.base}api/conversations/${conversationId}/events/?${query}`, { signal });
      if (!response.ok || !response.body) {
        refuse({ ...(await response.json()), httpStatus: response.status });
        return drop();
      }
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let read = await reader.read(); !read.done && !signal.aborted; read = await reader.read()) {
        clearTimeout(silence);
        silence = setTimeout(drop, SILENCE_MS);
        const lines = read.value.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? "";
        for (const line of lines) if (line.startsWith("data: ") && !signal.aborted) deliver(line.slice(6));
      }
    } catch {
      // A stream that breaks is treated like one that ends.
    }
    if (!signal.aborted) drop();
  }

  /**
   * Turn a failed request into what a socket would have done: send an error frame, or close.
   * @param {Partial<Problem> & {httpStatus?: number}} error
   * @param {string} [clientId]
   */
  function refuse({ httpStatus, status, message, retryAt }, clientId) {
    const isRefusal = status && httpStatus !== 401 && httpStatus !== 403;
    if (isRefusal) receive({ type: "error", workflowId: null, status, message, retryAt, clientId });
    else drop();
  }

  /** @param {object} frame */
  function receive(frame) {
    deliver(JSON.stringify(frame));
  }

  /** @param {string} data */
  function deliver(data) {
    socket.onmessage?.(new MessageEvent("message", { data }));
  }

  /** The reconnect that follows checks the login and the conversation, and so finds out why. */
  function drop() {
    close();
    socket.onclose?.(new CloseEvent("close"));
  }

  function close() {
    socket.readyState = WebSocket.CLOSED;
    stream.abort();
  }

  queueMicrotask(() => {
    socket.readyState = WebSocket.OPEN;
    socket.onopen?.(new Event("open"));
  });
  return socket;
}
