const search = document.getElementById("search");
const boxes = [...document.querySelectorAll(".filters input")];
const entries = [...document.querySelectorAll(".entry")].map((element) => {
  const heading = element.closest(".finding")?.firstElementChild.textContent ?? "";
  return { element, text: `${heading} ${readable(element.textContent)}`.toLowerCase() };
});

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

function update() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const { element, text } of entries) {
    element.hidden = !words.every((word) => text.includes(word));
  }
  const severities = boxes.filter((box) => box.checked).map((box) => box.value);
  for (const finding of document.querySelectorAll(".finding")) {
    const hasMatch = finding.querySelector(".entry:not([hidden])");
    finding.hidden = !hasMatch || !severities.includes(finding.dataset.severity);
    const more = finding.querySelector(".more");
    if (more) more.open = words.length > 0 && !finding.querySelector(":scope > .entry:not([hidden])");
  }
}

for (const control of [search, ...boxes]) control.addEventListener("input", update);
