// Ticks and numbers in words.

const DAY = 86400;
const UNITS = [
  ["days", DAY, 3 * DAY],
  ["h", 3600, 5400],
  ["min", 60, 90],
  ["s", 1, 0],
];
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function amountText(amount) {
  return (Math.abs(amount) >= 100 ? whole : rough).format(amount);
}

export class Clock {
  constructor({ ticks, timeUnit, epoch, speeds, speed }) {
    Object.assign(this, { ticks, timeUnit, epoch });
    const [pace] = speeds[speed];
    this.hasSeconds = pace * timeUnit < 300;
    const decimals = Math.min(12, Math.max(0, 1 - Math.floor(Math.log10(pace))));
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
    this.plain = new Intl.NumberFormat("en", digits);
  }

  moment(tick) {
    const time = this.ticks.start + tick * this.ticks.size;
    if (!this.timeUnit || this.ticks.last * this.ticks.size * this.timeUnit < 60) {
      return `Time ${this.plain.format(time)}`;
    }
    const seconds = Math.round(time * this.timeUnit);
    // Such as "Mon, 04 Jan 2027 09:30:00 GMT". The model's dates have no time zone.
    const text = new Date(1000 * ((this.epoch ?? 0) + seconds)).toUTCString();
    const hour = text.slice(-12, this.hasSeconds ? -4 : -7);
    if (this.epoch === null) return `Day ${whole.format(Math.floor(seconds / DAY) + 1)}, ${hour}`;
    return `${text.slice(0, -13).replace(/, 0?/, " ")}, ${hour}`;
  }

  length(ticks) {
    const length = ticks * this.ticks.size;
    if (!this.timeUnit) return amountText(length);
    const seconds = length * this.timeUnit;
    const [name, size] = UNITS.find(([, , least]) => seconds >= least);
    const count = seconds / size;
    return `${count < 10 ? amountText(Number(count.toPrecision(2))) : whole.format(count)} ${name}`;
  }
}
