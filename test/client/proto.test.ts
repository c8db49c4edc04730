import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createFileRegistry, fromBinary } from '@bufbuild/protobuf';
import { nestedTypes } from '@bufbuild/protobuf/reflect';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { expect, test } from 'vitest';
import { file_google_rpc } from '../../src/generated/google/rpc_pb.ts';
import { file_spark_connect } from '../../src/generated/spark/connect_pb.ts';
import { findSpark } from '../../src/local-spark/index.ts';
import { createDirectoryWith, ROOT, runOrThrow } from '../support/process.ts';

async function loadInstalledDefinitions() {
  const { home } = await findSpark();
  const cwd = join(home, 'jars');
  const jar = join(cwd, globSync('spark-connect_*.jar', { cwd })[0]);
  using directory = createDirectoryWith();
  const files = ['spark/connect', 'google/rpc/status.proto', 'google/rpc/error_details.proto'];
  await runOrThrow('jar', ['--extract', '--file', jar, ...files], { cwd: directory.path });
  await runOrThrow(join(ROOT, 'node_modules/.bin/buf'), ['build', '-o', 'set.binpb'], {
    cwd: directory.path,
  });
  const set = fromBinary(FileDescriptorSetSchema, readFileSync(join(directory.path, 'set.binpb')));
  return createFileRegistry(set);
}

const getFieldType = (field) => [
  field.scalar,
  field.message?.typeName,
  field.enum?.typeName,
  field.mapKey,
];

/** Returns a line for each property of `type` that affects the wire format. */
function listWireProperties(type) {
  const properties = {
    message: () =>
      type.fields.map((f) => [
        f.name,
        f.number,
        f.fieldKind,
        f.presence,
        f.oneof?.name,
        getFieldType(f),
      ]),
    enum: () => type.values.map((value) => [value.name, value.number]),
    service: () => type.methods.map((m) => [m.name, m.methodKind, m.input, m.output]),
  };
  return properties[type.kind]().map((property) => `${type.typeName} ${property.join(' ')}`);
}

// A first run may have to install Spark.
test('the declared subset of Spark Connect matches the installed Spark', async () => {
  const installed = await loadInstalledDefinitions();
  const declaredTypes = [file_spark_connect, file_google_rpc].flatMap((file) => [
    ...nestedTypes(file),
  ]);
  const installedProperties = new Set(
    declaredTypes.flatMap(({ typeName }) => listWireProperties(installed.get(typeName))),
  );
  const properties = declaredTypes.flatMap(listWireProperties);
  expect(properties.length).toBeGreaterThan(100);
  expect(properties.filter((property) => !installedProperties.has(property))).toEqual([]);
}, 600_000);
