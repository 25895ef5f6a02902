// A question of the agent's: its options as buttons and a field for any other answer.

import { h } from "../dom.js";
import { t } from "../strings.js";
import { iconButton, ignoreDoubleClick, textField, whileBusy } from "../views/controls.js";
import { styled } from "./stylesheet.js";
import { keepTyped } from "./typed.js";

/**
 * @param {Conversation} conversation
 * @param {ToolPart} part
 */
export function createQuestion(conversation, { toolCallId, jobId, input: { question, options } }) {
  const field = textField("ownAnswer", () => sendButton.click());
  const sendButton = iconButton("sendAnswer", "up", () => field.value.trim() && answer(field.value));
  const forget = keepTyped(conversation.memory, `answer ${jobId}`, field);

  /** @param {string} text */
  async function answer(text) {
    const body = { answer: text, model: conversation.state().model };
    if (await conversation.request("POST", `answers/${toolCallId}/`, body)) forget();
  }

  /** @param {string} text */
  function optionButton(text) {
    // After one answer, the next question's options may move under the pointer.
    const onclick = ignoreDoubleClick(() => whileBusy(option, () => answer(text)));
    const option = h("button", { type: "button", class: "button", dir: "auto", onclick }, text);
    return option;
  }

  field.placeholder = t("ownAnswer");
  const element = h(
    "div",
    { class: "approval question", part: "question", role: "group", "aria-label": t("question") },
    h("p", { dir: "auto" }, question),
    options.length > 0 && h("div", "buttons", ...options.map(optionButton)),
    h("div", "reply", field, sendButton),
  );
  return { element: styled("approval.css", element) };
}
