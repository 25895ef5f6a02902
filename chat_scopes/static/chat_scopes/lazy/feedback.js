// Saves the rating of an answer, and offers a field for a comment on it.

import { h } from "../dom.js";
import { t } from "../strings.js";
import { hasTouchKeyboard, iconButton, onEscape, setText, textField } from "../views/controls.js";

/**
 * Give an answer this rating, or take its feedback back if it has that rating already.
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Message} answer
 * @param {string} rating
 * @param {HTMLElement} place Holds the comment's field while that is open.
 */
export async function rate({ api }, conversation, { id, feedback }, rating, place) {
  const path = conversation.path(`messages/${id}/feedback/`);
  if (feedback?.rating === rating) {
    await api.request("DELETE", path);
    place.replaceChildren();
    return;
  }
  await api.request("PUT", path, { rating, comment: feedback?.comment });

  const field = textField("comment", () => sendButton.click());
  const sendButton = iconButton("sendComment", "up", sendComment);
  const form = h("div", { class: "reply", part: "feedback" }, field, sendButton, iconButton("close", "close", close));

  function sendComment() {
    return api.request("PUT", path, { rating, comment: field.value }).then(close, conversation.showError);
  }

  function close() {
    form.remove();
  }

  // What was typed for the other rating stays.
  const comment = place.querySelector("textarea")?.value ?? feedback?.comment ?? "";
  field.placeholder = t("comment");
  onEscape(form, close);
  place.replaceChildren(form);
  setText(field, comment);
  form.scrollIntoView({ block: "nearest" });
  if (!hasTouchKeyboard()) field.focus();
}
