/** @param {Child[]} children */
const nodes = (children) =>
  children.flatMap((child) => (!child ? [] : typeof child === "string" ? new Text(child) : child));

/**
 * Build an element. Strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, unknown>} attributes A class, or attributes and handlers.
 * @param {Child[]} children
 */
export function h(tag, attributes = "", ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value || value === 0) element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * Make the children from index `from` on look like `children`. Nodes stay where they can, and with them
 * focus, selection and scroll.
 * @param {Element} parent @param {Child[]} children
 */
export function morph(parent, children, from = 0) {
  const old = [...parent.childNodes].slice(from);
  const wanted = nodes(children);
  wanted.forEach((next, index) => {
    const node = old[index];
    if (!node) parent.append(next);
    else if (node.isEqualNode(next)) return;
    else if (node instanceof Text && next instanceof Text) {
      if (next.data.startsWith(node.data)) node.appendData(next.data.slice(node.length));
      else node.data = next.data;
    } else if (node instanceof HTMLElement && next instanceof HTMLElement && identity(node) === identity(next)) {
      for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
      for (const { name, value } of next.attributes)
        if (node.getAttribute(name) !== value) node.setAttribute(name, value);
      node.onclick = next.onclick;
      morph(node, [...next.childNodes]);
    } else node.replaceWith(next);
  });
  for (const node of old.slice(wanted.length)) node.remove();
}

/** @param {HTMLElement} element */
const identity = (element) => element.tagName + element.getAttribute("name");

/**
 * Like `replaceChildren`, but those that are already in place are left alone.
 * @param {Element} parent @param {Child[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(nodes(children));
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
export const rootOf = (node) => /** @type {ShadowRoot} */ (node.getRootNode());
