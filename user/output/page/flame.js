// SPDX-License-Identifier: BSD-2-Clause
// The flame graph: callers above, the type as the leaf. Only what is wide enough to see is laid out.
const ROW = 19;
const NARROWEST = 0.7;
const CHARACTER = 7.3;
const TALLEST_CANVAS = 16000;

const flame = {
  canvas: byId("flame"), tree: null, measure: 0, focus: 0, boxes: [], matches: null, texts: null,
};

function fillOf(symbol, faded) {
  const shade = (Math.imul(symbol, 0x9e3779b1) >>> 29) - 4;
  if (flame.matches?.[symbol]) return "hsl(305 78% 74%)";
  const alpha = faded || flame.matches ? 0.6 : 1;
  if (isType(symbol)) return `hsl(${150 + 3 * shade} 42% ${68 + shade}% / ${alpha})`;
  if (isApp(symbol)) return `hsl(${30 + 2 * shade} 92% ${68 + shade}% / ${alpha})`;
  return `hsl(${214 + shade} 36% ${79 + shade}% / ${alpha})`;
}

function layOut(width) {
  const { tree, focus } = flame;
  const boxes = [];
  for (let node = focus; node; ) boxes.unshift({ node: (node = tree.parent[node]), x: 0, width });
  boxes.forEach((box, depth) => Object.assign(box, { depth, faded: true }));
  const scale = width / tree.values[focus];
  boxes.push({ node: focus, x: 0, width, depth: boxes.length });
  for (let i = boxes.length - 1; i < boxes.length && tree.values[focus]; i++) {
    let { x } = boxes[i];
    for (const node of tree.children(boxes[i].node, NARROWEST / scale)) {
      boxes.push({ node, x, width: tree.values[node] * scale, depth: boxes[i].depth + 1 });
      x += tree.values[node] * scale;
    }
  }
  return boxes;
}

function drawBox(context, { node, x, width, depth, faded }) {
  const symbol = flame.tree.symbol[node];
  const room = Math.floor((width - 8) / CHARACTER);
  context.fillStyle = fillOf(symbol, faded);
  context.fillRect(x, depth * ROW, width > 3 ? width - 1 : width, ROW - 1);
  if (room < 3) return;
  const text = node ? symbolText(symbol) : `all: ${amountText(flame.tree.values[0])}`;
  context.fillStyle = "#14171c";
  context.fillText(text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 4,
    depth * ROW + 13, width - 8);
}

function drawFlame() {
  const { canvas } = flame;
  const width = canvas.clientWidth;
  flame.boxes = layOut(width);
  const height = (flame.boxes.at(-1).depth + 1) * ROW;
  const ratio = Math.min(devicePixelRatio, TALLEST_CANVAS / height);
  canvas.style.height = `${height}px`;
  canvas.width = width * ratio;
  canvas.height = height * ratio;
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.font = `12px ${getComputedStyle(canvas).getPropertyValue("--mono")}`;
  for (const box of flame.boxes) drawBox(context, box);
  byId("reset").disabled = !flame.focus;
}

function amountText(value) {
  const measure = data.measures[flame.measure];
  if (measure.endsWith("bytes"))
    return `${formatBytes(value)} ${measure === "bytes" ? "allocated" : "alive"}`;
  return `${data.mode === "exact" ? value.toLocaleString("en") : formatCount(value)} ${measure}`;
}

function describe(box) {
  const { values, symbol } = flame.tree;
  byId("detail").textContent = !box
    ? "Point at a frame for its figures, and click to zoom."
    : `${amountText(values[box.node])} (${formatShare(values[box.node] / values[0] || 0)})  ` +
      symbolText(symbol[box.node], true);
}

function boxAt(event) {
  const bounds = flame.canvas.getBoundingClientRect();
  const x = event.clientX - bounds.left;
  const depth = Math.floor((event.clientY - bounds.top) / ROW);
  return flame.boxes.find((box) => box.depth === depth && x >= box.x && x < box.x + box.width);
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const { tree } = flame;
  flame.matches = null;
  byId("matched").textContent = "";
  if (wanted) {
    // The line number ends in a space, so that "a.py:1" does not find line 12.
    const needle = /:\d+$/.test(wanted) ? `${wanted} ` : wanted;
    flame.texts ??= Array.from({ length: frameCount + data.names.length }, (_, symbol) =>
      symbol ? `${symbolText(symbol, true).toLowerCase()} ` : "");
    flame.matches = Uint8Array.from(flame.texts, (text) => text.includes(needle));
    const value = tree.matchedValue(flame.matches);
    byId("matched").textContent = value
      ? `${amountText(value)} (${formatShare(value / tree.values[0])})`
      : "No match";
  }
  drawFlame();
}

function zoom(node) {
  flame.focus = node;
  drawFlame();
}

function showMeasure(measure) {
  flame.measure = measure;
  flame.tree.weigh(measure);
  if (!flame.tree.values[flame.focus]) flame.focus = 0;
  describe();
  search();
}

// A framework's frames would push the app's out of sight.
function isMostlyLibrary() {
  const depths = new Uint16Array(stackCount);
  let appFrames = 0, depthSum = 0, born = 0;
  for (let stack = 1; stack < stackCount; stack++) {
    appFrames += isApp(frameOf(stack));
    depths[stack] = depths[callerOf(stack)] + !isApp(frameOf(stack));
  }
  for (let at = 0; at < data.cells.length; at += cellFields) {
    depthSum += depths[data.cells[at]] * data.cells[at + 2];
    born += data.cells[at + 2];
  }
  return appFrames > 0 && depthSum > 12 * born;
}

function startFlame() {
  const { canvas } = flame;
  const fold = byId("fold");
  fold.checked = isMostlyLibrary();
  flame.tree = new Tree(fold.checked);
  addTabs(byId("measures"), data.measures, showMeasure);
  fold.addEventListener("change", () => {
    Object.assign(flame, { tree: new Tree(fold.checked), focus: 0 });
    showMeasure(flame.measure);
  });
  canvas.addEventListener("mousemove", (event) => describe(boxAt(event)));
  canvas.addEventListener("click", (event) => zoom(boxAt(event)?.node ?? flame.focus));
  byId("reset").addEventListener("click", () => zoom(0));
  byId("search").addEventListener("input", search);
  addEventListener("resize", drawFlame);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") zoom(0);
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").focus();
  });
}
