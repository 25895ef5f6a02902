// What an answer says about itself under its text: what it is doing, or how it ended and what helps now.

import { h } from "../dom.js";
import { explain, t } from "../strings.js";
import { goOn, retry } from "./branching.js";
import { button, iconButton } from "./controls.js";
import { loaded } from "./deferred.js";
import { icon } from "./icons.js";

/** The statuses that are spelled out under a message. */
const NOTED_STATUSES = ["queued", "stopped", "interrupted", "failed"];

/**
 * The dot of a streaming answer. It has words beside it whenever no text is coming.
 * @param {Message} answer
 */
export function workingNote(answer) {
  const { activity, parts } = answer.rest ?? answer;
  const hasText = parts.some((part) => part.type === "text" && part.text);
  const words = t(activity ? `activity.${activity}` : "working");
  return h("p", "working", h("span", hasText && !activity ? "unseen" : "", words));
}

/** @param {Message} message */
export function statusNote({ status, error, cutShort, steered }) {
  if (error) return h("p", "notice error", icon("alert"), explain(error));
  if (cutShort) return h("p", "notice", icon("alert"), t(`cutShort.${cutShort}`));
  return NOTED_STATUSES.includes(status) && !steered ? h("p", "note", t(`state.${status}`)) : null;
}

/**
 * The buttons of the last answer, or of a last prompt that has none. At most one is prominent: the one that helps.
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {import("./message.js").MessageProps} props
 * @param {() => void} editLastPrompt
 * @returns {Child[]}
 */
export function nextSteps({ dialog }, conversation, { message, isLast, isBeforeQueue, isPaused }, editLastPrompt) {
  const { role, status, error, cutShort, steered, parts } = message;
  const wasStoppedMidway = role === "assistant" && status === "stopped" && !steered && parts.length > 0;
  const isUnfinished = cutShort || wasStoppedMidway;
  const tryAgain = () => retry(dialog, conversation);
  const continueButton = () => button("continue", () => goOn(dialog, conversation, "continue/"));
  // With prompts queued, a retry answers those, so only Continue can finish the answer.
  if (isBeforeQueue && (isUnfinished || status === "interrupted")) return [continueButton()];
  if (!isLast) return [isBeforeQueue && error && button("retry", tryAgain)];
  if (role === "user") return [!isPaused && message.toAgent && button("answerNow", tryAgain)];

  if (error?.reason === "too_long" || error?.reason === "refused") return [button("editPrompt", editLastPrompt)];
  if (error && error.reason !== "misconfigured") return [button("retry", tryAgain)];
  return [iconButton("retry", "retry", tryAgain), isUnfinished && continueButton()];
}

/**
 * The name of an answer's model. Where the answer can be retried, it is the button that does so with another.
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {import("./message.js").MessageProps} props
 */
export function modelName(context, conversation, { message, canAct, isLast }) {
  const { models } = conversation.state();
  const label = models.find(({ name }) => name === message.model)?.label ?? message.model;
  if (!label || message.role === "user") return null;
  if (!canAct || !isLast || models.length < 2) return h("bdi", "model", label);
  const onclick = async () =>
    (await loaded(conversation, import("../lazy/models.js")))?.askWhichToRetryWith(context, conversation, message);
  return h("button", { class: "model", title: t("retryWith"), onclick }, label, icon("next"));
}

/**
 * The line under the last message that the model no longer sees whole.
 * @param {string} key
 */
export function summaryDivider(key) {
  return h("p", "note divider", h("span", {}, t(key)));
}
