// How each socket frame and each action of the client changes a conversation's state. All functions here are pure.

import { closeEdit, putEdit, settleEdits } from "./edits.js";
import { firstAnswerId, initialState, mayChange } from "./state.js";

/**
 * @param {State} state
 * @param {Action} action
 * @returns {State} The same object if the action does not apply.
 */
export function reduce(state, action) {
  if (state.ended) return state;
  const { conversationId } = action;
  if (conversationId && state.conversationId && conversationId !== state.conversationId) return state;

  // A new chat takes its id from the first action that has one.
  const bringsId = conversationId && !state.conversationId && action.type !== "error";
  return apply(bringsId ? { ...state, conversationId } : state, action);
}

/**
 * @param {State} state
 * @param {Action} action
 * @returns {State}
 */
function apply(state, action) {
  switch (action.type) {
    // A replay: the server sends the newest page of the transcript, and it replaces what we hold.
    case "conversation_loaded":
      return { ...state, title: action.data.title, replay: [], epoch: state.epoch + 1 };
    case "history_message":
      return { ...state, replay: [...state.replay, action.data] };
    case "history_complete":
      return settleEdits(backOnline(finishReplay(state, action.before)));

    // Live frames. In the protocol, "connected" means that a turn is running.
    case "connected":
      return { ...state, turn: action.workflowId, notice: null, acting: false };
    case "message":
    case "message_complete":
      return putMessage(state, action.data);
    case "stream":
      return changePart(state, action, (part) => appendText(/** @type {TextPart | undefined} */ (part), action));
    case "progress":
      return changePart(state, action, () => action.data);
    case "activity":
      return setActivity(state, action);
    case "workflow_complete":
      return endTurn(state, action.workflowId);
    case "error":
      return { ...endTurn(state, action.workflowId), notice: /** @type {Action & Problem} */ (action) };
    case "info":
      return { ...state, title: action.data.title };

    // The client's own actions.
    case "page":
      return prependPage(state, action);
    case "compose":
      return { ...state, notice: null, outbox: [...state.outbox, action.prompt] };
    case "delivery":
      return setDelivery(state, action);
    case "discard":
      return { ...state, outbox: withoutPrompt(state.outbox, action.clientId) };
    case "edit":
      return putEdit(state, action.edit);
    case "closeEdit":
      return closeEdit(state, action.messageId);
    case "online":
      return backOnline(state);
    case "set":
      return { ...state, ...action.values };
    case "end":
      return { ...initialState(state.conversationId), ended: action.why };

    default:
      return state;
  }
}

/**
 * @param {State} state
 * @param {string | null} workflowId
 * @returns {State}
 */
function endTurn(state, workflowId) {
  if (workflowId !== state.turn) return state;
  // A conflict says that an answer is being written.
  const notice = state.notice?.status === "conflict" ? null : state.notice;
  return { ...state, turn: null, stop: null, notice };
}

/**
 * The server can be reached, so an error which said otherwise goes.
 * @param {State} state
 * @returns {State}
 */
function backOnline(state) {
  return { ...state, offline: false, notice: state.notice?.isOutage ? null : state.notice };
}

/**
 * Show the replayed messages in place of those that we hold.
 * @param {State} state
 * @param {string | null} before The cursor of the page above the replay.
 * @returns {State}
 */
function finishReplay(state, before) {
  const held = new Map(state.messages.map((message) => [message.id, message]));
  const replayed = state.replay.map((message) => keepShownText(held.get(message.id), message));
  const earlier = stillValidAbove(state.messages, replayed[0]);
  const isStillRunning = replayed.some(
    ({ status, workflowId }) => status === "streaming" && workflowId === state.stop?.turn,
  );

  /** @param {Outgoing} prompt */
  const isStored = (prompt) =>
    prompt.delivery === "stored" || replayed.some((message) => message.clientId === prompt.clientId);

  return {
    ...state,
    messages: [...earlier, ...replayed],
    before: earlier.length > 0 ? state.before : before,
    outbox: state.outbox.filter((prompt) => !isStored(prompt)),
    unloadedUpdates: [],
    replay: [],
    turn: null,
    stop: isStillRunning ? state.stop : null,
    loaded: true,
    acting: false,
  };
}

/**
 * The messages that we hold above a replay, if they can stay on screen.
 * @param {Message[]} held
 * @param {Message | undefined} firstReplayed
 */
function stillValidAbove(held, firstReplayed) {
  // A message has one line of ancestors. If we already hold the replay's first, what is above it is the same branch.
  if (!firstReplayed || !held.some((message) => message.id === firstReplayed.id)) return [];
  const above = held.filter((message) => message.position < firstReplayed.position);
  // We may have missed a change to these while the socket was down.
  return above.some(mayChange) ? [] : above;
}

/**
 * Add a page of earlier messages, unless the transcript has changed since it was asked for.
 * @param {State} state
 * @param {Action} page
 * @returns {State}
 */
