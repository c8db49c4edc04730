-- The tables of postgres.ts. Run this in PostgreSQL 13 or later.

-- The source. Rows are only inserted.
CREATE TABLE orders (
  id bigint PRIMARY KEY,
  customer text NOT NULL,
  amount numeric(12, 2) NOT NULL,
  transaction_id xid8 NOT NULL DEFAULT pg_current_xact_id()
);
CREATE INDEX ON orders (transaction_id);

-- The sink's destination. It has no key that could hide a duplicate.
CREATE TABLE invoices (id bigint NOT NULL, customer text NOT NULL, amount numeric(12, 2) NOT NULL);

-- The rows of each task attempt, until the write commits or aborts.
CREATE TABLE staged_invoices (
  query_id uuid NOT NULL,
  attempt_id uuid NOT NULL,
  LIKE invoices
);

-- The writes that have been committed. A batch write has the batch_id -1.
CREATE TABLE invoice_commits (query_id uuid, batch_id bigint, PRIMARY KEY (query_id, batch_id));
