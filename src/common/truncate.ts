/** Returns at most `maxChars` UTF-16 units and an ellipsis, without splitting a surrogate pair. */
export function truncateText(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const splitsPair = text.codePointAt(maxChars - 1)! > 0xffff;
  return `${text.slice(0, splitsPair ? maxChars - 1 : maxChars)}…`;
}
