import { inspect, type InspectContext } from 'node:util';

let isEnabled = false;

/**
 * Makes `util.inspect` and `console.log` print a Temporal value in ISO 8601, at any depth. Node
 * prints only its class name and `{}`.
 */
export function enableTemporalInspection(): void {
  if (isEnabled) return;
  isEnabled = true;
  for (const name of Object.getOwnPropertyNames(Temporal)) {
    const { prototype } = Reflect.get(Temporal, name) as { prototype?: object };
    if (!prototype || inspect.custom in prototype) continue;
    Object.defineProperty(prototype, inspect.custom, {
      value(this: object, _depth: number, { stylize }: InspectContext): string {
        return stylize(String(this), 'date');
      },
      writable: true,
      configurable: true,
    });
  }
}
