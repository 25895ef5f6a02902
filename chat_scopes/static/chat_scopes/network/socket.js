import { parse } from "./api.js";

const FIRST_MS = 500;
const LONGEST_MS = 15_000;
const PING_MS = 15_000;
const PATIENCE_MS = 8000;
const STABLE_MS = 5000;
/** @type {Record<number, Ending>} */
const TERMINAL = { 4401: "signedOut", 4404: "denied" };

/**
 * Call `attempt` again after ever longer waits, and at once when the network or the tab comes back.
 * @param {AbortSignal} signal @param {() => void} attempt
 */
export function createBackoff(signal, attempt) {
  let failures = 0;
  let timer = 0;

  function now() {
    clearTimeout(timer);
    if (!signal.aborted) attempt();
  }

  addEventListener("online", now, { signal });
  document.addEventListener("visibilitychange", () => document.hidden || now(), { signal });

  return {
    now,
    later() {
      clearTimeout(timer);
      // The jitter spreads out the tabs that a restart dropped together.
      timer = setTimeout(now, Math.min(FIRST_MS * 2 ** failures++, LONGEST_MS) * (0.75 + Math.random() / 2));
    },
    reset: () => (failures = 0),
  };
}

/**
 * One socket, kept open until `signal` aborts. `prepare` must succeed before each attempt.
 * @param {URL} url @param {AbortSignal} signal @param {SocketHandlers} on
 */
export function connect(url, signal, on) {
  /** @type {WebSocket | null} */
  let socket = null;
  let attempt = 0;
  let deadline = 0;
  let openedAt = Infinity;
  const isOpen = () => socket?.readyState === WebSocket.OPEN;
  const backoff = createBackoff(signal, () => (isOpen() ? ping() : open()));
  const pinger = setInterval(ping, PING_MS);

  async function open() {
    release();
    const mine = attempt;
    try {
      await on.prepare();
    } catch {
      if (mine === attempt) drop();
    }
    if (mine !== attempt) return;
    socket = new WebSocket(url);
    expectAnswer(true);
    socket.onopen = () => {
      expectAnswer(false);
      openedAt = Date.now();
      on.opened();
    };
    socket.onmessage = ({ data }) => {
      const frame = parse(data);
      // On a slow line the pong may be behind other frames, so each of them buys it more time.
      if (deadline) expectAnswer(frame.type !== "pong");
      if (frame.type !== "pong") on.frame(frame);
    };
    socket.onclose = ({ code }) => (TERMINAL[code] ? on.ended(TERMINAL[code]) : drop());
  }

  /** @param {boolean} expected */
  function expectAnswer(expected) {
    clearTimeout(deadline);
    deadline = expected ? setTimeout(drop, PATIENCE_MS) : 0;
  }

  function ping() {
    if (!isOpen() || deadline) return;
    socket?.send('{"type":"ping"}');
    expectAnswer(true);
  }

  function release() {
    attempt++;
    expectAnswer(false);
    if (socket) socket.onopen = socket.onmessage = socket.onclose = null;
    socket?.close();
    socket = null;
  }

  function drop() {
    release();
    if (Date.now() - openedAt > STABLE_MS) backoff.reset();
    openedAt = Infinity;
    backoff.later();
    on.dropped();
  }

  addEventListener("offline", drop, { signal });
  signal.addEventListener("abort", () => {
    clearInterval(pinger);
    release();
  });
  open();

  return {
    drop,
    /** False if there is no socket to send on. @param {object} frame */
    send(frame) {
      if (!isOpen()) return false;
      socket?.send(JSON.stringify(frame));
      ping();
      return true;
    },
  };
}
