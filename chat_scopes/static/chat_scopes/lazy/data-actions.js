// The buttons of the data cards: Undo, and the download of a query's result.

import { whileBusy } from "../views/controls.js";
import { download } from "./download.js";

/**
 * @param {HTMLButtonElement} button
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {ToolPart} part
 */
export function pressDataButton(button, context, conversation, { toolCallId }) {
  if (button.hasAttribute("aria-disabled")) return;
  whileBusy(button, () => {
    if (button.name === "undo") return conversation.request("POST", `changes/${toolCallId}/undo/`);
    return download(context, conversation, `${context.base}api/${conversation.path(`results/${toolCallId}/`)}`);
  });
}