function prependPage(state, { epoch, cursor, before, results }) {
  if (epoch !== state.epoch || cursor !== state.before) return state;

  // A page that does not join the transcript is of another branch. The replay of that branch is on its way.
  const last = results.at(-1);
  const first = state.messages[0];
  if (last?.position !== first.position - 1 || last.id > firstAnswerId(state.messages)) return state;

  /** @param {Message} message */
  const newestCopy = (message) => state.unloadedUpdates.find((update) => update.id === message.id) ?? message;
  return { ...state, messages: [...results.map(newestCopy), ...state.messages], before };
}

/**
 * @param {State} state
 * @param {Action} action
 * @returns {State}
 */
function setDelivery(state, { clientId, delivery, problem }) {
  const outbox = state.outbox.map((prompt) =>
    prompt.clientId === clientId ? { ...prompt, delivery, problem } : prompt,
  );
  return { ...state, outbox };
}

/**
 * @param {Outgoing[]} outbox
 * @param {string | null} clientId
 */
function withoutPrompt(outbox, clientId) {
  return outbox.filter((prompt) => prompt.clientId !== clientId);
}

/**
 * Add, replace or remove a message. A prompt that arrives this way leaves the outbox.
 * @param {State} state
 * @param {Message} message
 * @param {boolean} mayShrink Whether text that is on screen may go.
 * @returns {State}
 */
function putMessage(state, message, mayShrink = false) {
  const outbox = withoutPrompt(state.outbox, message.clientId);
  const old = state.messages.find(({ id }) => id === message.id);
  const others = state.messages.filter((other) => other !== old);

  const hasLeftBranch = message.position === null;
  if (hasLeftBranch) return { ...state, outbox, messages: others };

  const isAboveLoaded = state.before && message.position < state.messages[0]?.position;
  if (isAboveLoaded) return { ...state, outbox, unloadedUpdates: [message, ...state.unloadedUpdates] };

  const messages = [...others, mayShrink ? message : keepShownText(old, message)].sort(
    (a, b) => a.position - b.position,
  );
  return { ...state, outbox, messages };
}

/**
 * Keep a streaming answer from shrinking on screen.
 *
 * After a reconnect, another server process may send a snapshot that is older than what we show. Later frames build
 * on that snapshot, so it becomes `parts`, while the view goes on showing `partsOnScreen` until the next of them.
 * @param {Message | undefined} old
 * @param {Message} message
 * @returns {Message}
 */
function keepShownText(old, message) {
  const partsOnScreen = old?.partsOnScreen ?? old?.parts ?? [];
  const isBehind = message.status === "streaming" && lengthOf(message.parts) < lengthOf(partsOnScreen);
  // A snapshot that says something else is not behind: what we show was reasoning, and has been taken back.
  return isBehind && textOf(partsOnScreen).startsWith(textOf(message.parts)) ? { ...message, partsOnScreen } : message;
}

/** @param {Part[]} parts */
function textOf(parts) {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

/**
 * How far an answer has got: its characters of text, plus one for each other part.
 * @param {Part[]} parts
 */
function lengthOf(parts) {
  return parts.reduce((sum, part) => sum + (part.type === "text" ? part.text.length : 1), 0);
}

/**
 * @param {State} state
 * @param {number} messageId
 */
function findMessage({ messages, unloadedUpdates }, messageId) {
  return [...messages, ...unloadedUpdates].find(({ id }) => id === messageId);
}

/**
 * @param {State} state
 * @param {Action} frame
 * @returns {State}
 */
function setActivity(state, { messageId, activity }) {
  const old = findMessage(state, messageId);
  return old ? putMessage(state, { ...old, activity }) : state;
}

/**
 * Replace the part that a frame is about.
 * @param {State} state
 * @param {Action} frame
 * @param {(old: Part | undefined) => Part} change
 * @returns {State}
 */
function changePart(state, { messageId, part: index, data }, change) {
  const old = findMessage(state, messageId);
  if (!old) return state;
  const message = { ...old, parts: [...old.parts] };
  message.parts[index] = change(old.parts[index]);
  // `putMessage` sets this again if the message is still behind.
  delete message.partsOnScreen;
  const takesTextBack = data?.type === "text" && index < old.parts.length;
  return putMessage(state, message, takesTextBack);
}

/**
 * Add a `stream` frame's text to a part, and apply its patch to the part's HTML if it has one.
 * A continuation's `joined` text grows in the same way.
 * @param {TextPart | undefined} part
 * @param {Record<string, any>} frame
 * @returns {TextPart}
 */
function appendText(part, { content, render, joined }) {
  return {
    ...part,
    type: "text",
    text: (part?.text ?? "") + content,
    ...(render && { upto: render.upto, blocks: patchBlocks(part?.blocks ?? [], render) }),
    ...(joined && { joined: appendText(part?.joined, joined) }),
  };
}

/**
 * @param {string[]} old
 * @param {Patch} patch
 */
function patchBlocks(old, { start, keep, blocks }) {
  const [ending, ...added] = blocks;
  const changed = (old[start] ?? "").slice(0, keep) + ending;
  return [...old.slice(0, start), changed, ...added];
}
