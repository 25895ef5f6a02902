// The <scoped-chat-launcher> custom element: a corner button, and a panel that holds a <scoped-chat>.
//
// It is on every page of a site, so it imports little. The chat waits in a <template> until the panel is first opened.

import { h } from "../dom.js";
import { adoptContext, isRepeatedCall, snapshotOf } from "../host-calls.js";
import { createListUpdates } from "../list-updates.js";
import { store, storedEntries } from "../storage.js";

/** Where the panel fills the screen. `launcher.css` styles that case as `:modal`. */
const SMALL_SCREEN = matchMedia("(max-width: 600px), (max-height: 480px)");
const ICONS = {
  chat: "M12 4c5 0 9 3.3 9 7.5S17 19 12 19c-1 0-2-.1-3-.4L4 20l1.3-3.5A6.8 6.8 0 0 1 3 11.5C3 7.3 7 4 12 4z",
  close: "m6 6 12 12M18 6 6 18",
};

/** @typedef {import("../scoped-chat.js").ScopedChatElement} Chat */
/** @typedef {import("../scoped-chat.js").LauncherMethods} LauncherMethods */

/** @implements {LauncherMethods} */
class ScopedChatLauncher extends HTMLElement {
  #openButton = buttonWithIcon("button", "chat", () => this.#openAtMark());
  #closeButton = buttonWithIcon("close", "close", () => this.#dismiss());
  #failure = h("p", { role: "alert", hidden: true });
  #panel = h("dialog", { part: "panel" }, h("slot"), this.#failure, this.#closeButton);
  #lifetime = new AbortController();

  /**
   * The ids of the conversations that are unread or waiting, latest first.
   * @type {string[]}
   */
  #marked = [];
  #latestRequest = 0;

  /** @type {string | null | undefined} */
  #shownId;

  /** @type {import("../scoped-chat.js").PageContext} */
  #context = null;

