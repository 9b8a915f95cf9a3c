// Draws the scene at a tick: the cards, the arrows, and those who are between stations.

import { Arrows } from "./arrows.js";
import { Card, Seat, setText } from "./cards.js";
import { amountText } from "./clock.js";

const MOST_MOVING = 150; // that are drawn
const MOST_GLIDES = 30; // in one frame; more would only be a blur
const GLIDE = { duration: 350, easing: "ease-out" };

export class Stage {
  constructor(scene, player) {
    this.scene = scene;
    this.element = player.querySelector("#stage");
    this.svg = player.querySelector("#arrows");
    this.road = player.querySelector("#moving");
    this.between = player.querySelector("#between");
    this.isGrid = player.classList.contains("grid");
    const isDense = player.classList.contains("dense");
    const elements = [...this.element.querySelectorAll(".card")];
    this.cards = elements.map((each, place) => new Card(each, scene.places[place], isDense));
    this.movers = [];
    this.seats = new Map(); // by customer, in the latest frame
    this.hasMoving = scene.places.some((place) => place.roles.includes("moving"));
    for (const entry of player.querySelectorAll("[data-role]")) {
      const has = ({ roles, units }) => units.length && roles.includes(entry.dataset.role);
      entry.hidden = !scene.places.some(has);
    }
    for (const [place, element] of this.isGrid ? elements.entries() : []) {
      const routes = scene.routes.filter(([origin]) => origin === place);
      element.addEventListener("pointerenter", () => this.arrows.draw(this.svg, routes));
      element.addEventListener("pointerleave", () => this.arrows.draw(this.svg, []));
    }
    this.measure();
  }

  measure() {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    this.boxes = this.cards.map(({ element, place }) => {
      const box = element.getBoundingClientRect();
      const [x, y] = [box.left - left + box.width / 2, box.top - top + box.height / 2];
      const way = place.verb || `to ${element.children[0].textContent}`;
      return { x, y, width: box.width, height: box.height, way, isExit: Boolean(place.verb) };
    });
    const whole = { x: width / 2, y: height / 2, width, height };
    this.arrows = new Arrows(whole, this.boxes, this.scene.routes, this.isGrid);
    this.arrows.draw(this.svg, this.isGrid ? [] : this.scene.routes);
  }

  /** With `glides`, a customer slides from where it was in the previous frame. */
  show(time, followed, glides) {
    const { scene } = this;
    const tick = Math.floor(time);
    const frame = { scene, followed, seats: new Map() };
    const marks = scene.at(tick);
    this.cards.forEach((card, place) => {
      if (card.total) setText(card.total, amountText(scene.passed(place, tick)));
      else card.show(frame, marks[place]);
      const isHere = (own, role) =>
        role !== scene.roles.moving && own.some((mark) => scene.who[mark] === followed);
      card.element.classList.toggle("visited", followed > 0 && marks[place].some(isHere));
    });
    const moving = marks.flatMap((own) => own[scene.roles.moving]);
    this.#showMoving(frame, moving, time);
    if (glides)
      this.#glide(
        this.isGrid ? [...frame.seats].filter(([who]) => who === followed) : [...frame.seats],
      );
    this.seats = frame.seats;
  }

  #showMoving(frame, marks, time) {
    const { start, end, unit, place, who } = this.scene;
    const isFollowed = (mark) => who[mark] === frame.followed;
    const shown = marks.filter((mark, i) => isFollowed(mark) || (!this.isGrid && i < MOST_MOVING));
    while (this.movers.length < shown.length) this.movers.push(new Seat(this.road));
    this.movers.forEach((seat, i) => {
      const mark = shown[i];
      seat.show(frame, mark, mark === undefined ? " spare" : "");
      if (mark === undefined) return;
      const points = this.arrows.curve(unit[mark], place[mark]);
      const share = (time - start[mark]) / (end[mark] - start[mark]);
      const { x, y } = points[Math.round(share * (points.length - 1))];
      seat.element.style.translate = `${x}px ${y}px`;
    });
    if (this.hasMoving) setText(this.between, `${amountText(marks.length)} between stations`);
  }

  #glide(seats) {
    const moved = seats.filter(([who, seat]) => {
      return this.seats.get(who) !== seat && seat.element.parentNode !== this.road;
    });
    if (!moved.length || moved.length > MOST_GLIDES) return;
    // All the measuring comes first, so that the page is laid out only once.
    const stage = this.element.getBoundingClientRect();
    const centre = ({ element }) => {
      const { x, y, width } = element.getBoundingClientRect();
      return { x: x + width / 2 - stage.x, y: y + width / 2 - stage.y };
    };
    for (const [, { element }] of moved) for (const each of element.getAnimations()) each.cancel();
    const offsets = moved.map(([who, seat]) => {
      const [before, to] = [this.seats.get(who), centre(seat)];
      const first = this.scene.place[this.scene.firstMark[who]];
      const from = before ? centre(before) : this.cards[first].total ? this.boxes[first] : to;
      return `translate(${from.x - to.x}px, ${from.y - to.y}px)`;
    });
    moved.forEach(([, seat], i) => {
      seat.element.animate({ transform: [offsets[i], "none"] }, GLIDE);
    });
  }
}
