import assert from "node:assert/strict";
import { test } from "node:test";

import { reduce } from "../../chat_scopes/static/chat_scopes/conversation/reducer.js";
import { initialState, isRunning } from "../../chat_scopes/static/chat_scopes/conversation/state.js";
import { CONVERSATION, Server, randomness } from "./server.js";

const SEEDS = 400;
/** What the server does next. A name is repeated to make it more likely. */
const CHANGES = [
  "prompt",
  "prompt",
  "write",
  "write",
  "write",
  "write",
  "call",
  "decide",
  "end",
  "end",
  "fork",
  "reconnect",
];

/** Freeze all the way down, so that a reducer which changes its input throws. */
function freeze(value) {
  if (value && typeof value === "object" && !Object.isFrozen(value)) {
    Object.freeze(value);
    Object.values(value).forEach(freeze);
  }
  return value;
}

const shownText = ({ partsOnScreen, parts }) => (partsOnScreen ?? parts).map((part) => part.text ?? "").join("");

/** Let a server and a client take random steps, and check the state after each action and at the end. */
function play(seed) {
  const random = randomness(seed);
  const server = new Server(random);
  let state = initialState(CONVERSATION);
  /** Earlier pages that the server has sent and the client has not received yet. */
  const pages = [];

  function dispatch(action) {
    const previous = state;
    state = freeze(reduce(state, freeze(action)));
    for (const message of state.messages) {
      const old = previous.messages.find(({ id }) => id === message.id);
      if (old) assert.ok(shownText(message).startsWith(shownText(old)), "text that was shown stays shown");
    }
    if (state.loaded) assert.equal(state.messages[0]?.position ?? 0, Number(state.before), "the cursor is at the top");
    state.messages.forEach(({ position }, index) => assert.equal(position, Number(state.before) + index, "no gaps"));
  }

  const readFrames = (count) => server.frames.splice(0, count).forEach(dispatch);
  const fetchPage = () => ({
    type: "page",
    epoch: state.epoch,
    cursor: state.before,
    ...server.page(Number(state.before)),
  });

  server.replay();
  for (let step = 0; step < 200; step++) {
    const move = random(10);
    if (move < 5) server[CHANGES[random(CHANGES.length)]]();
    else if (move < 8) readFrames(random(12));
    else if (move < 9 && state.before) pages.push(fetchPage());
    else if (pages.length) dispatch(pages.splice(random(pages.length), 1)[0]);
    else dispatch({ type: "history_complete", conversationId: "another conversation", before: null });
  }
  readFrames(Infinity);
  pages.forEach(dispatch);
  while (state.before) dispatch(fetchPage());
  assert.deepEqual(state.messages, server.branch);
  assert.equal(isRunning(state), !!server.answer);
}

test("any mix of replays, live frames and older pages ends in the stored transcript", () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    try {
      play(seed);
    } catch (cause) {
      throw new Error(`seed ${seed}: ${cause.message}`, { cause });
    }
  }
});

test("an unknown frame changes nothing", () => {
  const state = initialState(CONVERSATION);
  assert.equal(reduce(state, { type: "from the future", conversationId: CONVERSATION }), state);
});

test("an ended conversation holds nothing and takes nothing more", () => {
  const server = new Server(randomness(1));
  server.prompt();
  const ended = [...server.frames, { type: "end", why: "denied" }, ...server.frames].reduce(reduce, initialState(null));
  assert.deepEqual(ended, { ...initialState(CONVERSATION), ended: "denied" });
});

test("a replay ends a withdrawal, and offers its text only if the prompt has gone", () => {
  const server = new Server(randomness(1));
  for (let count = 0; count < 3; count += 1) server.prompt();
  const edits = server.branch.slice(2).map(({ id, position }) => {
    return { messageId: id, position, content: `text ${id}`, page: { id }, clientId: `${id}`, isWithdrawal: true };
  });
  const { id } = server.branch.pop();
  server.frames = [];
  server.replay();
  const state = server.frames.reduce(reduce, initialState(CONVERSATION, { outbox: [], edits, stop: null }));
  assert.deepEqual(state.edits, []);
  assert.deepEqual(
    state.outbox.map(({ content, page, delivery }) => [content, page, delivery]),
    [[`text ${id}`, { id }, "unsent"]],
  );
});
