// One station's card: its line, its units and its counts. Elements change only when they must.

import { amountText } from "./clock.js";

const MANY_UNITS = 32;

export function added(parent, tag, className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  return element;
}

export function setText(element, text) {
  const node = element.firstChild ?? element.appendChild(new Text());
  if (node.data !== text) node.data = text;
}

/** Of a seat or a unit, which remembers it, since the page is slow to ask. */
function setClass(owner, className) {
  if (owner.className !== className) owner.element.className = className;
  owner.className = className;
}

/** A place for one customer. `frame.seats` gets it, if it has one. */
export class Seat {
  constructor(parent, isDiscreet = false) {
    this.element = added(parent, "i", "dot");
    this.isDiscreet = isDiscreet; // it shows only the customer who is followed
    this.who = 0;
  }

  show(frame, mark, extra = "") {
    const { scene, followed, seats } = frame;
    const who = mark === undefined ? 0 : scene.who[mark];
    const shown = this.isDiscreet && who !== followed ? 0 : who;
    const own = shown ? ` taken tone${scene.tone[mark]}${who === followed ? " followed" : ""}` : "";
    setClass(this, `dot${own}${extra}`);
    if (who && !seats.has(who)) seats.set(who, this);
    this.who = who;
    if (shown === this.shown) return;
    this.shown = shown;
    if (shown) this.element.title = scene.names[shown];
    else this.element.removeAttribute("title");
  }
}

/** Customers in order of arrival, as many as there are seats for. */
class Line {
  constructor(card, name, size) {
    this.count = added(card, "div", `count ${name}`);
    const slots = added(card, "div", `slots line ${name}`);
    this.seats = Array.from({ length: size }, () => new Seat(slots));
  }

  show(frame, marks, text, room = Infinity) {
    const { start, who } = frame.scene;
    const last = this.seats.length - 1;
    marks.sort((one, other) => start[one] - start[other]);
    const hidden = marks.findIndex((mark, place) => place > last && who[mark] === frame.followed);
    if (hidden > 0) marks[last] = marks[hidden];
    this.seats.forEach((seat, place) => {
      const isSpare = place >= room && place >= marks.length;
      const isMore = place === last && marks.length > last + 1 && hidden < 0;
      seat.show(frame, marks[place], isSpare ? " spare" : isMore ? " more" : "");
    });
    setText(this.count, text);
  }
}

class Units {
  constructor(card, { units, areAlike }, isDense) {
    this.areAlike = areAlike;
    this.count = added(card, "div", "count served");
    const slots = added(card, "div", `slots served${units.length > MANY_UNITS ? " many" : ""}`);
    this.boxes = units.map((title) => ({
      element: Object.assign(added(slots, "i", "unit"), { title }),
    }));
    this.seats = this.boxes.map((box) => new Seat(box.element, isDense));
  }

  show(frame, marks) {
    const { roles, unit, who } = frame.scene;
    const users = new Map();
    for (const mark of marks[roles.served]) {
      if (!users.has(unit[mark]) || who[mark] === frame.followed) users.set(unit[mark], mark);
    }
    const busy = users.size;
    for (const mark of marks[roles.blocking]) users.set(unit[mark], mark);
    const blocked = new Set(marks[roles.blocking].map((mark) => unit[mark]));
    const down = new Set(marks[roles.down].map((mark) => unit[mark]));
    let off = new Set(marks[roles.off].map((mark) => unit[mark]));
    if (this.areAlike && off.size) {
      // Whichever of them are free go off duty first.
      const free = [...this.boxes.keys()].filter((each) => !users.has(each));
      off = new Set(free.slice(-off.size));
    }
    this.boxes.forEach((box, each) => {
      const state = off.has(each) ? " off" : down.has(each) ? " down" : "";
      const use = blocked.has(each) ? " blocking" : users.has(each) ? " busy" : "";
      setClass(box, `unit${use}${state}`);
      this.seats[each].show(frame, users.get(each));
    });
    const onDuty = this.boxes.length - marks[roles.off].length;
    let text = busy > onDuty ? `${busy} busy, ${onDuty} on duty` : `${busy} of ${onDuty} busy`;
    if (blocked.size) text += `, ${blocked.size} blocked`;
    setText(this.count, down.size ? `${text}, ${down.size} down` : text);
  }
}

export class Card {
  constructor(element, place, isDense) {
    Object.assign(this, { element, place });
    const has = (role) => place.roles.includes(role);
    const line = (name, size) => new Line(element, name, isDense ? 14 : size);
    if (place.kind === "gate") {
      element.classList.add("gate");
      this.total = added(element, "div", "count passing");
    }
    if (place.kind === "container") {
      this.level = added(element, "div", "count level");
      this.gauge = added(added(element, "div", "gauge"), "i");
    }
    if (has("blocked")) this.blocked = line("blocked", 14);
    // Items that queue for a resource are one line with those who wait for it.
    this.isOneLine = place.kind === "resource";
    if (has("waiting") || (this.isOneLine && has("stored"))) this.waiting = line("waiting", 28);
    if ((has("stored") || place.kind === "store") && !this.isOneLine) {
      this.stored = line("stored", 28);
    }
    element.style.setProperty(
      "--span",
      Math.min(3, Math.ceil(Math.sqrt(place.units.length / 40)) || 1),
    );
    if (place.units.length) this.units = new Units(element, place, isDense);
    else if (has("served") || place.kind === "resource") this.served = line("served", 42);
  }

  get seats() {
    const parts = [this.blocked, this.waiting, this.stored, this.units, this.served];
    return parts.flatMap((part) => part?.seats ?? []);
  }

  /** `marks` are those at this place, by role. */
  show(frame, marks) {
    const { roles, amount } = frame.scene;
    const sum = (role) => marks[role].reduce((total, mark) => total + amount[mark], 0);
    const room = this.place.roles.includes("capacity") ? sum(roles.capacity) : Infinity;
    const outOf = (held) => amountText(held) + (room < Infinity ? ` of ${amountText(room)}` : "");
    const [blocked, stored] = [marks[roles.blocked], marks[roles.stored]];
    const waiting = marks[roles.waiting].concat(this.isOneLine ? stored : []);
    const isQueue = this.isOneLine && this.place.roles.includes("stored") && !this.served;
    const purpose = ["store", "container"].includes(this.place.kind) ? " to take" : "";
    const free = isQueue ? room - stored.length : Infinity;
    const remark = free <= 0 ? ", full" : purpose;
    this.blocked?.show(frame, blocked, `${amountText(blocked.length)} waiting for room`);
    this.waiting?.show(
      frame,
      waiting,
      `${amountText(waiting.length)} waiting${remark}`,
      waiting.length + free,
    );
    this.stored?.show(frame, stored, `${outOf(stored.length)} inside`, room);
    this.units?.show(frame, marks);
    this.element.classList.toggle("crowded", waiting.length > Math.max(3, this.place.units.length));
    if (this.served) {
      const down = Math.min(sum(roles.down), room);
      const trouble = down === room ? ", down" : `, ${amountText(down)} down`;
      const text = `${outOf(sum(roles.served))} in use${down ? trouble : ""}`;
      const users = marks[roles.served];
      this.served.show(frame, users, text, users.length + room - sum(roles.served));
      this.element.classList.toggle("broken", down > 0);
    }
    if (this.level) {
      const full = room < Infinity ? room : this.place.most;
      setText(this.level, `${outOf(sum(roles.level))} inside`);
      this.gauge.style.transform = `scaleX(${Math.min(1, sum(roles.level) / (full || 1))})`;
    }
  }
}
