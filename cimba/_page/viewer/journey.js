// The steps of the customer who is followed, as a list in which each leads to its time.

import { added, setText } from "./cards.js";

const MOST_STEPS = 12;
const DOINGS = {
  waiting: "waits for",
  served: "is at",
  stored: "waits in",
  blocked: "waits for room in",
  blocking: "is done, but has to stay at",
  passing: "calls at",
  moving: "is on the way to",
};

export class Journey {
  constructor(scene, clock, player, seek) {
    Object.assign(this, { scene, clock, seek, marks: [] });
    this.heading = player.querySelector("#journey p");
    this.list = player.querySelector("#journey ol");
    this.titles = [...player.querySelectorAll(".card h3")].map((title) => title.textContent);
  }

  follow(who) {
    const { roles, role, start, end, names } = this.scene;
    const isWorthALine = (mark) => end[mark] > start[mark] || role[mark] === roles.passing;
    this.marks = who ? this.scene.journey(who).filter(isWorthALine) : [];
    this.first = null;
    setText(this.heading, who ? `Following ${names[who]}` : "");
  }

  show(tick) {
    const { start, end } = this.scene;
    const current = this.marks.findLastIndex((mark) => start[mark] <= tick);
    const first = Math.max(0, current - (current % MOST_STEPS));
    const shown = this.marks.slice(first, first + MOST_STEPS + 1);
    if (first !== this.first) {
      this.first = first;
      this.list.start = first + 1;
      this.list.replaceChildren();
      for (const mark of shown) {
        const button = added(added(this.list, "li"), "button");
        button.textContent = this.#described(mark);
        button.addEventListener("click", () => this.seek(start[mark]));
      }
    }
    shown.forEach((mark, i) => {
      this.list.children[i].firstChild.ariaCurrent = start[mark] <= tick && tick < end[mark];
    });
  }

  #described(mark) {
    const { roles, role, start, end, place, places, ticks } = this.scene;
    const when = start[mark] < 0 ? "At the start" : this.clock.moment(start[mark]);
    const { kind, store, units, areAlike } = places[place[mark]];
    const title = this.titles[place[mark]];
    const name = Object.keys(DOINGS).find((each) => roles[each] === role[mark]);
    if (kind === "gate" && name === "passing") return `${when}: ${title.toLowerCase()}`;
    const isInStore = name === "stored" || name === "blocked";
    const isOnUnit = (name === "served" || name === "blocking") && !areAlike;
    const where = (isInStore && store) || (isOnUnit && units[this.scene.unit[mark]]) || title;
    const what = kind === "gate" ? "is on the way out" : `${DOINGS[name]} ${where}`;
    if (name === "passing") return `${when}: ${what}`;
    const isCut = start[mark] < 0 || end[mark] > ticks.last;
    const length = this.clock.length(Math.min(end[mark], ticks.last) - Math.max(start[mark], 0));
    return `${when}: ${what} (${isCut ? "at least " : ""}${length})`;
  }
}
