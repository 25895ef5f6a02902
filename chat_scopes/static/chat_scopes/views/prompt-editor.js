// The field that takes a prompt's place while it is edited. Its text is kept in the conversation's state.

import { h } from "../dom.js";
import { confirmEdit } from "./branching.js";
import { button, onEscape, setText, textField } from "./controls.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Edit} edit
 * @param {() => void} close Called when the edit is cancelled, or the server has accepted it.
 */
export function createPromptEditor({ dialog }, conversation, edit, close) {
  const field = textField("editMessage", () => sendButton.click());
  const sendButton = button("send", save, "primary");
  const buttons = h("div", "buttons", button("cancel", close), sendButton);
  const element = h("div", "editor", field, buttons);

  function save() {
    return field.value.trim() && confirmEdit(dialog, conversation, edit.position, send);
  }

  async function send() {
    const content = field.value;
    const wasAccepted = await conversation.act(`messages/${edit.messageId}/edit/`, {
      content,
      clientId: edit.clientId,
    });
    if (wasAccepted) close();
  }

  /** Size and focus the field. It must be on the page by now. */
  function focus() {
    setText(field, field.value);
    field.focus();
  }

  field.value = edit.content;
  field.oninput = () => conversation.dispatch({ type: "edit", edit: { ...edit, content: field.value } });
  onEscape(element, close);
  return { element, focus };
}
