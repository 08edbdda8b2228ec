import type { Resource } from "./api";

export const MIB = 2 ** 20;
export const GIB = 2 ** 30;
export const RESOURCES = ["cpu", "memory"] as const;
export const RESOURCE_NAMES = { cpu: "CPU", memory: "Memory" };

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const number = (value: number) => (value < 100 ? short : whole).format(value);

export const count = (value: number, noun: string) =>
  `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** The unit that suits an amount of millicores or bytes, and its size. */
export function unit(resource: Resource, value: number): [name: string, size: number] {
  if (resource === "cpu") return [value === 1000 ? "core" : "cores", 1000];
  if (value >= 1024 * GIB) return ["TiB", 1024 * GIB];
  return value >= GIB ? ["GiB", GIB] : ["MiB", MIB];
}

export function amount(resource: Resource, value: number): string {
  const [name, size] = unit(resource, value);
  return `${number(value / size)} ${name}`;
}

export function range(resource: Resource, lower: number, upper: number): string {
  return `${number(lower / unit(resource, upper)[1])} to ${amount(resource, upper)}`;
}

/** Times are in UTC, as on the command line, so that a shared link reads the same everywhere. */
export const time = (ms: number) =>
  `${new Date(ms).toISOString().slice(0, 16).replace("T", " ")} UTC`;

export const day = (ms: number) =>
  new Date(ms).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

export const clock = (ms: number) => new Date(ms).toISOString().slice(11, 16);

export function duration(ms: number): string {
  if (ms < MINUTE_MS) return `${Math.max(Math.round(ms / 1000), 0)} s`;
  if (ms < 2 * HOUR_MS) return `${Math.round(ms / MINUTE_MS)} min`;
  return ms < 2 * DAY_MS ? `${Math.round(ms / HOUR_MS)} h` : `${Math.round(ms / DAY_MS)} days`;
}

export const age = (ms: number) => duration(Date.now() - ms);

export const HOURS = { cpu: "core-hours", memory: "GiB-hours" };

export const hours = (value: number) =>
  0 < value && value < 0.01 ? "<0.01" : number(Math.round(value * 100) / 100);

/** Control characters would be hidden, or turn text around so that it reads as another's. */
export const printable = (text: string) =>
  text.replace(
    /[\p{Control}\p{Bidi_Control}]/gu,
    (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
