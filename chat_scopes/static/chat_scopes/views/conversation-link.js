// One row of a list of conversations: its title, its mark and, in a search, what was found.

import { h } from "../dom.js";
import { addressOf } from "../routes.js";
import { formatTimeOrDate, t } from "../strings.js";

/**
 * @param {Context} context
 * @param {InboxEntry} entry
 * @param {{search: string, showsScope?: boolean, isCurrent?: boolean}} options
 */
export function conversationLink(context, entry, { search, showsScope = false, isCurrent = false }) {
  const { title, scopeTitle, lastUpdated, waiting, handOver } = entry;
  const snippet = entry.snippet ?? (entry.canTake && handOver && requestLine(handOver));
  const isUnread = entry.unread && !isCurrent;
  const time = h("time", { datetime: new Date(lastUpdated).toISOString() }, formatTimeOrDate(lastUpdated));
  return h(
    "a",
    { ...target(context, entry), class: isUnread ? "entry unread" : "entry", "aria-current": isCurrent },
    h("bdi", {}, ...highlighted(title ?? t("untitled"), search)),
    h("small", {}, showsScope && h("bdi", {}, ...highlighted(scopeTitle, search)), time),
    snippet && h("p", { class: "snippet", dir: "auto" }, ...highlighted(snippet, search)),
    h("span", "marks", waiting && h("span", "badge waiting", t("needsYou")), isUnread && unreadDot()),
  );
}

/**
 * Someone who is no member cannot open a conversation, and is offered to take it over instead.
 * @param {Context} context
 * @param {InboxEntry} entry
 */
function target(context, entry) {
  const { role, conversationId, messageId } = entry;
  if (role) return { href: addressOf(context.base, { conversationId, messageId }) };

  /** @param {Event} event */
  async function onclick(event) {
    event.preventDefault();
    const module = await import("../lazy/team/taking.js").catch(console.error);
    if (module) module.offerToTake(context, entry);
    else context.dialog.show("takeOver", h("p", "stack", t("reloadNeeded")));
  }

  return { href: `${context.base}#${conversationId}`, "aria-haspopup": "dialog", onclick };
}

/** @param {HandOver} handOver */
function requestLine({ requestedBy, reason }) {
  return `${t("asksForPerson", { ...requestedBy })} ${reason}`;
}

function unreadDot() {
  return h("span", { class: "dot", role: "img", title: t("unread"), "aria-label": t("unread") });
}

/**
 * The text with the search's words marked. A word that only the server's folding matches, as "Straße" does "strasse",
 * is not marked.
 * @param {string} text
 * @param {string} search
 * @returns {Child[]}
 */
function highlighted(text, search) {
  if (!search) return [text];
  // As on the server, the punctuation around a word is not sought, and any dash stands for any other.
  const bare = search.match(/[^\s\p{P}](?:\S*[^\s\p{P}])?/gu) ?? [search];
  const words = bare.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\p{Pd}/gu, "\\p{Pd}"));
  // Splitting by a pattern with a group puts the matches at the odd indexes.
  const pieces = text.split(new RegExp(`(${words.join("|")})`, "iu"));
  return pieces.map((piece, index) => (index % 2 ? h("mark", {}, piece) : piece));
}
