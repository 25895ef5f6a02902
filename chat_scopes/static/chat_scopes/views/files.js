// The files of a prompt or an answer: images to look at, and cards to download. And the way in to attaching them.

import { h, morph } from "../dom.js";
import { formatSize, t } from "../strings.js";
import { iconButton, whileBusy } from "./controls.js";
import { loaded } from "./deferred.js";
import { icon } from "./icons.js";

const MAX_IMAGE_HEIGHT = 400;

/** @param {Message} message */
export function filesOf({ parts }) {
  return parts.filter((part) => part.type === "file");
}

/**
 * A prompt's files, as a row above its text.
 * @param {FileInfo[]} files
 */
export function fileList(files = []) {
  return files.length > 0 && h("div", "files", ...files.map((file) => fileLink(file, file.thumbnailUrl)));
}

/** A file in an answer's body. A chart must be legible, so an image shows in full, unless few browsers can draw it. */
export function createFile() {
  const element = h("div");

  /** @param {FileInfo} file */
  function update(file) {
    morph(element, [fileLink(file, /heic|tiff/.test(file.mediaType) ? file.thumbnailUrl : file.url)]);
  }

  return { element, update };
}

/**
 * An image has its size before it loads, so that nothing moves when it does.
 * @param {FileInfo} file
 * @param {string | undefined} src What to show if it is an image.
 */
function fileLink({ name, url: href, size, width, height }, src) {
  if (width && height) {
    const scale = Math.min(1, MAX_IMAGE_HEIGHT / height);
    const image = h("img", { loading: "lazy", width: width * scale, height: height * scale, alt: name, src });
    return h("a", { class: "picture", href, target: "_blank", title: name }, image);
  }
  const label = h("span", {}, h("bdi", {}, name), h("small", {}, formatSize(size)));
  return h("a", { class: "file", href, download: name, title: name }, icon("paper"), label);
}

/**
 * What the model did not get of a message's files.
 * @param {Message} message
 */
export function fileNotes(message) {
  return filesOf(message).map((file) => file.notice && h("p", "note", t(`notice.${file.notice}`, { ...file })));
}

/**
 * Have the download links in an element say so when they fail.
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {HTMLElement} element
 */
export function handleDownloads(context, conversation, element) {
  element.addEventListener("click", (event) => {
    const link = /** @type {Element} */ (event.target).closest("a[download]");
    if (!(link instanceof HTMLAnchorElement)) return;
    event.preventDefault();
    whileBusy(link, async () => {
      const module = await loaded(conversation, import("../lazy/download.js"));
      await module?.download(context, conversation, link.href);
    });
  });
}

/**
 * @param {Context} context
 * @param {Conversation} conversation
 */
export function takesFiles({ api }, { memory }) {
  return api.session().kinds.some(({ kind, attachments }) => kind === memory.kind && attachments);
}

/**
 * Office programs put a picture of the copied text beside it. The text is what was meant.
 * @param {ClipboardEvent} event
 */
export function pastesFiles({ clipboardData }) {
  const types = clipboardData?.types ?? [];
  return types.includes("Files") && !(types.includes("text/plain") && types.includes("text/html"));
}

/**
 * Answer a paste or a drop of files where none can be attached. Left alone, a drop would replace the page with the file.
 * @param {Conversation} conversation
 * @param {HTMLElement} element
 */
export function refuseFiles(conversation, element) {
  /** @param {Event} event */
  function refuse(event) {
    event.preventDefault();
    if (event.type !== "dragover") conversation.showError({ message: t("filesOff") });
  }

  element.addEventListener("paste", (event) => pastesFiles(event) && refuse(event));
  for (const type of /** @type {const} */ (["dragover", "drop"])) {
    element.addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && refuse(event));
  }
}

/**
 * Give the composer or a prompt's editor its files. The work is in `lazy/attachments.js`, which only a kind that takes
 * files loads. It is not left until the first file, which may come by paste or by drop.
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Draft} draft
 */
export function createAttach(context, conversation, draft) {
  const isAllowed = takesFiles(context, conversation);
  const tray = h("div", "tray");
  /** @type {ReturnType<typeof import("../lazy/attachments.js").createAttachments> | undefined} */
  let attachments;

  async function load() {
    const module = await import("../lazy/attachments.js").catch(() =>
      conversation.showError({ message: t("noFiles") }),
    );
    attachments ??= module?.createAttachments(context, conversation, draft, tray, isAllowed);
    return attachments;
  }

  /** Show the draft's files. A kind that no longer takes any may still have some in an old draft or prompt. */
  async function draw() {
    if (isAllowed || attachments || draft.files().length > 0) (await load())?.draw();
  }

  draw();
  return {
    tray,
    draw,
    button: isAllowed && iconButton("attach", "clip", async () => (await load())?.pick()),
    /** Whether there is a file to send, even if it is still being uploaded. */
    hasFiles: () => draft.files().length > 0 || attachments?.hasUploads(),
    sendAfterUploads: () => (attachments ? attachments.sendAfterUploads() : draft.send()),
  };
}
