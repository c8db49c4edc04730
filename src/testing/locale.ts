// A worker runs in UTC and en-US, so a function under test must too.
const LOCALE = 'en-US';

type Callable = (...args: unknown[]) => unknown;

export function applyWorkerLocale(): void {
  process.env.TZ = 'UTC';
  const { timeZone, locale } = new Intl.DateTimeFormat().resolvedOptions();
  if (timeZone !== 'UTC') {
    throw new Error(
      `Functions run in UTC, and a worker thread cannot change its time zone from ${timeZone}. Set TZ=UTC, or use Vitest's default pool, "forks".`,
    );
  }
  if (locale !== LOCALE) overrideLocale();
}

/** Node fixes its locale at start-up, so this passes `LOCALE` to every API that takes a locale. */
function overrideLocale(): void {
  const temporalClasses = Object.getOwnPropertyNames(Temporal).map((name) =>
    Reflect.get(Temporal, name),
  );
  for (const { prototype } of [Date, Number, BigInt, String, ...temporalClasses]) {
    for (const name of Object.getOwnPropertyNames(prototype ?? {})) {
      if (name.startsWith('toLocale')) addDefaultLocale(prototype, name, 0);
    }
  }
  addDefaultLocale(String.prototype, 'localeCompare', 1);
  for (const name of Object.getOwnPropertyNames(Intl)) {
    if ('supportedLocalesOf' in Reflect.get(Intl, name)) addDefaultLocale(Intl, name, 0);
  }
}

function addDefaultLocale(target: object, name: string, argumentIndex: number): void {
  // As the last fallback, `LOCALE` also applies to `[]` and to an unknown locale such as 'default'.
  const withLocale = (args: unknown[]): unknown[] => {
    const locales = [...Intl.getCanonicalLocales(args[argumentIndex] as string), LOCALE];
    return Object.assign([], args, { [argumentIndex]: locales });
  };
  const wrapped = new Proxy(Reflect.get(target, name) as Callable, {
    apply: (method, self, args) => Reflect.apply(method, self, withLocale(args)),
    construct: (method, args, newTarget) => Reflect.construct(method, withLocale(args), newTarget),
  });
  Reflect.set(target, name, wrapped);
}
