// Questions about a transcript's answers: which read as one, which ran tools or wait, and where a summary ends.

import { waitsForUser } from "./state.js";

/**
 * The last join of each continuation. An answer that has not changed stays the same object, and so is not redrawn.
 * @type {WeakMap<Message, {earlier: Message | undefined, whole: Message}>}
 */
const joins = new WeakMap();

/**
 * The messages as they are shown: an answer and its continuations become one.
 * @param {Message[]} messages
 */
export function joinContinuations(messages) {
  /** @type {Message[]} */
  const shown = [];
  for (const message of messages) {
    const goesOn = message.continues && shown.at(-1)?.role !== "user";
    shown.push(goesOn ? join(shown.pop(), message) : message);
  }
  return shown;
}

/**
 * One answer that has the place and the versions of the earlier one, and ends as the later one does.
 * @param {Message | undefined} earlier Undefined if it is on a page that is not loaded.
 * @param {Message} later
 * @returns {Message}
 */
function join(earlier, later) {
  const known = joins.get(later);
  if (known && known.earlier === earlier) return known.whole;

  const { id, position, versions } = earlier ?? later;
  const parts = joinParts(earlier?.parts ?? [], later.partsOnScreen ?? later.parts);
  const whole = { ...later, id, position, versions, parts, partsOnScreen: undefined, rest: later };
  joins.set(later, { earlier, whole });
  return whole;
}

/**
 * A text part's `joined` takes the place of that part and of the last text before it.
 * @param {Part[]} earlier
 * @param {Part[]} later
 */
function joinParts(earlier, later) {
  const parts = [...earlier];
  for (const part of later) {
    if (part.type === "text" && part.joined) {
      const cutOff = parts.findLastIndex(({ type }) => type === "text");
      parts[cutOff < 0 ? parts.length : cutOff] = { ...part.joined, type: "text" };
    } else {
      parts.push(part);
    }
  }
  return parts;
}

/**
 * Whether a shown message is, or has been joined with, the one at a position.
 * @param {Message} message
 * @param {number} position
 */
export function covers(message, position) {
  return message.position <= position && position <= (message.rest ?? message).position;
}

/**
 * The last answer that says up to which position the model has only a summary, or has had messages left out.
 * An answer whose process died does not say, so the one before it counts.
 * @param {Message[]} messages
 */
export function lastCompacted(messages) {
  return messages.findLast((message) => typeof message.summarisedThrough === "number");
}

/**
 * The approvals and questions that wait for the user. Queued prompts wait behind them, and a note changes nothing.
 * @param {Message[]} messages
 */
export function waitingCalls(messages) {
  const parts = messages.findLast(({ status, toAgent }) => status !== "queued" && toAgent !== false)?.parts ?? [];
  return parts.filter((part) => part.type === "tool").filter((call) => waitsForUser(call.state));
}

/**
 * The names of the tools that ran after a position. A call that failed or was interrupted may have had its effect.
 * @param {Message[]} messages
 * @param {number} position
 */
export function toolsRunAfter(messages, position) {
  const calls = messages
    .filter((message) => message.position > position)
    .flatMap((message) => message.parts)
    .filter((part) => part.type === "tool")
    .filter((call) => !call.isQuestion && (call.approved || !call.approvers))
    .filter(({ state, failure }) => state !== "awaiting_approval" && state !== "denied" && failure !== "bad_arguments");
  return [...new Set(calls.map((call) => call.label ?? call.name))];
}

/**
 * The names of the tools whose calls a retry would leave on the old branch.
 * There are none if it answers queued prompts, or goes on from a turn that broke.
 * @param {Message[]} messages
 */
export function toolsLeftByRetry(messages) {
  const last = messages.at(-1);
  if (last?.role !== "assistant" || last.error) return [];
  return toolsRunAfter(messages, messages.slice(0, -1).findLast(isKeptByRetry)?.position ?? -1);
}

/**
 * A retry starts after the last prompt, or after a later answer whose calls the user has all denied or answered.
 * @param {Message} message
 */
function isKeptByRetry({ role, parts }) {
  const calls = parts.filter((part) => part.type === "tool");
  const hasReplies = calls.some((call) => call.isQuestion || call.state === "denied");
  return role === "user" || (hasReplies && !calls.some((call) => call.approved));
}
