import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseAllDocuments } from 'yaml';
import { startApiServer } from './api-server.js';

const folder = fileURLToPath(new URL('../../deploy/kubernetes', import.meta.url));
/** The path of KEDA's definition of a ScaledObject, which comes with its releases. */
const { KEDA_CRD } = process.env;

describe('deploy/kubernetes, on a real API server', () => {
  let api: Awaited<ReturnType<typeof startApiServer>>;
  let objects: any[];

  const find = (kind, name) => objects.find((object) => object.kind === kind && object.metadata.name === name);
  const envOf = ({ containers }) => Object.fromEntries(containers[0].env.map((entry) => [entry.name, entry]));
  const podSpec = (role) => find('Deployment', role).spec.template.spec;
  const admit = (spec) =>
    api.apply(
      [{ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'trial', namespace: 'flexiq' }, spec }],
      '--dry-run=server',
    );

  beforeAll(async () => {
    api = await startApiServer();
    objects = parseAllDocuments(await api.kubectl('kustomize', folder)).map((document) => document.toJS());
    await api.apply([find('Namespace', 'flexiq')]);
    // In a cluster, a controller does this.
    await api.kubectl('create', 'serviceaccount', 'default', '--namespace=flexiq');
  }, 180_000);

  afterAll(() => api.dispose());

  it("is accepted with strict validation and no warning, apart from KEDA's object", async () => {
    const builtIn = objects.filter(({ kind }) => !['Namespace', 'ScaledObject'].includes(kind));

    expect((await api.apply(builtIn)).match(/ created$/gm)).toHaveLength(5);
  });

  it.each(['tracker', 'worker'])('has %s pods that pass the restricted Pod Security level', async (role) => {
    await expect(admit(podSpec(role))).resolves.toContain('created');
    await expect(admit({ ...podSpec(role), securityContext: {} })).rejects.toThrow(
      /forbidden: violates PodSecurity "restricted/,
    );
  });

  it.each(['tracker', 'worker'])(
    'covers %s pods with a disruption budget, and takes their URLs from a Secret',
    (role) => {
      const { labels } = find('Deployment', role).spec.template.metadata;

      expect(find('PodDisruptionBudget', role).spec.selector.matchLabels).toEqual(labels);
      expect(envOf(podSpec(role))).toMatchObject({
        ROLE: { value: role },
        DATABASE_URL: { valueFrom: { secretKeyRef: { name: 'flexiq' } } },
        AMQP_URL: { valueFrom: { secretKeyRef: { name: 'flexiq' } } },
      });
    },
  );

  it("fits the workers' grace period and scaler to their settings", () => {
    const { metadata } = find('ScaledObject', 'worker').spec.triggers[0];
    const env = envOf(podSpec('worker'));

    expect(podSpec('worker').terminationGracePeriodSeconds).toBeGreaterThan(env.SHUTDOWN_GRACE_MS.value / 1000 + 10);
    expect(metadata.targetQueryValue).toBe(env.CONCURRENCY.value);
    expect(env).toHaveProperty(metadata.connectionFromEnv);
  });

  (KEDA_CRD ? it : it.skip)('has a ScaledObject that fits the definition in KEDA_CRD', async () => {
    await api.kubectl('apply', '--server-side', '--filename', resolve(KEDA_CRD!));
    await api.kubectl('wait', '--for=condition=Established', 'crd/scaledobjects.keda.sh');
    const scaler = find('ScaledObject', 'worker');

    await expect(api.apply([{ ...scaler, spec: { ...scaler.spec, minReplicas: 0 } }])).rejects.toThrow('unknown field');
    await expect(api.apply([scaler])).resolves.toContain('created');
  });
});
