// The agent's tools may change the object under an open form. Saving that form would write the old values back, so the
// page asks the server whether the object has changed, and then warns.

/** @param {Document} page */
function digestOf(page) {
  return page.getElementById("chat-stale")?.dataset.digest;
}

async function warnIfStale() {
  let current;
  try {
    const response = await fetch(location.href);
    current = digestOf(new DOMParser().parseFromString(await response.text(), "text/html"));
  } catch {
    return; // The end of the turn asks again.
  }
  if (current && current !== digestOf(document)) document.querySelector("#chat-stale ul")?.removeAttribute("hidden");
}

document.addEventListener("scoped-chat:tool-finished", warnIfStale);
document.addEventListener("scoped-chat:turn-ended", warnIfStale);