  constructor() {
    super();
    adoptContext(this);
    const stylesheet = h("link", { rel: "stylesheet", href: new URL("launcher.css", import.meta.url) });
    const frame = h("div", {}, this.#openButton, this.#panel);
    // Out of the page's flow and out of sight until it is styled, but able to take the focus.
    frame.style.cssText = "position: fixed; opacity: 0";
    stylesheet.onload = () => frame.removeAttribute("style");
    this.attachShadow({ mode: "open" }).append(stylesheet, frame);

    this.#panel.oncancel = () => this.#dismiss();
    this.#panel.onkeydown = (event) => this.#closeOnEscape(event);
    this.addEventListener("scoped-chat:conversation-changed", ({ detail }) => {
      this.#shownId = detail.conversationId;
    });
    // On a phone, the panel would cover the page that the link leads to. Back from there opens it again.
    this.addEventListener("scoped-chat:navigate", () => SMALL_SCREEN.matches && this.#setOpen(false));
  }

  connectedCallback() {
    this.#lifetime = new AbortController();
    const { signal } = this.#lifetime;
    this.#panel.ariaLabel = this.#attribute("label");
    this.#failure.textContent = this.#attribute("failure-text");
    setLabel(this.#closeButton, this.#attribute("close-label"));
    this.#drawMark();
    this.#restore();
    SMALL_SCREEN.addEventListener("change", () => this.#show(this.#panel.open), { signal });
    // Back may bring this page out of the browser's cache, as it was before the panel was opened or closed.
    addEventListener("pageshow", ({ persisted }) => persisted && this.#restore(), { signal });
    addEventListener("popstate", () => SMALL_SCREEN.matches && this.#setOpen(isAtPanelEntry()), { signal });
    createListUpdates(this.#attribute("base"), signal).subscribe(() => this.#loadMarks(), signal);
    this.#loadMarks();
  }

  disconnectedCallback() {
    this.#lifetime.abort();
  }

  get context() {
    return this.#context;
  }

  set context(value) {
    this.#context = value;
    const chat = this.querySelector("scoped-chat");
    if (chat) chat.context = value;
  }

  open() {
    // A panel that fills the screen looks like a page, so Back must lead out of it.
    if (SMALL_SCREEN.matches && !isAtPanelEntry()) history.pushState({ ...history.state, scopedChatPanel: true }, "");
    this.#setOpen(true);
  }

  /** It does not go back in the history, which would cancel a navigation that the page starts next. */
  close() {
    if (isAtPanelEntry()) history.replaceState({ ...history.state, scopedChatPanel: false }, "");
    this.#setOpen(false);
  }

  /** @type {LauncherMethods["send"]} */
  async send(text, context = this.context) {
    // The prompt gets the context that the page had at this call, however long the chat takes to load.
    const snapshot = snapshotOf(context);
    if (isRepeatedCall(this, "send", text, snapshot)) return true;
    this.open();
    return this.#withChat((chat) => chat.send(text, snapshot));
  }

  /** @param {string} text */
  setDraft(text) {
    this.open();
    return this.#withChat((chat) => chat.setDraft(text));
  }

  focus() {
    this.open();
    this.#withChat((chat) => chat.focus());
  }

  stop() {
    return this.#withChat((chat) => chat.stop());
  }

  async newChat() {
    if (isRepeatedCall(this, "newChat")) return true;
    this.open();
    return this.#withChat((chat) => chat.newChat());
  }

  /** @param {string} name */
  #attribute(name) {
    return this.getAttribute(name) ?? "";
  }

  /** One for each kind, so that the panel also stays open from one object's page to the next. */
  #storageKey() {
    return `scoped-chat-launcher ${this.#attribute("base")}${this.#attribute("kind")}`;
  }

  #restore() {
    this.#show(new Map(storedEntries()).has(this.#storageKey()) || (SMALL_SCREEN.matches && isAtPanelEntry()));
  }

  /** The user closes the panel, which also leaves its entry of the tab's history. */
  #dismiss() {
    // Escape comes twice: as a key, and as the dialog's `cancel`.
    if (this.#panel.open && isAtPanelEntry()) history.back();
    this.#setOpen(false);
  }

  /** @param {boolean} isOpen */
  #setOpen(isOpen) {
    const hadFocus = this.matches(":focus-within");
    store(this.#storageKey(), isOpen ? "open" : null);
    if (!isOpen || !this.#panel.open) this.#show(isOpen);
    if (!isOpen && hadFocus) this.#openButton.focus();
  }

  /** @param {boolean} isOpen */
  #show(isOpen) {
    if (this.#panel.matches(":modal")) this.#panel.close();
    // Not `show()`, which would take the focus from a page that has just loaded.
    this.#panel.toggleAttribute("open", isOpen && !SMALL_SCREEN.matches);
    if (isOpen && SMALL_SCREEN.matches && this.isConnected) this.#panel.showModal();
    this.#openButton.hidden = isOpen;
    this.toggleAttribute("opened", isOpen);
    if (isOpen) this.#withChat(() => {});
  }

  /** The chat's element, which is taken from the template at the first call. It stays connected when the panel closes. */
  #chat() {
    const shown = this.querySelector("scoped-chat");
    if (shown) return shown;
    const template = /** @type {HTMLTemplateElement} */ (this.querySelector("template"));
    this.append(document.importNode(template.content, true));
    const chat = /** @type {Chat} */ (this.querySelector("scoped-chat"));
    chat.context = this.context;
    return chat;
  }

  /** @param {(chat: Chat) => Promise<boolean> | void} call */
  async #withChat(call) {
    const chat = this.#chat();
    try {
      await import("../element.js");
    } catch {
      this.#failure.hidden = false;
      return false;
    }
    return (await call(chat)) ?? true;
  }

  /** Open the conversation that the mark stands for, which need not be the one that was shown last. */
  #openAtMark() {
    if (this.#marked.length > 0 && !this.#marked.includes(this.#shownId ?? "")) {
      // Removing comes first, since the chat may have moved on from the same value.
      this.#chat().removeAttribute("conversation");
      this.#chat().setAttribute("conversation", this.#marked[0]);
    }
    this.open();
    this.#closeButton.focus();
    // On a touch screen, the keyboard would cover the conversation.
    if (!matchMedia("(pointer: coarse)").matches) this.focus();
  }

  /**
   * Escape closes the panel, unless it is meant for a menu or a dialog of the chat's.
   * @param {KeyboardEvent} event
   */
  #closeOnEscape(event) {
    const dialog = event.composedPath().find((node) => node instanceof HTMLDialogElement);
    if (event.key === "Escape" && !event.isComposing && !event.defaultPrevented && dialog === this.#panel) {
      this.#dismiss();
    }
  }

  async #loadMarks() {
    if (document.hidden) return;
    this.#latestRequest += 1;
    const request = this.#latestRequest;
    const query = new URLSearchParams({
      marked: "true",
      kind: this.#attribute("kind"),
      scopeId: this.#attribute("scope"),
    });
    /** @type {InboxEntry[]} */
    let entries;
    try {
      const response = await fetch(`${this.#attribute("base")}api/conversations/?${query}`, { redirect: "manual" });
      entries = response.ok ? (await response.json()).results : [];
    } catch {
      return; // The mark stays as it is until the next try.
    }
    if (request !== this.#latestRequest) return;
    this.#marked = entries.map((entry) => entry.conversationId);
    this.#drawMark();
  }

  #drawMark() {
    const isMarked = this.#marked.length > 0;
    this.#openButton.classList.toggle("marked", isMarked);
    setLabel(this.#openButton, this.#attribute(isMarked ? "marked-label" : "label"));
  }
}

/** Whether the tab is at the entry of its history that opening the panel added. */
function isAtPanelEntry() {
  return Boolean(history.state?.scopedChatPanel);
}

/**
 * @param {string} part
 * @param {keyof typeof ICONS} icon
 * @param {() => void} onclick
 */
function buttonWithIcon(part, icon, onclick) {
  const button = h("button", { type: "button", part, onclick });
  button.innerHTML = `<svg viewBox="0 0 24 24" aria-hidden="true"><path d="${ICONS[icon]}"/></svg>`;
  return button;
}

/**
 * @param {HTMLElement} button
 * @param {string} label
 */
function setLabel(button, label) {
  button.title = label;
  button.ariaLabel = label;
}

if (!customElements.get("scoped-chat-launcher")) {
  customElements.define("scoped-chat-launcher", ScopedChatLauncher);
}
