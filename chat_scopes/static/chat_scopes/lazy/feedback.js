// Saves the rating of an answer, and offers a field for a comment on it.

import { h } from "../dom.js";
import { t } from "../strings.js";
import { hasTouchKeyboard, iconButton, onEscape, setText, textField } from "../views/controls.js";
import { keepTyped, setTyped } from "./typed.js";

/**
 * Give an answer this rating, or take its feedback back if it has that rating already.
 * @param {Conversation} conversation
 * @param {Message} answer
 * @param {HTMLElement} place Holds the comment's field while that is open.
 * @param {string} rating
 */
export async function rate(conversation, answer, place, rating) {
  const { id, feedback } = answer;
  const path = `messages/${id}/feedback/`;
  if (feedback?.rating !== rating) {
    const changed = { rating, comment: feedback?.comment ?? "" };
    if (await conversation.request("PUT", path, changed)) editComment(conversation, { id, feedback: changed }, place);
  } else if (await conversation.request("DELETE", path)) {
    setTyped(conversation.memory, `comment ${id}`, "");
    place.replaceChildren();
  }
}

/**
 * @param {Conversation} conversation
 * @param {Pick<Message, "id" | "feedback">} answer
 * @param {HTMLElement} place
 */
export function editComment(conversation, answer, place) {
  const field = showCommentField(conversation, answer, place);
  setText(field, field.value);
  place.scrollIntoView({ block: "nearest" });
  if (!hasTouchKeyboard()) field.focus();
}

/**
 * @param {Conversation} conversation
 * @param {Pick<Message, "id" | "feedback">} answer It has a rating.
 * @param {HTMLElement} place
 */
export function showCommentField(conversation, { id, feedback }, place) {
  const field = textField("comment", () => sendButton.click());
  const sendButton = iconButton("sendComment", "up", send);
  const form = h("div", { class: "reply", part: "feedback" }, field, sendButton, iconButton("close", "close", close));
  field.value = feedback?.comment ?? "";
  const forget = keepTyped(conversation.memory, `comment ${id}`, field);
  /** @type {Problem | null} */
  let refusal = null;

  async function send() {
    const body = { rating: feedback?.rating, comment: field.value };
    if (await conversation.request("PUT", `messages/${id}/feedback/`, body)) close();
    else refusal = conversation.state().notice;
  }

  function dropRefusal() {
    if (refusal && refusal === conversation.state().notice) conversation.dismissNotice();
  }

  function close() {
    const thumb = /** @type {HTMLElement | null} */ (
      place.parentElement?.querySelector("[name^=rate][aria-pressed=true]")
    );
    if (form.matches(":focus-within")) thumb?.focus({ preventScroll: true });
    forget();
    dropRefusal();
    form.remove();
  }

  field.placeholder = t("comment");
  field.oninput = dropRefusal;
  onEscape(form, close);
  place.replaceChildren(form);
  return field;
}
