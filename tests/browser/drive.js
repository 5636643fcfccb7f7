// Uses the page as a reader would, and leaves the list of faults in its title.
const faults = [];
const all = (selector) => [...document.querySelectorAll(selector)];
const shown = () => all("#network .edge").filter((edge) => getComputedStyle(edge).display !== "none");
const slide = (value) => {
  document.getElementById("threshold").value = value;
  document.getElementById("threshold").dispatchEvent(new Event("input"));
  return shown();
};

const [few, many] = [slide(0.9), slide(0)];
if (few.length === 0 || few.length >= many.length) faults.push("the slider hides nothing");
if (few.some((edge) => edge.dataset.probability < 0.9)) faults.push("a weak link is shown");

const target = all("#network .node").find((node) => node.dataset.node === few[0].dataset.ends.split(" ")[0]);
target.querySelector("text").dispatchEvent(new MouseEvent("click", { bubbles: true }));
const cards = all(".card").filter((card) => card.offsetHeight > 0);
if (cards.length !== 1 || cards[0].querySelector("h3").textContent !== target.querySelector("title").textContent) faults.push("the wrong card");
if (cards[0]?.querySelectorAll(".bar").length < 3) faults.push("the card lacks its distribution or neighbours");

const inside = (point, box, margin) => point.x > box.x + margin && point.x < box.x + box.width - margin && point.y > box.y + margin && point.y < box.y + box.height - margin;
const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
const boxes = all("#network .node rect").map((rect) => rect.getBBox());
all("#network .node text").forEach((text, index) => {
  if (text.getBBox().width > boxes[index].width) faults.push(`${text.textContent} overflows`);
  if (boxes.slice(0, index).some((box) => overlap(box, boxes[index]))) faults.push(`${text.textContent} overlaps`);
});
for (const path of many.map((edge) => edge.querySelector("path"))) {
  const points = Array.from({ length: path.getTotalLength() / 3 }, (_, step) => path.getPointAtLength(3 * step));
  if (points.some((point) => boxes.some((box) => inside(point, box, 0.5)))) faults.push("an arc runs through a box");
}
if (document.documentElement.scrollWidth > window.innerWidth) faults.push("the page is wider than the window");
if (window.innerWidth < 400) {
  const card = cards[0].getBoundingClientRect();
  if (card.top < 0 || card.bottom > window.innerHeight) faults.push("the card is out of view");
}
const isCut = (cell) => cell.getBoundingClientRect().right > window.innerWidth || cell.scrollWidth > cell.clientWidth + 1;
if (all("td.number").some(isCut)) faults.push("a number is cut");
const neighbours = () => [...cards[0].querySelectorAll(".neighbour")].filter((row) => row.offsetHeight > 0);
if (slide(0.9) && neighbours().some((row) => row.dataset.probability < 0.9)) faults.push("the card ignores the slider");
document.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
if (cards[0].offsetHeight > 0) faults.push("Escape leaves the card");

const [search, name] = [document.getElementById("search"), target.querySelector("title").textContent];
document.getElementById("only").checked = true;
search.value = name.toUpperCase();
search.dispatchEvent(new Event("input"));
if (cards[0].offsetHeight === 0 || all("#near .node").length !== neighbours().length + 1) faults.push("the search finds no neighbourhood");

if (all("svg:not([aria-hidden]), #threshold, #network .node").some((own) => !own.getAttribute("aria-label"))) faults.push("something has no name");
if (all("#network .node").some((node) => node.getAttribute("role") !== "button")) faults.push("a variable is no button");
const verdict = document.querySelector(".verdict");
if (all("p, table, svg")[0] !== verdict) faults.push("the verdict is not first");
if (verdict.classList.contains("warning") !== verdict.textContent.startsWith("NOT")) faults.push("the warning is not marked");
parent.document.title = `faults: [${faults}]`;
