// Tells the host page (by DOM events) and screen readers (by announcements) what happens in a conversation.
//
// Each turn and tool call is reported once, whether it came live or in the replay after a reconnect. What had already
// ended when the conversation was opened is not reported.

import { explain, t } from "../strings.js";
import { spokenText } from "../views/html.js";
import { isFinished, mayChange } from "./state.js";

/**
 * @param {Conversation} conversation
 * @param {Context["emit"]} emit
 * @param {Context["announce"]} announce
 */
export function reportEvents(conversation, emit, announce) {
  // The ids of what has been reported, or needs no report.
  const startedTurns = new Set();
  const endedTurns = new Set();
  const finishedCalls = new Set();
  /** Each turn's id with each activity that it has announced. A model may think again before every tool call. */
  const announcedActivities = new Set();
  /** The ids of the answers that are new, or were unfinished, since the conversation was opened. */
  const watchedAnswers = new Set();
  /** The last known `changeState` of each call, by its id. */
  const changeStates = new Map();
  /** By the server's clock, so it is unknown until the first frame. In a new chat, everything is new. */
  let openedAt = conversation.state().loaded ? 0 : Infinity;

  /** @param {string | null} workflowId */
  function reportStart(workflowId) {
    if (startedTurns.has(workflowId)) return;
    startedTurns.add(workflowId);
    emit("turn-started", { workflowId });
  }

  /**
   * @param {string | null} workflowId
   * @param {string} status
   * @param {{answer?: Message, problem?: Problem}} [outcome]
   */
  function reportEnd(workflowId, status, { answer, problem } = {}) {
    if (endedTurns.has(workflowId)) return;
    endedTurns.add(workflowId);
    reportStart(workflowId);
    emit("turn-ended", { workflowId, status });
    if (status === "unknown") return;
    const error = problem ?? answer?.error;
    announce(error ? explain(error) : describeEnd(status, answer));
  }

  /** @param {Action} frame */
  function announceActivity({ workflowId, activity }) {
    const key = `${workflowId} ${activity}`;
    if (!activity || announcedActivities.has(key)) return;
    announcedActivities.add(key);
    announce(t(`activity.${activity}`));
  }

  /** @param {Message} answer */
  function reportFinishedCalls(answer) {
    for (const { toolCallId, name, state, input, output } of finishedCallsOf(answer)) {
      if (finishedCalls.has(toolCallId)) continue;
      finishedCalls.add(toolCallId);
      emit("tool-finished", { toolCallId, name, state, input, output });
    }
  }

  /**
   * Report the changes to the site's data that have been saved or undone. An old answer's can be undone too.
   * @param {Message} answer
   * @param {boolean} isNew Whether a call that has not been seen before is news.
   */
  function reportDataChanges(answer, isNew) {
    for (const { toolCallId, changes, changeState } of finishedCallsOf(answer)) {
      const undone = changeState === "undone";
      const isNews = changeStates.has(toolCallId) ? changeStates.get(toolCallId) !== changeState : isNew;
      changeStates.set(toolCallId, changeState);
      if (isNews && (undone || changeState === "saved")) emit("data-changed", { toolCallId, changes, undone });
    }
  }

  /**
   * Count as reported all that an answer had finished before the conversation was opened.
   * @param {Message} answer
   */
  function skipPast(answer) {
    if (answer.status !== "streaming") endedTurns.add(answer.workflowId);
    for (const call of finishedCallsOf(answer)) finishedCalls.add(call.toolCallId);
  }

  /**
   * Report what the transcript shows: finished tool calls, and turns that ended while the connection was down.
   * @type {Listener}
   */
  function reportFromTranscript(state, previous, action) {
    for (const answer of state.messages) {
      if (answer.role !== "assistant") continue;
      if (mayChange(answer) || answer.createdAt > openedAt) watchedAnswers.add(answer.id);
      reportDataChanges(answer, watchedAnswers.has(answer.id) && previous.loaded);
      if (!watchedAnswers.has(answer.id)) continue;

      if (!previous.loaded) skipPast(answer);
      reportFinishedCalls(answer);
      if (action.type === "history_complete" && answer.status !== "streaming") {
        const status = answer.status === "complete" ? "completed" : answer.status;
        reportEnd(answer.workflowId, status, { answer });
      }
    }
  }

  /**
   * Report the end of a turn, or else a problem that has just appeared.
   * @type {Listener}
   */
  function reportOutcome(state, previous, action) {
    const { type, workflowId } = action;
    if (type === "workflow_complete") {
      reportEnd(workflowId, action.status, { answer: answerOf(state, workflowId) });
    } else if (type === "error" && state.notice && workflowId) {
      const status = action.status === "turn_interrupted" ? "interrupted" : "failed";
      reportEnd(workflowId, status, { problem: state.notice });
    } else if (state.notice && state.notice !== previous.notice) {
      announce(explain(state.notice));
    } else if (state.offline && !previous.offline) {
      announce(t("reconnecting"));
    } else if (action.delivery === "unsent") {
      announce(action.problem ? explain(action.problem) : t("outbox.unsent"));
    } else if (previous.turn && !state.turn && !answerOf(state, previous.turn)) {
      // The answer left the transcript while the connection was down.
      reportEnd(previous.turn, "unknown");
    }
  }

  conversation.subscribe((state, previous, action) => {
    openedAt = Math.min(openedAt, action.timestamp ?? Infinity);
    if (action.type === "connected") reportStart(action.workflowId);
    if (action.type === "activity") announceActivity(action);
    // More text finishes nothing, and comes too often to search the transcript each time.
    if (action.type !== "stream" && state.messages !== previous.messages) {
      reportFromTranscript(state, previous, action);
    }
    reportOutcome(state, previous, action);
  });
}

/**
 * @param {State} state
 * @param {string | null} workflowId
 */
function answerOf({ messages }, workflowId) {
  return messages.find((message) => message.role === "assistant" && message.workflowId === workflowId);
}

/** @param {Message} answer */
function finishedCallsOf({ parts }) {
  return parts.filter((part) => part.type === "tool").filter(isFinished);
}

/**
 * What a screen reader says when a turn ends: the answer, and how it ended unless it is whole.
 * @param {string} status
 * @param {Message | undefined} answer
 */
function describeEnd(status, answer) {
  const lines = [
    answer && spokenText(answer),
    ...(answer?.parts ?? []).map((part) => part.type === "tool" && part.isQuestion && part.input?.question),
    answer?.cutShort && t(`cutShort.${answer.cutShort}`),
    status !== "completed" && !answer?.steered && t(`state.${status}`),
  ];
  return lines.filter(Boolean).join("\n");
}
