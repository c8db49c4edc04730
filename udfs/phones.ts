import { isSupportedCountry, parsePhoneNumberFromString } from 'libphonenumber-js/max';
import { t, udf } from 'tsudf';

export const parse_phone = udf.scalar({
  comment: 'The parts of a phone number, or NULL if it is not a valid one',
  args: [t.string.named('text'), t.string.named('country').default('US')],
  returns: t
    .struct({ e164: t.string, country: t.string.nullable(), type: t.string.nullable() })
    .nullable(),
  run(text, country) {
    if (!isSupportedCountry(country)) throw new RangeError(`${country} is not a country code.`);
    const phone = parsePhoneNumberFromString(text, country);
    if (!phone?.isValid()) return null;
    return { e164: phone.number, country: phone.country, type: phone.getType() };
  },
});
