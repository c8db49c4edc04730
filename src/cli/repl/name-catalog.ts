import type { Row, Session } from '../../client/index.ts';
import { KEYWORDS } from './keywords.ts';

/** The names in a session, each list fetched on first use. A list that Spark cannot give is empty. */
export class NameCatalog {
  readonly #session: Session;
  readonly #namesBySql = new Map<string, Promise<string[]>>();

  constructor(session: Session) {
    this.#session = session;
  }

  listKeywords(): Promise<string[]> {
    return Promise.resolve(KEYWORDS);
  }

  listFunctions(): Promise<string[]> {
    return this.#list('SHOW FUNCTIONS', 'function');
  }

  listDatabases(): Promise<string[]> {
    return this.#list('SHOW DATABASES', 'namespace');
  }

  /** Includes temporary views. `database` is an identifier as the user typed it. */
  listTables(database?: string): Promise<string[]> {
    if (!database) return this.#list('SHOW TABLES', 'tableName');
    return this.#list(`SHOW TABLES IN ${database}`, 'tableName', (row) => !row.isTemporary);
  }

  /** `table` is an identifier as the user typed it. */
  listColumns(table: string): Promise<string[]> {
    return this.#list(`DESCRIBE QUERY SELECT * FROM ${table}`, 'col_name');
  }

  #list(sql: string, column: string, isIncluded = (_row: Row) => true): Promise<string[]> {
    return this.#namesBySql.getOrInsertComputed(sql, async () => {
      const rows = await this.#session.query(sql).catch(() => []);
      return rows.filter(isIncluded).map((row) => String(row[column]));
    });
  }
}
