// The data of a replay, which replay.py describes and packing.py packs. A mark says who or what
// is at a place, in a role, from its start until before its end. Times are whole ticks.

const BLOCK = 64; // marks whose span is kept together, so that a search can skip them
const COLUMNS = ["who", "place", "unit", "role", "tone", "start", "end", "amount"];

async function inflated(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function columnAt(bytes, offset, size) {
  const column = new Int32Array(size);
  for (let plane = 0; plane < 4; plane++) {
    const first = offset + plane * size;
    for (let i = 0; i < size; i++) column[i] |= bytes[first + i] << (8 * plane);
  }
  return column;
}

export class Scene {
  static async read(settings, text) {
    return new Scene(settings, await inflated(text));
  }

  constructor(settings, bytes) {
    Object.assign(this, settings);
    const size = this.marks;
    COLUMNS.forEach((name, number) => {
      this[name] = columnAt(bytes, 4 * size * number, size);
    });
    this.amount = new Float32Array(this.amount.buffer);
    this.names = JSON.parse(new TextDecoder().decode(bytes.subarray(4 * size * COLUMNS.length)));
    this.firstMark = new Int32Array(this.names.length + 1).fill(size);
    this.#accumulate();
    this.#index();
  }

  #accumulate() {
    const { who, unit, start, end } = this;
    let customer = 0;
    let arrival = 0;
    for (let i = 0; i < this.marks; i++) {
      const gap = (start[i] >>> 1) ^ -(start[i] & 1);
      if (who[i]) {
        this.firstMark[++customer] = i;
        arrival += gap;
        start[i] = arrival;
      } else {
        start[i] = gap + (i ? end[i - 1] : 0);
      }
      who[i] = customer;
      end[i] += start[i];
      unit[i] -= 1;
    }
  }

  #index() {
    const blocks = Math.ceil(this.marks / BLOCK);
    this.earliest = new Int32Array(blocks).fill(this.ticks.last + 1);
    this.latest = new Int32Array(blocks).fill(-1);
    const passes = this.places.map((place) => (place.kind === "gate" ? [] : null));
    for (let i = 0; i < this.marks; i++) {
      const block = Math.floor(i / BLOCK);
      this.earliest[block] = Math.min(this.earliest[block], this.start[i]);
      this.latest[block] = Math.max(this.latest[block], this.end[i]);
      if (this.role[i] === this.roles.passing) passes[this.place[i]]?.push(this.start[i]);
    }
    this.passes = passes.map((ticks) => ticks && Int32Array.from(ticks).sort());
  }

  /** The marks in force, by place and then by role. */
  at(tick) {
    const { start, end, place, role, earliest, latest } = this;
    const found = this.places.map(() => Object.values(this.roles).map(() => []));
    for (let block = 0; block < earliest.length; block++) {
      if (earliest[block] > tick || latest[block] <= tick) continue;
      const stop = Math.min((block + 1) * BLOCK, this.marks);
      for (let i = block * BLOCK; i < stop; i++) {
        if (start[i] <= tick && tick < end[i]) found[place[i]][role[i]].push(i);
      }
    }
    return found;
  }

  /** How many have gone through a gate by then. */
  passed(place, tick) {
    const ticks = this.passes[place];
    let [low, high] = [0, ticks.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (ticks[middle] <= tick) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  nextChange(tick) {
    let next = this.ticks.last;
    for (const ticks of [this.start, this.end]) {
      for (const each of ticks) if (each > tick && each < next) next = each;
    }
    return next;
  }

  /** A customer's marks, in order. */
  journey(who) {
    const first = this.firstMark[who];
    return Array.from({ length: this.firstMark[who + 1] - first }, (_, step) => first + step);
  }

  /** The mark of the longest wait, or -1. */
  longestWait() {
    const { waiting, stored, blocked } = this.roles;
    let [longest, most] = [-1, 0];
    this.role.forEach((role, i) => {
      const isWait = role === waiting || role === stored || role === blocked;
      if (isWait && this.end[i] - this.start[i] > most) {
        [longest, most] = [i, this.end[i] - this.start[i]];
      }
    });
    return longest;
  }
}
