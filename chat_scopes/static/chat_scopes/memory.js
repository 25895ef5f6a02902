// What the tab keeps of each conversation.
//
// What the user has typed or asked for is also in `sessionStorage`, and so survives a reload. So does a bookmark, which
// says what an embedded chat showed last. Scroll positions last only until the page is unloaded.

import { scopePath } from "./routes.js";
import { store, storedEntries } from "./storage.js";

const MAX_SCROLL_POSITIONS = 30;
const PREFIX = "scoped-chat-memory ";

/**
 * By storage key and in order of use, the least recently opened first.
 * @type {Map<string, Memory>}
 */
const memories = new Map(
  storedEntries()
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, json]) => [key, revive(json)]),
);

/**
 * The memories that storage would not take. The browser asks before a reload loses them.
 * @type {Set<Memory>}
 */
const unsaved = new Set();

/**
 * @param {string} json
 * @returns {Memory}
 */
function revive(json) {
  const stored = JSON.parse(json);
  // The view opens at an edit that was left open, which may be far up.
  const [edit] = stored.edits;
  return { files: [], ...stored, anchor: edit ? { position: edit.position, offset: 0 } : null };
}

/** @param {Subject} subject */
function keyOf({ user, base, kind, scopeId, conversationId }) {
  return PREFIX + JSON.stringify([user, base, kind, scopeId, conversationId]);
}

/** @param {Memory} memory */
function holdsWork({ draft, files, outbox, edits, stop }) {
  return draft !== "" || files.length > 0 || outbox.length > 0 || edits.length > 0 || stop !== null;
}

/**
 * The user's memory of a place, which is created if there is none.
 * @param {Context} context
 * @param {Place} place
 * @returns {Memory}
 */
export function recall({ api, base }, { kind, scope, conversationId }) {
  const subject = { user: api.session().user, base, kind, scopeId: String(scope.id), conversationId };
  const key = keyOf(subject);
  const memory = memories.get(key) ?? {
    ...subject,
    draft: "",
    files: [],
    outbox: [],
    edits: [],
    stop: null,
    anchor: null,
  };
  // Deleting first moves the key to the end of the map.
  memories.delete(key);
  memories.set(key, memory);
  for (const old of allMemories().slice(0, -MAX_SCROLL_POSITIONS)) {
    old.anchor = null;
    if (!holdsWork(old)) memories.delete(keyOf(old));
  }
  return memory;
}

export function allMemories() {
  return [...memories.values()];
}

/**
 * Change a memory and store it. A new `conversationId` files it under that id.
 * @param {Memory} memory
 * @param {Partial<Memory>} changes
 */
export function save(memory, changes) {
  if (changes.conversationId && changes.conversationId !== memory.conversationId) drop(memory);
  Object.assign(memory, changes);
  memories.set(keyOf(memory), memory);
  const json = holdsWork(memory) ? JSON.stringify({ ...memory, anchor: null }) : null;
  if (store(keyOf(memory), json)) {
    unsaved.delete(memory);
  } else {
    unsaved.add(memory);
  }
}

/** @param {(memory: Memory) => boolean} matches */
export function forget(matches) {
  allMemories().filter(matches).forEach(drop);
}

/** @param {Memory} memory */
function drop(memory) {
  memories.delete(keyOf(memory));
  unsaved.delete(memory);
  store(keyOf(memory), null);
}

/**
 * The key of one user's bookmark for one scope.
 * @param {Context} context
 * @param {string} kind
 * @param {string | number} scopeId
 */
export function scopeKey({ api, base }, kind, scopeId) {
  return `scoped-chat ${api.session().user} ${base}${scopePath(kind, scopeId)}`;
}

/**
 * @param {string} key
 * @returns {string | null} A conversation's id, "" for a new chat, or null if there is no bookmark.
 */
export function readBookmark(key) {
  return new Map(storedEntries()).get(key) ?? null;
}

/**
 * @param {string} key
 * @param {string | null} bookmark A conversation's id, "" for a new chat, or null to remove the bookmark.
 */
export function writeBookmark(key, bookmark) {
  store(key, bookmark);
}

addEventListener("beforeunload", (event) => {
  if (unsaved.size > 0) event.preventDefault();
});
