// The place of a card: what the host's template made of a tool call. The code that draws it is loaded on first use.

import { h } from "../dom.js";
import { t } from "../strings.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {() => void} [onShown] Called once the card can be seen, which is never if its code cannot be loaded.
 */
export function createCard(context, conversation, onShown) {
  const element = h("div", { class: "tool-card", part: "card", hidden: true });
  const drawing = import("../lazy/card.js")
    .then((module) => module.attachCard(element, context, conversation, onShown))
    .catch(() => conversation.showError({ message: t("reloadNeeded") }));
  return { element, update: (/** @type {ToolPart} */ part) => drawing.then((draw) => draw?.(part)) };
}
