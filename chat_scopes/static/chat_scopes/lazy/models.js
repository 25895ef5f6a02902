// Choosing among a kind's models: the picker under the composer, and the dialog that retries with another.

import { h } from "../dom.js";
import { t } from "../strings.js";
import { retry } from "../views/branching.js";
import { footerOf } from "./footer.js";

/** @type {AddOn} */
export function addTo({ api }, conversation, { composer }) {
  const { models, conversationId } = conversation.state();
  const options = models.map(({ name, label }) => h("option", { value: name }, label));
  const picker = h("select", { class: "compact", "aria-label": t("model") }, ...options);

  /** The server keeps each member's last choice. If it cannot be asked, the picker starts at the default. */
  async function start() {
    const stored = conversationId && (await api.get(conversation.path()).catch(() => null));
    const last = models.find(({ name }) => name === stored?.model) ?? models[0];
    choose(conversation, conversation.state().model ?? last.name);
    footerOf(composer).append(picker);
  }

  picker.onchange = () => choose(conversation, picker.value);
  start();
  return ({ model, team }) => {
    picker.hidden = Boolean(team?.agentPaused);
    if (model && picker.value !== model) picker.value = model;
  };
}

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Message} answer
 */
export function askWhichToRetryWith({ dialog }, conversation, answer) {
  /** @param {Model} model */
  function option({ name, label }) {
    function onclick() {
      dialog.close();
      choose(conversation, name);
      retry(dialog, conversation);
    }
    return h("button", { type: "button", class: "button", onclick }, label);
  }

  const others = conversation.state().models.filter(({ name }) => name !== answer.model);
  dialog.show("retryWith", h("div", "stack", ...others.map(option)));
}

/**
 * @param {Conversation} conversation
 * @param {string} model
 */
function choose(conversation, model) {
  conversation.dispatch({ type: "set", values: { model } });
}
