import { isMissing, nextQuery } from "../network/api.js";
import { connect } from "../network/socket.js";
import { initialState, reduce } from "./reducer.js";
import { t } from "../strings.js";

// `crypto.randomUUID` is missing on plain HTTP.
export const newClientId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * One open conversation: its store, its socket and what a person can do in it. Each has its own, which is
 * why nothing late can reach another.
 * @param {Context} context @param {Place} place @param {Outgoing[]} outbox
 */
export function openConversation({ api, socket, signal }, { kind, scope, conversationId }, outbox) {
  let state = initialState(conversationId, outbox);
  /** @type {Set<(state: State, previous: State, action: Action) => void>} */
  const listeners = new Set();
  /** @type {string | null} */
  let stopping = null;
  /** @type {string[]} */
  let beforeStop = [];
  let resent = false;

  /** @param {Action} action */
  function dispatch(action) {
    if (signal.aborted) return;
    const previous = state;
    const next = (state = reduce(state, action));
    if (next !== previous) for (const listener of listeners) listener(next, previous, action);
  }

  /** @param {Partial<State>} values */
  const set = (values) => dispatch({ type: "set", values });
  /** @param {string} clientId @param {Outgoing["fate"] | null} fate @param {Action} [problem] */
  const setFate = (clientId, fate, problem) => dispatch({ type: "fate", clientId, fate, problem });
  /** @param {Outgoing["fate"]} fate */
  const having = (fate) => state.outbox.filter((entry) => entry.fate === fate);
  /** @param {Ending} why */
  const end = (why) => dispatch({ type: "end", why });
  /** @param {string} type @param {object} [fields] @returns {boolean} */
  const tell = (type, fields) =>
    connection.send({ type, scopeId: scope.id, conversationId: state.conversationId, ...fields });
  const load = () => state.conversationId && tell("load_conversation");
  const unlock = () => tell("force_unlock", { reason: "Stopped by the user" });
  const path = (rest = "") => `conversations/${state.conversationId}/${rest}`;

  function flush() {
    for (const { clientId, content } of having("waiting")) {
      if (stopping && state.offline && !beforeStop.includes(clientId)) continue;
      if (tell("message", { clientId, content })) setFate(clientId, "sending");
    }
  }

  function doubt() {
    for (const { clientId } of having("sending")) setFate(clientId, "unknown");
  }

  /** @param {Outgoing} entry */
  async function settle({ clientId }) {
    try {
      const sent = await api.get(`sent/?clientId=${clientId}`);
      // What an earlier new chat sent has a conversation of its own by now.
      if (!state.conversationId && outbox.some((entry) => entry.clientId === clientId)) setFate(clientId, null);
      else dispatch({ type: "fate", clientId, fate: "stored", conversationId: sent.conversationId });
    } catch (error) {
      if (!isMissing(error)) throw error;
      setFate(clientId, "unsent");
    }
  }

  /** @param {Action} frame */
  function receive(frame) {
    if (frame.type === "chat_closed") return end("deleted");
    if (frame.type === "error" && !frame.workflowId) {
      if (frame.status === "access_denied") return end("denied");
      if (frame.status === "unavailable") return connection.drop();
      if (frame.clientId) return setFate(frame.clientId, "unsent", frame);
    }
    const wasNew = !state.conversationId;
    dispatch(frame);
    // A repeated first message attaches the socket without a replay.
    if (wasNew && resent) load();
    if (frame.type !== "history_complete") return;
    if (state.messages.some(({ status, workflowId }) => status === "streaming" && workflowId === stopping)) unlock();
    flush();
  }

  /** A stop that is lost with the connection is sent again, ahead of later messages, if its turn still runs. */
  function stop() {
    stopping = state.turn;
    beforeStop = state.outbox.map(({ clientId }) => clientId);
    unlock();
  }

  /** @param {Problem} error */
  function report(error) {
    // Loading tells a lost conversation from a stale message or call.
    if (isMissing(error)) load();
    set({ notice: error });
  }

  const url = new URL(`${socket}${kind}/`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const connection = connect(url, signal, {
    async prepare() {
      await api.probe();
      doubt();
      for (const entry of having("unknown")) await settle(entry);
    },
    opened() {
      if (!load()) set({ offline: false });
      flush();
    },
    dropped() {
      doubt();
      set({ offline: true });
    },
    frame: receive,
    ended: end,
  });

  return {
    state: () => state,
    listeners,
    dispatch,
    path,
    stop,
    report,
    dismiss: () => set({ notice: null }),
    discard: (/** @type {string} */ clientId) => setFate(clientId, null),

    /** False if the text should stay in the composer. @param {string} content */
    send(content) {
      const count = api.login().maxMessageCharacters;
      if (content.length > count && [...content].length > count) {
        set({ notice: { message: t("tooLong", { count }) } });
        return false;
      }
      dispatch({ type: "compose", entry: { clientId: newClientId(), content, fate: "waiting" } });
      flush();
      return true;
    },

    /** @param {string} clientId */
    resend(clientId) {
      resent = true;
      setFate(clientId, "waiting");
      flush();
    },

    /** Ask for a change, whose result comes over the socket. @param {string} rest @param {object} [body] */
    async act(rest, body = {}) {
      if (state.acting) return false;
      set({ acting: true, notice: null });
      const done = await api.call("POST", path(rest), body).then(() => true, report);
      set({ acting: false });
      return !!done;
    },

    async loadEarlier() {
      const { epoch, before: cursor } = state;
      try {
        const page = await api.get(path(`messages/?before=${encodeURIComponent(cursor ?? "")}`));
        const before = new URLSearchParams(nextQuery(page) ?? "").get("before");
        dispatch({ type: "page", epoch, cursor, before, results: page.results });
      } catch (error) {
        if (epoch === state.epoch) report(error);
      }
    },
  };
}
