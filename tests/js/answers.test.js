import assert from "node:assert/strict";
import { test } from "node:test";

import {
  joinContinuations,
  lastCompacted,
  toolsLeftByRetry,
} from "../../chat_scopes/static/chat_scopes/conversation/answers.js";
import { reduce } from "../../chat_scopes/static/chat_scopes/conversation/reducer.js";
import { initialState } from "../../chat_scopes/static/chat_scopes/conversation/state.js";

const text = (words, more) => ({ type: "text", text: words, ...more });
const tool = (name, state, failure = null) => ({ type: "tool", name, state, failure });
const prompt = (position) => ({ id: position, position, role: "user", status: "complete", parts: [] });
const answer = (position, parts, more) => ({ ...prompt(position), role: "assistant", parts, ...more });
const streaming = (...parts) => ({ type: "message", data: answer(1, parts, { status: "streaming" }) });
const frame = (type, fields) => ({ type, messageId: 1, part: 0, ...fields });

/** The parts that are on screen after these frames. */
function shownAfter(...frames) {
  const [message] = frames.reduce(reduce, initialState("c")).messages;
  return message.partsOnScreen ?? message.parts;
}

test("an activity frame sets the activity, and keeps text that a late snapshot lacks", () => {
  const frames = [streaming(text("One two")), streaming(text("One")), frame("activity", { activity: "thinking" })];
  assert.equal(frames.reduce(reduce, initialState("c")).messages[0].activity, "thinking");
  assert.deepEqual(shownAfter(...frames), [text("One two")]);
});

test("reasoning that is taken back leaves the screen, also if that happened while the socket was down", () => {
  const reasoning = streaming(text("Let me see.", { blocks: ["<p>Let me see.</p>"], upto: 11 }));
  assert.deepEqual(shownAfter(reasoning, frame("progress", { data: text("") })), [text("")]);
  assert.deepEqual(shownAfter(reasoning, streaming(text("Yes."))), [text("Yes.")]);
});

test("joined text grows by its own content and patches, and outlasts a frame that has none", () => {
  const render = (keep, html, upto) => ({ start: 0, keep, blocks: [html], upto });
  const [{ joined }] = shownAfter(
    streaming(),
    frame("stream", { content: "b", joined: { content: "ab", render: render(0, "<p>ab</p>", 2) } }),
    frame("stream", { content: "", render: render(0, "<p>b</p>", 1) }),
    frame("stream", { content: "c", joined: { content: "c", render: render(5, "c</p>", 3) } }),
  );
  assert.deepEqual(joined, text("abc", { blocks: ["<p>abc</p>"], upto: 3 }));
});

test("a chain of continuations is one answer, in the place of the first and with the ending of the last", () => {
  const call = tool("look", "done");
  const messages = [
    answer(1, [text("First"), call, text("a")], { versions: [1, 9], cutShort: "length" }),
    answer(2, [], { continues: true, status: "failed", error: { message: "No." } }),
    answer(3, [text("b", { joined: { text: "ab" } })], { continues: true, versions: [] }),
  ];
  const [whole, ...others] = joinContinuations(messages);
  assert.deepEqual(others, []);
  assert.deepEqual(whole.parts, [text("First"), call, text("ab")]);
  assert.deepEqual([whole.id, whole.position, whole.versions, whole.status], [1, 1, [1, 9], "complete"]);
  assert.ok(!whole.error && !whole.cutShort);
  assert.equal(joinContinuations([...messages, prompt(4)])[0], whole, "it is not drawn again");
  assert.deepEqual(joinContinuations(messages.slice(2))[0].parts, [text("ab")], "the earlier page is not loaded");
});

test("a retry leaves behind the tools that ran since the last prompt, unless it goes on from them", () => {
  const messages = [
    answer(1, [tool("earlier", "done")]),
    prompt(2),
    answer(3, [tool("pay", "done"), tool("refused", "denied"), tool("misspelt", "failed", "bad_arguments")]),
    answer(4, [tool("pay", "done"), tool("mail", "interrupted"), tool("asked", "awaiting_approval")]),
    answer(5, [{ ...tool("found no approver", "failed", "error"), approvers: [], approved: null }]),
  ];
  assert.deepEqual(toolsLeftByRetry(messages), ["pay", "mail"]);
  assert.deepEqual(toolsLeftByRetry([...messages, answer(6, [], { error: { message: "No." } })]), []);
  assert.deepEqual(toolsLeftByRetry([...messages, { ...prompt(6), status: "queued" }]), []);
});

test("a summary ends where the latest answer that knows says", () => {
  const answers = [null, 1, 2, null].map((through, index) => answer(index + 1, [], { summarisedThrough: through }));
  assert.equal(lastCompacted(answers).summarisedThrough, 2);
  assert.equal(lastCompacted(answers.slice(0, 1)), undefined);
});
