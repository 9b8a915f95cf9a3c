// Curves between cards, wherever the page's layout has put those.

const SAMPLES = 240;
const FEW_ROUTES = 8; // with more, a long way out is not worth an arrow
const BENDS = Array.from({ length: 41 }, (_, i) => 15 * Math.ceil(i / 2) * (i % 2 ? 1 : -1));
const cellOf = ({ x, y }) => 1000 * Math.round(x / 10) + Math.round(y / 10);

function isInside({ x, y }, box, margin) {
  return (
    Math.abs(x - box.x) < box.width / 2 + margin && Math.abs(y - box.y) < box.height / 2 + margin
  );
}

function drawn(parent, tag, attributes) {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Points from the edge of one box to that of another, bent to the left of the way by `bend`. */
function bent(from, to, bend) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const scale = bend / (Math.hypot(dx, dy) || 1);
  const points = Array.from({ length: SAMPLES + 1 }, (_, step) => {
    const share = step / SAMPLES;
    const aside = scale * Math.sin(Math.PI * share) ** (Math.abs(bend) > 60 ? 0.6 : 1);
    return { x: from.x + share * dx + aside * dy, y: from.y + share * dy - aside * dx };
  });
  const outside = points.filter((point) => !isInside(point, from, 3) && !isInside(point, to, 5));
  return outside.length > 1 ? outside : points;
}

function drawArrow(svg, points, share) {
  const [near, tip] = [points.at(-Math.min(4, points.length)), points.at(-1)];
  const shaft = points.filter(({ x, y }, i) => !i || Math.hypot(x - tip.x, y - tip.y) > 6);
  const d = `M${shaft.map(({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`;
  drawn(svg, "path", { d, "stroke-width": 1 + 2 * share });
  const angle = (Math.atan2(tip.y - near.y, tip.x - near.x) * 180) / Math.PI;
  const transform = `translate(${tip.x} ${tip.y}) rotate(${angle})`;
  drawn(svg, "polygon", { points: "0,0 -10,5 -10,-5", transform });
}

export class Arrows {
  /** `boxes` have the centre and the size of each card, within `stage`, and words for the way there. */
  constructor(stage, boxes, routes, mayCross) {
    Object.assign(this, { stage, boxes, routes, mayCross, curves: new Map() });
  }

  /** It bends as little as it can, while it keeps clear of other cards and curves. */
  curve(origin, target) {
    const key = `${origin} ${target}`;
    if (!this.curves.has(key)) {
      const [from, to] = [this.boxes[origin], this.boxes[target]];
      const others = this.boxes.filter((box) => box !== from && box !== to);
      const isTwoWay = this.routes.some(([one, other]) => one === target && other === origin);
      const isBad = (point) =>
        !isInside(point, this.stage, -8) || others.some((box) => isInside(point, box, 8));
      const taken = new Set(this.mayCross ? [] : [...this.curves.values()].flat().map(cellOf));
      const isTaken = (point) => taken.has(cellOf(point));
      let [best, least] = [null, Infinity];
      for (const bend of this.mayCross ? [16] : BENDS) {
        const points = bent(from, to, bend + (isTwoWay ? 16 : 0));
        const clashes = () => 6 * points.filter(isBad).length + points.filter(isTaken).length / 2;
        const cost = this.mayCross ? 0 : clashes() + Math.abs(bend) / 6;
        if (cost < least) [best, least] = [points, cost];
        if (least <= Math.abs(bend) / 6) break;
      }
      this.curves.set(key, best);
    }
    return this.curves.get(key);
  }

  /** A route that no curve can take past the other cards is a note below its origin. */
  draw(svg, routes) {
    svg.replaceChildren();
    const notes = this.boxes.map(() => 0);
    const labels = [];
    for (const [origin, target, share] of routes) {
      const [from, to] = [this.boxes[origin], this.boxes[target]];
      const points = this.curve(origin, target);
      const percent = share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
      const isCrossed = (box) =>
        box !== from && box !== to && points.some((point) => isInside(point, box, 0));
      const isFar = Math.hypot(to.x - from.x, to.y - from.y) > 1.8 * from.width;
      const isClutter = to.isExit && isFar && routes.length > FEW_ROUTES;
      if (!this.mayCross && (isClutter || this.boxes.some(isCrossed))) {
        const [x, y] = [from.x - from.width / 2 + 4, from.y + from.height / 2 + 11];
        const place = { x, y: y + 13 * notes[origin]++, class: "aside" };
        labels.push([place, `\u21b3 ${percent} ${to.way}`]);
        this.curves.delete(`${origin} ${target}`); // so that others need not avoid it
        continue;
      }
      drawArrow(svg, points, share);
      if (share < 0.995) labels.push([points[Math.floor(points.length * 0.42)], percent]);
    }
    for (const [place, text] of labels) drawn(svg, "text", place).textContent = text;
  }
}
