// Notices that the login has ended. An open conversation hears it on its own socket.

import { keepConnected } from "./socket.js";

/**
 * Check the login whenever the tab is shown again. Its socket may have been frozen with it.
 * @param {Context} context
 */
export function checkLoginWhenShown({ api, signal }) {
  function check() {
    // `checkSession` reports a sign-out itself, and a network fault says nothing about the login.
    if (!document.hidden) api.checkSession().catch(() => {});
  }

  document.addEventListener("visibilitychange", check, { signal });
}

/**
 * For a view with no conversation: hold a socket only to hear the server close it, or poll the login.
 * @param {Context} context
 * @param {(why: Ending) => void} onEnd
 */
export function listenForSignOut({ api, socketPath, signal }, onEnd) {
  const [first] = api.session().kinds;
  if (!first) return;
  const ignore = () => {};
  const handlers = { checkLogin: api.checkSession, onOpen: ignore, onFrame: ignore, onDrop: ignore, onEnd };
  keepConnected(`${socketPath}${first.kind}/`, api, signal, { ...handlers, beforeOpen: api.checkSession });
}
