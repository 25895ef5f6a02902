// The tab's `sessionStorage`, which is blocked in some frames and may be full.

/** @returns {[key: string, value: string][]} Nothing if storage is blocked. */
export function storedEntries() {
  try {
    return Object.entries(sessionStorage);
  } catch {
    return [];
  }
}

/**
 * @param {string} key
 * @param {string | null} value Null removes the key.
 * @returns {boolean} False if the value could not be stored.
 */
export function store(key, value) {
  try {
    // Removing first leaves no older value behind if the new one does not fit.
    sessionStorage.removeItem(key);
    if (value !== null) sessionStorage.setItem(key, value);
    return true;
  } catch {
    return value === null;
  }
}
