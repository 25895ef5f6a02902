import { newClientId } from "../conversation/conversation.js";
import { arrange, h, morph } from "../dom.js";
import { linkTarget } from "../routes.js";
import { explain, t, when } from "../strings.js";
import { button, copy, icon, iconButton, onEscape, setText, textField } from "./controls.js";
import { createMarkdown } from "./markdown.js";
import { createTool } from "./tool-call.js";

/** @param {Message} message */
const textOf = ({ parts }) => parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");

/** @param {string} base @param {Part[]} parts */
function sources(base, parts) {
  const byUrl = new Map(parts.flatMap((part) => (part.type === "source" ? [[part.url, part]] : [])));
  const items = [...byUrl.values()].map(({ url, title, provenance }) => {
    const href = linkTarget(base, url);
    const host = /^https?:\/\/([^/?#]+)/i.exec(url)?.[1];
    const detail = h("small", "", [t(`provenance.${provenance}`), host].filter(Boolean).join(" · "));
    return h(
      "li",
      "",
      h("a", { href, target: host && "_blank", rel: "noopener noreferrer" }, h("bdi", "", title || url), detail),
    );
  });
  return items.length > 0 && h("ul", { class: "sources", "aria-label": t("sources") }, ...items);
}

/** @param {Context} context @param {Conversation} conversation */
export function createMessage(context, conversation) {
  const element = h("article");
  const heading = h("h3", "unseen");
  const body = h("div");
  const extras = h("div", "extras");
  const actions = h("div", "actions");
  /** @type {Map<string, {update(part: any): Element}>} */
  const views = new Map();
  /** @type {HTMLElement | null} */
  let editor = null;
  /** @type {[Message, boolean, boolean]} */
  let shown;

  function edit() {
    const [message] = shown;
    const clientId = newClientId();
    function close() {
      editor = null;
      draw(...shown);
      /** @type {HTMLElement | null} */ (actions.querySelector("[name=edit]"))?.focus();
    }
    async function save() {
      const content = field.value;
      if (content.trim() && (await conversation.act(`messages/${message.id}/edit/`, { content, clientId }))) close();
    }
    const field = textField("editMessage", save);
    editor = h("div", "editor", field, h("div", "buttons", button("cancel", close), button("send", save, "primary")));
    onEscape(editor, close);
    draw(...shown);
    setText(field, textOf(message));
    field.focus();
  }

  /** @param {Message} message @param {boolean} idle */
  function versions({ id, versions: ids }, idle) {
    const index = ids.indexOf(id);
    /** @param {number} step */
    const select = (step) =>
      idle && !!ids[index + step] && (() => conversation.act(`messages/${ids[index + step]}/select/`));
    const count = h("span", { dir: "ltr" }, `${index + 1} / ${ids.length}`);
    return h(
      "div",
      { class: "versions", "data-of": id },
      iconButton("previousVersion", "previous", select(-1)),
      count,
      iconButton("nextVersion", "next", select(1)),
    );
  }

  /** @param {Part} part @param {number} index */
  function partView(part, index) {
    if (part.type !== "text" && part.type !== "tool") return null;
    const key = part.type + index;
    const view = views.get(key) ?? (part.type === "text" ? createMarkdown(context) : createTool(context, conversation));
    views.set(key, view);
    return view.update(part);
  }

  /** @param {Message} message @param {boolean} idle @param {boolean} last */
  function draw(message, idle, last) {
    const { role, status, error } = message;
    const parts = message.ahead ?? message.parts;
    const mine = role === "user";
    const streaming = status === "streaming";
    const retry = () => conversation.act("retry/");
    element.className = `message ${role}`;
    Object.assign(element.dataset, { status, position: message.position });
    morph(heading, [t(mine ? "you" : "assistant")]);

    if (mine)
      morph(body, [h("div", { class: "bubble", dir: "auto", title: when(message.createdAt) }, textOf(message))]);
    else arrange(body, parts.map(partView));

    morph(extras, [
      sources(context.base, parts),
      mine && message.scheduled && h("p", "note", icon("clock"), `${t("scheduled")} · ${when(message.createdAt)}`),
      error
        ? h("p", "notice error", icon("alert"), explain(error))
        : ["queued", "stopped", "interrupted", "failed"].includes(status) && h("p", "note", t(`state.${status}`)),
    ]);
    morph(actions, [
      streaming && h("p", "working", h("span", "unseen", t("working"))),
      !streaming && message.versions.length > 1 && versions(message, idle),
      !streaming &&
        !!textOf(message) &&
        iconButton("copy", "copy", (event) =>
          copy(/** @type {HTMLElement} */ (event.currentTarget), textOf(shown[0]), context.announce),
        ),
      idle && mine && status !== "queued" && iconButton("edit", "edit", edit),
      idle &&
        last &&
        (mine || error ? button(mine ? "answerNow" : "retry", retry) : iconButton("retry", "retry", retry)),
    ]);
    arrange(element, editor ? [heading, editor] : [heading, body, extras, actions]);
  }

  return {
    /** @param {Message} message @param {boolean} idle @param {boolean} last */
    update(message, idle, last) {
      if (message === shown?.[0] && idle === shown[1] && last === shown[2]) return element;
      if (message.id !== shown?.[0].id) {
        views.clear();
        editor = null;
      }
      draw(...(shown = [message, idle, last]));
      return element;
    },
  };
}
