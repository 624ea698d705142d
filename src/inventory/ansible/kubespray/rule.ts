import { isMapping } from '../../data.js';
import type { KeyPath } from '../../model.js';
import { flag } from '../../values.js';

/** Gives the value of another variable of the same host, if need be with its templates as they were written. */
export type Read = (name: string, form?: 'as written') => unknown;

/** A key under `provision` and its value. A list is added to, as several variables can feed one. */
export type Entry = readonly [path: KeyPath, value: unknown];

/** What one of Kubespray's variables means to provision. */
export interface Rule {
  /** The values that ask for nothing but what provision does anyway. An empty list or mapping never asks for more. */
  readonly usual?: readonly unknown[];
  /** Whether it has any effect in Kubespray, given the host's other variables. */
  readonly when?: (read: Read) => boolean;
  /** Its equivalent. Undefined if this value has none. */
  readonly to?: (data: unknown, read: Read) => readonly Entry[] | undefined;
  /** What provision would do in its place, where it has no equivalent. */
  readonly instead?: string;
  /** The keys of `provision` that take its place. Once one is set, the owner has chosen. */
  readonly settledBy?: readonly string[];
  /** A key in it that becomes a secret. While that cannot be read, a run that needs it stops, and does not do without. */
  readonly secretKey?: string;
  /** Kubespray sets it on each node, where provision has one value for all. */
  readonly perNode?: boolean;
  /** Only a new cluster takes its equivalent. */
  readonly fixed?: boolean;
  /** Inventories use this name for purposes of their own, so it counts only in one that is Kubespray's. */
  readonly common?: boolean;
}

export type Rules = Readonly<Record<string, Rule>>;

export const isOn = (data: unknown): boolean => flag.safeParse(data).data === true;
export const isOff = (data: unknown): boolean => flag.safeParse(data).data === false;

export function isEmpty(data: unknown): boolean {
  return Array.isArray(data) || isMapping(data) ? Object.keys(data).length === 0 : (data ?? '') === '';
}

/** One value, or a list joined by commas, as a flag takes it. */
export function textOf(data: unknown): string {
  if (Array.isArray(data)) return data.map(textOf).join();
  return typeof data === 'object' ? JSON.stringify(data) : `${(data as string | undefined) ?? ''}`;
}

/** A list, or text with commas. */
export function listOf(data: unknown): string[] {
  return textOf(data)
    .split(',')
    .flatMap((item) => item.trim() || []);
}

// An INI file gives all as text, and the configs of Kubernetes are typed.
export const number = (data: unknown): unknown => (/^-?\d+$/.test(textOf(data)) ? Number(data) : data);
export const boolean = (data: unknown): unknown => flag.safeParse(data).data ?? data;

export const word = (data: unknown): string => textOf(data).trim().toLowerCase();

export const entry = (key: string, value: unknown): Entry => [key.split('.'), value];

/** A variable that is one key of `provision`. */
export function becomes(key: string, more: Rule = {}, convert = (data: unknown): unknown => data): Rule {
  return { to: (data) => [entry(key, convert(data))], settledBy: [key], ...more };
}

/** A variable without an equivalent, which asks for nothing while it is off or has one of the `usual` values. */
export function lacks(instead: string, more: Rule = {}): Rule {
  return { usual: [false], instead, ...more };
}

/** The same rules, each with these options too. */
export function allWith(options: Rule, rules: Rules): Rules {
  return Object.fromEntries(Object.entries(rules).map(([name, rule]) => [name, { ...options, ...rule }]));
}

/** `[A=true, B=false]` as a mapping. */
export function gatesOf(data: unknown): Record<string, unknown> {
  return Object.fromEntries(listOf(data).map((gate) => [gate.replace(/=.*/, ''), boolean(gate.replace(/.*=/, ''))]));
}

/** Each key of a mapping as a setting of its own, so that `provision` can override one and keep the rest. */
export function entriesOf(key: string, data: unknown): Entry[] | undefined {
  return isMapping(data) ? Object.entries(data).map(([name, value]) => [[...key.split('.'), name], value]) : undefined;
}
