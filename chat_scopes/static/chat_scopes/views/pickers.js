import { nextQuery } from "../network/api.js";
import { h, morph } from "../dom.js";
import { addressOf, scopePath } from "../routes.js";
import { briefly, explain, t } from "../strings.js";
import { button } from "./controls.js";

const TYPING_MS = 200;

/**
 * A searchable, paged list of links.
 * @param {Context} context @param {string} label @param {() => string} path @param {(item: any) => Node} link
 */
function createList({ api }, label, path, link) {
  const search = h("input", { type: "search", dir: "auto", placeholder: t(label), "aria-label": t(label) });
  const results = h("div", "results");
  /** @type {any[]} */
  let items = [];
  /** @type {() => Child} */
  let last = () => null;
  let latest = 0;
  let timer = 0;

  /** @param {string} [query] A later page's. */
  async function load(query) {
    const mine = ++latest;
    const q = search.value.trim();
    try {
      const page = await api.get(path() + (query ?? (q && `?${new URLSearchParams({ q })}`)));
      if (mine !== latest) return;
      items = query ? [...items, ...page.results] : page.results;
      const next = nextQuery(page);
      last = () =>
        next
          ? h("div", { name: next }, button("showMore", () => load(next)))
          : !items.length && h("p", "", t(q ? "nothingFound" : "nothingYet"));
    } catch (error) {
      if (mine !== latest) return;
      last = () => h("p", "", explain(error), button("retry", () => load()));
    }
    draw();
  }

  const draw = () => morph(results, [h("ul", "", ...items.map((item) => h("li", "", link(item)))), last()]);

  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => load(), TYPING_MS);
  };
  return { element: h("div", "list", search, results), load, draw, items: () => items };
}

/** @param {Context} context @param {Node} [heading] */
export function scopePicker(context, heading) {
  const { kinds } = context.api.login();
  let kind = kinds[0]?.kind;
  const tabs = h("div", { class: "tabs", role: "group", "aria-label": t("kinds") });
  const list = createList(
    context,
    "search",
    () => `${kind}/scopes/`,
    (/** @type {Scope} */ scope) =>
      h(
        "a",
        { href: addressOf(context.base, { kind, scopeId: `${scope.id}` }) },
        h("bdi", "", scope.title),
        scope.subtitle && h("small", "", h("bdi", "", scope.subtitle)),
        scope.status && h("span", "badge", scope.status),
      ),
  );

  /** Two kinds on one model have the same label. @param {Login["kinds"][0]} each */
  const labelOf = (each) =>
    kinds.some((other) => other !== each && other.label === each.label) ? `${each.label} (${each.kind})` : each.label;

  /** @param {string} chosen */
  function choose(chosen) {
    kind = chosen;
    const tab = (/** @type {Login["kinds"][0]} */ each) =>
      h("button", { "aria-pressed": `${each.kind === kind}`, onclick: () => choose(each.kind) }, labelOf(each));
    morph(tabs, kinds.map(tab));
    list.load();
  }

  if (kind) choose(kind);
  return h("div", "picker", heading, kinds.length > 1 && tabs, list.element);
}

/** @param {Context} context @param {Place} place */
export function conversationPicker(context, { kind, scope }) {
  /** @type {{conversationId?: string | null, title?: string | null}} */
  let open = {};
  const list = createList(
    context,
    "searchConversations",
    () => `${scopePath(kind, scope.id)}conversations/`,
    (item) => {
      const current = item.conversationId === open.conversationId;
      // The socket's title outranks the list's, which may be older.
      if (current) item.title = open.title ?? item.title;
      return h(
        "a",
        { href: addressOf(context.base, item), "aria-current": current },
        h("bdi", "", item.title ?? t("untitled")),
        h("small", "", briefly(item.lastUpdated)),
      );
    },
  );
  return {
    element: list.element,
    refresh: () => list.load(),

    /** A listed conversation needs no new list, so later pages stay. @param {typeof open} next */
    mark(next) {
      const moved = next.conversationId !== open.conversationId;
      open = next;
      list.draw();
      if (moved && !list.items().some((item) => item.conversationId === open.conversationId)) list.load();
    },
  };
}
