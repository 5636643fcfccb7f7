const byId = (id) => document.getElementById(id);
const [network, slider, search] = ["network", "threshold", "search"].map(byId);
const whole = network.querySelector("svg");
const nodes = [...network.querySelectorAll(".node")];
const edges = [...network.querySelectorAll(".edge")];
const nameOf = (node) => node.querySelector("title").textContent;
const isBelow = (link) => Number(link.dataset.probability ?? 1) < Number(slider?.value ?? 0);
const setAll = (element, attributes) => Object.entries(attributes).forEach((pair) => element.setAttribute(...pair));
let chosen = null;

// The chosen variable, with its parents in a column on its left and its other neighbours on its right.
function neighbourhood(links) {
  const [step, gap] = [40, 70];
  const widthOf = (number) => Number(nodes[number].querySelector("rect").getAttribute("width"));
  const otherEnd = (link) => link.dataset.ends.split(" ").find((end) => end !== chosen);
  const isParent = (link) => link.querySelector(".head") && link.dataset.ends.split(" ")[1] === chosen;
  const sides = [links.filter(isParent), links.filter((link) => !isParent(link))];
  const [before, after] = sides.map((side) => 4 + Math.max(0, ...side.map((link) => gap + widthOf(otherEnd(link)))));
  const [right, height] = [before + widthOf(chosen), step * Math.max(1, ...sides.map((side) => side.length))];
  const [view, width] = [whole.cloneNode(false), right + after];
  const label = `The neighbours of ${nameOf(nodes[chosen])}`;
  setAll(view, { id: "near", class: "", viewBox: `0 0 ${width} ${height}`, width, height, "aria-label": label });
  const place = (number, x, y) => {
    const copy = view.appendChild(nodes[number].cloneNode(true));
    const of = (name) => copy.querySelector("rect").getAttribute(name);
    setAll(copy, { transform: `translate(${x - of("x")} ${y - of("y") - of("height") / 2})` });
  };
  const draw = (link, row, side) => {
    const y = (height + step * (2 * row + 1 - side.length)) / 2;
    const [x, start, end] = isParent(link) ? [before - gap, y, height / 2] : [right, height / 2, y];
    const [line, head] = [...link.querySelectorAll("path")].map((path) => view.appendChild(path.cloneNode()));
    setAll(line, { d: `M${x} ${start}C${x + 35} ${start} ${x + 25} ${end} ${x + gap - 10} ${end}h${head ? 0 : 10}` });
    if (head) setAll(head, { d: `M${x + gap} ${end}l-10 -5v10z` });
    place(otherEnd(link), isParent(link) ? x - widthOf(otherEnd(link)) : x + gap, y);
  };
  sides.forEach((side) => side.forEach(draw));
  place(chosen, before, height / 2);
  return view;
}

function refresh() {
  const links = edges.filter((edge) => !isBelow(edge) && edge.dataset.ends.split(" ").includes(chosen));
  const near = new Set([chosen, ...links.flatMap((link) => link.dataset.ends.split(" "))]);
  for (const edge of edges) {
    edge.classList.toggle("below", isBelow(edge));
    edge.classList.toggle("faded", chosen !== null && !links.includes(edge));
  }
  for (const node of nodes) {
    const number = node.dataset.node;
    node.setAttribute("aria-expanded", number === chosen);
    node.classList.toggle("faded", chosen !== null && !near.has(number));
    byId(`card-${number}`).hidden = number !== chosen;
  }
  const rows = [...(byId(`card-${chosen}`)?.querySelectorAll(".neighbour") ?? [])];
  rows.forEach((row) => (row.hidden = isBelow(row)));
  byId(`card-${chosen}`)?.querySelector(".alone").toggleAttribute("hidden", !rows.every(isBelow));
  byId("near")?.remove();
  const isNear = chosen !== null && byId("only").checked;
  whole.classList.toggle("below", isNear);
  network.parentElement.classList.toggle("near", isNear);
  if (isNear) network.append(neighbourhood(links));
  network.classList.toggle("fit", byId("fit")?.checked ?? false);
  if (slider) byId("level").value = Number(slider.value).toFixed(2);
}

function choose(number) {
  const before = chosen;
  chosen = number ?? null;
  refresh();
  if (chosen === null) return nodes[before]?.focus({ preventScroll: true });
  const [node, card] = [network.querySelector("#near [aria-expanded=true]") ?? nodes[chosen], byId(`card-${chosen}`)];
  node.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (document.activeElement !== search) node.focus({ preventScroll: true });
  // The card goes on the side away from the variable.
  const [frame, box] = [network, node].map((element) => element.getBoundingClientRect());
  card.classList.toggle("left", box.left + box.width / 2 > frame.left + frame.width / 2);
  card.style.setProperty("--top", `${Math.max(10, Math.min(box.top - frame.top - 60, frame.height - 320))}px`);
}

function pick(event) {
  const number = event.target.closest("[data-node]")?.dataset.node;
  if (number !== undefined || event.target.closest("#network, .close")) choose(number === chosen ? null : number);
}

function find(isFinal) {
  const wanted = search.value.trim().toLowerCase();
  const matches = wanted ? nodes.filter((node) => nameOf(node).toLowerCase().includes(wanted)) : [];
  const match = matches.find((node) => nameOf(node).toLowerCase() === wanted) ?? (isFinal || matches.length === 1 ? matches[0] : undefined);
  search.setAttribute("aria-invalid", wanted !== "" && matches.length === 0);
  if (match) choose(match.dataset.node);
}

whole.setAttribute("role", "group");
nodes.forEach((node) => setAll(node, { tabindex: 0, role: "button", "aria-label": nameOf(node) }));
network.parentElement.addEventListener("click", pick);
network.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), pick(event)));
document.addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
search.addEventListener("input", () => find(false));
search.addEventListener("change", () => find(true));
[slider, byId("only"), byId("fit")].forEach((control) => control?.addEventListener("input", refresh));
window.addEventListener("pageshow", refresh);
network.scrollLeft = (network.scrollWidth - network.clientWidth) / 2;
refresh();
