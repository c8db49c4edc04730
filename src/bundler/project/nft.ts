// In the worker's build, `import()` of a CommonJS package gives only `default`, so it imports this.
export { nodeFileTrace } from '@vercel/nft';
