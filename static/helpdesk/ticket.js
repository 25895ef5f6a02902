// The agent's tools change the ticket, so the page reads it again when the chat reports that one has run.
let latest = 0;

async function refresh() {
  const request = ++latest;
  const html = await fetch(location.pathname).then((response) => response.text(), () => "");
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("ticket");
  const shown = document.getElementById("ticket");
  if (request === latest && fresh && !fresh.isEqualNode(shown)) shown?.replaceWith(fresh);
}

document.addEventListener("scoped-chat:tool-finished", refresh);
// This covers a tool that finished while the connection was down.
document.addEventListener("scoped-chat:turn-ended", refresh);
