// A WebSocket that reconnects, and that pings to notice a connection which died without closing.
// Where there are no sockets, a poller stands in for it.

import { pageLanguage } from "../strings.js";
import { createBackoff } from "./backoff.js";
import { parseJson } from "./json.js";
import { openPoller } from "./poller.js";

const PING_INTERVAL_MS = 15_000;
/** How long the server has to accept a socket or to answer a ping. */
const REPLY_TIMEOUT_MS = 8000;
/** A socket that stayed open this long resets the backoff. */
const STABLE_AFTER_MS = 5000;

const SIGNED_OUT = 4401;

/** After a WebSocket has failed to open although HTTP worked, other conversations of the page poll for this long. */
const REFUSAL_MS = 60_000;
let refusedUntil = 0;

/**
 * The close codes after which reconnecting is of no use.
 * @type {Record<number, Ending>}
 */
const ENDINGS = { [SIGNED_OUT]: "signedOut", 4404: "denied" };

/**
 * Keep one socket open until `signal` aborts.
 * @param {string} path
 * @param {Context["api"]} api For the poller.
 * @param {AbortSignal} signal
 * @param {SocketHandlers} handlers
 */
export function keepConnected(path, api, signal, handlers) {
  const url = new URL(path, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  url.searchParams.set("language", pageLanguage());

  /** @type {Socket | null} */
  let socket = null;
  /** Goes up with each `close`, so that an `open` which is still waiting can tell that it was superseded. */
  let generation = 0;
  /** 0 unless a reply is due. */
  let replyTimer = 0;
  let openedAt = Infinity;
  /** Whether the server has refused a socket's login, and has sent nothing since. */
  let wasRefused = false;

  const isOpen = () => socket?.readyState === WebSocket.OPEN;
  const backoff = createBackoff(signal, () => (isOpen() ? ping() : open()));
  const pingTimer = setInterval(ping, PING_INTERVAL_MS);

  async function open() {
    close();
    openedAt = Infinity;
    const ownGeneration = generation;
    try {
      await handlers.beforeOpen();
    } catch {
      if (ownGeneration === generation) reconnect();
      return;
    }
    if (ownGeneration === generation) connect();
  }

  function connect() {
    socket = api.session().sockets && Date.now() > refusedUntil ? new WebSocket(url) : openPoller(url, api);
    socket.onopen = handleOpen;
    socket.onmessage = handleMessage;
    socket.onclose = handleClose;
    startReplyTimer();
  }

  function handleOpen() {
    stopReplyTimer();
    openedAt = Date.now();
    handlers.onOpen();
    if (wasRefused) ping();
  }

  /** @param {MessageEvent<string>} event */
  function handleMessage({ data }) {
    const frame = parseJson(data);
    wasRefused = false;
    if (frame.type === "pong") {
      stopReplyTimer();
      return;
    }
    // On a slow connection the pong may be queued behind other frames, so each of them restarts the wait.
    if (replyTimer) startReplyTimer();
    handlers.onFrame(frame);
  }

  /** @param {CloseEvent} event */
  function handleClose({ code }) {
    if (code === SIGNED_OUT && !wasRefused) {
      tryCurrentLogin();
    } else if (ENDINGS[code]) {
      handlers.onEnd(ENDINGS[code]);
    } else {
      handleFailure();
    }
  }

  /** A WebSocket that never opened has lost nothing, so the poller takes its place at once and unseen. */
  function handleFailure() {
    if (socket instanceof WebSocket && openedAt === Infinity) {
      close();
      refusedUntil = Date.now() + REFUSAL_MS;
      connect();
    } else {
      reconnect();
    }
  }

  /** A socket keeps the cookie that it opened with. After a password change, the browser has a newer one. */
  async function tryCurrentLogin() {
    close();
    wasRefused = true;
    try {
      await handlers.checkLogin();
    } catch {
      if (!signal.aborted) handlers.onEnd("signedOut");
      return;
    }
    if (!isOpen()) backoff.tryNow();
  }

  function startReplyTimer() {
    clearTimeout(replyTimer);
    replyTimer = setTimeout(handleFailure, REPLY_TIMEOUT_MS);
  }

  function stopReplyTimer() {
    clearTimeout(replyTimer);
    replyTimer = 0;
  }

  function ping() {
    if (!isOpen() || replyTimer) return;
    socket?.send(JSON.stringify({ type: "ping" }));
    startReplyTimer();
  }

  /**
   * Send a frame, and a ping after it to find out soon whether it arrived.
   * @param {object} frame
   * @returns {boolean} False if there is no open socket.
   */
  function send(frame) {
    if (!isOpen()) return false;
    socket?.send(JSON.stringify(frame));
    ping();
    return true;
  }

  /** Close the socket, and hear nothing more from it. */
  function close() {
    generation += 1;
    stopReplyTimer();
    if (!socket) return;
    socket.onopen = null;
    socket.onmessage = null;
    socket.onclose = null;
    socket.close();
    socket = null;
  }

  /** Give up on this socket, and open another after a wait. */
  function reconnect() {
    refusedUntil = 0; // The server or the network may be another one by the next try.
    close();
    if (Date.now() - openedAt > STABLE_AFTER_MS) backoff.reset();
    openedAt = Infinity;
    backoff.tryLater();
    handlers.onDrop();
  }

  addEventListener("offline", reconnect, { signal });
  signal.addEventListener("abort", () => {
    clearInterval(pingTimer);
    close();
  });
  open();
  return { send, reconnect };
}
