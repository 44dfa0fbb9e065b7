// Call trees, and the other trees that are made of them: folded, inverted, and around one function.

class Call {
  /**
   * @param {number} fn
   * @param {Call} [parent]
   */
  constructor(fn = -1, parent) {
    this.fn = fn;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {Call[]} heaviest first, once it is summed */
    this.children = [];
    /** @type {Map<number, Call> | undefined} */
    this.index = undefined;
    // Its own costs, and those with its callees. The bases are those of the old side.
    this.self = this.selfBase = this.total = this.base = 0;
    this.height = 0;
  }

  get weight() {
    return this.total + this.base;
  }

  /**
   * Finds or adds a callee.
   * @param {number} fn
   * @returns {Call}
   */
  child(fn) {
    const wide = 8;
    if (this.children.length > wide) this.index ??= new Map(this.children.map((c) => [c.fn, c]));
    let found = this.index ? this.index.get(fn) : this.children.find((c) => c.fn === fn);
    if (!found) {
      this.children.push((found = new Call(fn, this)));
      this.index?.set(fn, found);
    }
    return found;
  }

  /**
   * @param {number} value
   * @param {number} base
   */
  add(value, base) {
    this.self += value;
    this.selfBase += base;
  }

  /** The calls from here down, each before its callees. Stacks can be too deep for recursion. */
  everyCall(enter = (/** @type {Call} */ _) => true) {
    /** @type {Call[]} */
    const calls = [this];
    for (const call of calls) {
      if (enter(call)) for (const child of call.children) calls.push(child);
    }
    return calls;
  }

  /** Works out the totals, once the tree is whole. */
  sum() {
    for (const call of this.everyCall().reverse()) {
      call.total += call.self;
      call.base += call.selfBase;
      if (call.children.length > 1) call.children.sort((a, b) => b.weight - a.weight || a.fn - b.fn);
      if (!call.parent) continue;
      call.parent.total += call.total;
      call.parent.base += call.base;
      call.parent.height = Math.max(call.parent.height, call.height + 1);
    }
    return this;
  }

  /** The functions from beneath the root to here. */
  path() {
    const functions = [];
    for (let /** @type {Call} */ call = this; call.parent; call = call.parent) functions.push(call.fn);
    return functions.reverse();
  }
}

/**
 * Builds the tree of one part of a profile, or of all its parts together.
 * @param {Profile} profile
 * @param {PackedTree} packed
 * @param {number} part or -1
 * @param {boolean} fold leaves out the runtime's calls, except where a stack has no other
 */
function buildTree(profile, packed, part, fold) {
  const root = new Call();
  const first = profile.parts ? 1 : 0;
  const inverted = packed === profile.inverted;
  const above = [root, root]; // by depth, the call that takes in what comes beneath it
  let skipping = false;
  packed.functions.forEach((fn, i) => {
    const depth = packed.depths[i];
    if (depth < first) skipping = part >= 0 && fn !== part;
    if (skipping) return;
    let call = above[depth];
    const isLast = (packed.depths[i + 1] ?? 0) <= depth;
    // A goroutine's first call stays, and so names the collector's and the scheduler's work.
    const stays = call === root && (!inverted || isLast);
    if (depth >= first && (!fold || originOf(fn) !== RUNTIME || stays)) call = call.child(fn);
    call.add(packed.self[i], packed.base[i]);
    above[depth + 1] = call;
  });
  return root.sum();
}

/**
 * Adds a call's callers beneath a node, nearest first.
 * @param {Call} into
 * @param {Call | undefined} from
 */
function addCallers(into, from) {
  for (; from?.parent; from = from.parent) into = into.child(from.fn);
  return into;
}

/** @param {Call} tree */
function invertTree(tree) {
  const root = new Call();
  for (const call of tree.everyCall()) {
    if (call.self + call.selfBase > 0) addCallers(root, call).add(call.self, call.selfBase);
  }
  return root.sum();
}

/**
 * The outermost calls that pass a test, so that recursion counts once.
 * @param {Call} tree
 * @param {(fn: number) => boolean} test
 */
function outermost(tree, test) {
  return tree.everyCall((call) => !test(call.fn)).filter((call) => test(call.fn));
}

/**
 * @param {Call} tree
 * @param {number} fn
 */
function treesAround(tree, fn) {
  const [callers, callees] = [new Call(fn), new Call(fn)];
  for (const start of outermost(tree, (other) => other === fn)) {
    addCallers(callers, start.parent).add(start.total, start.base);
    const pairs = [[start, callees]];
    for (const [from, into] of pairs) {
      into.add(from.self, from.selfBase);
      for (const child of from.children) pairs.push([child, into.child(child.fn)]);
    }
  }
  return [callers.sum(), callees.sum()];
}

/**
 * A tree's functions, in the form of a profile's rows.
 * @param {Call} tree
 */
function rowsOf(tree) {
  /** @type {Map<number, number[]>} */
  const rows = new Map();
  const open = new Int32Array(data.functions.names.length); // how often each is on the stack
  /** @type {(Call | number)[]} a number is a function to leave */
  const todo = [...tree.children];
  for (let next; (next = todo.pop()) !== undefined; ) {
    if (typeof next === "number") {
      open[next]--;
      continue;
    }
    const row = rows.get(next.fn) ?? [next.fn, 0, 0, 0, 0];
    const outer = open[next.fn]++ === 0 ? 1 : 0;
    [next.self, outer * next.total, next.selfBase, outer * next.base].forEach((cost, i) => (row[i + 1] += cost));
    rows.set(next.fn, row);
    todo.push(next.fn);
    for (const child of next.children) todo.push(child);
  }
  return [...rows.values()].filter((row) => originOf(row[0]) !== NO_CODE);
}
