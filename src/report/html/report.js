const network = document.getElementById("network");
const slider = document.getElementById("threshold");
const nodes = [...network.querySelectorAll(".node")];
const edges = [...network.querySelectorAll(".edge")];
let chosen = null;

function refresh() {
  const level = slider ? Number(slider.value) : 0;
  const near = new Set([chosen]);
  for (const edge of edges) {
    const ends = edge.dataset.ends.split(" ");
    const below = Number(edge.dataset.probability ?? 1) < level;
    edge.classList.toggle("below", below);
    edge.classList.toggle("faded", chosen !== null && !ends.includes(chosen));
    if (!below && ends.includes(chosen)) ends.forEach((end) => near.add(end));
  }
  for (const node of nodes) {
    const number = node.dataset.node;
    node.classList.toggle("chosen", number === chosen);
    node.classList.toggle("faded", chosen !== null && !near.has(number));
    document.getElementById(`card-${number}`).hidden = number !== chosen;
  }
  if (slider) document.getElementById("level").value = level.toFixed(2);
}

function choose(node) {
  chosen = node && node.dataset.node !== chosen ? node.dataset.node : null;
  if (chosen !== null) {
    // The card goes on the side away from the variable.
    const frame = network.getBoundingClientRect();
    const box = node.getBoundingClientRect();
    const card = document.getElementById(`card-${chosen}`);
    card.classList.toggle("left", box.left + box.width / 2 > frame.left + frame.width / 2);
    card.style.top = `${Math.max(10, Math.min(box.top - frame.top - 60, frame.height - 320))}px`;
  }
  refresh();
}

nodes.forEach((node) => node.setAttribute("tabindex", "0"));
network.addEventListener("click", (event) => choose(event.target.closest(".node")));
network.addEventListener("keydown", (event) => event.key === "Enter" && choose(event.target.closest(".node")));
slider?.addEventListener("input", refresh);
document.getElementById("fit")?.addEventListener("change", (event) => network.classList.toggle("fit", event.target.checked));
network.scrollLeft = (network.scrollWidth - network.clientWidth) / 2;
refresh();
