// What the tab keeps of each conversation.
//
// What the user has typed or asked for is also in `sessionStorage`, and so survives a reload. So does a bookmark, which
// says what an embedded chat showed last, or what the inbox searched for. Scroll positions last only until the page is
// unloaded.

import { scopePath } from "./routes.js";
import { store, storedEntries } from "./storage.js";

const MAX_SCROLL_POSITIONS = 30;
const PREFIX = "scoped-chat-memory ";
const BOOKMARK_PREFIX = "scoped-chat ";

/**
 * By storage key and in order of use, the least recently opened first.
 * @type {Map<string, Memory>}
 */
const memories = new Map();

/**
 * The memories that storage would not take. The browser asks before a reload loses them.
 * @type {Set<Memory>}
 */
const unsaved = new Set();

/** Take over what other pages of this tab have stored or removed. */
function load() {
  const stored = new Map(storedEntries());
  for (const [key, memory] of memories) {
    if (holdsWork(memory) && !unsaved.has(memory) && !stored.has(key)) memories.delete(key);
  }
  for (const [key, json] of stored) {
    if (key.startsWith(PREFIX)) memories.set(key, Object.assign(memories.get(key) ?? {}, revive(json)));
  }
}

/**
 * @param {string} json
 * @returns {Memory}
 */
function revive(json) {
  const stored = JSON.parse(json);
  // The view opens at an edit that was left open, which may be far up.
  const [edit] = stored.edits;
  return { files: [], page: null, typed: {}, ...stored, anchor: edit ? { position: edit.position, offset: 0 } : null };
}

/** @param {Subject} subject */
function keyOf({ user, base, kind, scopeId, conversationId }) {
  return PREFIX + JSON.stringify([user, base, kind, scopeId, conversationId]);
}

/** @param {Memory} memory */
function holdsWork({ draft, files, typed, outbox, edits, stop }) {
  return stop !== null || [draft, files, Object.keys(typed), outbox, edits].some(({ length }) => length > 0);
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
    page: null,
    typed: {},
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
 * Forget all that the tab keeps of other users: memories, bookmarks and searches.
 * @param {string | null} user Null forgets everyone.
 */
export function forgetAllBut(user) {
  forget((memory) => memory.user !== user);
  for (const [key] of storedEntries()) {
    if (key.startsWith(BOOKMARK_PREFIX) && !(user && key.startsWith(`${BOOKMARK_PREFIX}${user} `))) store(key, null);
  }
}

/**
 * The key of one user's search at the current entry of the tab's history.
 * The entry holds only a random id, because the browser keeps its address and its state for whoever comes next.
 * @param {Context} context
 */
export function searchKey({ api }) {
  const searchId = history.state?.searchId ?? Math.random();
  history.replaceState({ ...history.state, searchId }, "", location.pathname);
  return `${BOOKMARK_PREFIX}${api.session().user} search ${searchId}`;
}

/**
 * The key of one user's bookmark for one scope.
 * @param {Context} context
 * @param {string} kind
 * @param {string | number} scopeId
 */
export function scopeKey({ api, base }, kind, scopeId) {
  return `${BOOKMARK_PREFIX}${api.session().user} ${base}${scopePath(kind, scopeId)}`;
}

/**
 * @param {string} key
 * @returns {string | null} A search, a conversation's id, "" for a new chat, or null if there is no bookmark.
 */
export function readBookmark(key) {
  return new Map(storedEntries()).get(key) ?? null;
}

/**
 * @param {string} key
 * @param {string | null} bookmark A search, a conversation's id, "" for a new chat, or null to remove the bookmark.
 */
export function writeBookmark(key, bookmark) {
  store(key, bookmark);
}

load();
addEventListener("pageshow", ({ persisted }) => persisted && load());
addEventListener("beforeunload", (event) => {
  if (unsaved.size > 0) event.preventDefault();
});
