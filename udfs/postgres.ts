// PostgreSQL as a streaming source and as an exactly-once sink. postgres.sql creates their tables.
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { type ConnectorSetupContext, t, udf } from 'tsudf';

const ROWS_PER_FETCH = 10_000;

const connectionOptions = { url: t.string };
const columns = { id: t.long, customer: t.string, amount: t.decimal(12, 2).asString() };

function openPool({ options, defer }: ConnectorSetupContext<typeof connectionOptions>): pg.Pool {
  const pool = new pg.Pool({
    connectionString: options.url,
    application_name: `tsudf ${process.pid}`,
  });
  // The pool replaces an idle connection that breaks, but an unhandled event would fail a task.
  pool.on('error', (error) => console.warn('An idle connection has failed:', error));
  defer(() => pool.end());
  return pool;
}

/** Starts a transaction, for `using`. Unless it has committed, disposal rolls it back. */
async function beginTransaction(pool: pg.Pool) {
  const client = await pool.connect();
  await client.query('BEGIN').catch((error: Error) => {
    client.release(error);
    throw error;
  });
  let isCommitted = false;
  return {
    query: (sql: string, values?: unknown[]) => client.query(sql, values),
    async commit() {
      await client.query('COMMIT');
      isCommitted = true;
    },
    // Closing the connection ends its transaction.
    [Symbol.dispose]: () => client.release(!isCommitted),
  };
}

/**
 * An offset is a transaction ID. An `id` would lose rows, because a transaction may commit a lower
 * one after a higher one has been read. Every transaction below a snapshot's xmin has ended.
 */
export const postgres_orders = udf.source({
  comment: 'The rows that are inserted into the PostgreSQL table orders',
  options: { ...connectionOptions, maxRowsPerBatch: t.int.default(100_000) },
  returns: columns,
  offset: t.long,
  setup(context) {
    const pool = openPool(context);
    return {
      getInitialOffset: () => 0n,
      /** A micro-batch exceeds `maxRowsPerBatch` only to complete its last transaction. */
      async getLatestOffset({ options, start }) {
        const { rows } = await pool.query<{ last: string | null }>(
          `SELECT max(transaction_id::text::bigint) AS last FROM (
             SELECT transaction_id FROM orders
             WHERE transaction_id >= $1 AND transaction_id < pg_snapshot_xmin(pg_current_snapshot())
             ORDER BY transaction_id LIMIT $2) AS next_rows`,
          [start, options.maxRowsPerBatch],
        );
        const { last } = rows[0]!;
        return last === null ? start : BigInt(last) + 1n;
      },
      async *read(_, { start, end }) {
        using transaction = await beginTransaction(pool);
        await transaction.query(
          `DECLARE new_orders CURSOR FOR SELECT id, customer, amount FROM orders
           WHERE transaction_id >= $1 AND transaction_id < $2`,
          [start, end],
        );
        for (;;) {
          const { rows } = await transaction.query(`FETCH ${ROWS_PER_FETCH} FROM new_orders`);
          if (rows.length === 0) break;
          yield rows.map((row) => ({ ...row, id: BigInt(row.id) }));
        }
        await transaction.commit();
      },
    };
  },
});

/**
 * Each task attempt stages its rows under a new ID, which is its message. `commit` moves the rows of
 * the successful attempts, in the transaction that records the micro-batch as committed.
 */
export const postgres_invoices = udf.sink({
  comment: 'Writes each row exactly once to the PostgreSQL table invoices',
  options: connectionOptions,
  input: columns,
  message: t.string,
  modes: ['append', 'overwrite'],
  batches: true,
  setup(context) {
    const pool = openPool(context);
    const deleteStagedRows = 'DELETE FROM staged_invoices WHERE query_id = $1';
    return {
      async write(batches, { queryId }) {
        const attemptId = randomUUID();
        for await (const { id, customer, amount } of batches) {
          await pool.query(
            `INSERT INTO staged_invoices
             SELECT $1, $2, * FROM unnest($3::bigint[], $4::text[], $5::numeric[])`,
            [queryId, attemptId, [...id], customer, amount],
          );
        }
        return attemptId;
      },
      async commit(attemptIds, { queryId, batchId = -1, mode }) {
        using transaction = await beginTransaction(pool);
        const { rowCount } = await transaction.query(
          'INSERT INTO invoice_commits VALUES ($1, $2) ON CONFLICT DO NOTHING',
          [queryId, batchId],
        );
        // Spark repeats a micro-batch if it fails before its checkpoint records the commit.
        if (rowCount === 1) {
          if (mode === 'overwrite') await transaction.query('DELETE FROM invoices');
          await transaction.query(
            `INSERT INTO invoices
             SELECT id, customer, amount FROM staged_invoices WHERE attempt_id = ANY($1)`,
            [attemptIds],
          );
        }
        await transaction.query(deleteStagedRows, [queryId]);
        await transaction.commit();
      },
      abort: (_, { queryId }) => pool.query(deleteStagedRows, [queryId]),
    };
  },
});
