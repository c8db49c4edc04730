// The command line loads this for every command, so the worker itself is imported only when it runs.
export { addServeCommand } from './config/serve-command.ts';
