// The scrolling list of messages, followed by the prompts that the server has not stored yet.

import { covers, joinContinuations, lastCompacted, waitingCalls } from "../conversation/answers.js";
import { firstAnswerId, isIdle, isRunning, mayWrite } from "../conversation/state.js";
import { arrange, h, morph, rootOf } from "../dom.js";
import { explain, t } from "../strings.js";
import { button } from "./controls.js";
import { fileList } from "./files.js";
import { createMessage } from "./message.js";
import { loadingScreen, welcomeScreen } from "./screens.js";
import { createScroller } from "./scroller.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {object} options
 * @param {Scope} options.scope
 * @param {number | null} [options.messageId] The message to open at.
 * @param {Memory} options.memory
 * @param {() => void} options.scheduleDraw
 * @param {AddToDraft} options.addToDraft
 * @param {(starter: string) => void} options.sendStarter
 */
export function createTranscript(
  context,
  conversation,
  { scope, messageId, memory, scheduleDraw, addToDraft, sendStarter },
) {
  /**
   * By position and not by id, so that another version of a message takes over its element, and the focus stays.
   * @type {Map<number, ReturnType<typeof createMessage>>}
   */
  let messageViews = new Map();
  let isLoadingEarlier = false;
  /** The id of the message to open at, until it has been shown or given up. */
  let soughtId = messageId;

  const earlierButton = button("loadEarlier", loadEarlier);
  const loading = loadingScreen();
  const welcome = welcomeScreen(scope, sendStarter);
  const messageList = h("div");
  const outbox = h("div");
  const column = h("div", "column");
  const scroller = createScroller(context.signal, column, messageList, memory);

  async function loadEarlier() {
    if (isLoadingEarlier) return;
    isLoadingEarlier = true;
    const cursor = conversation.state().before;
    await conversation.loadEarlier();
    // If no page came, stop looking for the place to open at, or each draw would ask again.
    if (conversation.state().before === cursor) {
      soughtId = null;
      scroller.stopRestoring();
    }
    // After the first page the button goes, and its focus moves to the message that was under it.
    if (!conversation.state().before && earlierButton.matches(":focus")) {
      const top = /** @type {HTMLElement} */ (messageList.firstChild);
      top.tabIndex = -1;
      top.focus({ preventScroll: true });
    }
    isLoadingEarlier = false;
    scheduleDraw();
  }

  /** @param {State} state */
  function draw(state) {
    scroller.setStreaming(isRunning(state));
    scroller.keepPosition(() => drawColumn(state));
    if (!state.loaded) return;
    const firstLoaded = state.before ? state.messages[0].position : 0;
    if (soughtId) {
      seek(state, soughtId);
    } else if (scroller.needsMessagesAbove(firstLoaded)) {
      loadEarlier();
    } else {
      scroller.restorePosition();
    }
  }

  /**
   * Scroll to a message, or load the page above if it may be there.
   * @param {State} state
   * @param {number} id
   */
  function seek({ messages, before }, id) {
    const found = messages.find((message) => message.id === id);
    if (!found && before && firstAnswerId(messages) > id) {
      loadEarlier();
      return;
    }
    soughtId = null;
    /** @type {HTMLElement} */
    let target = scroller.element;
    if (found) {
      const { position } = joinContinuations(messages).find((message) => covers(message, found.position)) ?? found;
      target = messageViews.get(position)?.element ?? target;
      target.tabIndex = -1;
      target.toggleAttribute("data-found", true);
      scroller.scrollToMessage(position);
    } else {
      scroller.scrollToEnd();
    }
    // Loading earlier pages takes a while, and the user may have begun to type.
    if (!rootOf(target).activeElement?.matches("textarea, input")) target.focus({ preventScroll: true });
  }

  /** @param {State} state */
  function drawColumn(state) {
    drawMessages(state);
    morph(outbox, state.outbox.map(outgoingPrompt));
    const isEmpty = state.messages.length === 0 && state.outbox.length === 0;
    const placeholder = state.loaded ? welcome : loading;
    arrange(column, [state.before && earlierButton, isEmpty && placeholder, messageList, outbox]);
  }

  /** @param {State} state */
  function drawMessages(state) {
    const messages = joinContinuations(state.messages);
    const mayBranch = isIdle(state) && mayWrite(state) && !state.team?.agentPaused;
    // A retry, an edit or another version may not take another member's message off the branch.
    const lastOfOthers = messages.findLast((message) => !message.own)?.position ?? -1;
    const showsAuthor = lastOfOthers >= 0 || Boolean(state.team?.shared);
    const lastOwnQueued = isRunning(state) && messages.findLast(({ own, status }) => own && status === "queued");
    const isSteered = messages.some(({ status, steered }) => status === "streaming" && steered);
    const lastSettled = messages.findLast((message) => message.status !== "queued");
    const isPaused = waitingCalls(messages).length > 0;
    const compacted = lastCompacted(state.messages);
    const dividerKey = compacted?.leftOut ? "leftOut" : "summarised";
    const previousViews = messageViews;
    messageViews = new Map();
    const elements = [];
    for (const message of messages) {
      const view =
        previousViews.get(message.position) ?? createMessage(context, conversation, { addToDraft, editLastPrompt });
      const isLast = message === messages.at(-1);
      const isBeforeQueue = message === lastSettled && !isLast;
      const divider = covers(message, compacted?.summarisedThrough ?? -1) && dividerKey;
      const canAct = mayBranch && message.position > lastOfOthers;
      const steering = message === lastOwnQueued && (isSteered ? "asked" : "offered");
      view.update({ message, canAct, isLast, isBeforeQueue, isPaused, divider, showsAuthor, steering });
      messageViews.set(message.position, view);
      elements.push(view.element);
    }
    arrange(messageList, elements);
  }

  function editLastPrompt() {
    const prompt = conversation.state().messages.findLast((message) => message.role === "user");
    if (prompt) messageViews.get(prompt.position)?.openEditor();
  }

  /** @param {Outgoing} prompt */
  function outgoingPrompt(prompt) {
    const { clientId, content, files, delivery, problem } = prompt;
    const body = h(
      "div",
      {},
      fileList(files),
      content && h("div", { class: "bubble", part: "prompt", dir: "auto" }, content),
    );
    const element = h("div", { class: "message user outgoing", name: clientId, "data-status": delivery }, body);
    if (delivery === "unsent") {
      const reason = problem ? explain(problem) : t(prompt.wasEdit ? "outbox.wasEdit" : "outbox.unsent");
      element.append(h("p", "note error", reason), unsentButtons(prompt));
    } else if (conversation.state().offline && (delivery === "waiting" || delivery === "unknown")) {
      element.append(h("p", "note", t(`outbox.${delivery}`)));
      if (delivery === "waiting") element.append(heldButtons(prompt));
    }
    return element;
  }

  /** @param {Outgoing} prompt */
  function restore(prompt) {
    addToDraft(prompt);
    conversation.discard(prompt.clientId);
  }

  /** @param {Outgoing} prompt */
  function heldButtons(prompt) {
    const withdraw = () => conversation.discard(prompt.clientId);
    return h(
      "div",
      "buttons",
      button("withdraw", withdraw),
      button("edit", () => restore(prompt)),
    );
  }

  /** @param {Outgoing} prompt */
  function unsentButtons(prompt) {
    const { clientId } = prompt;
    return h(
      "div",
      "buttons",
      button("discard", () => conversation.discard(clientId)),
      button("restore", () => restore(prompt)),
      button("sendAgain", () => conversation.resend(clientId)),
    );
  }

  return { element: scroller.element, jumpButton: scroller.jumpButton, scrollToEnd: scroller.scrollToEnd, draw };
}
