import { expect, test } from 'vitest';
import { getPrivateServerSettings, getServerSettings } from '../../src/local-spark/settings.ts';

test('each local cluster has its own authentication secret, without which it cannot start', () => {
  const createSecret = () =>
    getServerSettings('/tmp', undefined, getPrivateServerSettings('local-cluster[2,1,1024]'))[
      'spark.authenticate.secret'
    ];
  expect(createSecret()).toMatch(/^\w{64}$/);
  expect(createSecret()).not.toBe(createSecret());
});
