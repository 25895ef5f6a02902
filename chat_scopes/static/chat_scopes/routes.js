// Conversions between routes and URLs. `base` is the path at which the host includes `chat_scopes.urls`.

const INTERNAL_PATH = /^\/(conversations|tasks)\/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$/i;
const WEB_URL = /^https?:\/\//i;
const SITE_PATH = /^\/(?![/\\])/;

/**
 * The `href` for a link that a model or a tool wrote, or null if it may not be followed.
 * @param {string} base
 * @param {unknown} url
 */
export function linkTarget(base, url) {
  if (typeof url !== "string") return null;
  if (INTERNAL_PATH.test(url)) return base + url.slice(1).toLowerCase();
  return WEB_URL.test(url) ? url : null;
}

/**
 * Like `linkTarget`, for a link that has passed the server's link policy, and so may also lead into the host's site.
 * @param {string} base
 * @param {string} url
 */
export function checkedLinkTarget(base, url) {
  return linkTarget(base, url) ?? (SITE_PATH.test(url) ? url : null);
}

/**
 * The `href` of a scope's own page. Null if it has none on the web, or if that is the page which we are on.
 * @param {Pick<Scope, "url">} scope
 */
export function scopeLinkTarget({ url }) {
  if (!url || !URL.canParse(url, location.href)) return null;
  const { href, origin, pathname, search } = new URL(url, location.href);
  const isThisPage = origin + pathname + search === location.origin + location.pathname + location.search;
  return WEB_URL.test(href) && !isThisPage ? href : null;
}

/**
 * The address of the full page that shows a route.
 * @param {string} base
 * @param {Route} route
 */
export function addressOf(base, { kind, scopeId, conversationId, messageId, taskId, picksScope }) {
  if (taskId) return `${base}tasks/${taskId}`;
  if (conversationId && messageId) return `${base}conversations/${conversationId}?message=${messageId}`;
  if (conversationId) return `${base}conversations/${conversationId}`;
  if (kind && scopeId) return `${base}?${new URLSearchParams({ kind, scope: scopeId })}`;
  return picksScope ? `${base}?new` : base;
}

/**
 * The route that an address stands for, or null if it is not one of the chat's pages.
 * @param {string} base
 * @param {Location | HTMLAnchorElement} url
 * @returns {Route | null}
 */
export function routeOf(base, { origin, pathname, search }) {
  if (origin !== location.origin || !pathname.startsWith(base)) return null;
  const query = new URLSearchParams(search);
  if (pathname === base) {
    const home = { picksScope: query.has("new"), search: query.get("q") ?? "" };
    return { ...home, kind: query.get("kind"), scopeId: query.get("scope"), conversationId: null };
  }
  const match = INTERNAL_PATH.exec(`/${pathname.slice(base.length)}`);
  if (!match) return null;
  const [, section, id] = match;
  return section === "tasks" ? { taskId: id } : { conversationId: id, messageId: Number(query.get("message")) || null };
}

/**
 * The route to a new chat about a place's scope.
 * @param {Place} place
 * @returns {Route}
 */
export function newChatRoute({ kind, scope }) {
  return { kind, scopeId: String(scope.id), conversationId: null };
}

/**
 * A scope's path in the REST API.
 * @param {string} kind
 * @param {string | number} scopeId
 */
export function scopePath(kind, scopeId) {
  return `${encodeURIComponent(kind)}/scopes/${encodeURIComponent(scopeId)}/`;
}
