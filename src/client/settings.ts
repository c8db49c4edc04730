import type { MessageInitShape } from '@bufbuild/protobuf';
import type {
  ConfigRequest_OperationSchema,
  ConfigResponse,
} from '../generated/spark/connect_pb.ts';
import type { Settings } from '../local-spark/index.ts';

type SendConfigRequest = (
  operation: MessageInitShape<typeof ConfigRequest_OperationSchema>,
) => Promise<ConfigResponse>;

/** A session's settings. They use the Config RPC, so their values do not appear in Spark's UI. */
export class SessionSettings {
  readonly #send: SendConfigRequest;

  constructor(send: SendConfigRequest) {
    this.#send = send;
  }

  /** Returns the setting's value or its default, or `undefined` if it has neither. */
  async get(key: string): Promise<string | undefined> {
    const { pairs } = await this.#send({ opType: { case: 'getOption', value: { keys: [key] } } });
    return pairs[0]?.value;
  }

  set(key: string, value: Settings[string]): Promise<void>;
  set(settings: Settings): Promise<void>;
  async set(keyOrSettings: string | Settings, value?: Settings[string]): Promise<void> {
    const settings = typeof keyOrSettings === 'string' ? { [keyOrSettings]: value } : keyOrSettings;
    const pairs = Object.entries(settings).map(([key, value]) => {
      // An unset environment variable must not become the text "undefined".
      if (value == null) throw new TypeError(`The setting ${key} has no value.`);
      return { key, value: String(value) };
    });
    if (pairs.length > 0) await this.#send({ opType: { case: 'set', value: { pairs } } });
  }

  async unset(key: string): Promise<void> {
    await this.#send({ opType: { case: 'unset', value: { keys: [key] } } });
  }
}
