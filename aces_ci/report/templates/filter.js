// Searches and filters the report by hiding what is already on the page. It never writes HTML.
"use strict";

const MOST_OPENED = 10;
const bar = document.querySelector("search");
const cards = [...document.querySelectorAll(".card")];
const rows = new Map([...document.querySelectorAll(".row")].map((row) => [row.dataset.skill, row]));
const texts = new Map();

function mentions(element, words) {
  if (!words.length) return true;
  if (!texts.has(element)) texts.set(element, element.textContent.toLowerCase());
  return words.every((word) => texts.get(element).includes(word));
}

// Hides a skill's cases and findings that do not match, and says whether anything of the skill is left.
function filterCard(card, words, kind) {
  const heading = [card.querySelector("summary b"), card.querySelector("summary .pill")];
  const rest = words.filter((word) => !heading.some((part) => mentions(part, [word])));
  const wantsItems = kind === "losing" || kind === "new";
  let hasItems = false;
  for (const item of card.querySelectorAll(".case, .finding")) {
    item.hidden = (wantsItems && !item.classList.contains(kind)) || !mentions(item, rest);
    hasItems ||= !item.hidden;
  }
  if (kind === "blocking" && !card.classList.contains("blocking")) return false;
  return hasItems || (!wantsItems && mentions(card.querySelector(".explanation"), rest));
}

function filter() {
  const words = bar.querySelector("input").value.toLowerCase().split(/\s+/).filter(Boolean);
  const kind = bar.querySelector("select").value;
  for (const card of cards) {
    card.hidden = !filterCard(card, words, kind);
    const row = rows.get(card.querySelector("[id]").id);
    if (row) row.hidden = card.hidden;
  }
  const isFiltered = words.length > 0 || kind !== "";
  const left = cards.filter((card) => !card.hidden);
  if (isFiltered && left.length <= MOST_OPENED) left.forEach((card) => (card.open = true));
  document.body.classList.toggle("filtered", isFiltered);
  bar.querySelector("output").value = isFiltered ? `${left.length} of ${cards.length} skills` : "";
}

// Not every browser unfolds what an address points into, and none would undo the filter.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    bar.querySelectorAll("input, select").forEach((control) => (control.value = ""));
    filter();
  }
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView();
}

if (bar) {
  bar.hidden = false;
  bar.addEventListener("input", filter);
  addEventListener("hashchange", reveal);
  reveal();
}
