const search = document.getElementById("search");
const boxes = [...document.querySelectorAll(".filters input")];
const message = document.getElementById("matches");
const bar = document.querySelector("nav");
const entries = [...document.querySelectorAll(".entry")];
const folds = [...document.querySelectorAll(".finding, .pattern, .more")];
const openAtFirst = new Set(folds.filter((fold) => fold.open));
const MAX_OPENED = 30;
const texts = new Map();
let lastSearch = "";

// People search for what the address bar shows, which is the URL with its escapes decoded.
function readable(text) {
  const decoded = text.replace(/(%[0-9a-f]{2})+/gi, (run) => {
    try {
      return decodeURIComponent(run);
    } catch {
      return run;
    }
  });
  return decoded === text ? text : `${text} ${decoded}`;
}

// A finding is searched by its own page, and not by the pages that link to it.
function textOf(entry) {
  if (!texts.has(entry)) {
    const cause = entry.closest(".finding")?.querySelector("summary > div");
    const heading = cause ? [...cause.querySelectorAll(":scope > :not(small)")] : [];
    const own = cause ? [...entry.querySelectorAll("dd")].slice(0, -1) : [entry];
    const text = [...heading, ...own].map((part) => part.textContent).join(" ");
    texts.set(entry, readable(text).toLowerCase());
  }
  return texts.get(entry);
}

function describe(matches, filtered) {
  const found = matches ? `${matches.toLocaleString("en")} found.` : "Nothing in this report matches.";
  const limits = [...document.querySelectorAll(".unsearched")].map((note) => note.textContent);
  return [found, filtered ? `The boxes under To do hide ${filtered} of them.` : "", ...limits].join(" ").trim();
}

function update() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const severities = boxes.filter((box) => box.checked).map((box) => box.value);
  const isFiltered = (element) => {
    const severity = element.closest(".finding")?.dataset.severity;
    return severity !== undefined && !severities.includes(severity);
  };
  for (const entry of entries) entry.hidden = !words.every((word) => textOf(entry).includes(word));
  const matches = entries.filter((entry) => !entry.hidden);
  const opensMatches = words.length > 0 && matches.length <= MAX_OPENED;
  for (const fold of folds) {
    fold.hidden = isFiltered(fold) || !fold.querySelector(".entry:not([hidden])");
    const opens = opensMatches || (words.length > 0 && fold.matches(".more"));
    if (search.value !== lastSearch) fold.open = opens || openAtFirst.has(fold);
  }
  lastSearch = search.value;
  message.textContent = words.length ? describe(matches.length, matches.filter(isFiltered).length) : "";
}

function remember() {
  const checked = boxes.filter((box) => box.checked).map((box) => box.value);
  history.replaceState({ search: search.value, checked }, "");
}

// Browsers differ in what they restore after Back, so the history keeps the controls.
if (history.state) {
  search.value = history.state.search;
  for (const box of boxes) box.checked = history.state.checked.includes(box.value);
  update();
}
for (const control of [search, ...boxes]) {
  control.addEventListener("input", update);
  control.addEventListener("input", remember);
}
addEventListener("hashchange", remember);

// Firefox does not scroll to an element that is only partly under the bar.
addEventListener("focusin", ({ target }) => {
  if (target.matches("section :focus-visible")) target.scrollIntoView({ block: "nearest" });
});
new ResizeObserver(() => {
  document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);
}).observe(bar);
