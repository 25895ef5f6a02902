// The <scoped-chat> custom element: attributes and method calls in, DOM events out. `app.js` decides what it shows.

import { createApp } from "./app.js";
import { h } from "./dom.js";
import { adoptContext, createCallQueue, isRepeatedCall, snapshotOf } from "./host-calls.js";
import { setStrings } from "./strings.js";

/** @typedef {import("./scoped-chat.js").ChatMethods} ChatMethods */

/** @implements {ChatMethods} */
class ScopedChat extends HTMLElement {
  static observedAttributes = ["kind", "scope", "conversation"];

  #root = this.attachShadow({ mode: "open" });

  /**
   * Aborting it ends all that the app has started. Null while the element is not in a document.
   * @type {AbortController | null}
   */
  #lifetime = null;

  #calls = createCallQueue();

  /** @type {import("./scoped-chat.js").PageContext} */
  #context = null;

  constructor() {
    super();
    adoptContext(this);
  }

  get context() {
    return this.#context;
  }

  set context(value) {
    this.#context = value;
    this.#calls.add("showContext");
  }

  connectedCallback() {
    this.#start();
    addEventListener("pagehide", this.#empty);
    addEventListener("pageshow", this.#refill);
  }

  disconnectedCallback() {
    this.#stop();
    removeEventListener("pagehide", this.#empty);
    removeEventListener("pageshow", this.#refill);
  }

  /** The browser may keep the page for Back, and by then someone else may be signed in. So it keeps an empty chat. */
  #empty = () => {
    this.#stop();
    this.#root.replaceChildren();
  };

  #refill = () => {
    if (!this.#lifetime) this.#start();
  };

  /**
   * @param {string} _name
   * @param {string | null} oldValue
   * @param {string | null} newValue
   */
  attributeChangedCallback(_name, oldValue, newValue) {
    if (this.#lifetime && oldValue !== newValue) {
      // They were meant for another chat.
      this.#calls.cancelAll();
      this.#stop();
      this.#start();
    }
  }

  /** @type {ChatMethods["send"]} */
  async send(text, context = this.context) {
    const call = [String(text ?? ""), snapshotOf(context)];
    return isRepeatedCall(this, "send", call) || this.#calls.add("send", ...call);
  }

  /** @param {string} text */
  setDraft(text) {
    return this.#calls.add("setDraft", String(text ?? ""));
  }

  focus() {
    this.#calls.add("focus");
  }

  stop() {
    return this.#calls.add("stop");
  }

  async newChat() {
    return isRepeatedCall(this, "newChat") || this.#calls.add("newChat");
  }

  #start() {
    setStrings(this.#attribute("strings") || "{}", this.lang);
    this.#lifetime = new AbortController();
    const app = createApp(this.#settings(), this.#route(), this.#lifetime.signal);
    this.#showOnceStyled(app);
  }

  #stop() {
    this.#lifetime?.abort();
    this.#lifetime = null;
  }

  /** @param {string} name */
  #attribute(name) {
    return this.getAttribute(name) ?? "";
  }

  /** @returns {Settings} */
  #settings() {
    return {
      base: this.#attribute("base"),
      socketPath: this.#attribute("socket"),
      loginUrl: this.#attribute("login"),
      cardStylesheet: this.#attribute("card-stylesheet"),
      isFullPage: this.hasAttribute("page"),
      pageContext: (report) => snapshotOf(this.context, report),
      setControls: this.#calls.setControls,
      emit: (name, detail) => {
        const options = { detail, bubbles: true, composed: true, cancelable: true };
        return this.dispatchEvent(new CustomEvent(`scoped-chat:${name}`, options));
      },
    };
  }

  /** @returns {Route} */
  #route() {
    return {
      kind: this.#attribute("kind"),
      scopeId: this.#attribute("scope"),
      conversationId: this.#attribute("conversation") || undefined,
    };
  }

  /**
   * Put the app in the shadow root, out of sight until the stylesheet has loaded.
   * @param {HTMLElement} app
   */
  #showOnceStyled(app) {
    // Not `hidden`, because the composer must be able to take the focus meanwhile.
    app.style.cssText = "height: 0; overflow: clip";
    const reveal = () => {
      app.removeAttribute("style");
      this.#prefetch();
    };
    const href = new URL("chat.css", import.meta.url);
    const stylesheet = h("link", { rel: "stylesheet", href, onload: reveal, onerror: reveal });
    this.#root.replaceChildren(stylesheet, app);
  }

  /** Put the files of `lazy/` in the browser's cache. After a deploy, the server no longer has them at these addresses. */
  #prefetch() {
    for (const name of this.#attribute("prefetch").match(/\S+/g) ?? []) {
      fetch(new URL(name, import.meta.url), { priority: "low" })
        .then((response) => response.blob())
        .catch(() => {});
    }
  }
}

if (!customElements.get("scoped-chat")) {
  customElements.define("scoped-chat", ScopedChat);
}
