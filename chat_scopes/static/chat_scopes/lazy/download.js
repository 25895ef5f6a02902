// Saves a file from the server. It is fetched whole first, since a plain link would fail in silence or save an error page.

import { h } from "../dom.js";
import { RequestError } from "../network/api.js";
import { t } from "../strings.js";

/** Long enough for the browser to have begun saving the file. */
const KEEP_FILE_MS = 60_000;

/**
 * @param {Context} context
 * @param {Conversation} conversation Shows why, if it fails.
 * @param {string} url
 */
export async function download({ api }, conversation, url) {
  conversation.dismissNotice();
  try {
    const { name, content } = await api.authorized(() => fetchFile(api, url));
    // With its own type, a browser that shows the file in place of saving it might run it as a page of this site.
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_FILE_MS);
  } catch (error) {
    error.message = t("downloadFailed", { cause: error.message });
    conversation.showError(error);
  }
}

/**
 * @param {Context["api"]} api
 * @param {string} url
 */
async function fetchFile(api, url) {
  let response;
  let content;
  try {
    response = await fetch(url, { headers: api.headers(), redirect: "manual" });
    content = await response.blob();
  } catch {
    throw new RequestError(0);
  }
  if (response.type === "opaqueredirect") throw new RequestError(401);
  if (!response.ok) {
    const body = content.type.includes("json") ? JSON.parse(await content.text()) : undefined;
    throw new RequestError(response.status, body);
  }
  return { name: filenameIn(response.headers.get("Content-Disposition") ?? ""), content };
}

/** @param {string} header As Django writes it: percent-encoded, or else quoted with backslashes. */
function filenameIn(header) {
  const [, quoted = "download", encoded] = /filename(?:="(.*)"|\*=utf-8''(.*))/.exec(header) ?? [];
  return encoded ? decodeURIComponent(encoded) : quoted.replace(/\\(.)/g, "$1");
}
