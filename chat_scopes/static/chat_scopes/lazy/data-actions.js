// The buttons of the data cards: Undo, and the download of a query's result.

import { h } from "../dom.js";
import { RequestError } from "../network/api.js";
import { browserTimeZone } from "../strings.js";
import { whileBusy } from "../views/controls.js";

/** Long enough for the browser to have begun saving the file. */
const KEEP_FILE_MS = 60_000;

/**
 * @param {HTMLButtonElement} button
 * @param {Context} context
 * @param {Conversation} conversation
 * @param {ToolPart} part
 */
export function pressDataButton(button, { api }, conversation, { toolCallId }) {
  if (button.hasAttribute("aria-disabled")) return;
  whileBusy(button, async () => {
    conversation.dismissNotice();
    try {
      if (button.name === "undo") await api.request("POST", conversation.path(`changes/${toolCallId}/undo/`));
      else await api.authorized(() => download(api, conversation.path(`results/${toolCallId}/`)));
    } catch (error) {
      conversation.showError(error);
    }
  });
}

/**
 * The file is fetched first, since a plain link could not show why it was refused.
 * @param {Context["api"]} api
 * @param {string} path
 */
async function download(api, path) {
  const url = `${api.base}api/${path}?${new URLSearchParams({ timeZone: browserTimeZone() })}`;
  let response;
  let file;
  try {
    response = await fetch(url, { headers: api.headers(), redirect: "manual" });
    file = await response.blob();
  } catch {
    throw new RequestError(0);
  }
  if (response.type === "opaqueredirect") throw new RequestError(401);
  if (!response.ok) {
    throw new RequestError(response.status, file.type.includes("json") ? JSON.parse(await file.text()) : undefined);
  }
  const name = /filename="(.+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1];
  const href = URL.createObjectURL(file);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_FILE_MS);
}
