// Keeps the secrets in the command line out of the process list and out of usage errors.

export const SECRET_KEYWORD = /secret|password|token|access\.?key/i;
/** The name of a secret at the start of an argument's value, and its separator. */
const SECRET_NAME =
  /(?<=^--secret=[^=]*)=|(?<!^--)(?:secret|password|token|access\.?key)[\w.-]*`?\s*[\s=:]/i;

/** Other users can read a process's arguments. Setting its title overwrites them. */
export function hideSecretArguments(): void {
  const [command = '', ...commandArguments] = process.argv.slice(2);
  if (!['sql', 'profile', 'spark'].includes(command)) return;
  if (commandArguments.some((argument) => SECRET_KEYWORD.test(argument)))
    process.title = `tsudf ${command}`;
}

/** Truncates each command-line argument that `message` quotes after the name of a secret. */
export function redactArguments(message: string): string {
  return process.argv.slice(2).reduce((redacted, argument, i, all) => {
    // A user may write the value where `--secret name=variable` has the variable.
    const name = (all[i - 1] === '--secret' ? /=/ : SECRET_NAME).exec(argument);
    if (!name) return redacted;
    // Commander quotes `--flag=value` either whole or from the value on.
    const rest = argument.slice(name.index + name[0].length);
    return rest ? redacted.replaceAll(name[0] + rest, () => `${name[0]}…`) : redacted;
  }, message);
}
