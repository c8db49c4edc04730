// Loads the worker protocol's .proto files from the installed Spark.
import { execFileSync } from 'node:child_process';
import { globSync, mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createFileRegistry, fromBinary } from '@bufbuild/protobuf';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { findSpark } from '../../../src/local-spark/index.ts';

const BUF = join(import.meta.dirname, '../../../node_modules/.bin/buf');

export async function loadSparkProtos() {
  const { home } = await findSpark('4.3');
  const [jar] = globSync(join(home, 'jars/spark-udf-worker-proto_*.jar'));
  using directory = mkdtempDisposableSync(join(tmpdir(), 'tsudf-test-'));
  const files = ['common.proto', 'udf_message.proto', 'udf_service.proto'];
  execFileSync('jar', ['xf', jar!, ...files], { cwd: directory.path });
  const image = execFileSync(BUF, ['build', '--as-file-descriptor-set', '-o', '-'], {
    cwd: directory.path,
  });
  return createFileRegistry(fromBinary(FileDescriptorSetSchema, image));
}
