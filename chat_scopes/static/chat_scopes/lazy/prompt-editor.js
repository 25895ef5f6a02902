// The field that takes a prompt's place while it is edited. Its text and files are kept in the conversation's state.

import { toolsRunAfter } from "../conversation/answers.js";
import { h } from "../dom.js";
import { confirmLeaving } from "../views/branching.js";
import { button, onEscape, setText, textField } from "../views/controls.js";
import { createAttach } from "../views/files.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Edit} edit
 * @param {(messageId: number) => void} onClose Called when the edit is cancelled, or the server has accepted it.
 */
export function createPromptEditor(context, conversation, edit, onClose) {
  const close = () => onClose(edit.messageId);
  const field = textField("editMessage", () => sendButton.click());
  const sendButton = button("send", save, "primary");
  const attach = createAttach(context, conversation, {
    key: edit.clientId,
    files: () => edit.files ?? [],
    setFiles: (files) => change({ files }),
    isOpen: () => !context.signal.aborted,
  });
  const buttons = h("div", "buttons", attach.button, button("cancel", close), sendButton);
  const element = h("div", "editor", attach.tray, field, buttons);

  /** @param {Partial<Edit>} changes */
  function change(changes) {
    edit = { ...edit, ...changes };
    conversation.dispatch({ type: "edit", edit });
  }

  function save() {
    if (!field.value.trim() && !attach.hasFiles()) return null;
    return attach.afterUploads(confirmAndSend);
  }

  function confirmAndSend() {
    const tools = toolsRunAfter(conversation.state().messages, edit.position);
    return confirmLeaving(context.dialog, "sendAnyway", tools, send);
  }

  async function send() {
    const content = field.value;
    const wasAccepted = await conversation.act(`messages/${edit.messageId}/edit/`, {
      content,
      files: edit.files?.map(({ id }) => id),
      clientId: edit.clientId,
      model: conversation.state().model,
    });
    if (wasAccepted) close();
  }

  /** Size and focus the field. It must be on the page by now. */
  function focus() {
    setText(field, field.value);
    field.focus();
  }

  field.value = edit.content;
  field.oninput = () => change({ content: field.value });
  onEscape(element, close);
  return { element, focus };
}
