const KEPT = 30;

/** Drafts, unsent prompts and scroll positions, least recently opened first. @type {Map<string, Memory>} */
export const memories = new Map();

/** @param {string} key @param {Memory} memory */
export function recall(key, memory = memories.get(key) ?? { draft: "", outbox: [], anchor: null }) {
  memories.delete(key);
  memories.set(key, memory);
  if (memories.size > KEPT) memories.delete([...memories.keys()][0]);
  return memory;
}

/**
 * Which conversation an embedded chat shows, kept for the tab's next reload: an id, "" for a new chat, or
 * null for the latest.
 * @param {string} key @param {string | null} [value] Left out, the bookmark is only read.
 */
export function bookmark(key, value) {
  try {
    if (value === null) sessionStorage.removeItem(key);
    else if (value !== undefined) sessionStorage.setItem(key, value);
    return sessionStorage.getItem(key);
  } catch {
    return null; // Storage is blocked in some frames.
  }
}
