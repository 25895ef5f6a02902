// Trying again after a network failure.

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 15_000;

/**
 * Schedules calls of `attempt`: after ever longer waits, and at once when the network or the tab comes back.
 * @param {AbortSignal} signal
 * @param {() => void} attempt
 */
export function createBackoff(signal, attempt) {
  let failures = 0;
  let timer = 0;

  function tryNow() {
    clearTimeout(timer);
    if (!signal.aborted) attempt();
  }

  function tryLater() {
    const wait = Math.min(FIRST_WAIT_MS * 2 ** failures, LONGEST_WAIT_MS);
    // Up to a quarter more or less, so that the tabs which a restart dropped together do not all return together.
    const jitter = 0.75 + Math.random() / 2;
    failures += 1;
    clearTimeout(timer);
    timer = setTimeout(tryNow, wait * jitter);
  }

  /** Start again from the shortest wait. */
  function reset() {
    failures = 0;
  }

  function tryIfVisible() {
    if (!document.hidden) tryNow();
  }

  addEventListener("online", tryNow, { signal });
  document.addEventListener("visibilitychange", tryIfVisible, { signal });
  return { tryNow, tryLater, reset };
}
