// A list of links from the REST API, with a search field and a button for the next page.

import { h, morph } from "../dom.js";
import { nextQuery } from "../network/api.js";
import { explain, t } from "../strings.js";
import { button } from "./controls.js";

/** The search starts once the user has stopped typing for this long. */
const TYPING_PAUSE_MS = 200;

/**
 * The pages of a list that have been loaded.
 * @template Item
 * @typedef {object} Loaded
 * @property {string} search
 * @property {string} source The first page's path and query string.
 * @property {Item[]} items
 * @property {number} pages
 * @property {string | null} nextPage The next page's query string, or null after the last.
 */

/**
 * @template Item
 * @param {Context} context
 * @param {object} options
 * @param {string} options.label The search field's.
 * @param {() => string} options.path The list's path in the REST API.
 * @param {Record<string, string>} [options.filter] Query parameters that narrow the list.
 * @param {string} [options.firstSearch] What the search field starts with.
 * @param {(item: Item, search: string) => Node} options.link
 * @param {(outcome: {search: string, isEmpty: boolean}) => void} [options.onLoad] Also called after a failure.
 */
export function createSearchList({ api }, { label, path, filter, firstSearch, link, onLoad }) {
  const field = h("input", {
    type: "search",
    value: firstSearch,
    dir: "auto",
    placeholder: label,
    "aria-label": label,
  });
  const results = h("div", "results");
  let wantedSearch = "";
  let wantedPages = 1;
  let loaded = beforeFirstPage("");
  /**
   * Why the last load failed.
   * @type {Problem | null}
   */
  let problem = null;
  /** Numbers the requests, so that a late response to an earlier one can be ignored. */
  let latestRequest = 0;
  let typingTimer = 0;

  /**
   * Load pages until there are as many as the user has asked for.
   * @param {Loaded<Item>} start What to go on from.
   * @param {{quietly?: boolean}} [options] Whether a failure leaves the list as it is, and shows no error.
   */
  async function load(start, { quietly = false } = {}) {
    latestRequest += 1;
    const request = latestRequest;
    let next = start;
    let failure = null;
    try {
      while (next.nextPage !== null && next.pages < wantedPages) {
        const page = await api.get(path() + next.nextPage);
        if (request !== latestRequest) return;
        next = { ...next, items: [...next.items, ...page.results], pages: next.pages + 1, nextPage: nextQuery(page) };
      }
      loaded = next;
    } catch (error) {
      if (request !== latestRequest || (quietly && loaded.pages > 0)) return;
      failure = error;
      // The rows of another search would look like hits.
      if (start.source !== loaded.source) loaded = start;
    }
    problem = failure;
    draw();
    onLoad?.({ search: start.search, isEmpty: !problem && loaded.items.length === 0 });
  }

  /**
   * @param {string} search
   * @returns {Loaded<Item>}
   */
  function beforeFirstPage(search) {
    const query = new URLSearchParams({ ...filter, ...(search && { q: search }) });
    const nextPage = query.size > 0 ? `?${query}` : "";
    return { search, source: path() + nextPage, items: [], pages: 0, nextPage };
  }

  /** Load the first pages for what is in the search field. */
  function reload(pages = 1) {
    wantedSearch = field.value.trim();
    wantedPages = pages;
    load(beforeFirstPage(wantedSearch));
  }

  /** Bring the list up to date, with all of its pages. */
  function refresh() {
    load(beforeFirstPage(wantedSearch), { quietly: loaded.search === wantedSearch });
  }

  function showMore() {
    wantedPages = loaded.pages + 1;
    load(loaded);
  }

  /** What follows the links. */
  function footer() {
    const retry = () => reload(wantedPages);
    if (problem) return h("p", { role: "alert" }, explain(problem), button("retry", retry));
    if (loaded.pages === 0) return null;
    if (loaded.nextPage) return h("div", {}, button("showMore", showMore));
    if (loaded.items.length > 0) return null;
    return h("p", {}, loaded.search ? t("nothingFound") : t("nothingYet"));
  }

  function draw() {
    const focusedLink = results.querySelector("a:focus")?.getAttribute("href");
    // After Show more or Retry, the focus goes on to the first new row.
    const firstNew = results.querySelector("button:focus") ? results.querySelectorAll("a").length : -1;
    const rows = loaded.items.map((item) => h("li", {}, link(item, loaded.search)));
    morph(results, [h("ul", {}, ...rows), footer()]);
    // If the rows have changed places, the focus goes with its link.
    const links = [...results.querySelectorAll("a")];
    const focused = links[firstNew] ?? links.find((candidate) => candidate.getAttribute("href") === focusedLink);
    focused?.focus({ preventScroll: true });
  }

  field.oninput = () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => reload(), TYPING_PAUSE_MS);
  };
  const element = h("div", "list", field, results);
  return { element, reload, refresh, draw, items: () => loaded.items, pages: () => wantedPages };
}
