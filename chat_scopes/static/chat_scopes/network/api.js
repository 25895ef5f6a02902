import { t } from "../strings.js";

const PROBE_MS = 5000;
const REQUEST_MS = 20_000;

/** A request that failed. `code` is the HTTP status, or 0 without an answer. */
export class Failure extends Error {
  /** @param {number} code @param {Partial<Problem> & {field?: string}} [body] */
  constructor(code, body) {
    super(body?.message ?? t("unreachable"));
    this.code = code;
    this.status = body?.status;
    this.field = body?.field;
    this.retryAt = body?.retryAt;
  }
}

/** @param {unknown} error */
export const isMissing = (error) => error instanceof Failure && error.code === 404;

/**
 * Parse JSON without rounding large integers, since people approve tool arguments as shown.
 * @param {string} text
 */
export function parse(text) {
  const { rawJSON } = /** @type {any} */ (JSON);
  /** @param {string} _ @param {unknown} value @param {any} [context] */
  const exact = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? rawJSON(context.source) : value;
  return JSON.parse(text, rawJSON && /\d{16}/.test(text) ? exact : undefined);
}

/** @param {string} base @param {() => void} onSignedOut */
export function createApi(base, onSignedOut) {
  /** @type {Login} */
  let login;

  /** @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>} */
  async function send(method, path, body, timeout = REQUEST_MS) {
    let response, data;
    try {
      response = await fetch(`${base}api/${path}`, {
        method,
        body: JSON.stringify(body),
        headers: { "Content-Type": "application/json", "X-CSRFToken": login?.csrfToken ?? "" },
        cache: "no-store",
        redirect: "manual",
        signal: AbortSignal.timeout(timeout),
      });
      const text = await response.text();
      if (text && response.headers.get("Content-Type")?.includes("json")) data = parse(text);
    } catch {
      throw new Failure(0);
    }
    if (!response.ok) throw new Failure(response.type === "opaqueredirect" ? 401 : response.status, data);
    return data;
  }

  /** @param {unknown} error */
  const isRefused = (error) => error instanceof Failure && [401, 403].includes(error.code);

  async function probe() {
    try {
      const fresh = await send("GET", "session/", undefined, PROBE_MS);
      if (login && login.user !== fresh.user) throw new Failure(401);
      return (login = fresh);
    } catch (error) {
      if (isRefused(error)) onSignedOut();
      throw error;
    }
  }

  /** @param {string} method @param {string} path @param {object} [body] */
  async function call(method, path, body) {
    try {
      return await send(method, path, body);
    } catch (error) {
      if (!isRefused(error)) throw error;
      // Signing in again in another tab only changes the CSRF token, which the probe renews.
      await probe();
      return send(method, path, body);
    }
  }

  return { probe, call, login: () => login, get: (/** @type {string} */ path) => call("GET", path) };
}

/**
 * Only the query of a `next` URL is used: behind a proxy its scheme and host may be wrong.
 * @param {{next: string | null}} page
 */
export const nextQuery = ({ next }) => next && next.slice(next.indexOf("?"));
