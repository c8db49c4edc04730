import { expect, test } from 'vitest';

/** Defines the tests of what job.py prints. A `beforeAll` must assign that to `results`. */
export function defineJobTests(results, resources = {}) {
  test.for(
    Object.entries({
      inline: [["'é;'"]],
      dataframe_api: [
        ['ZOË!', 'ZOË?', 2],
        ['LI!', 'LI?', 4],
        [null, null, 6],
      ],
      npm_package: [[1]],
      with_python_udfs: [
        ['!ËOZ!', 5],
        ['!IL!', 7],
        [null, 9],
      ],
      table_function: [['i'], ['l'], ['o'], ['z'], ['ë']],
      partition_function: [[0], [1], [2], [4], [6], [9]],
      as_table: [[0], [1], [2], [4], [6], [9]],
      pass_through: [
        [0, 0, 2],
        [1, 1, 1],
        [2, 0, 1],
      ],
      cogroup: [
        [0, [3, 1]],
        [1, [2, 0]],
      ],
      python_package: [
        [0, [3, 1], "A${b}'", 1],
        [1, [2, 0], "A${b}'", 1],
      ],
      polymorphic: [[[1], ['a']]],
      ml_vectors: [
        [[2 / 3, 0], [3], [6], [5]],
        [[1, 0], [6], [6], [5]],
      ],
      stateful_stream: [
        [1, 3],
        [2, 1],
      ],
      batch_source: [
        [1, 'bb'],
        [2, 'cc'],
      ],
      batch_sink: [['batch -: 0;1;2']],
      source_to_sink: [['stream 0: 0,1'], ['stream 1: 2']],
      aggregate: [
        [0, 6, 3],
        [1, 9, 3],
      ],
    }),
  )('%s', ([name, rows]) => expect(results[name]).toEqual(rows));

  test.for(
    Object.entries({
      throws: /shout.*RangeError: nothing to shout.*functions\.ts:8/s,
      syntax_error: /module\.ts:2: Unexpected ";"/s,
      unknown_import: /module\.ts:1: .*left-pad/s,
      undeclared_mode: /id_sink.*needs the mode 'overwrite'/s,
      shadowed_name: /upper.*built-in/s,
      argument_count: /is_email.*\b1\b.*\b2\b/s,
    }),
  )('the error of %s names the cause', ([name, message]) => {
    expect(results[name]).toEqual({
      condition: expect.any(String),
      message: expect.stringMatching(message),
    });
  });

  test('task() has the CPUs, the resources and the added files', () => {
    expect(results.task_context).toEqual([[JSON.stringify([1, resources, 'content'])]]);
  });
}
