const search = document.getElementById("search");
const boxes = [...document.querySelectorAll(".filters input")];
const message = document.getElementById("matches");
const bar = document.querySelector("nav");
const entries = [...document.querySelectorAll(".entry")];
const sections = [...document.querySelectorAll("section:not(#urls)")];
const folds = [...document.querySelectorAll(".finding, .pattern, .more")];
const openAtFirst = new Set(folds.filter((fold) => fold.open));
const MAX_OPENED = 30;
const MAX_URLS = 10;
const header = document.querySelector("header");
const urlList = document.querySelector("#urls ul");
const index = document.getElementById("crawled").content.textContent;
const OUTCOMES = {
  kept: () => "Crawled and kept.",
  merged: (page) => `Merged with ${page.kept}.`,
  unread: () => "It could not be read, so it was not checked.",
  barred: () => "robots.txt bars it, so it was not checked.",
  notice: () => "It showed a notice, so it was not checked.",
  redirect: () => "It redirects.",
  skipped: () => "It was not downloaded: a rule equates it with another URL.",
  "no-page": (page) => (page.status ? `It answered ${page.status}.` : "It gave no answer."),
};
const hiddenNames = new Set(Array.from(index.matchAll(/[?&;#]([^?&;#=\s]+)=\*\*\*/g), (found) => found[1].toLowerCase()));
let crawled;
const texts = new Map();
let lastSearch = "";

// People search for what the address bar shows, which is the URL with its escapes decoded.
// The report has no secret that a pasted URL may hold, so they are left out on both sides.
function plain(text) {
  const bare = text
    .toLowerCase()
    .replace(/\/\/[^/?#\s]+@/g, "//")
    .replace(/([?&;#])([^?&;#=\s]+)=[^?&#\s]*/g, (all, sign, name) => (hiddenNames.has(name) ? `${sign}${name}=` : all));
  const decoded = bare.replace(/(%[0-9a-f]{2})+/g, (run) => {
    try {
      return decodeURIComponent(run);
    } catch {
      return run;
    }
  });
  return decoded.toLowerCase();
}

function readIndex() {
  let kept = "";
  return Array.from(index.matchAll(/(\S+) (\d+) (\d+) (.*)/g), ([, outcome, status, findings, url]) => {
    if (outcome !== "merged") kept = url;
    return { outcome, status: Number(status), findings: Number(findings), url, kept, text: plain(url) };
  });
}

// "https://a.test/tea", "a.test/tea" and "/tea" all name the first of them.
function isNamedBy(page, query) {
  return [page.text, page.text.replace(/^\w+:\/\//, ""), page.text.replace(/^\w+:\/\/[^/]*/, "")].includes(query);
}

function urlItem(page) {
  const [item, url, says] = ["li", "code", "small"].map((name) => document.createElement(name));
  const isChecked = page.outcome === "kept" || page.outcome === "merged";
  url.textContent = page.url;
  says.textContent = OUTCOMES[page.outcome](page);
  if (page.findings) says.append(` It has ${plural(page.findings, "finding")}.`);
  else if (isChecked) says.append(" It has no findings.");
  item.append(url, says);
  return item;
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// Lists the crawled URLs that match, the shortest first, and says how many there are.
function showUrls(words) {
  crawled ??= readIndex();
  const found = crawled.filter((page) => words.every((word) => page.text.includes(word)));
  found.sort((a, b) => a.text.length - b.text.length);
  urlList.replaceChildren(...found.slice(0, MAX_URLS).map(urlItem));
  const query = words.join(" ");
  const isUrl = /^(https?:\/\/|\/|[\w.-]+\.\w+(:\d+)?\/)/.test(query);
  const missing = isUrl && !found.some((page) => isNamedBy(page, query)) ? "This URL was not crawled." : "";
  const listed = found.length > MAX_URLS ? `; the ${MAX_URLS} shortest are listed` : "";
  return `${missing} The text is in ${plural(found.length, "crawled URL")}${listed}.`;
}

function wordsOf(query) {
  // An anchor names a place in a page. "#/" and "#!" start a route, which is a page of its own.
  return query.split(/\s+/).map((word) => plain(word.replace(/(\/[^#]*)#(?![/!]).*/, "$1"))).filter(Boolean);
}

// A finding is searched by its own page, and not by the pages that link to it.
function textOf(entry) {
  if (!texts.has(entry)) {
    const cause = entry.closest(".finding")?.querySelector("summary > div");
    const heading = cause ? [...cause.querySelectorAll(":scope > :not(small)")] : [];
    const own = cause ? [...entry.querySelectorAll("dd")].slice(0, -1) : [entry];
    const text = [...heading, ...own].map((part) => part.textContent).join(" ");
    texts.set(entry, plain(text));
  }
  return texts.get(entry);
}

function describe(matches, filtered) {
  const found = matches ? `${plural(matches, "result")} in the lists below.` : "";
  const limits = [...document.querySelectorAll(".unsearched")].map((note) => note.textContent);
  return [found, filtered ? `The boxes under To do hide ${filtered} of them.` : "", ...limits].join(" ").trim();
}

function update() {
  const words = wordsOf(search.value);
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
  urlList.replaceChildren();
  const said = words.length ? [showUrls(words), describe(matches.length, matches.filter(isFiltered).length)] : [];
  message.textContent = said.join(" ").trim();
  urlList.parentElement.hidden = !urlList.children.length;
  for (const section of sections) section.hidden = words.length > 0 && !section.querySelector(".entry:not([hidden])");
}

// The results start under the header.
function scrollToResults() {
  scrollTo(0, header.getBoundingClientRect().bottom + scrollY);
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
// This comes first: if the page shrinks under it, Firefox later goes back to the old position.
search.addEventListener("input", scrollToResults);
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
