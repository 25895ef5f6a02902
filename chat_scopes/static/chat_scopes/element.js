import { createApp } from "./app.js";
import { h } from "./dom.js";
import { setStrings } from "./strings.js";

class ScopedChat extends HTMLElement {
  static observedAttributes = ["kind", "scope", "conversation"];
  #root = this.attachShadow({ mode: "open" });
  /** @type {AbortController | null} */
  #life = null;

  connectedCallback() {
    const read = (/** @type {string} */ name) => this.getAttribute(name) ?? "";
    setStrings(read("strings") || "{}", this.lang);
    this.#life = new AbortController();
    const app = createApp(
      {
        base: read("base"),
        socket: read("socket"),
        login: read("login"),
        page: this.hasAttribute("page"),
        emit: (name, detail) =>
          this.dispatchEvent(new CustomEvent(`scoped-chat:${name}`, { detail, bubbles: true, composed: true })),
      },
      { kind: read("kind"), scopeId: read("scope"), conversationId: read("conversation") || undefined },
      this.#life.signal,
    );
    // Out of sight until it is styled, but not `hidden`, which would refuse the focus.
    app.style.cssText = "height: 0; overflow: clip";
    const reveal = () => app.removeAttribute("style");
    const href = new URL("chat.css", import.meta.url);
    this.#root.replaceChildren(h("link", { rel: "stylesheet", href, onload: reveal, onerror: reveal }), app);
  }

  disconnectedCallback() {
    this.#life?.abort();
    this.#life = null;
  }

  /** @param {string} _ @param {string | null} old @param {string | null} value */
  attributeChangedCallback(_, old, value) {
    if (!this.#life || old === value) return;
    this.disconnectedCallback();
    this.connectedCallback();
  }
}

if (!customElements.get("scoped-chat")) customElements.define("scoped-chat", ScopedChat);
