# The worker, for a sidecar or a remote server. See docs/operations.md.
FROM node:26-slim AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY buf.yaml buf.gen.yaml tsconfig.json ./
COPY proto proto
COPY scripts scripts
COPY src src
RUN npm run generate && npm run build:package

FROM node:26-slim
COPY --from=build /build/dist/worker /opt/tsudf
WORKDIR /srv
# The user of Spark's images, so that an executor can open a sidecar's private socket.
USER 185:185
ENTRYPOINT ["node", "/opt/tsudf/main.js"]
CMD ["serve"]
