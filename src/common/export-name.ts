/**
 * Returns the element of `exportNames` that a base-protocol client means by `sqlName`, ignoring
 * letter case. With `allowsAlias`, a module's only export matches any name.
 */
export function matchExportName(
  exportNames: readonly string[],
  sqlName: string,
  allowsAlias = true,
): string | undefined {
  if (allowsAlias && exportNames.length === 1) return exportNames[0];
  return exportNames.find((name) => name.toLowerCase() === sqlName.toLowerCase());
}
