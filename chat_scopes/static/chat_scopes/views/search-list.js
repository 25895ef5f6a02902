// A list of links from the REST API, with a search field and a button for the next page.

import { h, morph } from "../dom.js";
import { nextQuery } from "../network/api.js";
import { explain, t } from "../strings.js";
import { button } from "./controls.js";

/** The search starts once the user has stopped typing for this long. */
const TYPING_PAUSE_MS = 200;

/**
 * @template Item
 * @param {Context} context
 * @param {object} options
 * @param {string} options.label The search field's.
 * @param {() => string} options.path The list's path in the REST API.
 * @param {(item: Item) => Node} options.link
 */
export function createSearchList({ api }, { label, path, link }) {
  const field = h("input", { type: "search", dir: "auto", placeholder: label, "aria-label": label });
  const results = h("div", "results");
  /** @type {Item[]} */
  let items = [];
  /**
   * Builds what follows the links.
   * @type {() => Child}
   */
  let footer = () => null;
  /** Numbers the requests, so that a late response to an earlier one can be ignored. */
  let latestRequest = 0;
  let typingTimer = 0;

  /**
   * Load the first page for what is in the search field, or add a later page.
   * @param {string} [laterPage] That page's query string.
   */
  async function load(laterPage) {
    latestRequest += 1;
    const request = latestRequest;
    const search = field.value.trim();
    const firstPage = search ? `?${new URLSearchParams({ q: search })}` : "";
    try {
      const page = await api.get(path() + (laterPage ?? firstPage));
      if (request !== latestRequest) return;
      items = laterPage ? [...items, ...page.results] : page.results;
      footer = () => pageFooter(nextQuery(page), search);
    } catch (error) {
      if (request !== latestRequest) return;
      footer = () => h("p", {}, explain(error), button("retry", reload));
    }
    draw();
  }

  function reload() {
    load();
  }

  /**
   * @param {string | null} nextPage
   * @param {string} search
   */
  function pageFooter(nextPage, search) {
    if (nextPage) {
      const showMore = button("showMore", () => load(nextPage));
      // The name makes `morph` replace the button, whose handler differs for each page.
      return h("div", { name: nextPage }, showMore);
    }
    if (items.length > 0) return null;
    return h("p", {}, search ? t("nothingFound") : t("nothingYet"));
  }

  function draw() {
    const rows = items.map((item) => h("li", {}, link(item)));
    morph(results, [h("ul", {}, ...rows), footer()]);
  }

  field.oninput = () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(reload, TYPING_PAUSE_MS);
  };
  return { element: h("div", "list", field, results), reload, draw, items: () => items };
}
