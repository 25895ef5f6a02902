// The way in to the code of `lazy/`, which arrives some time after it is asked for, or never.

import { h } from "../dom.js";
import { t } from "../strings.js";

/**
 * Wait for an import. If it fails, the conversation says so, and this gives nothing.
 * @template Module
 * @param {Conversation} conversation
 * @param {Promise<Module>} importing
 */
export function loaded(conversation, importing) {
  return importing.catch(() => conversation.showError({ message: t("reloadNeeded") }));
}

/**
 * A place that stays empty until its view has been loaded.
 * @param {Conversation} conversation
 * @param {Promise<PartView>} creating
 * @returns {PartView}
 */
export function createDeferred(conversation, creating) {
  const element = h("div");
  const arriving = loaded(conversation, creating);
  arriving.then((view) => view && element.append(view.element));
  return { element, update: (part) => arriving.then((view) => view?.update?.(part)) };
}

/**
 * A module for a view that draws without waiting: the view does without it at first, and draws again once it is there.
 * @template Module
 * @param {() => Promise<Module>} importModule
 */
export function onDemand(importModule) {
  /** @type {Module | void} */
  let module;
  /**
   * @param {Conversation} conversation
   * @param {() => void} redraw
   */
  return (conversation, redraw) => {
    if (module) return module;
    loaded(conversation, importModule()).then((arrived) => {
      module = arrived;
      if (module) redraw();
    });
    return null;
  };
}
