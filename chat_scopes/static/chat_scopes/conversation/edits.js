// How the open edits of earlier prompts change. All functions here are pure.

/**
 * @param {State} state
 * @param {Edit} edit
 * @returns {State}
 */
export function putEdit(state, edit) {
  return { ...state, edits: [...closeEdit(state, edit.messageId).edits, edit] };
}

/**
 * @param {State} state
 * @param {number} messageId
 * @returns {State}
 */
export function closeEdit(state, messageId) {
  return { ...state, edits: state.edits.filter((edit) => edit.messageId !== messageId) };
}

/**
 * After a replay, close the edits whose prompt has left the transcript. The text of one that was not sent moves to the
 * outbox, where the user decides what happens to it. A withdrawal whose prompt is still there has failed, and is over too.
 * @param {State} state
 * @returns {State}
 */
export function settleEdits(state) {
  const { messages, before, edits } = state;
  const firstLoaded = before ? messages[0].position : 0;
  const orphans = edits.filter(
    ({ messageId, position }) => position >= firstLoaded && !messages.some(({ id }) => id === messageId),
  );
  const open = edits.filter((edit) => !orphans.includes(edit) && !edit.isWithdrawal);
  if (open.length === edits.length) return state;

  /** @type {Outgoing[]} */
  const unsent = orphans
    .filter(({ content, files }) => content.trim() || files?.length)
    .filter(({ clientId }) => !messages.some((message) => message.clientId === clientId))
    .map(({ clientId, content, files, page }) => ({
      clientId,
      content,
      files,
      page,
      delivery: "unsent",
      wasEdit: true,
    }));
  return { ...state, edits: open, outbox: [...state.outbox, ...unsent] };
}
