# From the repository's root: docker build --file examples/service/Dockerfile --tag flexiq-service .

FROM node:22-slim AS build
WORKDIR /repository
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . ./
# Packing builds the library, which the service is then compiled against.
RUN npm pack --silent && mv nestjs-flexiq-*.tgz nestjs-flexiq.tgz && npx tsc --project examples/service

FROM node:22-slim
WORKDIR /service
ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000
# An app of your own has a lockfile, and runs `npm ci --omit=dev` here.
COPY --from=build /repository/nestjs-flexiq.tgz ./
RUN echo '{ "type": "module" }' > package.json \
  && npm install --ignore-scripts --no-audit --no-fund --cache .npm \
    ./nestjs-flexiq.tgz @nestjs/microservices@12 @nestjs/platform-express@12 @nestjs/terminus@12 \
  && rm -r .npm
COPY --from=build /repository/examples/service/dist ./
# The image's `node` user. Kubernetes can check `runAsNonRoot` only against a number.
USER 1000:1000
EXPOSE 3000
# No shell and no npm in between, so that SIGTERM reaches Node.
CMD ["node", "main.js"]
