// Holds unmodified clients of the AI SDK and AG-UI for `conftest.py`. It reads one command a line, and answers each
// with what that client holds. A command does not wait for its stream, so that a test can act in mid-answer.

import { HttpAgent } from "@ag-ui/client";
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, isToolUIPart, validateUIMessages } from "ai";
import { createInterface } from "node:readline";

/** AG-UI's client only warns of much that breaks the protocol. */
const warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {};

function aiSdk({ url, headers, thread }) {
  const chat = new Chat({ id: thread, transport: new DefaultChatTransport({ api: url, headers }) });
  const calls = () => chat.messages.flatMap(({ parts }) => parts.filter(isToolUIPart));
  const prompts = () => chat.messages.filter(({ role }) => role === "user");

  async function fetchMessages() {
    const messages = await (await fetch(`${url}${encodeURIComponent(thread)}/`, { headers })).json();
    chat.messages = messages.length ? await validateUIMessages({ messages }) : [];
  }

  return {
    send: (text, body) => chat.sendMessage({ text }, { body }),
    attach: (text, filename, mediaType, base64) =>
      chat.sendMessage({
        text,
        files: [{ type: "file", filename, mediaType, url: `data:${mediaType};base64,${base64}` }],
      }),
    edit: (index, text) => chat.sendMessage({ text, messageId: prompts()[index].id }),
    regenerate: (index = -1) => chat.regenerate({ messageId: prompts().at(index).id }),
    async decide(...decisions) {
      const waiting = calls().filter(({ state }) => state === "approval-requested");
      for (const [index, decision] of decisions.entries()) {
        await chat.addToolApprovalResponse({ id: waiting[index].approval.id, ...decision });
      }
      await chat.sendMessage();
    },
    async answer(output) {
      await chat.addToolOutput({ toolCallId: calls().at(-1).toolCallId, output });
      await chat.sendMessage();
    },
    async load() {
      await fetchMessages();
      await chat.resumeStream();
      // An answer that ended between the two requests had no stream left to resume.
      if (chat.messages.some(({ metadata }) => metadata?.status === "streaming")) await fetchMessages();
    },
    resume: () => chat.resumeStream(),
    leave: () => chat.stop(),
    state: () => ({
      messages: chat.messages,
      texts: chat.messages.flatMap(({ parts }) => parts.filter(({ type }) => type === "text").map(({ text }) => text)),
      results: calls().map(
        (call) => call.output ?? call.errorText ?? (call.state === "output-denied" ? "denied" : null),
      ),
      waiting: calls().filter((call) => call.state === "approval-requested" || call.providerExecuted === false).length,
      error: chat.error?.message ?? null,
    }),
  };
}

function agUi({ url, headers, thread }) {
  const agent = new HttpAgent({ url, headers, threadId: thread });
  let error = null;
  let events = [];

  async function run(parameters) {
    error = null;
    events = [];
    const onEvent = ({ event }) => {
      events.push(event);
      if (event.type === "RUN_ERROR") error = event.message;
    };
    await agent.runAgent(parameters, { onEvent }).catch((cause) => {
      error ??= String(cause);
    });
  }

  function say(content, parameters) {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return run(parameters);
  }

  /** Keep the messages up to one prompt, and return that prompt. */
  function rewind(index) {
    const prompt = agent.messages.filter(({ role }) => role === "user").at(index);
    agent.setMessages(agent.messages.slice(0, agent.messages.indexOf(prompt) + 1));
    return agent.messages.at(-1);
  }

  const resume = (...entries) => agent.pendingInterrupts.map(({ id }, at) => ({ interruptId: id, ...entries[at] }));
  const resolve = (...payloads) =>
    run({ resume: resume(...payloads.map((payload) => ({ status: "resolved", payload }))) });
  const resultOf = ({ id }) => agent.messages.find(({ toolCallId }) => toolCallId === id)?.content ?? null;
  return {
    send: (text, parameters) => say(text, { resume: resume({ status: "cancelled" }), ...parameters }),
    attach: (text, filename, mimeType, value) =>
      say([
        { type: "text", text },
        { type: "document", source: { type: "data", mimeType, value }, metadata: { filename } },
      ]),
    edit(index, text) {
      rewind(index).content = text;
      return run();
    },
    regenerate(index = -1) {
      rewind(index);
      return run({ forwardedProps: { regenerate: true } });
    },
    decide: resolve,
    answer: (answer) => resolve({ answer }),
    load: run,
    resume: run,
    leave: () => agent.abortRun(),
    state: () => ({
      messages: agent.messages,
      texts: agent.messages
        .filter(({ role, content }) => ["user", "assistant"].includes(role) && content)
        .map(({ content }) => (typeof content === "string" ? content : content[0].text)),
      results: agent.messages.flatMap(({ toolCalls }) => toolCalls ?? []).map(resultOf),
      waiting: agent.pendingInterrupts.length,
      error,
      events,
    }),
  };
}

const clients = [];
for await (const line of createInterface({ input: process.stdin })) {
  const { client: index, command, values } = JSON.parse(line);
  if (command === "open") {
    clients[index] = { running: 0, ...{ "ai-sdk": aiSdk, "ag-ui": agUi }[values[0]](values[1]) };
  }
  const client = clients[index];
  if (!["open", "state"].includes(command)) {
    client.running += 1;
    Promise.resolve(client[command](...values))
      .catch((cause) => warnings.push(String(cause)))
      .finally(() => {
        client.running -= 1;
      });
  }
  console.log(JSON.stringify({ ...client.state(), running: client.running > 0, warnings: warnings.splice(0) }));
}
