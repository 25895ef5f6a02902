/** @param {string | null} conversationId @param {Outgoing[]} outbox @returns {State} */
export const initialState = (conversationId, outbox = []) => ({
  conversationId,
  title: null,
  loaded: !conversationId,
  messages: [],
  early: [],
  replay: [],
  epoch: 0,
  before: null,
  turn: null,
  outbox,
  acting: false,
  offline: false,
  notice: null,
  ended: null,
});

/** @param {{state: string}} work */
export const isFinished = ({ state }) => state !== "running" && state !== "awaiting_approval";

/** Whether it may still change. @param {Message} message */
export const isOpen = ({ status, parts }) =>
  status === "queued" || status === "streaming" || parts.some((part) => part.type === "tool" && !isFinished(part));

/** @param {State} state */
export const isRunning = ({ turn, messages }) => !!turn || messages.some(({ status }) => status === "streaming");

/** Retry, edit and the like wait until nothing about the conversation is in doubt. @param {State} state */
export const isIdle = (state) =>
  !isRunning(state) && !state.acting && !state.offline && state.outbox.every(({ fate }) => fate === "unsent");

/** @param {State} state @param {Action} action @returns {State} */
export function reduce(state, action) {
  const { conversationId } = action;
  if (state.ended || (conversationId && state.conversationId && conversationId !== state.conversationId)) return state;
  if (conversationId && !state.conversationId && action.type !== "error") state = { ...state, conversationId };

  switch (action.type) {
    case "conversation_loaded":
      return { ...state, title: action.data.title, replay: [], epoch: state.epoch + 1 };
    case "history_message":
      return { ...state, replay: [...state.replay, action.data] };
    case "history_complete":
      return finishReplay(state, action.before);
    case "connected":
      return { ...state, turn: action.workflowId, notice: null };
    case "message":
    case "message_complete":
      return put(state, action.data);
    case "stream":
      return changePart(state, action, (part) => append(/** @type {TextPart} */ (part), action));
    case "progress":
      return changePart(state, action, () => action.data);
    case "workflow_complete":
      return endTurn(state, action);
    case "error":
      return { ...endTurn(state, action), notice: /** @type {any} */ (action) };
    case "info":
      return { ...state, title: action.data.title };
    case "page": {
      if (action.epoch !== state.epoch || action.cursor !== state.before) return state;
      // The branch may have changed under the request, in which case a replay is on its way.
      const [last, first] = [action.results.at(-1), state.messages[0]];
      if (last?.position !== first.position - 1 || last.id > first.id) return state;
      const page = action.results.map(
        (/** @type {Message} */ old) => state.early.find(({ id }) => id === old.id) ?? old,
      );
      return { ...state, messages: [...page, ...state.messages], before: action.before };
    }
    case "compose":
      return { ...state, notice: null, outbox: [...state.outbox, action.entry] };
    case "fate": {
      const { clientId, fate, problem } = action;
      const outbox = state.outbox.map((entry) => (entry.clientId === clientId ? { ...entry, fate, problem } : entry));
      return { ...state, outbox: outbox.filter((entry) => entry.fate) };
    }
    case "set":
      return { ...state, ...action.values };
    case "end":
      return { ...initialState(state.conversationId), ended: action.why };
    default:
      return state;
  }
}

/** @param {State} state @param {Action} frame */
const endTurn = (state, { workflowId }) => (workflowId === state.turn ? { ...state, turn: null } : state);

/** @param {State} state @param {string | null} before @returns {State} */
function finishReplay(state, before) {
  const held = new Map(state.messages.map((message) => [message.id, message]));
  const fresh = state.replay.map((message) => succeed(held.get(message.id), message));
  // A message has one line of ancestors, so pages above one that we held are still this branch's.
  let above = held.has(fresh[0]?.id) ? state.messages.filter(({ position }) => position < fresh[0].position) : [];
  if (above.some(isOpen)) above = [];
  return {
    ...state,
    messages: [...above, ...fresh],
    before: above.length ? state.before : before,
    outbox: state.outbox.filter(
      (entry) => entry.fate !== "stored" && !fresh.some((m) => m.clientId === entry.clientId),
    ),
    early: [],
    replay: [],
    turn: null,
    loaded: true,
    offline: false,
  };
}

/** @param {State} state @param {Message} message @returns {State} */
function put(state, message) {
  const outbox = state.outbox.filter(({ clientId }) => clientId !== message.clientId);
  const old = state.messages.find(({ id }) => id === message.id);
  const messages = state.messages.filter((other) => other !== old);
  if (message.position === null) return { ...state, outbox, messages };
  if (state.before && message.position < state.messages[0]?.position) {
    return { ...state, outbox, early: [message, ...state.early] };
  }
  return { ...state, outbox, messages: [...messages, succeed(old, message)].sort((a, b) => a.position - b.position) };
}

/** @param {Part[]} parts */
const size = (parts) => parts.reduce((sum, part) => sum + (part.type === "text" ? part.text.length : 1), 0);

/**
 * Another process may offer a snapshot that is older than what is on screen. Later frames build on the snapshot,
 * so it is kept, but it is not shown until it has caught up.
 * @param {Message | undefined} old @param {Message} message @returns {Message}
 */
function succeed(old, message) {
  const shown = old?.ahead ?? old?.parts ?? [];
  return message.status === "streaming" && size(shown) > size(message.parts) ? { ...message, ahead: shown } : message;
}

/** @param {State} state @param {Action} frame @param {(part?: Part) => Part} change @returns {State} */
function changePart(state, { messageId, part }, change) {
  const old = [...state.messages, ...state.early].find(({ id }) => id === messageId);
  if (!old) return state;
  const message = { ...old, parts: [...old.parts] };
  message.parts[part] = change(old.parts[part]);
  delete message.ahead;
  return put(state, message);
}

/** @param {TextPart | undefined} part @param {Action} frame @returns {TextPart} */
function append(part, { content, render }) {
  const text = (part?.text ?? "") + content;
  if (!render) return { ...part, type: "text", text };
  const { start, keep, blocks, upto } = /** @type {Patch} */ (render);
  const old = part?.blocks ?? [];
  const open = (old[start] ?? "").slice(0, keep) + blocks[0];
  return { type: "text", text, upto, blocks: [...old.slice(0, start), open, ...blocks.slice(1)] };
}
