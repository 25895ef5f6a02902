const FIRST_MS = 500;
const LONGEST_MS = 15_000;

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
