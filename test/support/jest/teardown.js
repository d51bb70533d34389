export default async function tearDown() {
  await Promise.all(globalThis.sharedServers.map((server) => server.dispose()));
}
