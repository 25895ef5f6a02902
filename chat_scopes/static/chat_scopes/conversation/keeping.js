// Joins conversations to their memories: keeps what is typed, delivers what waits, and forgets what is lost.

import { allMemories, forget, forgetAllBut, save } from "../memory.js";
import { isNotFound } from "../network/api.js";
import { scopePath } from "../routes.js";
import { openConversation } from "./conversation.js";

/**
 * The memories whose conversation is open, each with what closes it if it is open only in the background.
 * @type {Map<Memory, AbortController | null>}
 */
const open = new Map();

/**
 * Open a conversation where its memory left off, and keep that memory current.
 * @param {Context} context
 * @param {Memory} memory
 * @param {AbortController | null} background Aborts `context.signal`, if the conversation is not on screen.
 */
export function resume(context, memory, background = null) {
  open.get(memory)?.abort();
  open.set(memory, background);
  context.signal.addEventListener("abort", () => open.delete(memory));

  const conversation = openConversation(context, memory);
  conversation.subscribe(({ conversationId, outbox, edits, stop, ended }) => {
    const hasChanged =
      conversationId !== memory.conversationId ||
      outbox !== memory.outbox ||
      edits !== memory.edits ||
      stop !== memory.stop;
    if (ended) {
      forgetLost(context, memory);
    } else if (hasChanged) {
      save(memory, { conversationId, outbox, edits, stop });
    }
  });
  return conversation;
}

/**
 * Open, out of sight, each conversation that has something to send, until it is sent.
 * @param {Context} app
 */
export function deliverInBackground(app) {
  for (const memory of allMemories()) {
    if (memory.base === app.base && !open.has(memory) && hasSomethingToSend(memory)) openInBackground(app, memory);
  }
}

/**
 * @param {Context} app
 * @param {Memory} memory
 */
export function openInBackground(app, memory) {
  const background = new AbortController();
  const conversation = resume({ ...app, signal: AbortSignal.any([app.signal, background.signal]) }, memory, background);
  conversation.subscribe((state) => {
    if (!hasSomethingToSend(state)) background.abort();
  });
  return conversation;
}

/** @param {Work} work */
function hasSomethingToSend({ outbox, stop }) {
  return stop !== null || outbox.some((prompt) => prompt.delivery !== "unsent");
}

/**
 * Forget a conversation that can no longer be shown. If its scope is lost too, forget all others about that scope.
 * @param {Context} context
 * @param {Memory} lost
 */
export async function forgetLost({ api }, lost) {
  forget((memory) => memory === lost);
  /** @param {Memory} memory */
  const sharesScope = (memory) => memory.kind === lost.kind && memory.scopeId === lost.scopeId;
  if (!allMemories().some(sharesScope)) return;
  try {
    await api.get(scopePath(lost.kind, lost.scopeId));
  } catch (error) {
    if (isNotFound(error)) forget(sharesScope);
  }
}

/** After a sign-out: stop delivering, and forget everything. */
export function forgetAll() {
  for (const background of open.values()) background?.abort();
  forgetAllBut(null);
}
