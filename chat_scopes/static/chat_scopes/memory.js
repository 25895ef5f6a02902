// What the tab keeps of conversations that are not on screen.
//
// A memory (draft, unsent prompts, scroll position) lasts until the page is unloaded. A bookmark, which says what an
// embedded chat showed last, is in `sessionStorage` and so survives a reload.

import { scopePath } from "./routes.js";

const MAX_MEMORIES = 30;

/**
 * In order of use, the least recently opened first.
 * @type {Map<string, Memory>}
 */
const memories = new Map();

/**
 * A key for one user's chats about one scope.
 * @param {Context} context
 * @param {string} kind
 * @param {string | number} scopeId
 */
export function scopeKey({ api, base }, kind, scopeId) {
  return `scoped-chat ${api.session().user} ${base}${scopePath(kind, scopeId)}`;
}

/**
 * The memory under `key`, which is created if there is none. Views change it in place.
 * @param {string} key
 */
export function recall(key) {
  const memory = memories.get(key) ?? { draft: "", outbox: [], anchor: null };
  remember(key, memory);
  return memory;
}

/**
 * @param {string} key
 * @param {Memory} memory
 */
export function remember(key, memory) {
  // Deleting first moves the key to the end of the map.
  memories.delete(key);
  memories.set(key, memory);
  if (memories.size > MAX_MEMORIES) {
    const [oldest] = memories.keys();
    memories.delete(oldest);
  }
}

/** @param {string} key */
export function forget(key) {
  memories.delete(key);
}

export function forgetAll() {
  memories.clear();
}

/**
 * @param {string} key
 * @returns {string | null} A conversation's id, "" for a new chat, or null if there is no bookmark.
 */
export function readBookmark(key) {
  try {
    return sessionStorage.getItem(key);
  } catch {
    // Storage is blocked in some frames.
    return null;
  }
}

/**
 * @param {string} key
 * @param {string | null} bookmark A conversation's id, "" for a new chat, or null to remove the bookmark.
 */
export function writeBookmark(key, bookmark) {
  try {
    if (bookmark === null) {
      sessionStorage.removeItem(key);
    } else {
      sessionStorage.setItem(key, bookmark);
    }
  } catch {
    // Storage is blocked in some frames. A reload then opens the latest conversation.
  }
}
