// Sends one file to the server. It uses `XMLHttpRequest`, because `fetch` does not report an upload's progress.

import { RequestError } from "../network/api.js";
import { parseJson } from "../network/json.js";
import { scopePath } from "../routes.js";
import { formatSize, t } from "../strings.js";

/**
 * @param {Context} context
 * @param {Subject} subject
 * @param {File} file
 * @param {{signal: AbortSignal, onProgress: (fraction: number) => void}} options
 * @returns {Promise<FileInfo>} Rejects with a `Problem`.
 */
export async function upload({ api, base }, { kind, scopeId }, file, { signal, onProgress }) {
  const { maxFileBytes } = api.session();
  if (file.size > maxFileBytes) throw new Error(t("fileTooLarge", { size: formatSize(maxFileBytes) }));
  await checkReadable(file);

  const url = `${base}api/${scopePath(kind, scopeId)}files/`;
  // The file is the whole body. A multipart form would cost daphne many times its size in memory.
  const fileHeaders = {
    "Content-Type": "application/octet-stream",
    "Content-Disposition": `attachment; filename*=UTF-8''${encodeURIComponent(file.name)}`,
  };

  /** @returns {Promise<FileInfo>} */
  function attempt() {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open("POST", url);
    const headers = { ...api.headers(), ...fileHeaders };
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
    return new Promise((resolve) => request.addEventListener("loadend", resolve)).then(() => resultOf(request));
  }

  return api.authorized(attempt);
}

/**
 * A dropped folder looks like a file, and sending it would fail as if the network had.
 * @param {File} file
 */
async function checkReadable(file) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(t("fileUnreadable"));
  }
}

/**
 * @param {XMLHttpRequest} request One that has ended.
 * @returns {FileInfo}
 */
function resultOf(request) {
  const { status, responseText } = request;
  const data = request.getResponseHeader("Content-Type")?.includes("json") ? parseJson(responseText) : undefined;
  if (status === 201) return data;
  // The API answers nothing else here with success, so a redirect has led to the host's login page.
  if (status === 200) throw new RequestError(401);
  // A proxy has a limit of its own, and answers with a page.
  if (status === 413 && !data) throw new RequestError(status, { message: t("fileRefusedByProxy") });
  throw new RequestError(status, data);
}
