import { isFinished, isOpen } from "./reducer.js";
import { explain, t } from "../strings.js";
import { spokenText } from "../views/markdown.js";

/**
 * Tell the host page and screen readers what happens, once each, whether it came live or in the replay
 * after a reconnect. What had already happened when the conversation was opened is not news.
 * @param {Conversation} conversation @param {Context["emit"]} emit @param {Context["announce"]} announce
 */
export function watch(conversation, emit, announce) {
  const told = new Set();
  /** @param {string} key */
  const isNews = (key) => !told.has(key) && told.add(key);
  const watched = new Set();
  let since = conversation.state().loaded ? 0 : Infinity;

  /** @param {string | null} workflowId */
  function start(workflowId) {
    if (isNews(`start ${workflowId}`)) emit("turn-started", { workflowId });
  }

  /** @param {string | null} workflowId @param {string} status @param {Message} [answer] @param {Problem} [problem] */
  function finish(workflowId, status, answer, problem) {
    if (!isNews(`end ${workflowId}`)) return;
    start(workflowId);
    emit("turn-ended", { workflowId, status });
    const error = problem ?? answer?.error;
    const outcome = status !== "completed" && t(`state.${status}`);
    if (status === "unknown") return;
    announce(error ? explain(error) : [answer && spokenText(answer), outcome].filter(Boolean).join("\n"));
  }

  /** @param {Message} message @param {boolean} quietly */
  function finishTools(message, quietly) {
    for (const part of message.parts) {
      if (part.type !== "tool" || !isFinished(part) || !isNews(part.toolCallId) || quietly) continue;
      const { toolCallId, name, state, input, output } = part;
      emit("tool-finished", { toolCallId, name, state, input, output });
    }
  }

  conversation.listeners.add((state, previous, action) => {
    const { type, workflowId } = action;
    const answerOf = (/** @type {string | null} */ turn) =>
      state.messages.find((message) => message.role === "assistant" && message.workflowId === turn);
    since = Math.min(since, action.timestamp ?? since);
    if (type === "connected") start(workflowId);

    for (const message of type === "stream" || state.messages === previous.messages ? [] : state.messages) {
      if (message.role !== "assistant") continue;
      if (isOpen(message) || message.createdAt > since) watched.add(message.id);
      if (!watched.has(message.id)) continue;
      if (!previous.loaded && message.status !== "streaming") told.add(`end ${message.workflowId}`);
      finishTools(message, !previous.loaded);
      if (type === "history_complete" && message.status !== "streaming") {
        finish(message.workflowId, message.status === "complete" ? "completed" : message.status, message);
      }
    }

    if (type === "workflow_complete") finish(workflowId, action.status, answerOf(workflowId));
    else if (type === "error" && state.notice && workflowId) {
      finish(workflowId, action.status === "turn_interrupted" ? "interrupted" : "failed", undefined, state.notice);
    } else if (state.notice && state.notice !== previous.notice) announce(explain(state.notice));
    else if (state.offline && !previous.offline) announce(t("reconnecting"));
    else if (action.fate === "unsent") announce(action.problem ? explain(action.problem) : t("outbox.unsent"));
    else if (previous.turn && !state.turn && !answerOf(previous.turn)) finish(previous.turn, "unknown");
  });
}
