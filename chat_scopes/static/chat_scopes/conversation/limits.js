// Takes the error of a rate limit or a budget off the screen once that has lifted.

const CHECK_MS = 3000;

/**
 * @param {Conversation} conversation
 * @param {AbortSignal} signal
 */
export function dropLiftedLimits(conversation, signal) {
  /**
   * The problems that the last check saw. A newer one stays, so that it is read even if this clock runs ahead.
   * @type {(Problem | null | undefined)[]}
   */
  let seen = [];

  /** @param {Problem | null | undefined} problem */
  const hasLifted = (problem) => problem?.retryAt && problem.retryAt <= Date.now() && seen.includes(problem);

  const timer = setInterval(() => {
    const { notice, outbox } = conversation.state();
    if (hasLifted(notice)) conversation.dismissNotice();
    for (const { clientId, problem } of outbox) {
      if (hasLifted(problem)) conversation.dispatch({ type: "delivery", clientId, delivery: "unsent" });
    }
    seen = [notice, ...outbox.map((prompt) => prompt.problem)];
  }, CHECK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}
