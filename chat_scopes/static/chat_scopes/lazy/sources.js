// The sources under an answer.

import { h } from "../dom.js";
import { checkedLinkTarget } from "../routes.js";
import { t } from "../strings.js";

const HOST_OF_URL = /^https?:\/\/([^/?#]+)/i;

/**
 * One card for each URL that the parts cite.
 * @param {string} base
 * @param {Part[]} parts
 */
export function sourceList(base, parts) {
  const sources = parts.filter((part) => part.type === "source");
  const byUrl = new Map(sources.map((source) => [source.url, source]));
  const cards = [...byUrl.values()].map((source) => h("li", {}, sourceLink(base, source)));
  return h("ul", { class: "sources", part: "sources", "aria-label": t("sources") }, ...cards);
}

/**
 * @param {string} base
 * @param {SourcePart} source
 */
function sourceLink(base, { url, title, provenance }) {
  const host = HOST_OF_URL.exec(url)?.[1];
  const origin = [t(`provenance.${provenance}`), host].filter(Boolean).join(" · ");
  return h(
    "a",
    { href: checkedLinkTarget(base, url), target: host && "_blank", rel: "noopener noreferrer" },
    h("bdi", {}, title || url),
    h("small", {}, origin),
  );
}
