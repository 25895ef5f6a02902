// A tool call in an answer: a row with its card, or an approval or a question while it waits for the user.

import { arrange, h } from "../dom.js";
import { linkTarget } from "../routes.js";
import { t } from "../strings.js";
import { createCallRow } from "./call-row.js";
import { createDeferred } from "./deferred.js";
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
   * @type {PartView | undefined}
   */
  let request;
  /** @type {PartView | undefined} */
  let card;
  /** @type {ToolPart} */
  let shown;

  /** @param {ToolPart} part */
  function update(part) {
    if (part === shown) return;
    if (part.toolCallId !== shown?.toolCallId) request = undefined;
    shown = part;
    const needsDecision = part.state === "awaiting_approval" && typeof part.approved !== "boolean";
    const note = callNote(part, context.api.session().user);
    if (part.withheld) {
      const label = part.isQuestion ? t("question") : part.label;
      row.update({ ...part, label }, { description: t("withheld") });
      request =
        needsDecision && part.approvers ? (request ?? createDeferred(conversation, loadReferral(part))) : undefined;
      arrange(element, [row.element, note, request?.element]);
    } else if (needsDecision || part.state === "awaiting_answer") {
      request ??= createDeferred(conversation, needsDecision ? loadApproval(part) : loadQuestion(part));
      arrange(element, [request.element]);
    } else if (part.isQuestion) {
      arrange(element, [pastQuestion(part)]);
    } else {
      row.update(part);
      card = part.html ? (card ?? createDeferred(conversation, loadCard())) : undefined;
      card?.update?.(part);
      arrange(element, [row.element, card?.element, note, taskLink(context.base, part)]);
    }
  }

  /** @param {ToolPart} part */
  async function loadApproval(part) {
    return (await import("../lazy/approval.js")).createApproval(context, conversation, part);
  }

  /** @param {ToolPart} part */
  async function loadReferral(part) {
    return (await import("../lazy/team/approvals.js")).requestInConversation(context, part);
  }

  /** @param {ToolPart} part */
  async function loadQuestion(part) {
    return (await import("../lazy/question.js")).createQuestion(conversation, part);
  }

  async function loadCard() {
    return (await import("../lazy/card.js")).createCard(context, conversation);
  }

  return { element, update };
}

/**
 * Which approver decided the call and why, or what the model was told in place of the whole result.
 * @param {ToolPart} part
 * @param {string} user
 */
function callNote(part, user) {
  const { name, state, shortened, denialReason, approvalReason, decidedBy, approved, withheld } = part;
  if (decidedBy?.id === user && !approved && !withheld) return h("p", "note", t("withdrawn"));
  if (decidedBy) {
    const decision = t(approved ? "approvedBy" : "deniedBy", { ...decidedBy });
    return h("p", { class: "note", dir: "auto" }, [decision, approvalReason, denialReason].filter(Boolean).join(": "));
  }
  if (part.approvers && state === "failed" && !approved) return h("p", "note", denialReason ?? t("approval.nobody"));
  if (name === "hand_over" && state === "failed") return h("p", "note", t("nobodyToTakeOver"));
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

/**
 * A question that no longer waits.
 * @param {ToolPart} part
 */
function pastQuestion({ input, output }) {
  const answer = output ? h("div", { class: "bubble", dir: "auto" }, output) : h("p", "note", t("unanswered"));
  return h("div", "question stack", h("p", { dir: "auto" }, input.question), answer);
}
