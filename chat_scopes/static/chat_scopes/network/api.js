// The client of the REST API.

import { pageLanguage, t } from "../strings.js";
import { parseJson } from "./json.js";

const REQUEST_TIMEOUT_MS = 20_000;
const SESSION_TIMEOUT_MS = 5000;

/** A request that failed. It has the fields of a `Problem`, so it can be shown as one. */
export class RequestError extends Error {
  /**
   * @param {number} httpStatus 0 if the server did not answer.
   * @param {Partial<Problem> & {field?: string}} [body]
   */
  constructor(httpStatus, body) {
    super(body?.message ?? t("unreachable"));
    this.httpStatus = httpStatus;
    this.isOutage = httpStatus === 0 || httpStatus >= 500;
    this.status = body?.status;
    this.field = body?.field;
    this.retryAt = body?.retryAt;
  }
}

/**
 * Whether the server said that the thing does not exist. It says the same of what the user may not see.
 * @param {unknown} error
 */
export function isNotFound(error) {
  return error instanceof RequestError && error.httpStatus === 404;
}

/**
 * Whether the server refused the login or the CSRF token. What a member's role does not allow is a 403 too.
 * @param {unknown} error
 */
export function isUnauthorized(error) {
  return error instanceof RequestError && [401, 403].includes(error.httpStatus) && error.status !== "forbidden";
}

/**
 * The query string of a list's next page, or null on its last page.
 * The rest of the URL is not used, because behind a proxy its scheme and host may be wrong.
 * @param {{next: string | null}} page
 */
export function nextQuery({ next }) {
  return next && next.slice(next.indexOf("?"));
}

/**
 * @param {string} base
 * @param {() => void} onSignedOut
 */
export function createApi(base, onSignedOut) {
  /** @type {Session} */
  let session;

  function headers() {
    return { "X-CSRFToken": session?.csrfToken ?? "", "X-Chat-Language": pageLanguage() };
  }

  /**
   * Make one request, and return its JSON.
   * @param {string} method
   * @param {string} path
   * @param {object} [body]
   * @returns {Promise<any>}
   */
  async function send(method, path, body, timeout = REQUEST_TIMEOUT_MS) {
    let response;
    let data;
    try {
      response = await fetch(`${base}api/${path}`, {
        method,
        body: JSON.stringify(body),
        headers: { "Content-Type": "application/json", ...headers() },
        cache: "no-store",
        redirect: "manual",
        signal: AbortSignal.timeout(timeout),
      });
      data = await readJson(response);
    } catch {
      throw new RequestError(0);
    }
    // The API never redirects, so this is the host's middleware sending us to its login page.
    if (response.type === "opaqueredirect") throw new RequestError(401);
    if (!response.ok) throw new RequestError(response.status, data);
    return data;
  }

  /** Check that the same user is still signed in, and renew the CSRF token. */
  async function checkSession() {
    try {
      const current = await send("GET", "session/", undefined, SESSION_TIMEOUT_MS);
      if (session && session.user !== current.user) throw new RequestError(401);
      session = current;
    } catch (error) {
      if (isUnauthorized(error)) onSignedOut();
      throw error;
    }
  }

  /**
   * Make a request. If it is unauthorized, check the session and try once more: signing in again in another tab
   * changes the CSRF token and nothing else.
   * @template T
   * @param {() => Promise<T>} attempt
   */
  async function authorized(attempt) {
    try {
      return await attempt();
    } catch (error) {
      if (!isUnauthorized(error)) throw error;
      await checkSession();
      return attempt();
    }
  }

  /**
   * @param {string} method
   * @param {string} path Below `api/`.
   * @param {object} [body]
   */
  async function request(method, path, body) {
    const data = await authorized(() => send(method, path, body));
    if (method !== "GET") {
      const writes = openWrites();
      writes.postMessage(null);
      writes.close();
    }
    return data;
  }

  /** A channel with a message after each change that any tab of this browser makes, so that polls need not wait. */
  function openWrites() {
    return new BroadcastChannel(`scoped-chat writes ${base}`);
  }

  /** @param {string} path Below `api/`. */
  function get(path) {
    return request("GET", path);
  }

  return { base, request, get, authorized, headers, checkSession, openWrites, session: () => session };
}

/**
 * A response's JSON, or undefined if it has none, like a proxy's error page.
 * @param {Response} response
 */
async function readJson(response) {
  const text = await response.text();
  const isJson = response.headers.get("Content-Type")?.includes("json");
  return text && isJson ? parseJson(text) : undefined;
}
