import type { ExecutePlanResponse } from '../../generated/spark/connect_pb.ts';
import { SparkError } from '../errors.ts';

/** The progress of a query. `totalTasks` grows as Spark plans more stages. */
export interface Progress {
  totalTasks: number;
  completedTasks: number;
  runningTasks: number;
  bytesRead: number;
}

/** Joins the chunks of a result into Arrow IPC streams, each with the schema and one batch. */
export async function* readArrowStreams(
  responses: AsyncIterable<ExecutePlanResponse>,
  onProgress?: (progress: Progress) => void,
): AsyncGenerator<Uint8Array> {
  const chunks: Uint8Array[] = [];
  for await (const { responseType: response } of responses) {
    if (response.case === 'executionProgress') {
      const { stages, numInflightTasks } = response.value;
      const sumStages = (key: 'numTasks' | 'numCompletedTasks' | 'inputBytesRead'): number =>
        stages.reduce((total, stage) => total + Number(stage[key]), 0);
      onProgress?.({
        totalTasks: sumStages('numTasks'),
        completedTasks: sumStages('numCompletedTasks'),
        runningTasks: Number(numInflightTasks),
        bytesRead: sumStages('inputBytesRead'),
      });
    } else if (response.case === 'sqlCommandResult') {
      const relation = response.value.relation?.relType;
      // The copy is aligned, as typed arrays require.
      if (relation?.case === 'localRelation') yield new Uint8Array(relation.value.data!);
    } else if (response.case === 'arrowBatch') {
      const { data, chunkIndex = 0n, numChunksInBatch = 1n } = response.value;
      if (Number(chunkIndex) !== chunks.length) throw createMissingChunkError();
      // `concat` copies even a single chunk, which aligns it.
      if (chunks.push(data) >= numChunksInBatch) yield Buffer.concat(chunks.splice(0));
    }
  }
  if (chunks.length > 0) throw createMissingChunkError();
}

function createMissingChunkError(): SparkError {
  return new SparkError('A chunk is missing from a result batch that Spark sent.');
}
