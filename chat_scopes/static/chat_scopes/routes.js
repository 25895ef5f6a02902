import { isMissing } from "./network/api.js";
import { bookmark } from "./memory.js";

const INTERNAL = /^\/(conversations|tasks)\/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/i;

/** Where a link in an answer may lead, if anywhere. @param {string} base @param {unknown} url */
export function linkTarget(base, url) {
  if (typeof url !== "string") return null;
  return INTERNAL.test(url) ? base + url.slice(1).toLowerCase() : /^https?:\/\//i.test(url) ? url : null;
}

/** @param {string} base @param {Route} route */
export function addressOf(base, { kind, scopeId, conversationId, taskId }) {
  if (taskId) return `${base}tasks/${taskId}`;
  if (conversationId) return `${base}conversations/${conversationId}`;
  return kind && scopeId ? `${base}?${new URLSearchParams({ kind, scope: scopeId })}` : base;
}

/** @param {string} base @param {Location | HTMLAnchorElement} url @returns {Route | null} */
export function routeOf(base, { origin, pathname, search }) {
  if (origin !== location.origin || !pathname.startsWith(base)) return null;
  const query = new URLSearchParams(search);
  if (pathname === base) return { kind: query.get("kind"), scopeId: query.get("scope"), conversationId: null };
  const match = INTERNAL.exec(pathname.slice(base.length - 1));
  return match && { [match[1] === "tasks" ? "taskId" : "conversationId"]: match[2] };
}

/** @param {string} kind @param {string | number} id */
export const scopePath = (kind, id) => `${encodeURIComponent(kind)}/scopes/${encodeURIComponent(id)}/`;

/** @param {Context} context @param {string} path A scope's. */
export const scopeKey = ({ api, base }, path) => `scoped-chat ${api.login().user} ${base}${path}`;

/**
 * Ask the server what a route means. Null is the scope picker.
 * @param {Context} context @param {Route} route @param {Place | null} last @returns {Promise<Place | null>}
 */
export async function resolve(context, { kind, scopeId, conversationId, taskId }, last) {
  const { api } = context;
  if (!api.login()) await api.probe();
  const task = taskId && (await api.get(`tasks/${taskId}/`));
  if (task) ({ conversationId } = task);
  if (conversationId && !scopeId) ({ kind, scopeId } = await api.get(`conversations/${conversationId}/`));
  if (!kind || (scopeId ?? "") === "") return null;

  const path = scopePath(kind, `${scopeId}`);
  const known = conversationId && last && scopePath(last.kind, last.scope.id) === path;
  const scope = known ? last.scope : await api.get(path);
  if (conversationId === undefined) {
    conversationId = bookmark(scopeKey(context, path));
    try {
      if (conversationId) await api.get(`conversations/${conversationId}/`);
    } catch (error) {
      if (!isMissing(error)) throw error;
      conversationId = "";
    }
    conversationId ??= (await api.get(`${path}conversations/`)).results[0]?.conversationId;
  }
  return { kind, scope, task, conversationId: conversationId || null };
}
