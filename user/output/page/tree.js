// SPDX-License-Identifier: BSD-2-Clause
// The call tree, in typed arrays so that millions of nodes stay cheap. A parent comes before its
// children. A node's symbol is a frame, or after the frames a type's name.
const FRAME_FIELDS = 5;
const frameCount = data.frames.length / FRAME_FIELDS;
const stackCount = data.stacks.length / 2;
const cellFields = 2 + data.measures.length;
const cellCount = data.cells.length / cellFields;

const frameOf = (stack) => data.stacks[2 * stack];
const callerOf = (stack) => stack - data.stacks[2 * stack + 1];
const isType = (symbol) => symbol >= frameCount;
const isApp = (symbol) => !isType(symbol) && data.frames[FRAME_FIELDS * symbol + 3] === 1;

function symbolText(symbol, wholePath) {
  if (isType(symbol)) return data.names[symbol - frameCount];
  if (!symbol) return "all";
  const at = FRAME_FIELDS * symbol;
  const [name, file, line, , withDirectory] = data.frames.slice(at, at + FRAME_FIELDS);
  if (!file) return data.names[name];
  const parts = data.names[file].split("/").slice(wholePath ? 0 : -1 - withDirectory);
  return `${data.names[name]}  ${parts.join("/")}${line > 0 ? `:${line}` : ""}`;
}

class Tree {
  // Folded, it keeps app frames and the library frames that they call.
  constructor(folded) {
    const room = stackCount + (folded ? 2 : 1) * cellCount;
    this.parent = new Int32Array(room);
    this.symbol = new Int32Array(room);
    this.leaves = new Int32Array(cellCount);
    this.count = 1;
    if (folded) this.addFolded();
    else this.addWhole();
    this.firstChild = new Int32Array(this.count);
    this.nextSibling = new Int32Array(this.count);
    for (let node = this.count - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[this.parent[node]];
      this.firstChild[this.parent[node]] = node;
    }
  }

  add(parent, symbol) {
    this.parent[this.count] = parent;
    this.symbol[this.count] = symbol;
    return this.count++;
  }

  addWhole() {
    for (let stack = 1; stack < stackCount; stack++) this.add(callerOf(stack), frameOf(stack));
    for (let cell = 0, at = 0; cell < cellCount; cell++, at += cellFields)
      this.leaves[cell] = this.add(data.cells[at], frameCount + data.cells[at + 1]);
  }

  addFolded() {
    const mask = 2 ** Math.ceil(Math.log2(2 * this.parent.length)) - 1;
    const slots = new Int32Array(mask + 1);
    const child = (parent, symbol) => {
      let at = Math.imul(parent, 0x9e3779b1) ^ Math.imul(symbol, 0x85ebca6b);
      for (at ^= at >>> 15; slots[at & mask]; at++) {
        const node = slots[at & mask];
        if (this.parent[node] === parent && this.symbol[node] === symbol) return node;
      }
      return (slots[at & mask] = this.add(parent, symbol));
    };
    const nodes = new Int32Array(stackCount);
    for (let stack = 1; stack < stackCount; stack++) {
      const caller = callerOf(stack);
      const kept = isApp(frameOf(stack)) || isApp(frameOf(caller));
      nodes[stack] = kept ? child(nodes[caller], frameOf(stack)) : nodes[caller];
    }
    for (let cell = 0, at = 0; cell < cellCount; cell++, at += cellFields) {
      const stack = data.cells[at];
      const node = nodes[stack] || (stack && child(0, frameOf(stack)));
      this.leaves[cell] = child(node, frameCount + data.cells[at + 1]);
    }
  }

  weigh(measure) {
    this.values = new Float64Array(this.count);
    for (let cell = 0; cell < cellCount; cell++)
      this.values[this.leaves[cell]] += Math.max(0, data.cells[cell * cellFields + 2 + measure]);
    for (let node = this.count - 1; node > 0; node--)
      this.values[this.parent[node]] += this.values[node];
  }

  // The largest first.
  children(node, least) {
    const found = [];
    for (let child = this.firstChild[node]; child; child = this.nextSibling[child])
      if (this.values[child] >= least) found.push(child);
    return found.sort((a, b) => this.values[b] - this.values[a]);
  }

  // What lies under any matching symbol, counted once.
  matchedValue(matches) {
    const inside = new Uint8Array(this.count);
    let sum = 0;
    for (let node = 1; node < this.count; node++) {
      const above = inside[this.parent[node]];
      inside[node] = above | matches[this.symbol[node]];
      if (inside[node] && !above) sum += this.values[node];
    }
    return sum;
  }
}
