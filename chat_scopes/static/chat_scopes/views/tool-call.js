// A tool call in an answer: a row with its card, or an approval or a question while it waits for the user.

import { arrange, h } from "../dom.js";
import { linkTarget } from "../routes.js";
import { t } from "../strings.js";
import { createApproval } from "./approval.js";
import { createCallRow } from "./call-row.js";
import { createCard } from "./card.js";
import { createQuestion, pastQuestion } from "./question.js";
import { icon } from "./icons.js";

/**
 * @param {Context} context
 * @param {Conversation} conversation
 */
export function createToolCall(context, conversation) {
  const element = h("div", "tool");
  const row = createCallRow();
  /**
   * The approval or the question. It is kept, since the user may have typed in it.
   * @type {{toolCallId: string, element: Element} | undefined}
   */
  let request;
  /** @type {ReturnType<typeof createCard> | undefined} */
  let card;
  /** @type {ToolPart} */
  let shown;

  /** @param {ToolPart} part */
  function update(part) {
    if (part === shown) return;
    shown = part;
    const needsDecision = part.state === "awaiting_approval" && typeof part.approved !== "boolean";
    if (needsDecision || part.state === "awaiting_answer") {
      const create = needsDecision ? createApproval : createQuestion;
      if (request?.toolCallId !== part.toolCallId) request = create(context, conversation, part);
      arrange(element, [request.element]);
    } else if (part.isQuestion) {
      arrange(element, [pastQuestion(part)]);
    } else {
      row.update(part);
      card = part.html ? (card ?? createCard(context, conversation)) : undefined;
      card?.update(part);
      arrange(element, [row.element, card?.element, callNote(part), taskLink(context.base, part)]);
    }
  }

  return { element, update };
}

/**
 * What the model was told in place of the whole result.
 * @param {ToolPart} part
 */
function callNote({ shortened, denialReason }) {
  if (denialReason) return h("p", "note", t("deniedBecause", { reason: denialReason }));
  return shortened && h("p", "note", t("shortened"));
}

/**
 * The "Open task" button, if the call's output links to a scheduled task.
 * @param {string} base
 * @param {ToolPart} part
 */
function taskLink(base, { output }) {
  const href = linkTarget(base, output?.link);
  if (!href?.startsWith(`${base}tasks/`)) return null;
  return h("a", { class: "button", href }, icon("clock"), t("openTask"));
}
