// Turns a route, which may hold no more than one id, into a place: a kind, a scope and a conversation.

import { readBookmark, scopeKey } from "./memory.js";
import { isNotFound } from "./network/api.js";
import { scopePath } from "./routes.js";

/**
 * Ask the server what a route means.
 * @param {Context} context
 * @param {Route} route
 * @param {Place | null} previous The place that is being left.
 * @returns {Promise<Place | null>} Null if the route names no scope, as that of the inbox does.
 */
export async function resolvePlace(context, route, previous) {
  const { api } = context;
  if (!api.session()) await api.checkSession();

  let { kind, scopeId, conversationId } = route;
  /** @type {Task | undefined} */
  const task = route.taskId ? await api.get(`tasks/${route.taskId}/`) : undefined;
  if (task) conversationId = task.conversationId;
  const getDetail = () => api.get(`conversations/${conversationId}/`);
  let detail = conversationId && !scopeId ? await getDetail() : null;
  if (detail) ({ kind, scopeId } = detail);
  // The server may give a key of 0, which is a scope like any other.
  const key = String(scopeId ?? "");
  if (!kind || !key) return null;

  const path = scopePath(kind, key);
  const staysInScope = conversationId && previous && scopePath(previous.kind, previous.scope.id) === path;
  const scope = staysInScope ? previous.scope : await api.get(path);
  if (conversationId === undefined) conversationId = await chooseConversation(context, kind, key);
  let team = null;
  if (conversationId && hasTeam(api, kind)) {
    // The first draw needs the user's role. A failure is left to the conversation, which also opens offline.
    detail ??= await getDetail().catch(() => null);
    team = detail && { ...detail, members: [] };
  }
  return { kind, scope, task, team, conversationId: conversationId || null, messageId: route.messageId };
}

/**
 * Whether a kind's conversations can have members.
 * @param {Context["api"]} api
 * @param {string} kind
 */
export function hasTeam(api, kind) {
  return api.session().kinds.some((one) => one.kind === kind && (one.shareable || one.handOver));
}

/**
 * The conversation to open when the route leaves that open: the one that this tab showed last, else the latest.
 * @param {Context} context
 * @param {string} kind
 * @param {string} scopeId
 * @returns {Promise<string | null>} Null for a new chat.
 */
async function chooseConversation(context, kind, scopeId) {
  const { api } = context;
  const bookmark = readBookmark(scopeKey(context, kind, scopeId));
  if (bookmark === null) {
    const { results } = await api.get(`${scopePath(kind, scopeId)}conversations/`);
    return results[0]?.conversationId ?? null;
  }
  if (bookmark === "") return null;
  try {
    await api.get(`conversations/${bookmark}/`);
    return bookmark;
  } catch (error) {
    if (isNotFound(error)) return null;
    throw error;
  }
}
