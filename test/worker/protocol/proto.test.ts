import type { DescFile } from '@bufbuild/protobuf';
import { expect, test } from 'vitest';
import { UdfWorker } from '../../../src/generated/spark/udf_worker_pb.ts';
import { loadSparkProtos } from './spark-protos.ts';

/** Returns a line for each message, field, enum value and method of `file`. */
function listDefinitions(file: DescFile): string[] {
  const fields = file.messages.flatMap((message) => [
    message.typeName,
    ...message.fields.map((field) => {
      const { name, number, fieldKind, oneof, presence, proto } = field;
      const entry = field.fieldKind === 'map' ? [field.mapKey, field.scalar] : [];
      const type = [fieldKind, proto.type, proto.typeName, ...entry];
      return [message.typeName, name, number, ...type, oneof?.name, presence].join(' ');
    }),
  ]);
  const values = file.enums.flatMap(({ typeName, values }) =>
    values.map(({ name, number }) => `${typeName} ${name} ${number}`),
  );
  const methods = file.services.flatMap(({ typeName, methods }) =>
    methods.map((m) =>
      [typeName, m.name, m.methodKind, m.input.typeName, m.output.typeName].join(' '),
    ),
  );
  return [...fields, ...values, ...methods];
}

test("udf_worker.proto matches the installed Spark's protocol", async () => {
  const sparkLines = [...(await loadSparkProtos()).files].flatMap(listDefinitions);
  // This enum belongs to the worker's specification, which is never sent.
  const expectedLines = sparkLines.filter((line) => !line.includes('UDFProtoCommunicationPattern'));
  // Spark added the metrics after 4.3.
  const actualLines = listDefinitions(UdfWorker.file).filter(
    (line) => !line.includes('ExecutionMetrics'),
  );
  expect(actualLines.sort()).toEqual(expectedLines.sort());
});
