// An open conversation: the transcript, the notices and the composer. They are drawn at most once a frame.

import { dropLiftedLimits } from "../conversation/limits.js";
import { mayWrite } from "../conversation/state.js";
import { h, morph } from "../dom.js";
import { hasTeam } from "../places.js";
import { explain, t } from "../strings.js";
import { createComposer } from "./composer.js";
import { hasTouchKeyboard, iconButton } from "./controls.js";
import { loaded } from "./deferred.js";
import { handleDownloads, refuseFiles, takesFiles } from "./files.js";
import { icon } from "./icons.js";
import { createTranscript } from "./transcript.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Place} place
 * @param {Memory} memory
 * @param {HTMLElement} headerPlace Where the header takes more buttons.
 */
export function createChat(context, conversation, { kind, scope, team, messageId }, memory, headerPlace) {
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
    sendStarter: composer.sendStarter,
  });
  const notices = h("div", "notices");
  const dock = h("div", "dock", transcript.jumpButton, notices, composer.element);
  const element = h("div", "talk", transcript.element, dock);
  /** @type {ReturnType<AddOn>[]} */
  const addOnDrawers = [];
  let isDrawScheduled = false;

  /** @param {Promise<{addTo: AddOn}>} importing Controls that only some hosts have. */
  async function add(importing) {
    const module = await loaded(conversation, importing);
    if (!module || context.signal.aborted) return;
    addOnDrawers.push(module.addTo(context, conversation, { composer: composer.element, headerPlace, scheduleDraw }));
    scheduleDraw();
  }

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
    composer.element.hidden = !mayWrite(state);
    composer.draw(state);
    for (const drawAddOn of addOnDrawers) drawAddOn(state);
    transcript.draw(state);
  }

  /**
   * Focus the composer, except on a touch screen, where the keyboard would cover the conversation.
   * A conversation that opens at a message gives the focus to that message.
   */
  function focus() {
    if (!hasTouchKeyboard() && !messageId) requestAnimationFrame(composer.focus);
  }

  /** @type {Controls} */
  const controls = {
    send(content, page) {
      const wasAccepted = content.trim() !== "" && conversation.send(content, { page });
      if (wasAccepted) transcript.scrollToEnd();
      return wasAccepted;
    },
    setDraft: composer.setDraft,
    showContext: composer.showContext,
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

  const { models = [] } = scope;
  conversation.dispatch({ type: "set", values: { models, team } });
  if (hasTeam(context.api, kind)) add(import("../lazy/team/controls.js"));
  if (models.length > 1) add(import("../lazy/models.js"));
  if (!takesFiles(context, conversation)) refuseFiles(conversation, element);
  handleDownloads(context, conversation, element);
  dropLiftedLimits(conversation, context.signal);
  conversation.subscribe(scheduleDraw);
  composer.showContext();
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
