// Centred text that shows in place of a transcript.

import { h } from "../dom.js";
import { t } from "../strings.js";
import { button, ignoreDoubleClick } from "./controls.js";

export function loadingScreen() {
  return h("p", "screen late", t("loading"));
}

export function reconnectingScreen() {
  return h("p", "screen", t("reconnecting"));
}

/**
 * An empty chat, which describes its scope and suggests first prompts.
 * @param {Scope} scope
 * @param {(starter: string) => void} send
 */
export function welcomeScreen({ title, subtitle, description, starters = [] }, send) {
  const introduction = h(
    "slot",
    { name: "empty" },
    h("h3", { dir: "auto" }, title),
    subtitle && h("small", { dir: "auto" }, subtitle),
    description && h("p", { dir: "auto" }, description),
  );
  const buttons = starters.map((starter) =>
    h(
      "button",
      { type: "button", part: "starter", dir: "auto", onclick: ignoreDoubleClick(() => send(starter)) },
      starter,
    ),
  );
  const list = h("div", { class: "starters", role: "group", "aria-label": t("starters") }, ...buttons);
  return h("div", { class: "screen welcome", part: "empty" }, introduction, buttons.length > 0 && list);
}

/** @param {string} loginUrl */
export function signedOutScreen(loginUrl) {
  const href = new URL(loginUrl, location.href);
  href.searchParams.set("next", location.pathname + location.search);
  const signIn = h("a", { class: "button primary", href }, t("signIn"));
  return h("div", "screen", h("p", {}, t("ended.signedOut")), signIn);
}

/**
 * @param {Ending} ending
 * @param {() => void} startNewChat
 */
export function endedScreen(ending, startNewChat) {
  return h("div", "screen", h("p", {}, t(`ended.${ending}`)), button("newChat", startNewChat, "primary"));
}

/**
 * For a module of `lazy/` that did not load. Retry reloads the page, because a browser may remember a failed import,
 * and because after a deploy the module has a new address.
 */
export function importFailedScreen() {
  const retry = button("retry", () => location.reload(), "primary");
  return h("div", "screen", h("p", { role: "alert" }, t("unreachable")), retry);
}
