// Marks the open conversation as read once its answers have been on screen, and tells the lists of its changes.

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Element} view What shows the conversation.
 */
export function trackReading({ api, lists, signal }, conversation, view) {
  let mayBeUnread = false;
  /** A host page may have the chat in a closed panel, or far down. */
  let isInViewport = false;

  function canBeMarked() {
    return mayBeUnread && isInViewport && !document.hidden;
  }

  async function markIfSeen() {
    if (!canBeMarked()) return;
    mayBeUnread = false;
    // If this fails the mark stays, and the replay after the reconnect tries again.
    await api.request("POST", conversation.path("read/")).catch(() => null);
    lists.report();
  }

  conversation.subscribe((state, previous, action) => {
    const isOthersMessage = action.type === "message" && action.data.role === "user" && !action.data.own;
    const mayHaveNewAnswer =
      action.type === "history_complete" || action.type === "message_complete" || isOthersMessage;
    mayBeUnread ||= mayHaveNewAnswer;
    if (canBeMarked()) {
      // The lists hear of it afterwards, so that no mark flashes up in them.
      markIfSeen();
    } else if (mayHaveNewAnswer || isListedDifferently(state, previous)) {
      lists.report();
    }
  });

  const observer = new IntersectionObserver((entries) => {
    isInViewport = entries[entries.length - 1].isIntersecting;
    markIfSeen();
  });
  observer.observe(view);
  signal.addEventListener("abort", () => observer.disconnect());
  document.addEventListener("visibilitychange", markIfSeen, { signal });
}

/**
 * Whether the conversation is new, has another title, or has begun a turn, which moves it to the top.
 * @param {State} state
 * @param {State} previous
 */
function isListedDifferently(state, previous) {
  const hasNewTitle = previous.loaded && state.title !== previous.title;
  const hasNewTurn = state.turn !== null && state.turn !== previous.turn;
  return state.conversationId !== previous.conversationId || hasNewTitle || hasNewTurn;
}
