// One prompt or answer in the transcript, with its buttons.

import { waitsForUser } from "../conversation/state.js";
import { arrange, h, morph } from "../dom.js";
import { formatDateTime, t } from "../strings.js";
import { modelName, nextSteps, statusNote, summaryDivider, workingNote } from "./answer-status.js";
import { copy } from "./clipboard.js";
import { pageContexts } from "./composer.js";
import { button, iconButton, ignoreDoubleClick } from "./controls.js";
import { loaded, onDemand } from "./deferred.js";
import { createFile, fileList, fileNotes, filesOf } from "./files.js";
import { icon } from "./icons.js";
import { createMarkdown } from "./markdown.js";
import { createToolCall } from "./tool-call.js";

/**
 * The view for each type of part that shows in an answer's body.
 * @type {Record<string, ((context: Context, conversation: Conversation) => PartView) | undefined>}
 */
const PART_VIEWS = { text: createMarkdown, tool: createToolCall, file: createFile };

const editing = onDemand(() => import("../lazy/prompt-editor.js"));
const commenting = onDemand(() => import("../lazy/feedback.js"));
const sources = onDemand(() => import("../lazy/sources.js"));

/**
 * @typedef {object} MessageProps
 * @property {Message} message
 * @property {boolean} canAct Whether the user may change the conversation from this message on.
 * @property {boolean} showsAuthor
 * @property {"offered" | "asked" | false} steering For a queued prompt: whether it can go ahead of the running turn's end.
 * @property {boolean} isLast
 * @property {boolean} isBeforeQueue Whether only queued prompts follow it.
 * @property {boolean} isPaused Whether an approval or a question waits for the user.
 * @property {string | false} divider If it is the last that the model no longer sees whole: the string that says why.
 */

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {object} options
 * @param {AddToDraft} options.addToDraft
 * @param {() => void} options.editLastPrompt
 */
