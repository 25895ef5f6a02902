// Tells the lists of conversations when to load again.
//
// A socket follows only one conversation. So the tabs of one browser tell each other what they change, and a timer
// catches the rest: a scheduled answer, or work on another device.

const POLL_MS = 20_000;
/** Changes come in bursts, such as an ending, a title and a read mark. Those within this time cause one load. */
const BURST_MS = 100;

/**
 * @param {string} base
 * @param {AbortSignal} lifetime
 */
export function createListUpdates(base, lifetime) {
  const listeners = new EventTarget();
  const otherTabs = new BroadcastChannel(`scoped-chat lists ${base}`);
  const poll = setInterval(notify, POLL_MS);
  let isNotifying = false;

  function notify() {
    if (isNotifying) return;
    isNotifying = true;
    setTimeout(() => {
      isNotifying = false;
      listeners.dispatchEvent(new Event("stale"));
    }, BURST_MS);
  }

  /** Say that a conversation has changed in a way that lists show. */
  function report() {
    if (lifetime.aborted) return;
    otherTabs.postMessage("changed");
    notify();
  }

  /**
   * Call `listener` whenever a list may be out of date, until the signal aborts.
   * @param {() => void} listener
   * @param {AbortSignal} signal
   */
  function subscribe(listener, signal) {
    listeners.addEventListener("stale", listener, { signal });
  }

  otherTabs.onmessage = notify;
  addEventListener("online", notify, { signal: lifetime });
  document.addEventListener("visibilitychange", () => document.hidden || notify(), { signal: lifetime });
  lifetime.addEventListener("abort", () => {
    clearInterval(poll);
    otherTabs.close();
  });
  return { report, subscribe };
}

/**
 * Keep count of the conversations that are unread or waiting, and of the calls that wait for the user's approval.
 * @param {Context} context
 * @param {(count: string) => void} show Gets "" for none, and "50+" for more than one page.
 */
export function watchMarkedCount({ api, lists, signal }, show) {
  let latestRequest = 0;

  async function count() {
    latestRequest += 1;
    const request = latestRequest;
    const paths = ["conversations/?marked=true"];
    if (api.session()?.kinds.some((kind) => kind.approvers)) paths.push("approvals/");
    // After a failure the old count stays until the next try.
    const pages = await Promise.all(paths.map(api.get)).catch(() => null);
    if (!pages || request !== latestRequest || signal.aborted) return;
    const { length } = pages.flatMap((page) => page.results);
    show(pages.some((page) => page.next) ? `${length}+` : String(length || ""));
  }

  lists.subscribe(count, signal);
  count();
}
