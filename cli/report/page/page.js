"use strict";
const filter = document.getElementById("filter");
// Laying out thousands of cards at once would freeze the page, so a search opens only so many.
const mostOpened = 200;

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  let found = 0;
  for (const cards of document.querySelectorAll(".cards")) {
    const before = found;
    for (const card of cards.children) {
      card.hidden = !words.every(word => (card.searched ??= card.textContent.toLowerCase()).includes(word));
      found += card.hidden ? 0 : 1;
    }
    const folded = cards.closest(".folded");
    if (folded) {
      folded.hidden = found === before;
      folded.open = words.length > 0 && before < mostOpened;
    }
  }
  const status = document.getElementById("found");
  if (status) status.textContent = words.length ? `${found} found` : "";
}

// show replaces the content, and keeps what the reader has opened or scrolled to.
function show(next) {
  const keyed = () => [...document.querySelectorAll("[data-key]")];
  const open = new Set(keyed().filter(e => e.open).map(e => e.dataset.key));
  const scrolled = new Map([...document.querySelectorAll(".scroll")].map(e => [e.dataset.key, e.scrollTop]));
  document.querySelector("main").replaceWith(next);
  if (filter.value) applyFilter();
  for (const element of keyed()) {
    if (open.has(element.dataset.key)) element.open = true;
    if (scrolled.get(element.dataset.key)) element.scrollTop = scrolled.get(element.dataset.key);
  }
}

async function refresh() {
  const began = performance.now();
  if (!document.hidden && getSelection().isCollapsed) {
    const stale = document.getElementById("stale");
    try {
      const reply = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
      if (!reply.ok) throw new Error(reply.statusText);
      show(new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main"));
      stale.hidden = true;
    } catch {
      stale.hidden = false;
    }
  }
  // A large cluster is asked less often.
  setTimeout(refresh, Math.min(30000, Math.max(1000, 10 * (performance.now() - began))));
}

filter.addEventListener("input", applyFilter);
if ("live" in document.body.dataset) setTimeout(refresh, 1000);
