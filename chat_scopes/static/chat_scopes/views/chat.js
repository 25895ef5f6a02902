// An open conversation: the transcript, the notices and the composer. They are drawn at most once a frame.

import { dropLiftedLimits } from "../conversation/limits.js";
import { h, morph } from "../dom.js";
import { explain, t } from "../strings.js";
import { createComposer } from "./composer.js";
import { hasTouchKeyboard, iconButton } from "./controls.js";
import { icon } from "./icons.js";
import { createTranscript } from "./transcript.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Place} place
 * @param {Memory} memory
 */
export function createChat(context, conversation, { scope, messageId }, memory) {
  const composer = createComposer(context, conversation, memory, {
    onInput: scheduleDraw,
    onSent: () => transcript.scrollToEnd(),
  });
  const transcript = createTranscript(context, conversation, {
    scope,
    messageId,
    memory,
    scheduleDraw,
    addToDraft: composer.addToDraft,
  });
  const notices = h("div", "notices");
  const dock = h("div", "dock", transcript.jumpButton, notices, composer.element);
  const element = h("div", "talk", transcript.element, dock);
  let isDrawScheduled = false;

  function scheduleDraw() {
    if (isDrawScheduled) return;
    isDrawScheduled = true;
    requestAnimationFrame(draw);
  }

  function draw() {
    isDrawScheduled = false;
    if (context.signal.aborted) return;
    const state = conversation.state();
    morph(notices, [state.offline && offlineNotice(state), errorNotice(state, conversation.dismissNotice)]);
    composer.draw(state);
    transcript.draw(state);
  }

  /** Focus the composer, except on a touch screen, where the keyboard would cover the conversation. */
  function focus() {
    if (!hasTouchKeyboard()) requestAnimationFrame(composer.focus);
  }

  /** @type {Controls} */
  const controls = {
    send(content, page) {
      const wasAccepted = content.trim() !== "" && conversation.send(content, { page });
      if (wasAccepted) transcript.scrollToEnd();
      return wasAccepted;
    },
    setDraft: composer.setDraft,
    focus: composer.focus,
    stop: stopOnceLoaded,
  };

  /** Only the replay says whether a turn is running. */
  function stopOnceLoaded() {
    if (conversation.state().loaded) {
      conversation.stop();
      return;
    }
    const unsubscribe = conversation.subscribe(({ loaded }) => {
      if (!loaded) return;
      unsubscribe();
      queueMicrotask(conversation.stop);
    });
  }

  dropLiftedLimits(conversation, context.signal);
  conversation.subscribe(scheduleDraw);
  scheduleDraw();
  return { element, focus, controls };
}

/** @param {State} state */
function offlineNotice({ stop }) {
  return h("p", "notice", icon("spinner"), t(stop ? "stopWaits" : "reconnecting"));
}

/**
 * The conversation's error, unless a failed answer already shows it.
 * @param {State} state
 * @param {() => void} dismiss
 */
function errorNotice({ notice, messages }, dismiss) {
  if (!notice) return null;
  const { workflowId } = notice;
  if (workflowId && messages.some((message) => message.error && message.workflowId === workflowId)) return null;
  return h("p", "notice error", icon("alert"), h("span", {}, explain(notice)), iconButton("dismiss", "close", dismiss));
}
