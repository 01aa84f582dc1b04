// What the theme lacks: a search hit opens at its match, and wide tables and figures can be read on a phone.

const TERMS = "sphinx_highlight_terms";
// Sphinx splits "McNemar's" in two, and would mark every "s" on the page.
const terms = (localStorage.getItem(TERMS) ?? "").split(" ").filter((term) => term.length > 1);
localStorage.setItem(TERMS, terms.join(" "));
// Its highlighter fails on a match in an icon's title.
document.querySelectorAll("svg *").forEach((part) => part.classList.add("nohighlight"));

function showBestMatch() {
  const matches = (block) => terms.filter((term) => block.textContent.toLowerCase().includes(term)).length;
  const blocks = [...document.querySelectorAll("article :is(p, h2, h3, dt, pre)")];
  const shown = blocks.filter((block) => block.checkVisibility() && matches(block));
  shown.sort((a, b) => matches(b) - matches(a))[0]?.scrollIntoView({ block: "center", behavior: "instant" });
}

const sizes = new ResizeObserver((boxes) => {
  for (const { target: box } of boxes) box.classList.toggle("wide", box.scrollWidth > box.clientWidth + 1);
});
document.querySelectorAll("article :has(> table)").forEach((box) => sizes.observe(box));

for (const link of document.querySelectorAll(".cell_output a:has(> img)")) {
  link.addEventListener("click", (event) => {
    if (!matchMedia("(max-width: 46em)").matches) return;
    event.preventDefault(); // a phone would shrink the opened file to the same width
    link.classList.toggle("enlarged");
  });
}

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise; // formulas move the text below them
  if (!location.hash) showBestMatch();
});
