// The controls, and the loop that plays.

import { setText } from "./cards.js";
import { Clock } from "./clock.js";
import { Journey } from "./journey.js";
import { Scene } from "./scene.js";
import { Stage } from "./stage.js";

const LONGEST_FRAME = 0.25; // seconds; a tab that was hidden goes on where it was
const KEY_STEPS = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 };
const byId = (id) => document.getElementById(id);

class Player {
  constructor(scene, element) {
    this.scene = scene;
    this.clock = new Clock(scene);
    this.stage = new Stage(scene, element);
    this.journey = new Journey(scene, this.clock, element, (tick) => this.seek(tick));
    this.followed = 0;
    this.request = 0; // for the next frame, while it plays
    this.isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;
    byId("speed").append(...scene.speeds.map(([speed, text]) => new Option(text, speed)));
    byId("speed").selectedIndex = scene.speed;
    byId("slider").max = scene.ticks.last;
    const isUsual = (_, who) => who >= 17 && scene.tone[scene.firstMark[who]] === 0;
    byId("wanted").placeholder = scene.names.find(isUsual) ?? scene.names.at(-1);
    this.#wireTime();
    this.#wireFollowing();
    this.seek(scene.first);
    const redraw = () => {
      this.stage.measure();
      this.seek(this.time);
    };
    new ResizeObserver(redraw).observe(this.stage.element);
    matchMedia("print").addEventListener("change", redraw);
    element.classList.add("ready");
  }

  get ticksASecond() {
    return byId("speed").value / this.scene.ticks.size;
  }

  seek(time, glides = false) {
    this.time = Math.max(0, Math.min(time, this.scene.ticks.last));
    const tick = Math.floor(this.time);
    this.stage.show(this.time, this.followed, glides && !this.isCalm);
    this.journey.show(tick);
    setText(byId("now"), this.clock.moment(tick));
    byId("slider").value = tick;
    byId("slider").ariaValueText = byId("now").textContent;
  }

  pause() {
    cancelAnimationFrame(this.request);
    this.request = 0;
    setText(byId("play"), "Play");
  }

  toggle() {
    if (this.request) return this.pause();
    if (this.time >= this.scene.ticks.last) this.seek(0);
    let previous = null;
    const advance = (now) => {
      const seconds = Math.min((now - (previous ?? now)) / 1000, LONGEST_FRAME);
      const isSlow = byId("speed").selectedIndex <= this.scene.speed + 1; // or glides would blur
      previous = now;
      this.request = requestAnimationFrame(advance);
      this.seek(this.time + seconds * this.ticksASecond, isSlow);
      if (this.time >= this.scene.ticks.last) this.pause();
    };
    this.request = requestAnimationFrame(advance);
    setText(byId("play"), "Pause");
  }

  follow(who, time = this.time) {
    this.followed = who;
    this.journey.follow(who);
    byId("forget").hidden = !who;
    this.seek(time);
  }

  #wireTime() {
    byId("play").addEventListener("click", () => this.toggle());
    byId("step").addEventListener("click", () => {
      this.pause();
      this.seek(this.scene.nextChange(this.time), true);
    });
    byId("slider").addEventListener("input", ({ target }) => this.seek(target.valueAsNumber));
    byId("slider").addEventListener("keydown", (event) => {
      if (event.key === " ") this.toggle();
      else if (event.key in KEY_STEPS)
        this.seek(this.time + KEY_STEPS[event.key] * this.ticksASecond);
      else return;
      event.preventDefault();
    });
  }

  #wireFollowing() {
    const { scene, stage } = this;
    // On the press, since a seat may have another customer by the time of the release.
    stage.element.addEventListener("pointerdown", ({ target }) => {
      const isHit = ({ element }) =>
        element === target || (target.matches(".unit") && element.parentNode === target);
      const seats = [...stage.cards.flatMap((card) => card.seats), ...stage.movers];
      const who = seats.find(isHit)?.who;
      if (who) this.follow(who);
    });
    const find = () => {
      const wanted = byId("wanted").value.trim();
      let who = scene.names.indexOf(wanted, 1);
      if (who < 0) who = scene.names.findIndex((name) => name.split(/[ -]/).at(-1) === wanted);
      this.follow(Math.max(who, 0), who > 0 ? scene.start[scene.firstMark[who]] : this.time);
      if (who <= 0) setText(this.journey.heading, `Nobody in this replay is named “${wanted}”.`);
    };
    byId("find").addEventListener("click", find);
    byId("wanted").addEventListener("keydown", ({ key }) => key === "Enter" && find());
    byId("next").addEventListener("click", () => {
      const inView = [...stage.seats.keys()].sort((one, other) => one - other);
      this.follow(inView.find((who) => who > this.followed) ?? inView[0] ?? 0);
    });
    byId("longest").addEventListener("click", () => {
      const mark = scene.longestWait();
      if (mark < 0) setText(this.journey.heading, "Nobody had to wait.");
      else this.follow(scene.who[mark], scene.start[mark]);
    });
    byId("forget").addEventListener("click", () => {
      this.follow(0);
      byId("next").focus();
    });
  }
}

const settings = JSON.parse(byId("scene").textContent);
new Player(await Scene.read(settings, byId("marks").textContent), byId("player"));
