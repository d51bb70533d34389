import { NodeTracerProvider, type ReadableSpan } from '@opentelemetry/sdk-trace-node';

/** Registers the real SDK, and passes each span on as plain data when it ends. */
export function startTracing(onSpan) {
  const onEnd = (span: ReadableSpan) =>
    onSpan({
      ...span.spanContext(),
      name: span.name,
      parentId: span.parentSpanContext?.spanId,
      attributes: span.attributes,
      error: span.status.message,
    });
  const processor = { onStart() {}, onEnd, async forceFlush() {}, async shutdown() {} };
  new NodeTracerProvider({ spanProcessors: [processor] }).register();
}
