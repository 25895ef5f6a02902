// One prompt or answer in the transcript, with its buttons.

import { newClientId } from "../conversation/conversation.js";
import { waitsForUser } from "../conversation/state.js";
import { arrange, h, morph } from "../dom.js";
import { formatDateTime, t } from "../strings.js";
import { nextSteps, statusNote, summaryDivider, workingNote } from "./answer-status.js";
import { copy } from "./clipboard.js";
import { iconButton, ignoreDoubleClick } from "./controls.js";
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
const sources = onDemand(() => import("../lazy/sources.js"));

/**
 * @typedef {object} MessageProps
 * @property {Message} message
 * @property {boolean} canAct Whether the conversation is idle, so that it may be changed.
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
  const heading = h("h3", "unseen");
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
    element.part.toggle("answer", message.role === "assistant");
    element.dataset.status = message.status;
    element.dataset.position = String(message.position);
    element.dataset.lastPosition = String((message.rest ?? message).position);

    if (message.role === "user") {
      morph(heading, [t("you")]);
      morph(body, [fileList(filesOf(message)), textOf(message) && bubble(message)]);
    } else {
      morph(heading, [t("assistant")]);
      arrange(body, parts.map(drawPart));
    }
    morph(extras, [
      parts.some(({ type }) => type === "source") && sources(conversation, draw)?.sourceList(context.base, parts),
      ...fileNotes(message),
      scheduledNote(message),
      statusNote(message),
      commentNote(message),
    ]);
    morph(actions, actionButtons());
    const edit = conversation.state().edits.find(({ messageId }) => messageId === message.id);
    if (edit) editor ??= editing(conversation, draw)?.createPromptEditor(context, conversation, edit, closeEditor);
    else editor = null;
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
    const isQueued = message.status === "queued";
    const canRate = message.role === "assistant" && textOf(message) !== "" && !waitsForUser(message.status);
    const canEdit = canAct && message.role === "user" && !isQueued;
    return [
      message.versions.length > 1 && versionSwitcher(),
      textOf(message) !== "" && iconButton("copy", "copy", copyText),
      ...(canRate ? ["up", "down"].map(ratingButton) : []),
      canEdit && iconButton("edit", "edit", openEditor),
      // After a withdrawal, the next queued prompt's buttons move under the pointer.
      isQueued && iconButton("edit", "edit", ignoreDoubleClick(editQueued)),
      isQueued && iconButton("withdraw", "close", ignoreDoubleClick(withdraw)),
      ...(canAct ? nextSteps(context, conversation, shown, editLastPrompt) : []),
    ];
  }

  /** @param {string} rating */
  function ratingButton(rating) {
    const button = iconButton(
      `rate.${rating}`,
      "thumb",
      ignoreDoubleClick(() => rate(rating)),
    );
    button.ariaPressed = String(shown.message.feedback?.rating === rating);
    button.part.add("feedback");
    return button;
  }

  /** @param {string} rating */
  async function rate(rating) {
    // Of an answer and its continuations, the last one holds the feedback.
    const answer = shown.message.rest ?? shown.message;
    const module = await loaded(conversation, import("../lazy/feedback.js"));
    await module?.rate(context, conversation, answer, rating, commentPlace).catch(conversation.showError);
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

  /** Take a queued prompt back into the composer, so that no turn answers it while it is edited. */
  function editQueued() {
    addToDraft(textOf(shown.message), filesOf(shown.message));
    return withdraw();
  }

  function openEditor() {
    if (!editing(conversation, openEditor)) return;
    const { message } = shown;
    const edit = {
      messageId: message.id,
      position: message.position,
      content: textOf(message),
      files: filesOf(message),
      clientId: newClientId(),
    };
    conversation.dispatch({ type: "edit", edit });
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
function textOf({ parts }) {
  const textParts = parts.filter((part) => part.type === "text");
  return textParts.map((part) => part.text).join("\n\n");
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
