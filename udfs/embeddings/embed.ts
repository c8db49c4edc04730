import { homedir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from '@huggingface/transformers';
import { t, udf } from 'tsudf';

export const embed = udf.vector({
  comment: 'The embedding of a text, as a unit vector',
  args: [t.string.named('text')],
  returns: t.array(t.float).asTypedArray(),
  // The model's memory use grows with the batch size, and it runs one call at a time.
  maxRowsPerCall: 32,
  concurrency: 1,
  constants: {
    /** A name on the Hugging Face Hub, or a directory on the worker's machine. */
    model: t.string.default('Xenova/all-MiniLM-L6-v2'),
    cache: t.string.nullable().default(null),
  },
  async setup({ constants, defer }) {
    const extract = await pipeline('feature-extraction', constants.model, {
      dtype: 'fp32',
      cache_dir: constants.cache ?? join(homedir(), '.cache', 'transformers-js'),
      // Spark already runs a task on each core.
      session_options: { intraOpNumThreads: 1 },
    });
    defer(() => extract.dispose());
    return async (texts) => {
      const { data, dims } = await extract([...texts], { pooling: 'mean', normalize: true });
      const dimensionCount = dims[1]!;
      return texts.map((_, i) =>
        (data as Float32Array).subarray(i * dimensionCount, (i + 1) * dimensionCount),
      );
    };
  },
});
