import type { Session } from '../../src/client/index.ts';

const setCodegen = (session: Session, isEnabled: boolean) =>
  session.settings.set({
    'spark.sql.codegen.wholeStage': isEnabled,
    'spark.sql.codegen.factoryMode': isEnabled ? 'FALLBACK' : 'NO_CODEGEN',
  });

/**
 * Runs a query of built-in functions that computes a test's expected rows. It is interpreted, since
 * on small inputs compiling generated code takes most of the time.
 */
export async function runReferenceQuery(session: Session, sql: string) {
  await setCodegen(session, false);
  return session.query(sql).finally(() => setCodegen(session, true));
}