export function createMessage(context, conversation, { addToDraft, editLastPrompt }) {
  const element = h("article");
  const heading = h("h3");
  const body = h("div");
  const extras = h("div", "extras");
  const commentPlace = h("div");
  const actions = h("div", "actions");
  /**
   * By the part's type and index.
   * @type {Map<string, PartView>}
   */
  const partViews = new Map();
  /** @type {{element: Element, focus(): void} | null | undefined} */
  let editor = null;
  /** @type {MessageProps} */
  let shown;

  /** @param {MessageProps} props */
  function update(props) {
    const keys = /** @type {(keyof MessageProps)[]} */ (Object.keys(props));
    if (keys.every((key) => props[key] === shown?.[key])) return;
    if (props.message.id !== shown?.message.id) {
      partViews.clear();
      commentPlace.replaceChildren();
      editor = null;
    }
    shown = props;
    draw();
  }

  function draw() {
    const { message } = shown;
    const parts = message.partsOnScreen ?? message.parts;
    element.className = `message ${message.role}`;
    element.classList.toggle("others", !message.own);
    element.classList.toggle("aside", isNote(message));
    heading.className = shown.showsAuthor ? "author" : "unseen";
    morph(heading, [authorLine(message)]);
    element.part.toggle("answer", message.role === "assistant");
    element.dataset.status = message.status;
    element.dataset.position = String(message.position);
    element.dataset.lastPosition = String((message.rest ?? message).position);

    if (message.role === "user") {
      morph(body, [fileList(filesOf(message)), textOf(message) && bubble(message)]);
    } else {
      arrange(body, parts.map(drawPart));
    }
    morph(extras, [
      parts.some(({ type }) => type === "source") && sources(conversation, draw)?.sourceList(context.base, parts),
      ...fileNotes(message),
      message.context && pageContexts(conversation, draw)?.contextLine(context, message.context),
      scheduledNote(message),
      shown.steering === "asked" ? h("p", "note", t("steered")) : statusNote(message),
      commentNote(message),
    ]);
    morph(actions, actionButtons());
    const isHalfCommented = message.feedback && conversation.memory.typed[`comment ${rated().id}`];
    if (isHalfCommented && !commentPlace.firstChild) {
      commenting(conversation, draw)?.showCommentField(conversation, rated(), commentPlace);
    }
    const edit = conversation.state().edits.find(({ messageId }) => messageId === message.id);
    if (edit && !edit.isWithdrawal) {
      editor ??= editing(conversation, draw)?.createPromptEditor(context, conversation, edit, closeEditor);
    } else editor = null;
    arrange(
      element,
      editor
        ? [heading, editor.element]
        : [heading, body, extras, actions, commentPlace, shown.divider && summaryDivider(shown.divider)],
    );
  }

  /**
   * @param {Part} part
   * @param {number} index
   */
  function drawPart(part, index) {
    const createView = PART_VIEWS[part.type];
    if (!createView) return null;
    const key = `${part.type} ${index}`;
    const view = partViews.get(key) ?? createView(context, conversation);
    partViews.set(key, view);
    view.update?.(part);
    return view.element;
  }

  /** @returns {Child[]} */
  function actionButtons() {
    const { message, canAct } = shown;
    if (message.status === "streaming") return [workingNote(message)];
    const isQueued = message.status === "queued" && message.own;
    const canRate = message.role === "assistant" && textOf(message) !== "" && !waitsForUser(message.status);
    const canEdit = canAct && message.role === "user" && message.toAgent && !isQueued;
    return [
      message.versions.length > 1 && versionSwitcher(),
      (shown.isLast || textOf(message) !== "") && modelName(context, conversation, shown),
      textOf(message) !== "" && iconButton("copy", "copy", copyText),
      ...(canRate ? ["up", "down"].map(ratingButton) : []),
      message.feedback && commentButton(),
      canEdit && iconButton("edit", "edit", openEditor),
      // After a withdrawal, the next queued prompt's buttons move under the pointer.
      isQueued && iconButton("edit", "edit", ignoreDoubleClick(editQueued)),
      isQueued && iconButton("withdraw", "close", ignoreDoubleClick(withdraw)),
      shown.steering === "offered" && button("sendNow", conversation.steer),
      ...(canAct ? nextSteps(context, conversation, shown, editLastPrompt) : []),
    ];
  }

  /** @param {string} rating */
  function ratingButton(rating) {
    const control = iconButton(
      `rate.${rating}`,
      "thumb",
      ignoreDoubleClick(() => giveFeedback("rate", rating)),
    );
    control.ariaPressed = String(shown.message.feedback?.rating === rating);
    control.part.add("feedback");
    return control;
  }

  function commentButton() {
    const control = iconButton("editComment", "edit", () => giveFeedback("editComment"));
    control.part.add("feedback");
    return control;
  }

  /** Of an answer and its continuations, the last one holds the feedback. */
  function rated() {
    return shown.message.rest ?? shown.message;
  }

  /**
   * @param {"rate" | "editComment"} action
   * @param {string} [rating]
   */
  async function giveFeedback(action, rating = "") {
    const answer = rated();
    const module = await loaded(conversation, import("../lazy/feedback.js"));
    await module?.[action](conversation, answer, commentPlace, rating);
  }

  function versionSwitcher() {
    const { id, versions } = shown.message;
    const index = versions.indexOf(id);
    return h(
      "div",
      // The id makes `morph` renew the buttons' handlers when another message takes over this view.
      { class: "versions", "data-of": id },
      iconButton("previousVersion", "previous", versionSelector(versions[index - 1])),
      h("span", { dir: "ltr" }, `${index + 1} / ${versions.length}`),
      iconButton("nextVersion", "next", versionSelector(versions[index + 1])),
    );
  }

  /**
   * A click handler that switches to a version, or null if that is not possible.
   * @param {number | undefined} id
   */
  function versionSelector(id) {
    if (!id || !shown.canAct) return null;
    return () => conversation.act(`messages/${id}/select/`);
  }

  /** @param {MouseEvent} event */
  function copyText(event) {
    copy(/** @type {HTMLElement} */ (event.currentTarget), textOf(shown.message), context.announce);
  }

  function withdraw() {
    return conversation.withdraw(shown.message.id);
  }

  async function editQueued() {
    const { message } = shown;
    const module = await loaded(conversation, import("../lazy/prompt-editor.js"));
    await module?.takeBack(context, conversation, message, addToDraft);
  }

  function openEditor() {
    const module = editing(conversation, openEditor);
    if (!module) return;
    conversation.dispatch({ type: "edit", edit: module.editOf(shown.message) });
    draw();
    editor?.focus();
  }

  /** @param {number} messageId */
  function closeEditor(messageId) {
    conversation.dispatch({ type: "closeEdit", messageId });
    draw();
    const editButton = /** @type {HTMLElement | null} */ (actions.querySelector("[name=edit]"));
    editButton?.focus({ preventScroll: true });
  }

  return { element, update, openEditor };
}

/**
 * A message's text as it was written, without its tool calls and sources.
 * @param {Message} message
 */
export function textOf({ parts }) {
  const textParts = parts.filter((part) => part.type === "text");
  return textParts.map((part) => part.text).join("\n\n");
}

/**
 * A prompt that was skipped is not for the agent either, but says so by its status.
 * @param {Message} message
 */
function isNote({ toAgent, status }) {
  return !toAgent && status === "complete";
}

/**
 * Who wrote a message. An answer in someone else's turn says whose, since it ran under their access.
 * @param {Message} message
 */
function authorLine(message) {
  const { role, own, author, actor } = message;
  if (role === "assistant") return own || !actor ? t("assistant") : t("assistantFor", { ...actor });
  const name = own ? t("you") : (author?.name ?? "");
  return isNote(message) ? t("noteBy", { name }) : name;
}

/** @param {Message} answer */
function commentNote({ feedback }) {
  return feedback?.comment && h("p", { class: "note", dir: "auto" }, t("yourComment", feedback));
}

/** @param {Message} prompt */
function bubble(prompt) {
  return h(
    "div",
    { class: "bubble", part: "prompt", dir: "auto", title: formatDateTime(prompt.createdAt) },
    textOf(prompt),
  );
}

/**
 * The mark on a prompt that a scheduled task sent.
 * @param {Message} message
 */
function scheduledNote({ role, scheduled, createdAt }) {
  if (role !== "user" || !scheduled) return null;
  return h("p", "note", icon("clock"), `${t("scheduled")} · ${formatDateTime(createdAt)}`);
}
