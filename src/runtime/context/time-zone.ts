// Spark accepts any Java zone id. Temporal accepts only IANA names and offsets such as "+08:00".

/** java.time.ZoneId.SHORT_IDS. ICU defines some of these too, but as different zones. */
const SHORT_IDS = new Map(
  Object.entries({
    ACT: 'Australia/Darwin',
    AET: 'Australia/Sydney',
    AGT: 'America/Argentina/Buenos_Aires',
    ART: 'Africa/Cairo',
    AST: 'America/Anchorage',
    BET: 'America/Sao_Paulo',
    BST: 'Asia/Dhaka',
    CAT: 'Africa/Harare',
    CNT: 'America/St_Johns',
    CST: 'America/Chicago',
    CTT: 'Asia/Shanghai',
    EAT: 'Africa/Addis_Ababa',
    ECT: 'Europe/Paris',
    EST: 'America/Panama',
    HST: 'Pacific/Honolulu',
    IET: 'America/Indiana/Indianapolis',
    IST: 'Asia/Kolkata',
    JST: 'Asia/Tokyo',
    MIT: 'Pacific/Apia',
    MST: 'America/Phoenix',
    NET: 'Asia/Yerevan',
    NST: 'Pacific/Auckland',
    PLT: 'Asia/Karachi',
    PNT: 'America/Phoenix',
    PRT: 'America/Puerto_Rico',
    PST: 'America/Los_Angeles',
    SST: 'Pacific/Guadalcanal',
    VST: 'Asia/Ho_Chi_Minh',
  }),
);
const OFFSET = /^(?:UTC|GMT|UT)?([+-])(\d\d?)(?::?(\d\d?)(?::?(\d\d))?)?$/;

export function toTemporalZone(javaZone: string): string {
  if (['', 'Z', 'UT'].includes(javaZone)) return 'UTC';
  const offset = OFFSET.exec(javaZone);
  if (!offset) return SHORT_IDS.get(javaZone) ?? javaZone;
  const [, sign, hours = '', minutes = '', seconds = '00'] = offset;
  if (seconds !== '00') {
    throw new RangeError(
      `The session's time zone ${javaZone} has seconds, which Temporal does not support.`,
    );
  }
  return `${sign}${hours.padStart(2, '0')}:${minutes.padStart(2, '0')}`;
}
