export const principal = {
  tenant: { id: "acme" },
  userId: "ann",
  verified: true,
  metadata: {},
  sessionId: "s1",
  taskId: "t1",
  traceId: "ab".repeat(16),
};
