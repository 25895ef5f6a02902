// A conversation's first state, and questions about a state. `State` in `types.d.ts` describes the fields.

/**
 * @param {string | null} conversationId Null for a new chat.
 * @param {Work} work
 * @returns {State}
 */
export function initialState(conversationId, { outbox, edits, stop } = { outbox: [], edits: [], stop: null }) {
  return {
    conversationId,
    title: null,
    loaded: !conversationId,
    messages: [],
    unloadedUpdates: [],
    replay: [],
    epoch: 0,
    before: null,
    turn: null,
    outbox,
    edits,
    stop,
    acting: false,
    offline: false,
    notice: null,
    ended: null,
    droppedPage: null,
    team: null,
    models: [],
    model: null,
  };
}

/**
 * Whether a tool call or a model request has ended, in whatever way.
 * @param {Call} call
 */
export function isFinished({ state }) {
  return state !== "running" && !waitsForUser(state);
}

/** @param {string} state A tool call's state, or an answer's status. */
export function waitsForUser(state) {
  return state === "awaiting_approval" || state === "awaiting_answer";
}

/**
 * Whether the server may still change a message.
 * @param {Message} message
 */
export function mayChange({ status, parts }) {
  if (status === "queued" || status === "streaming") return true;
  return parts.some((part) => part.type === "tool" && !isFinished(part));
}

/**
 * An id that is higher than that of every message above these. A queued prompt's id will not do, because a later
 * answer may go in front of it.
 * @param {Message[]} messages
 */
export function firstAnswerId(messages) {
  return messages.find(({ role }) => role === "assistant")?.id ?? Infinity;
}

/**
 * The `workflowId` of the running turn. Just after a replay, only its answer tells.
 * @param {State} state
 */
export function runningTurn({ turn, messages }) {
  return turn ?? messages.find((message) => message.status === "streaming")?.workflowId;
}

/**
 * Whether a turn is running.
 * @param {State} state
 */
export function isRunning({ turn, messages }) {
  return Boolean(turn) || messages.some((message) => message.status === "streaming");
}

/**
 * Whether the user's role lets them send. Until that is known it counts as yes, and the server has the last word.
 * @param {State} state
 */
export function mayWrite({ team }) {
  return team?.role !== "reader";
}

/**
 * Whether nothing is under way or uncertain. Retry, edit and switching versions are offered only then.
 * @param {State} state
 */
export function isIdle(state) {
  const isSending = state.outbox.some((prompt) => prompt.delivery !== "unsent");
  return !isRunning(state) && !isSending && !state.offline;
}
