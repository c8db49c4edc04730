import { join } from 'node:path';
import { collectFirstColumn } from '../../support/spark.ts';

export const FUNCTIONS_PATH = join(import.meta.dirname, 'functions.ts');

/** Returns a function that returns the events that functions.ts has reported since its last call. */
export function createEventReader(spark) {
  let readCount = 0;
  return async (...names: string[]) => {
    const messages = await collectFirstColumn(
      spark.sql`SELECT msg FROM tsudf_logs() WHERE msg LIKE '{"event"%' ORDER BY ts`,
    );
    const events = messages.slice(readCount).map((message) => JSON.parse(message));
    readCount = messages.length;
    return events.filter(({ event }) => names.includes(event));
  };
}
