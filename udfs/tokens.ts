// tiktoken uses WebAssembly. The bundle includes its .wasm file.
import { get_encoding, type TiktokenEncoding } from 'tiktoken';
import { t, udf } from 'tsudf';

export const count_tokens = udf.scalar({
  comment: 'The number of language-model tokens in a text',
  args: [t.string.named('text')],
  returns: t.int,
  constants: { encoding: t.string.default('o200k_base') },
  setup({ constants, defer }) {
    const encoder = get_encoding(constants.encoding as TiktokenEncoding);
    defer(() => encoder.free());
    return (text) => encoder.encode_ordinary(text).length;
  },
});
