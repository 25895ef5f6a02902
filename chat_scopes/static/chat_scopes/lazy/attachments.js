// Attaching files to a draft by button, drop or paste, and the tray that shows them above its text.

import { arrange, h, morph } from "../dom.js";
import { formatSize, t } from "../strings.js";
import { button, iconButton, ignoreDoubleClick } from "../views/controls.js";
import { pastesFiles } from "../views/files.js";
import { icon } from "../views/icons.js";
import { queueOf, whyRefused } from "./upload-queue.js";

/** @typedef {import("./upload-queue.js").Upload} Upload */

/**
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {Draft} draft
 * @param {HTMLElement} tray It is in the draft's box, which is in a chat.
 * @param {boolean} takesFiles If not, the draft's files can only be removed.
 */
export function createAttachments(context, conversation, draft, tray, takesFiles) {
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: takePicked });
  const refusals = h("div", "refusals");
  const list = h("ul", { "aria-label": t("attachedFiles") });
  const note = h("p", "note", t("sendsAfterUploads"));
  const stylesheet = h("link", { rel: "stylesheet", href: new URL("attachments.css", import.meta.url) });
  const queue = queueOf(context, conversation.memory, draft, onQueueChange);

  function takePicked() {
    add(picker.files);
    // Otherwise picking the same file again would be no change.
    picker.value = "";
  }

  /** @param {FileList | null | undefined} files */
  function add(files) {
    const added = [...(files ?? [])];
    // A file that is attached again, as after saving it anew, replaces its refusal.
    queue.remove(queue.failed().filter(({ file }) => added.some(({ name }) => name === file.name)));
    queue.add(added);
    list.lastElementChild?.scrollIntoView({ block: "nearest" });
    tray.parentElement?.querySelector("textarea")?.focus({ preventScroll: true });
  }

  function onQueueChange() {
    const hasFailure = queue.failed().length > 0;
    const isDue = queue.sendsWhenDone && !hasFailure && queue.underWay().length === 0;
    // The user expects the message to go with all of its files, so a failure calls the sending off.
    if (isDue || hasFailure) queue.sendsWhenDone = false;
    draw();
    if (isDue) draft.send();
  }

  /** Send now, or once the uploads have succeeded. Refusals that the user has seen are dismissed. */
  function sendAfterUploads() {
    queue.sendsWhenDone = false;
    queue.retry();
    queue.remove(queue.failed());
    if (queue.underWay().length === 0) return draft.send();
    queue.sendsWhenDone = true;
    context.announce(t("sendsAfterUploads"));
    return draw();
  }

  function draw() {
    morph(refusals, queue.failed().map(refusal));
    morph(list, [...draft.files().map(storedCard), ...queue.underWay().map(uploadCard)]);
    arrange(tray, [stylesheet, picker, refusals, list.hasChildNodes() && list, queue.sendsWhenDone && note]);
    draft.onChange?.();
  }

  /** @param {FileInfo} file */
  function storedCard(file) {
    const preview = file.thumbnailUrl ? h("img", { src: file.thumbnailUrl, "aria-hidden": true }) : icon("paper");
    return card(file.id, file.name, preview, h("small", {}, formatSize(file.size)), () => {
      queue.sendsWhenDone = false;
      draft.setFiles(draft.files().filter(({ id }) => id !== file.id));
      // This frees the user's storage early. If it fails, or the file came from a message, the server tidies up later.
      if (!("type" in file)) context.api.request("DELETE", `files/${file.id}/`).catch(() => {});
      draw();
    });
  }

  /** @param {Upload} entry */
  function uploadCard(entry) {
    const { name } = entry.file;
    // With all bytes sent, the server is reading the file.
    const progress =
      entry.progress < 1
        ? h("progress", { value: entry.progress, "aria-label": t("uploading", { name }) })
        : h("small", {}, t("readingFile"));
    return card(entry.key, name, icon("spinner"), progress, () => {
      queue.sendsWhenDone = false;
      queue.remove([entry]);
    });
  }

  /** @param {Upload} entry */
  function refusal(entry) {
    const problem = /** @type {Problem} */ (entry.problem);
    return h(
      "p",
      { class: "notice error", name: entry.key },
      icon("alert"),
      h("span", {}, whyRefused(entry.file, problem)),
      problem.isOutage && button("retry", queue.retry),
      iconButton("dismiss", "close", () => queue.remove([entry])),
    );
  }

  if (takesFiles) listenForFiles(/** @type {HTMLElement} */ (tray.parentElement), add);
  conversation.subscribe((state, previous) => {
    const isCancelled = previous.edits.some(isThisEdit) && !state.edits.some(isThisEdit);
    if (isCancelled) {
      queue.sendsWhenDone = false;
      queue.remove(queue.wanted());
    } else if (previous.offline && !state.offline) {
      queue.retry();
    }
  });

  /** @param {Edit} edit */
  function isThisEdit({ clientId }) {
    return clientId === draft.key;
  }

  return { draw, sendAfterUploads, pick: () => picker.click(), hasUploads: () => queue.wanted().length > 0 };
}

/**
 * @param {string | number} key Makes `morph` renew the button's handler when another file takes this card's place.
 * @param {string} name
 * @param {Element} preview
 * @param {Element} detail
 * @param {() => void} remove
 */
function card(key, name, preview, detail, remove) {
  // After a removal, the next file's button moves under the pointer.
  const control = iconButton("remove", "close", ignoreDoubleClick(remove));
  control.dataset.of = String(key);
  control.ariaLabel = t("removeFile", { name });
  return h("li", { class: "file", title: name }, preview, h("span", {}, h("bdi", {}, name), detail), control);
}

/**
 * Take the files that are pasted into a box or dropped on it. The composer takes those dropped anywhere in its chat.
 * @param {HTMLElement} box
 * @param {(files?: FileList) => void} add
 */
function listenForFiles(box, add) {
  box.addEventListener("paste", (event) => {
    if (!pastesFiles(event)) return;
    event.preventDefault();
    add(event.clipboardData?.files);
  });

  const zone = /** @type {HTMLElement} */ (box.closest(".editor, .talk") ?? box);
  for (const type of /** @type {const} */ (["dragenter", "dragover", "dragleave", "drop"])) {
    zone.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      // An editor in the chat has taken it.
      const isTaken = event.defaultPrevented;
      event.preventDefault();
      if (isTaken || type === "dragleave" || type === "drop") {
        delete zone.dataset.drop;
      } else {
        zone.dataset.drop = t("dropFiles");
      }
      if (type === "drop" && !isTaken) add(event.dataTransfer.files);
    });
  }
}
