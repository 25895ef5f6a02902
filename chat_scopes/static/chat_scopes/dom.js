// Building DOM nodes, and updating those on screen without losing focus, selection or scroll position.

/**
 * Build an element, as in `h("p", "note", "Saved.")` or `h("a", { href }, icon("next"))`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, unknown>} attributes A class name, or attributes and handlers such as `onclick`.
 *   An attribute that is false, null, undefined or "" is left out.
 * @param {Child[]} children Strings become text, never markup.
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (typeof value === "function") {
      Object.assign(element, { [name]: value });
    } else if (value || value === 0) {
      element.setAttribute(name, String(value));
    }
  }
  element.append(...toNodes(children));
  return element;
}

/**
 * Make a parent's children look like newly built ones, by changing the nodes that are already there.
 *
 * A node that already looks right is not touched, and so keeps its old click handler. If a handler depends on a
 * value, put that value in an attribute too.
 * @param {Element} parent
 * @param {Child[]} children
 * @param {number} from The children before this index are left alone.
 */
export function morph(parent, children, from = 0) {
  const current = [...parent.childNodes].slice(from);
  const wanted = toNodes(children);
  for (const [index, model] of wanted.entries()) {
    if (current[index]) {
      morphNode(current[index], model);
    } else {
      parent.append(model);
    }
  }
  for (const surplus of current.slice(wanted.length)) surplus.remove();
}

/**
 * Like `replaceChildren`, but the nodes that are already in place are not moved. For nodes that a view keeps.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(toNodes(children));
  for (const node of [...parent.childNodes]) {
    if (!wanted.has(node)) node.remove();
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) {
      next = next.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

/**
 * The shadow root that a node is in.
 * @param {Node} node
 */
export function rootOf(node) {
  return /** @type {ShadowRoot} */ (node.getRootNode());
}

/**
 * @param {Child[]} children
 * @returns {Node[]}
 */
function toNodes(children) {
  const nodes = [];
  for (const child of children) {
    if (child) nodes.push(typeof child === "string" ? new Text(child) : child);
  }
  return nodes;
}

/**
 * @param {ChildNode} node
 * @param {Node} model
 */
function morphNode(node, model) {
  if (node.isEqualNode(model)) return;
  if (node instanceof Text && model instanceof Text) {
    morphText(node, model.data);
  } else if (node instanceof HTMLElement && model instanceof HTMLElement && isSameControl(node, model)) {
    copyAttributes(node, model);
    node.onclick = model.onclick;
    morph(node, [...model.childNodes]);
  } else {
    node.replaceWith(model);
  }
}

/**
 * @param {Text} node
 * @param {string} text
 */
function morphText(node, text) {
  if (text.startsWith(node.data)) {
    // Appending keeps a selection in the node, which assigning would lose.
    node.appendData(text.slice(node.length));
  } else {
    node.data = text;
  }
}

/**
 * Whether one element may be changed into the other. Names must match, so that a focused Send never becomes Stop.
 * @param {HTMLElement} element
 * @param {HTMLElement} model
 */
function isSameControl(element, model) {
  return element.tagName === model.tagName && element.getAttribute("name") === model.getAttribute("name");
}

/**
 * @param {HTMLElement} element
 * @param {HTMLElement} model
 */
function copyAttributes(element, model) {
  for (const name of element.getAttributeNames()) {
    // `whileBusy` sets and removes `aria-busy` on the button that is on screen.
    if (!model.hasAttribute(name) && name !== "aria-busy") element.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}
